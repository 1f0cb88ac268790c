- name: Write the unit
  copy:
    dest: /etc/systemd/system/shop.service
    content: |
      [Service]
      ExecStart=/bin/sleep infinity
      [Install]
      WantedBy=multi-user.target
  notify: restart shop

- name: restart shop
  service: { name: shop, state: restarted }

- name: count
  shell: echo once >>{{ shop_root }}/notified
  listen: settings changed

- hosts: all
  vars:
    apps: "{{ range(size | int) | map('regex_replace', '^', 'app') | list }}"
    packages: [hello, tree, acl, attr, curl, dbus, git, gpg, jq, kmod,
               make, netbase, nftables, openssl, procps, socat, sudo, unzip, zip, zstd]
  tasks:
    - ansible.builtin.apt:
        name: "{{ packages[:2 * size | int] }}"
    - ansible.builtin.group: { name: "{{ item }}", system: true }
      loop: "{{ apps }}"
    - ansible.builtin.user:
        name: "{{ item }}"
        group: "{{ item }}"
        system: true
        create_home: false
        shell: /usr/sbin/nologin
      loop: "{{ apps }}"
    - ansible.builtin.file:
        path: "{{ item.1 }}/{{ item.0 }}"
        state: directory
        owner: "{{ item.0 }}"
        group: "{{ item.0 }}"
        mode: "0750"
      loop: "{{ apps | product(['/etc', '/var/lib', '/var/log']) | list }}"
    - ansible.builtin.copy:
        dest: /etc/{{ item.0 }}/{{ item.1 }}.conf
        content: "name = {{ item.0 }}\npart = {{ item.1 }}\nlisten = 127.0.0.1\n"
        owner: root
        group: "{{ item.0 }}"
        mode: "0640"
      loop: "{{ apps | product(range(8)) | list }}"
    - ansible.builtin.lineinfile:
        path: /etc/security/limits.conf
        line: "{{ item.0 }} soft {{ item.1 }} 4096"
      loop: "{{ apps | product(['nofile', 'nproc']) | list }}"
    - ansible.builtin.file: { path: "/opt/{{ item }}", src: "/var/lib/{{ item }}", state: link }
      loop: "{{ apps }}"
    - ansible.builtin.copy:
        dest: /etc/systemd/system/{{ item }}.service
        content: "[Service]\nUser={{ item }}\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
        mode: "0644"
      loop: "{{ apps }}"
      register: units
    - ansible.builtin.systemd: { daemon_reload: true }
      when: units is changed
    - ansible.builtin.systemd: { name: "{{ item }}", state: started, enabled: true }
      loop: "{{ apps }}"

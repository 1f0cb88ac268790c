- name: Manage {{ user.name }}
  user:
    name: "{{ user.name }}"
    state: "{{ user.state | default('present') }}"
    groups: "{{ user.groups | default(omit) }}"
    append: "{{ user.groups is defined }}"
    shell: /bin/sh

- block:
    - getent: { database: passwd, key: "{{ user.name }}" }
    - set_fact: { base_home: "{{ getent_passwd[user.name][4] }}" }
  rescue:
    - set_fact: { base_home: none }

- name: Note the home
  lineinfile: { path: /etc/shop.homes, line: "{{ user.name }} {{ base_home }}", create: true, mode: "0640" }

- name: Let them in
  ansible.posix.authorized_key: { user: "{{ user.name }}", key: "{{ user.key }}" }
  when: user.key is defined

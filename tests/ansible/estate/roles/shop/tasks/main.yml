- include_vars: "{{ item }}"
  with_first_found: ["{{ ansible_distribution }}-0.yml", "{{ ansible_os_family }}.yml"]

- include_tasks: "setup-{{ ansible_os_family }}.yml"

- name: Make the directories
  file: { path: "{{ shop_root }}/{{ item }}", state: directory, owner: ann, mode: 0750 }
  with_items: "{{ shop_directories }}"

- name: Collect their paths
  set_fact:
    shop_paths: "{{ shop_paths | default([]) + [shop_root ~ '/' ~ item] }}"
  loop: "{{ shop_directories }}"
  when: item != 'none'

- name: Look for old data
  stat: path={{ item }}
  loop: [/etc/passwd, /srv/old]
  register: shop_old

- name: Write the settings
  template: { src: shop.conf.j2, dest: "{{ shop_root }}/shop.conf" }
  notify: [restart shop, settings changed]

- name: Close them to others
  file: { path: "{{ shop_root }}/shop.conf", mode: o-r }

- copy: { src: static, dest: "{{ shop_root }}" }
- file: { src: static/index.html, dest: "{{ shop_root }}/index", state: link }
- copy: { dest: /etc/rmt, content: "ID of a link\n", validate: grep -q ID %s }
- file: { path: /etc/motd, state: absent }

- name: Make the first data
  shell: printf 'size = 1\n' >data/first; echo made; exit 3
  args: { chdir: "{{ shop_root }}", creates: "{{ shop_root }}/data/first" }
  become_user: ann
  register: shop_first
  failed_when: shop_first.rc not in [0, 3]

- copy: { dest: "{{ shop_root }}/code", content: "{{ shop_first.rc }} {{ shop_first.stdout }}\n" }
  when: shop_first.changed

- replace: { path: "{{ shop_root }}/data/first", regexp: '^(size) = 1$', replace: '\1 = 2' }
- blockinfile: { path: "{{ item }}", block: "debug {{ shop_debug }}", create: yes }
  loop: [/etc/shop.a, /etc/shop.b]
- community.general.ini_file: { path: /etc/shop.ini, section: main, option: "{{ item.key }}", value: "{{ item.value }}", mode: "0600" }
  with_dict: { mode: "{{ shop_mode }}", workers: 4 }

- name: Run it
  systemd: { name: shop, state: started, enabled: yes, daemon_reload: yes }

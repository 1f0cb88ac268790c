- hosts: all
  tasks:
    - ansible.builtin.copy:
        dest: /srv/files/{{ item }}
        content: "setting = {{ item }}\n"
        mode: "0644"
      loop: "{{ range(size | int) | list }}"

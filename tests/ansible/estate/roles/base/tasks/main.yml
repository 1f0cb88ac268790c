- name: Install the tools
  apt: name=hello state=present
  register: base_tools

- name: Note the first installation
  copy: { dest: /etc/shop.installed, content: "yes\n", mode: 0444 }
  when: base_tools is changed

- name: Ask for the version
  command: hello --version
  register: base_hello
  changed_when: false

- set_fact:
    hello_version: "{{ base_hello.stdout_lines[0] | regex_search('\\d+\\.\\d+') }}"

- include_tasks: admin.yml
  loop: "{{ admins }}"
  loop_control: { loop_var: user }

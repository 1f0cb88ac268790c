# The modules that the estate leaves out. A second run of any of these changes nothing.
- hosts: web
  become: true
  gather_subset: min
  environment: { GREETING: "hello {{ 'Deb' ~ 'ian' }}" }
  tasks:
    - package: { name: [cron, tree, locales, ufw, python3-apt], state: present }
    - apt: { name: nginx, policy_rc_d: 101, install_recommends: false }
    - dpkg_selections: { name: tree, selection: hold }
    - package_facts:
    - service_facts:
    - file: { path: /srv/m/deep, state: directory, mode: "u=rwx,go=rx" }
    - copy:
        dest: /srv/m/facts
        content: "{{ ansible_facts.packages.tree[0].version }} {{ services['cron.service'].status }} {{ 'nginx.service' in services }}\n"
    - cron: { name: report, minute: "5", weekday: 1-5, job: 'date +\%F' }
    - cron: { name: boot, special_time: reboot, job: "true", cron_file: shop, user: root }
    - ansible.posix.sysctl: { name: net.ipv4.ip_forward, value: 1, sysctl_file: /etc/sysctl.d/shop.conf }
    - community.general.locale_gen: { name: de_DE.UTF-8 }
    - community.general.pam_limits: { domain: "*", limit_type: soft, limit_item: nofile, value: 4096, comment: more }
    - community.general.ufw: { rule: allow, port: "{{ item }}", proto: tcp }
      loop: [22, "8000:8010"]
    - community.general.ufw: { default: reject }
    - debconf: { name: shop, question: shop/mode, value: live, vtype: string }
    - group: { name: shop, gid: 1600 }
    - user: { name: shop, group: shop, system: true, uid: 600, comment: The shop }
    - user: { name: guest, expires: 1900000000 }
    - user: { name: deploy, groups: shop, append: true }
    - apt_repository: { repo: "deb [trusted=yes] file:///srv/apt/ ./", filename: again, update_cache: false }
    - yum_repository: { name: shop, description: Shop, baseurl: "file:///srv/rpm", gpgcheck: false }
      when: ansible_os_family == 'RedHat'

    - name: An archive on the host
      shell: mkdir -p /tmp/a/top && echo "$GREETING" >/tmp/a/top/file && tar -C /tmp/a -czf /srv/m.tgz top
      args: { creates: /srv/m.tgz, executable: /bin/bash }
    - unarchive: { src: /srv/m.tgz, dest: /srv/m, remote_src: true, creates: /srv/m/top/file }
    - copy: { src: /srv/m/top/file, dest: /srv/m/deep/, remote_src: true, mode: "0600" }
    - slurp: { src: /srv/m/top/file }
      register: slurped
    - assert: { that: "slurped.content | b64decode == 'hello Debian\\n'" }
    - file: { path: "/srv/m/{{ item.name }}", state: "{{ item.state }}", mode: "0700" }
      loop: [{ name: made, state: directory }, { name: old, state: absent }]
    - find: { paths: /srv/m, patterns: "f*", recurse: true, contains: hel+o }
      register: found
    - copy: { dest: /srv/m/found, content: "{{ found.files | map(attribute='path') | sort }}" }
    - lineinfile: { path: /srv/m/conf, line: "http {", create: true }
    - lineinfile: { path: /srv/m/conf, line: "}" }
    - lineinfile: { path: /srv/m/conf, line: "  a 1;", regexp: '^\s{2}a ', insertafter: "http {" }
    - lineinfile: { path: /srv/m/conf, line: "# top", insertbefore: BOF }
    - blockinfile: { path: /srv/m/conf, block: text, marker: "<!-- {mark} part -->" }
    - stat: { path: /etc/os-release, follow: true }
      register: release
    - assert: { that: release.stat.isreg }
    - systemd: { name: nginx, enabled: false, masked: true }
    - systemd: { name: nginx, state: stopped }
    - copy: { dest: ~shop/note, content: "a\n" }
    - wait_for: { port: 22 }

    - block:
        - command: test -e /srv/m/rescued
          changed_when: false
          register: tested
        - copy: { dest: /srv/m/rescued, content: "yes\n" }
      rescue:
        - copy: { dest: /srv/m/rescued, content: "yes\n" }
      always:
        - copy: { dest: /srv/m/always, content: "yes\n" }

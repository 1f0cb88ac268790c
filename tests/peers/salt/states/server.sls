{% set packages = "hello tree acl attr curl dbus git gpg jq kmod make netbase nftables openssl procps socat sudo unzip zip zstd" %}
packages:
  pkg.installed:
    - pkgs: {{ packages.split()[:2 * pillar.size] | tojson }}
    - refresh: false

{% for n in range(pillar.size) %}
{% set app = "app" ~ n %}
{{ app }}:
  group.present:
    - system: true
  user.present:
    - system: true
    - gid: {{ app }}
    - createhome: false
    - shell: /usr/sbin/nologin

{% for parent in ["/etc", "/var/lib", "/var/log"] %}
{{ parent }}/{{ app }}:
  file.directory:
    - user: {{ app }}
    - group: {{ app }}
    - mode: "0750"
{% endfor %}

{% for part in range(8) %}
/etc/{{ app }}/{{ part }}.conf:
  file.managed:
    - contents: "name = {{ app }}\npart = {{ part }}\nlisten = 127.0.0.1\n"
    - user: root
    - group: {{ app }}
    - mode: "0640"
{% endfor %}

{% for limit in ["nofile", "nproc"] %}
{{ app }} {{ limit }}:
  file.append:
    - name: /etc/security/limits.conf
    - text: {{ app }} soft {{ limit }} 4096
{% endfor %}

/opt/{{ app }}:
  file.symlink:
    - target: /var/lib/{{ app }}

/etc/systemd/system/{{ app }}.service:
  file.managed:
    - contents: "[Service]\nUser={{ app }}\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
    - mode: "0644"

{{ app }}.service:
  service.running:
    - enable: true
{% endfor %}

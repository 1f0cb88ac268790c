{% for n in range(pillar.size) %}
/srv/files/{{ n }}:
  file.managed:
    - contents: "setting = {{ n }}"
    - mode: "0644"
{% endfor %}

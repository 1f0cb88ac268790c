{% import_text "kubeconfig.txt" as kubeconfig %}
{% for n in range(pillar.size) %}
{% set name = "user" ~ n %}
/srv/pki/{{ name }}.key:
  x509.private_key_managed:
    - algo: ec
    - keysize: 256
    - mode: "0600"

/srv/pki/{{ name }}.crt:
  x509.certificate_managed:
    - private_key: /srv/pki/{{ name }}.key
    - signing_cert: /srv/pki/ca.crt
    - signing_private_key: /srv/pki/ca.key
    - CN: {{ name }}
    - extendedKeyUsage: clientAuth
    - days_valid: 365

/srv/pki/{{ name }}.conf:
  file.managed:
    - contents: {{ kubeconfig | replace("NAME", name) | tojson }}
    - mode: "0600"
{% endfor %}

- hosts: all
  vars:
    names: "{{ range(size | int) | map('regex_replace', '^', 'user') | list }}"
  tasks:
    - community.crypto.openssl_privatekey: { path: "/srv/pki/{{ item }}.key", type: ECC, curve: secp256r1 }
      loop: "{{ names }}"
    - community.crypto.openssl_csr:
        path: /srv/pki/{{ item }}.csr
        privatekey_path: /srv/pki/{{ item }}.key
        common_name: "{{ item }}"
        use_common_name_for_san: false
        extended_key_usage: [clientAuth]
      loop: "{{ names }}"
    - community.crypto.x509_certificate:
        path: /srv/pki/{{ item }}.crt
        csr_path: /srv/pki/{{ item }}.csr
        provider: ownca
        ownca_path: /srv/pki/ca.crt
        ownca_privatekey_path: /srv/pki/ca.key
        ownca_not_after: +365d
      loop: "{{ names }}"
    - ansible.builtin.copy:
        dest: /srv/pki/{{ item }}.conf
        content: "{{ lookup('file', '../kubeconfig.txt', rstrip=false) | replace('NAME', item) }}"
        mode: "0600"
      loop: "{{ names }}"

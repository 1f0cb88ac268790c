- name: The shop
  hosts: web
  gather_subset: min
  vars:
    admins:
      - name: ann
        groups: [sudo]
        key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ann
      - { name: gone, state: absent }
  roles:
    - { role: shop, shop_currency: EUR }
  post_tasks:
    - name: Keep what the roles have found
      copy: dest={{ shop_root }}/found content="{{ hello_version }} {{ shop_paths }}\n" mode=0644

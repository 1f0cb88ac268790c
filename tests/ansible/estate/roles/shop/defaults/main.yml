# Where it listens.
shop_port: 8080
shop_mode: live
shop_root: /srv/shop
shop_level: default
shop_debug: no
shop_directories: [data, "{{ shop_mode }}"]

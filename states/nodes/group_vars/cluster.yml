_param:
  api_address: master1
  plugin: calico
  programs:
    packages: {}
    version: 1.34.*

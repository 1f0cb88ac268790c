# The defaults.
_param:
  api_port: 6443
  plugin: flannel
  zone: default
  loopback: 127.0.0.1

kubernetes:
  ensure: present
  server: https://${_param:api_address}:${_param:api_port}
  programs: ${_param:programs}
  plugin: ${_param:plugin}
  cluster_cidrs: [10.244.0.0/16]
  kubelet:
    maxPods: 110
  proxy: {}
  proxy_flags: []
  stopped: []

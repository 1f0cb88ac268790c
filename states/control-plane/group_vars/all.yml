cluster:
  # A directory on the controller with etcd, kubectl, kubelet and the kube-* programs.
  programs:
    directory: programs
  # A load balancer in front of the masters, or one of them.
  url: https://10.77.0.11:6443
  pods: [10.244.0.0/16]
  services: [10.96.0.0/12]
  dns_address: 10.96.0.10
  certificate_days: 365
  # Units to install but not start, such as the kubelet while the hosts have no container runtime.
  stopped: []
  ensure: present
  purge: []

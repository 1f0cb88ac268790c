kubernetes:
  local_services:
    kube-scheduler: [--kubeconfig=/etc/kubernetes/scheduler.conf]
    kube-controller-manager: [--kubeconfig=/etc/kubernetes/controller-manager.conf]
  labels:
    zone: { key: topology.kubernetes.io/zone, value: "${_param:zone}", node: worker1, enabled: true }
    disk: { key: disk, value: ssd, node: worker1, enabled: true }
    canary: { key: canary, value: "true", node: worker1, enabled: false }

kubernetes:
  kubelet:
    maxPods: 250

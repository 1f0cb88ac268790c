# Lab hosts share a kernel that is not theirs to set up, and have no cgroup controllers.
has_own_kernel: false
kubelet:
  failSwapOn: false
  evictionHard: { nodefs.available: 1Mi }
  cgroupsPerQOS: false
  enforceNodeAllocatable: []
  cgroupDriver: cgroupfs
containerd:
  plugins:
    io.containerd.grpc.v1.cri:
      restrict_oom_score_adj: true
      disable_cgroup: true
      containerd: { runtimes: { runc: { options: { SystemdCgroup: false } } } }
proxy: { conntrack: { maxPerCore: 0 } }
etcd: {}
api: { admission-control-config-file: /etc/kubernetes/admission/config.yaml }
controller: {}
scheduler: {}

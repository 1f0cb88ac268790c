# Emulated guests take ten times as long for everything, so their heartbeats and leases are that much slower.
has_own_kernel: true
kubelet: { nodeStatusUpdateFrequency: 30s, nodeLeaseDurationSeconds: 120 }
containerd: {}
proxy: {}
etcd: { heartbeat-interval: 1000, election-timeout: 10000, log-level: error }
api:
  admission-control-config-file: /etc/kubernetes/admission/config.yaml
  etcd-healthcheck-timeout: 30s
  etcd-readycheck-timeout: 30s
controller:
  leader-elect-lease-duration: 90s
  leader-elect-renew-deadline: 75s
  leader-elect-retry-period: 10s
  node-monitor-grace-period: 180s
scheduler: { leader-elect-lease-duration: 90s, leader-elect-renew-deadline: 75s, leader-elect-retry-period: 10s }

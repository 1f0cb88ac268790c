# kubeadm.sh ADDRESS: makes this lab host a master as `kubeadm init` would, with the CAs that it may have already.
PATH=$PATH:/opt/lab/bin
apt-get install -y -qq containerd >/dev/null 2>&1
cat >/etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "images.test/pause:1"
restrict_oom_score_adj = true
disable_cgroup = true
END
systemctl restart containerd

# One image holds busybox, and the static pods get their programs from the host.
mkdir -p /image/bin
cp /bin/busybox /image/bin/sleep
ldd /bin/busybox /opt/lab/bin/kube-apiserver | grep -o '\s/lib[^ ]*' | sort -u | xargs cp --parents -L -t /image
tar -C /image -c . | podman import -q --change 'ENTRYPOINT ["/bin/sleep", "infinity"]' --change ENV=PATH=/opt/lab/bin - images.test/pause:1
podman save -q images.test/pause:1 | ctr -n k8s.io images import -

mkdir /patches
for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do
    cat >"/patches/$pod.yaml" <<END
spec:
  containers:
    - { name: $pod, image: "images.test/pause:1", livenessProbe: null, readinessProbe: null, startupProbe: null,
        volumeMounts: [{ name: lab, mountPath: /opt/lab/bin }] }
  volumes: [{ name: lab, hostPath: { path: /opt/lab/bin } }]
END
done
version=$(kubeadm version -o short)
kubeadm init phase certs all --apiserver-advertise-address "$1" --kubernetes-version "$version"
kubeadm init phase kubeconfig all --apiserver-advertise-address "$1" --kubernetes-version "$version"
kubeadm init phase control-plane all --apiserver-advertise-address "$1" --kubernetes-version "$version" --patches /patches
kubeadm init phase etcd local --patches /patches
# The lab's etcd is older than these flags.
sed -i '/--feature-gates=Initial/d; /--experimental-/d; /--watch-progress/d' /etc/kubernetes/manifests/etcd.yaml

cat >/etc/kubelet.yaml <<'END'
---
{ apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration, staticPodPath: /etc/kubernetes/manifests,
  failSwapOn: false, evictionHard: { nodefs.available: 1Mi }, cgroupsPerQOS: false, enforceNodeAllocatable: [],
  authentication: { webhook: { enabled: false } }, authorization: { mode: AlwaysAllow } }
END
systemd-run --unit kubelet /opt/lab/bin/kubelet --config /etc/kubelet.yaml

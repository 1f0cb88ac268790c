# Lets a lab host, which shares its kernel, run a kubelet. Every change stays inside the host.
mount --make-rshared /
ln -s /dev/null /dev/kmsg

# overlayfs cannot be stacked on the host's root.
mkdir -p /var/lib/containerd /var/lib/kubelet
mount -t tmpfs tmpfs /var/lib/containerd
mount -t tmpfs tmpfs /var/lib/kubelet

# The kubelet insists on these values, and gets plain files in place of the kernel's settings.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp -p /run)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
done
echo 1 >/proc/sys/net/ipv4/ip_forward

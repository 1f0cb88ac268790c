#!/bin/sh
# kube-drain begin|end NODE SECONDS KUBECTL [OPTION…]: takes a node out of service, or brings it back.
set -eu
action=$1 node=$2 seconds=$3
shift 3

ready='{.status.conditions[?(@.type=="Ready")].status}'
deadline=$(($(date +%s) + seconds))

# pause_or_fail MESSAGE
pause_or_fail() {
    [ "$(date +%s)" -lt "$deadline" ] || { echo "$1" >&2; exit 1; }
    sleep 2
}

case $action in
begin)
    # The annotation tells this cordon from an administrator's, which is to stay.
    state=$("$@" get node "$node" --ignore-not-found --output "jsonpath={.spec.unschedulable},$ready")
    case $state in
    ,True) "$@" patch node "$node" --patch '{"metadata":{"annotations":{"kst/drained":"true"}},"spec":{"unschedulable":true}}' ;;
    true,True) ;;
    # Without a working kubelet, no pod of the node would ever finish.
    *) exit 0 ;;
    esac
    # A restart leaves the controller managers without a leader for a while, and Services would then go on sending
    # requests to the evicted pods. The leader answers a cordon with this taint.
    until "$@" get node "$node" --output 'jsonpath={.spec.taints[*].key}' | grep -qF node.kubernetes.io/unschedulable; do
        pause_or_fail "no controller manager is at work, so $node was not drained"
    done
    exec "$@" drain "$node" --ignore-daemonsets --delete-emptydir-data --skip-wait-for-delete-timeout 60 --timeout "${seconds}s"
    ;;
end)
    # Until the kubelet that runs now has reported, `Ready` is what the one before it said.
    until state=$("$@" get node "$node" --output "jsonpath=$ready,{.status.nodeInfo.kubeletVersion},{.metadata.annotations.kst/drained}") &&
        version=$(echo "$state" | cut -d, -f2) && [ "${state%%,*}" = True ] &&
        "$@" get --raw "/api/v1/nodes/$node/proxy/metrics" | grep '^kubernetes_build_info' | grep -qF "git_version=\"$version\""; do
        pause_or_fail "$node is not ready, and stays cordoned"
    done
    [ -z "${state##*,}" ] || "$@" patch node "$node" --patch '{"metadata":{"annotations":{"kst/drained":null}},"spec":{"unschedulable":null}}'
    ;;
esac

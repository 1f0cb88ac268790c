#!/bin/sh
# kube-drain begin|end NODE SECONDS KUBECTL [OPTION…]: takes a node out of service, or brings it back.
set -eu
action=$1 node=$2 seconds=$3
shift 3

ready='{.status.conditions[?(@.type=="Ready")].status}'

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
    exec "$@" drain "$node" --ignore-daemonsets --delete-emptydir-data --skip-wait-for-delete-timeout 60 --timeout "${seconds}s"
    ;;
end)
    # Until the kubelet that runs now has reported, `Ready` is what the one before it said.
    deadline=$(($(date +%s) + seconds))
    until state=$("$@" get node "$node" --output "jsonpath=$ready,{.status.nodeInfo.kubeletVersion},{.metadata.annotations.kst/drained}") &&
        version=$(echo "$state" | cut -d, -f2) && [ "${state%%,*}" = True ] &&
        "$@" get --raw "/api/v1/nodes/$node/proxy/metrics" | grep '^kubernetes_build_info' | grep -qF "git_version=\"$version\""; do
        [ "$(date +%s)" -lt "$deadline" ] || { echo "$node is not ready, and stays cordoned" >&2; exit 1; }
        sleep 2
    done
    [ -z "${state##*,}" ] || "$@" patch node "$node" --patch '{"metadata":{"annotations":{"kst/drained":null}},"spec":{"unschedulable":null}}'
    ;;
esac

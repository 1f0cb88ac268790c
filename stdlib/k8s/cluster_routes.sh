#!/bin/sh
# kube-routes NODE NETWORK KUBECTL [OPTION…]: connects this node's pods to those of all others, for as long as it runs.
# Kubernetes gives each node a part of NETWORK. This node's part goes on a bridge, and every other gets a route.
set -eu
umask 077
node=$1 network=$2
shift 2
config=/etc/cni/net.d/10-kst.conflist

rule() {
    table=$1
    shift
    iptables -w -t "$table" -C "$@" 2>/dev/null || iptables -w -t "$table" -A "$@"
}

# configure SUBNET ADDRESS
configure() {
    device=$(ip -o address show to "$2" | awk '{ print $2; exit }')
    mtu=$(cat "/sys/class/net/$device/mtu") || mtu=1500
    wanted=$(cat <<END
{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [
    {
      "type": "bridge", "bridge": "cni0", "mtu": $mtu, "isDefaultGateway": true, "forceAddress": true, "hairpinMode": true,
      "ipam": { "type": "host-local", "subnet": "$1", "dataDir": "/run/cni/networks" }
    },
    { "type": "portmap", "capabilities": { "portMappings": true } }
  ]
}
END
    )
    [ "$wanted" != "$(cat "$config" 2>/dev/null)" ] || return 0
    printf '%s\n' "$wanted" >"$config.new"
    mv "$config.new" "$config"
}

columns='{.type},{.object.metadata.name},{.object.spec.podCIDR},{.object.status.addresses[?(@.type=="InternalIP")].address}{"\n"}'
# A watch ends when its API server restarts. The next one begins with all the nodes again.
while :; do
    rule nat POSTROUTING -s "$network" ! -d "$network" -j MASQUERADE
    rule filter FORWARD -s "$network" -j ACCEPT
    rule filter FORWARD -d "$network" -j ACCEPT
    "$@" get nodes --watch --output-watch-events --output "jsonpath=$columns" | while IFS=, read -r event name subnet addresses; do
        address=${addresses%% *}
        if [ -z "$subnet" ] || [ -z "$address" ]; then
            continue
        elif [ "$name" = "$node" ]; then
            configure "$subnet" "$address"
        elif [ "$event" = DELETED ]; then
            ip route flush exact "$subnet"
        else
            ip route replace "$subnet" via "$address" || echo "$name is not on this node's link" >&2
        fi
    done
    sleep 2
done

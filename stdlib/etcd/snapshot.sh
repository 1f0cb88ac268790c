#!/bin/sh
# etcd-snapshot DIRECTORY PREFIX KEEP ETCDCTL [OPTION…]: saves a snapshot, and then removes all but the newest KEEP.
set -eu
umask 077
cd "$1"
prefix=$2 keep=$3
shift 3

rm -f "$prefix"-*.db.part
"$@" snapshot save "$prefix-$(date -u +%Y%m%dT%H%M%SZ).db"
printf '%s\n' "$prefix"-*.db | sort -r | tail -n "+$((keep + 1))" | xargs rm -f

# Makes a member's data from a snapshot. The data appears whole or not at all.
set -eu
rm -rf "$DATA/restoring"
set -- --name "$MEMBER" --initial-advertise-peer-urls "$PEER_URL" --initial-cluster "$CLUSTER" --initial-cluster-token "$TOKEN"
# With a revision beyond any that clients have seen, they all drop what they have cached.
if "$PROGRAM" snapshot restore --help | grep -q bump-revision; then set -- "$@" --bump-revision 1000000000 --mark-compacted; fi
"$PROGRAM" snapshot restore "$SNAPSHOT" --data-dir "$DATA/restoring" "$@"
chown -R etcd: "$DATA/restoring"
sync -f "$DATA"
mv "$DATA/restoring/member" "$DATA/member"
rmdir "$DATA/restoring"
rm "$SNAPSHOT"

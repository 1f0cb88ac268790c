# The kubelet stops a static pod whose manifest is gone, and starts it again when that is back.
set -eu
trap '[ ! -e "$ASIDE" ] || mv "$ASIDE" "$MANIFEST"' EXIT
trap 'exit 1' HUP INT TERM
[ -e "$ASIDE" ] || mv "$MANIFEST" "$ASIDE"
for _ in $(seq 180); do
    listeners=$(ss -Hltn "sport = :$PORT")
    [ -n "$listeners" ] || exit 0
    sleep 1
done
echo "port $PORT is still in use, so the pod has not stopped" >&2
exit 1

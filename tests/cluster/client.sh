# client.sh PAUSE: calls the Service and the API without ever trying again, and logs a line for each request.
cd /etc/kubernetes/node
call() {
    target=$1
    shift
    if error=$(curl -fsS -m 60 -o /dev/null "$@" 2>&1); then echo "$target ok"; else echo "$target failed at $(date +%T): $error"; fi
}
until [ -e /run/client.stop ]; do
    call service http://10.96.0.80/
    call api --cacert ca.crt --cert kubelet-client.crt --key kubelet-client.key https://127.0.0.1:7443/api/v1/nodes/w1
    sleep "$1"
done

# Runs on a lab host that serves a registry. Makes images from the host's own programs, and pushes them there.
apt-get install -y -qq haproxy >/dev/null
systemctl stop haproxy
mkdir /images
cd /images

# add ROOT PROGRAM…: with the libraries that they need.
add() {
    root=$1
    shift
    mkdir -p "$root/bin" "$root/tmp"
    cp "$@" "$root/bin/"
    ldd "$@" | grep -o '/lib[^ ]*' | sort -u | xargs cp --parents -L -t "$root"
    for name in sh sleep cat wget nslookup hostname httpd; do ln -s busybox "$root/bin/$name"; done
}

# push ROOT NAME:TAG ENTRYPOINT
push() {
    tar -C "$1" -c . | podman import -q --change "ENTRYPOINT $3" --change 'ENV PATH=/bin' - "$2"
    podman push -q --tls-verify=false --creds "$LOGIN" "$2" "127.0.0.1:5000/$2"
}

add small /bin/busybox
push small pause:1 '["sleep", "infinity"]'
push small web:1 '["sh", "-c", "hostname >/tmp/index.html; echo serving; exec httpd -f -p 8080 -h /tmp"]'

mkdir dns
cp /opt/lab/bin/coredns dns/
push dns coredns:1 '["/coredns"]'

add proxy /bin/busybox /usr/sbin/haproxy
cat >proxy/bin/serve <<'END'
#!/bin/sh
# serve DIRECTORY BIND RESPONSE
cat "$1/tls.crt" "$1/tls.key" >/tmp/tls.pem
printf '%s\n' 'global' 'maxconn 100' 'defaults' 'mode http' 'timeout client 1m' 'frontend main' 'option http-buffer-request' \
    "bind $2 ssl crt /tmp/tls.pem" "http-request return status 200 $3" >/tmp/haproxy.cfg
exec haproxy -db -f /tmp/haproxy.cfg
END
cat >proxy/bin/router <<'END'
#!/bin/sh
exec serve "$DEFAULT_CERTIFICATE_DIR" :443 'content-type text/plain string routed'
END
# It refuses every pod, and says whose client certificate it was shown.
cat >proxy/bin/webhook <<'END'
#!/bin/sh
echo '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"%[req.body,json_query($.request.uid)]",
"allowed":false,"status":{"message":"asked by %[ssl_c_s_dn(CN)]"}}}' >/tmp/answer
exec serve /tls ':8443 verify required ca-file /tls/ca.crt' 'content-type application/json lf-file /tmp/answer'
END
chmod +x proxy/bin/*
push proxy haproxy-router:1 '["router"]'
push proxy webhook:1 '["webhook"]'

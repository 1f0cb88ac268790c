# Starts the watchdog so that it outlives the connection. Runs in the run's directory.
umask 077
command -v flock >/dev/null || { echo 'this host has no `flock`'; exit 1; }

# A unit of its own also outlives a restart of sshd, and logind's clearing up after a login.
if ! { [ "$(id -u)" = 0 ] && systemd-run --quiet --collect --description='kst: undo unless confirmed' \
    --property=UMask=0077 --property=WorkingDirectory="$PWD" /bin/sh watchdog.sh 2>/dev/null; }; then
    command -v setsid >/dev/null || { echo 'this host has no `setsid`'; exit 1; }
    setsid sh watchdog.sh </dev/null >/dev/null 2>&1 &
fi
until [ -e armed ]; do sleep 0.05 2>/dev/null || sleep 1; done

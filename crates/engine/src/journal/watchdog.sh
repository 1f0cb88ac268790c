# Undoes a run unless a fresh login confirms it. Runs in the run's directory. Given: patience, in seconds.
lock=../../lock
exec </dev/null >watchdog.log 2>&1
: >armed

# The time starts when the run is over, or its connection is.
until [ -e end.json ] || flock -n "$lock" true; do sleep 1; done
while [ "$patience" -gt 0 ] && [ -e unconfirmed ]; do
    sleep 1
    patience=$((patience - 1))
done
[ -e unconfirmed ] || exit 0

exec 9>>"$lock"
flock 9
[ -e unconfirmed ] || exit 0
sh undo.sh 9>&-
(umask 077 && echo '{"version":1,"by":null}' >undone.tmp) && mv undone.tmp undone.json
rm -f unconfirmed

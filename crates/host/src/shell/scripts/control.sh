# The shell that lives as long as the connection. Descriptor 5 leads to the cleanup script, and 6 to 9 hold locks.
# Given: cleanup, longest_silence.

# Ends this shell unless a heartbeat comes in time. That frees the locks and starts the cleanup.
(
    trap 'kill $!' USR1
    trap 'kill $!; exit' TERM
    until sleep "$longest_silence" & wait $!; do kill -0 $$ || exit; done
    kill $$
) </dev/null >/dev/null 2>&1 3>&- 4<&- 5>&- &
watchdog=$!
echo "0 end $watchdog" >&5

heartbeat() {
    kill -USR1 "$watchdog" 2>/dev/null
    report 0
}

watch() {
    echo "$1 end -$1" >&5
}

forget() {
    echo "$1 forget" >&5
}

end() {
    echo "0 end -$1" | /bin/sh -c "$cleanup" >/dev/null 2>&1 3>&- 4<&- 5>&- 6>&- 7>&- 8>&- 9>&- &
    forget "$1"
}

check_host() {
    [ "$(command -v printf)" = printf ] || fail 'a sh with printf built in'
    [ -r /proc/self/stat ] || fail /proc
    for tool in cat chmod chown find head id ln ls mkdir mv readlink rm rmdir sha256sum sleep stat sync uname; do
        command -v $tool >/dev/null || fail $tool
    done
    stat -c %f / >/dev/null 2>&1 || fail 'the stat of GNU or BusyBox'
    printf '%s\0' "$(id -u)" "$(id -g)" "$HOME" "$XDG_STATE_HOME" "$KUBECONFIG" "$login_path"
}

# lock DESCRIPTOR DIRECTORY FILE RECORD IN_PLACE: code 10, and the other's record, if it is taken.
lock() {
    stderr=$(export LC_ALL=C; prepare_lock "$2" "$3" 2>&1) && eval "command exec $1<>\"\$3\"" || {
        report 1 "$stderr"
        return
    }
    ask take_lock "$@" || eval "exec $1>&-"
}

# unlock DESCRIPTOR FILE NEW_KEYS
unlock() {
    rm -rf "$3" "$2.$$."* 2>/dev/null
    ! command -v flock >/dev/null || flock -u "$1"
    eval "exec $1>&-"
    report 0
}

prepare_lock() {
    [ ! -h "$2" ] || fail 'the lock file is a symlink'
    private_directory "$1" && umask 077 && : <>"$2"
}

take_lock() {
    try_lock "$1" "$3" || { sleep 1 && try_lock "$1" "$3"; } || { head -c 1024 "$3"; exit 10; }
    printf %s "$4" 2>/dev/null >"$3"
    for record in "$5"/*.path; do
        [ -f "$record" ] || continue
        record=${record%.path}
        # A record that was itself cut short comes from before the file was touched.
        case $(sha256sum <"$record.path") in "${record##*/}"*)
            file=$(cat "$record.path" && echo .) && file=${file%.} || exit
            [ ! -f "$file" ] || overwrite "$file" "$record.old" || exit
            ;;
        esac
        rm -f "$record.path" && flush "$5" && rm -f "$record.old" || exit
    done
}

# Without flock, each contender leaves a note with its id and start time, and yields to any other that is alive.
try_lock() {
    if command -v flock >/dev/null; then
        flock -n "$1"
        return
    fi
    own=$2.$$.$(status $$ 20)
    : >"$own" || exit
    for note in "$2".*.*; do
        [ "$note" != "$own" ] || continue
        pid=${note#"$2".} && pid=${pid%.*}
        if [ "$(status "$pid" 20 2>/dev/null)" = "${note##*.}" ] && [ "$(status "$pid" 1)" != Z ]; then
            rm -f "$own"
            return 1
        fi
        rm -f "$note"
    done
}

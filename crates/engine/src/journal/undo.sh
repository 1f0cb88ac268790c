# Puts back what a run changed, as far as a host can by itself. Goes on past whatever fails.
umask 077

# [NAME=VALUE]... -- COMMAND...
# Not `env`, which would show the values to every user as its arguments.
run() (
    while [ "$1" != -- ]; do
        export "${1?}"
        shift
    done
    shift
    exec "$@"
)

# PATH OWNER MODE
permit() {
    chown -h "$2" "$1"
    [ -z "$3" ] || chmod "0$3" "$1"
}

# PATH
remove() {
    if [ -d "$1" ] && [ ! -L "$1" ]; then rmdir "$1"; else rm -f "$1"; fi
}

# PATH OWNER MODE SAVED
put_file() {
    staged=${1%/*}/.kst-undo.tmp
    rm -f "$staged"
    # A copy of the present file passes on its ACL and security label.
    if [ -f "$1" ] && [ ! -L "$1" ]; then cp -a "$1" "$staged" && chmod 600 "$staged"; else remove "$1"; fi
    cat "$4" >"$staged" && permit "$staged" "$2" "$3" && sync && mv -f "$staged" "$1"
    rm -f "$staged"
}

# PATH OWNER MODE
put_directory() {
    { [ -d "$1" ] && [ ! -L "$1" ]; } || { rm -f "$1" && mkdir "$1"; }
    permit "$1" "$2" "$3"
}

# PATH OWNER MODE TARGET
put_link() {
    remove "$1" && ln -s -- "$4" "$1" && permit "$1" "$2" "$3"
}


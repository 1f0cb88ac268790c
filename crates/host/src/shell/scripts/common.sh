# What every shell of the back end starts with. Given: nonce, search.
exec 3>&1 4<&0
PATH=$search

# Ends a record: what was printed so far, then a code and a stderr, each followed by the nonce.
report() {
    printf '%s%s %s%s' "$nonce" "$1" "$2" "$nonce"
}

# Runs a function as one record. It cannot read the script, except on purpose through descriptor 4.
ask() {
    stderr=$(export LC_ALL=C; "$@" 2>&1 >&3 </dev/null)
    set -- $?
    report "$1" "$stderr"
    return "$1"
}

# fail REASON [CODE]
fail() {
    printf '%s\n' "$1" >&2
    exit "${2:-1}"
}

# Whether a tool is that of uutils, which takes the options of GNU's but differs in details.
is_uutils() {
    case $(LC_ALL=C "$1" --help 2>&1) in *'Print help'*) ;; *) return 1 ;; esac
}

# status PID FIELD: a field of /proc/PID/stat, counted from the one after the program's name.
status() {
    read -r fields <"/proc/$1/stat" || return
    set -- "$2" ${fields##*) }
    shift "$1"
    printf %s "$1"
}

# Flushes those that exist. Some file systems cannot, and some versions of sync flush everything.
flush() {
    for path; do
        shift
        [ -h "$path" ] && [ ! -d "$path" ] && continue
        [ -r "$path" ] && { [ -f "$path" ] || [ -d "$path" ]; } && set -- "$@" "$path"
    done
    [ $# = 0 ] || said=$(sync "$@" 2>&1) || case $said in
    *'Invalid argument'* | *'Read-only file system'*) ;;
    *) fail "$said" ;;
    esac
}

private_directory() {
    [ -d "$1" ] || { (umask 022 && mkdir -p "${1%/*}/") && (umask 077 && mkdir -p "$1"); }
}

# overwrite FILE CONTENT: truncates last, so the old content still has its blocks if the disk fills up.
overwrite() {
    cat "$2" 1<>"$1" && truncate -s $(($(wc -c <"$2"))) "$1" && flush "$1"
}

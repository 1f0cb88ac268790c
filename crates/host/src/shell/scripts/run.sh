# One command, in a shell of its own. Its streams are the shell's. Codes: 126 and 127 as in sh, 12 a tool is missing.

# find_program NAME SEARCH_PATH: a file, never a built-in or an applet.
find_program() {
    case $1 in
    */*)
        [ -e "$1" ] || refuse 127 "cannot run \`$1\`: No such file or directory"
        [ -f "$1" ] && [ -x "$1" ] || refuse 126 "cannot run \`$1\`: Permission denied"
        case $1 in /*) program=$1 ;; *) program=./$1 ;; esac
        return
        ;;
    esac
    rest=$2:
    while [ -n "$rest" ]; do
        program=${rest%%:*} rest=${rest#*:}
        program=${program:-.}/$1
        [ -f "$program" ] && [ -x "$program" ] && return
    done
    refuse 127 "cannot run \`$1\`: No such file or directory"
}

refuse() {
    report "$1" "$2"
    exit
}

become() {
    # The getent of musl takes -- for a key.
    entry=$([ "${1#-}" = "$1" ] && getent passwd "$1" 2>/dev/null || cat /etc/passwd)
    entry=$(printf '%s\n' "$entry" | while IFS=: read -r name _ uid gid _ home _; do
        if [ "$name" = "$1" ] || [ "$uid" = "$1" ]; then printf %s "$name:$uid:$gid:$home" && break; fi
    done)
    [ -n "$entry" ] || refuse 1 "cannot run a command as $1: there is no such user"
    name=${entry%%:*} entry=${entry#*:}
    uid=${entry%%:*} entry=${entry#*:}
    gid=${entry%%:*}
    export HOME="${entry#*:}" USER="$name" LOGNAME="$name"
    [ "$uid" != "$(id -u)" ] || return 0
    [ "$(id -u)" = 0 ] || refuse 126 "cannot run a command as $1: only root can; use --sudo"
    unset MAIL XDG_RUNTIME_DIR XDG_STATE_HOME XDG_CACHE_HOME DBUS_SESSION_BUS_ADDRESS
    case $(setpriv --help 2>&1) in
    *--reuid*) switch=$(command -v setpriv) ;;
    *) switch=$(command -v su) || refuse 12 "cannot run a command as $1: that takes the agent, setpriv or su" ;;
    esac
}

# launch USER DIRECTORY SEARCH_PATH PROGRAM ARGUMENT…: the function `environment` exports the command's variables.
launch() {
    exec 5>&2 2>/dev/null
    switch=
    [ -z "$1" ] || become "$1"
    if [ -n "$2" ]; then
        cd "$2" || refuse 1 "cannot enter $2: it is not a directory that can be entered"
    else
        cd "$HOME"
    fi
    find_program "$4" "$3"
    shift 4
    case $switch in
    '') set -- "$program" "$@" ;;
    *setpriv) set -- "$switch" --reuid "$uid" --regid "$gid" --init-groups -- "$program" "$@" ;;
    *) set -- "$switch" -m -s /bin/sh -c 'exec "$0" "$@"' -- "$name" "$program" "$@" ;;
    esac
    report 0
    printf %s "$nonce" >&5
    read -r word || exit
    (
        unset OLDPWD
        environment
        exec "$@" 2>&5 3>&- 4<&- 5>&-
    )
    set -- $?
    printf %s "$nonce" >&5
    report "$1"
    exit
}

# The shadow utilities, as far as kst uses them, for a host that has only BusyBox's commands for accounts.
# BusyBox cannot change an entry, so those changes are made to its files, under its own lock.

# Reads the options that kst passes.
read_options() {
    uid= gid= home= shell= groups=- password= expiry=- comment=: system= no_home= remove= lock=
    while [ "$1" != -- ]; do
        case $1 in
        --uid) uid=$2 && shift ;;
        --gid) gid=$2 && shift ;;
        -d) home=$2 && shift ;;
        --shell) shell=$2 && shift ;;
        --groups) groups=$2 && shift ;;
        --comment) comment=$2 && shift ;;
        --password) password=$2 && shift ;;
        --expiredate) expiry=$2 && shift ;;
        --expiredate=*) expiry=${1#*=} ;;
        --system) system=-S ;;
        --no-create-home) no_home=-H ;;
        --remove) remove=yes ;;
        --lock | --unlock) lock=$1 ;;
        esac
        shift
    done
    name=$2
}

# field FILE KEY NUMBER: of the entry with that name or id. Texts are compared as texts.
field() {
    KEY=$2 awk -F: -v n="$3" '$1 "" == ENVIRON["KEY"] || $3 "" == ENVIRON["KEY"] { print $n; exit }' "$1"
}

# set_field FILE KEY-NUMBER KEY NUMBER VALUE
set_field() (
    umask 077
    (set -C && : >"$1+") || exit
    trap 'rm -f "$1+"' EXIT
    KEY=$3 VALUE=$5 awk -F: -v OFS=: -v k="$2" -v n="$4" '$k "" == ENVIRON["KEY"] { $n = ENVIRON["VALUE"] } 1' "$1" >"$1+" &&
        chown "$(stat -c %u:%g "$1")" "$1+" && chmod "$(stat -c %a "$1")" "$1+" && sync "$1+" && mv "$1+" "$1" && trap - EXIT
)

refuse_taken() {
    [ -z "$2" ] || [ -z "$(field "$1" "$2" 1)" ] || { echo "the id $2 is not unique" && return 4; }
}

set_groups() {
    [ "$groups" != - ] || return 0
    for group in $(NAME=,$name, awk -F: 'index("," $4 ",", ENVIRON["NAME"]) { print $1 }' /etc/group); do
        case ,$groups, in *",$group,"*) ;; *) delgroup "$name" "$group" || return ;; esac
    done
    for group in $(echo "$groups" | tr , ' '); do
        case ,$(field /etc/group "$group" 4), in *",$name,"*) ;; *) addgroup "$name" "$group" || return ;; esac
    done
}

groupadd() {
    read_options "$@"
    addgroup $system ${gid:+-g "$gid"} "$name"
}

groupmod() {
    read_options "$@"
    old=$(field /etc/group "$name" 3)
    refuse_taken /etc/group "$gid" && set_field /etc/passwd 4 "$old" 4 "$gid" && set_field /etc/group 1 "$name" 3 "$gid"
}

groupdel() {
    read_options "$@"
    delgroup "$name"
}

useradd() {
    read_options "$@"
    refuse_taken /etc/passwd "$uid" || return
    # A system user would get `nogroup`.
    if [ -z "$gid" ] && [ -n "$system" ]; then addgroup -S "$name" && gid=$name || return; fi
    if [ -n "$gid" ]; then set -- -G "$(field /etc/group "$gid" 1)"; else set --; fi
    [ -z "$home" ] || [ -n "$no_home" ] || (umask 022 && mkdir -p "${home%/*}/") || return
    adduser -D -g '' -s "${shell:-/bin/sh}" $system $no_home ${uid:+-u "$uid"} ${home:+-h "$home"} "$@" "$name" &&
        set_field /etc/shadow 1 "$name" 2 "$password" && set_groups
}

usermod() {
    read_options "$@"
    refuse_taken /etc/passwd "$uid" || return
    home_after=${home:-$(field /etc/passwd "$name" 6)}
    if [ -n "$uid" ] && [ -d "$home_after" ] && [ "$home_after" != / ]; then
        find "$home_after" -xdev -user "$name" -exec chown -h "$uid" {} + || return
    fi
    [ -z "$gid" ] || gid=$(field /etc/group "$gid" 3)
    for change in "3:$uid" "4:$gid" "6:$home" "7:$shell"; do
        [ -z "${change#*:}" ] || set_field /etc/passwd 1 "$name" "${change%%:*}" "${change#*:}" || return
    done
    [ "$comment" = : ] || set_field /etc/passwd 1 "$name" 5 "$comment" || return
    [ "$expiry" = - ] || set_field /etc/shadow 1 "$name" 8 "$expiry" || return
    if [ -n "$lock" ]; then
        password=$(field /etc/shadow "$name" 2) && password=${password#!}
        [ "$lock" = --unlock ] || password=!$password
        set_field /etc/shadow 1 "$name" 2 "$password" || return
    fi
    set_groups
}

userdel() {
    read_options "$@"
    uid=$(field /etc/passwd "$name" 3) home=$(field /etc/passwd "$name" 6)
    for status in $(grep -sl "^Uid:[[:space:]]*$uid[[:space:]]" /proc/[0-9]*/status); do
        [ ! "${status%/*}/root" -ef / ] || { echo "user $name is currently used by a process" && return 8; }
    done
    deluser "$name" || return
    # As with shadow, a home that belongs to someone else stays.
    [ -z "$remove" ] || [ "$(stat -c %u "$home" 2>/dev/null)" != "$uid" ] || rm -rf "$home"
}

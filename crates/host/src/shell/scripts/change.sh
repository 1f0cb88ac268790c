# Operations. Codes: 10 the file is not as expected, 11 the content is not, 12 it would take a tool that is missing.
# The staged file is reached through its descriptor, so that swapping its name for a link redirects nothing.
staged=/proc/self/fd/5
temporary= held=0

# Keeps track of the temporary file while the next one is staged.
hold() {
    held=$((held + 1))
    eval "held_$held=\$temporary"
}

discard() {
    [ -z "$temporary" ] || rm -f "$temporary" "$temporary~"
    while [ "$held" -gt 0 ]; do
        eval "rm -f \"\$held_$held\""
        held=$((held - 1))
    done
}

# The end of the script and a signal often come together, and the one must not cut the other's work short.
clear_up() {
    trap '' HUP INT PIPE TERM
    discard
}
trap clear_up EXIT
trap 'clear_up; exit' HUP INT PIPE TERM

# Skipped once one of the batch has failed.
step() {
    if [ -n "$stopped" ]; then
        report 1
    elif ! ask "$@"; then
        stopped=yes
        discard
    fi
}

begin() {
    stopped= temporary= held=0
    [ -n "${tools+known}" ] || tools=$(options_of cp; options_of mv)
}

# The cp of uutils refuses descriptors, and its mv follows a link to a directory even with -T.
options_of() {
    if is_uutils "$1"; then echo -T; else LC_ALL=C "$1" --help 2>&1; fi
}

# Names the next temporary file.
stem() {
    stem=$1 temporary=$1$$.tmp
}

has_selinux() {
    [ -e /sys/fs/selinux/enforce ]
}

type_of() {
    set -- "${1#*:*:}"
    printf %s "${1%%:*}"
}

# label CLASS PATH OBJECT: gives something new the policy's label for its path, by the same rule as the agent.
label() {
    has_selinux || return 0
    parent=$(readlink -f "${2%/*}/")
    [ "$(type_of "$(stat -c %C "$parent")")" != "$(type_of "$(matchpathcon -n -m dir "$parent")")" ] ||
        chcon -h "$(matchpathcon -n -m "$1" "$2")" "$3" || :
} 2>/dev/null

make_parents() {
    # Each directory on the way needs its own label.
    [ -d "${1%/*}/" ] || ! has_selinux || (make_directory "${1%/*}") || exit
    [ -d "${1%/*}/" ] || said=$(umask 022 && mkdir -p "${1%/*}/" 2>&1) || case $said in
    *'File exists'* | *'Already exists' | *'Not a directory'*) fail 'its parent exists and is not a directory' ;;
    *) fail "$said" ;;
    esac
}

remove_leftovers() {
    for left in "$stem"*.tmp; do
        [ -e "$left" ] || [ -h "$left" ] || continue
        pid=${left#"$stem"} && pid=${pid%.tmp}
        if [ "$pid" = $$ ] || [ ! -d "/proc/$pid" ]; then rm -f "$left" "$left~"; fi
    done
}

has_digest() {
    case $(sha256sum <"$1") in "$2 "*) ;; *) return 1 ;; esac
}

inline() {
    content=$1
    shift
    printf "$content" 2>/dev/null | stage "$@"
}

# Whatever goes wrong, all that was sent is read.
sent() {
    size=$1
    shift
    head -c "$size" <&4 | {
        (stage "$@")
        set -- $?
        cat >/dev/null
        exit "$1"
    }
}

copied() {
    [ -f "$1" ] || fail 'its source is missing'
    from=$1
    shift
    stage "$@" <"$from"
}

# stage PATH UID GID MODE DIGEST: all but the path may be empty. Prints the name of the temporary file.
stage() {
    path=$1 uid=$2 gid=$3 mode=$4 digest=$5 old=
    if [ ! -h "$path" ] && [ -e "$path" ]; then
        [ ! -d "$path" ] || fail 'it is a directory'
        [ -f "$path" ] || fail 'it is not a regular file'
        old=$path
    fi
    make_parents "$path"
    remove_leftovers
    umask 077
    set -C
    exec 5>"$temporary"
    [ -f $staged ] || fail 'something else took the name of its temporary file'
    found=$(stat -L -c '%a %u %g' $staged ${old:+"$old"}) || exit
    set -- $found
    # A default ACL overrides the umask.
    [ "$1" = 600 ] || chmod 600 $staged || exit
    cat >&5 || exit
    [ -z "$digest" ] || has_digest $staged "$digest" || exit 11
    if [ -n "$old" ]; then
        uid=${uid:-$5} gid=${gid:-$6} kept=0$4
        [ "$uid:$gid" = "$5:$6" ] || kept=$((kept & 01777))
        mode=${mode:-$(printf %05o "$kept")}
    fi
    [ "${uid:-$2}:${gid:-$3}" = "$2:$3" ] || chown "${uid:-$2}:${gid:-$3}" $staged || exit
    if [ -n "$old" ]; then keep_attributes || exit; else label file "$path" "$temporary"; fi
    chmod "${mode:-644}" $staged && flush "$temporary" && printf %s "$temporary"
}

# Whether any of these files has one.
has_acl() {
    case $(ls -ldLnq "$@") in ??????????+* | *'
'??????????+*) ;; *) return 1 ;; esac
}

keep_attributes() {
    case $tools in *--attributes-only*) ;; *)
        attributes=$(getfattr --absolute-names -m '^(user|trusted|system)\.|^security\.capability' "$old" 2>/dev/null)
        [ -z "$attributes$(getfacl -ps "$old" 2>/dev/null)" ] && ! has_acl "$old" ||
            fail 'without the agent or the cp of GNU, its ACL or extended attributes would be lost' 12
        ! has_selinux || chcon --reference="$old" $staged 2>/dev/null || :
        return
        ;;
    esac
    # cp gives up if another file takes the name while it looks, which cannot happen to a descriptor.
    exec 7<"$old"
    old=/proc/self/fd/7
    cp --attributes-only --preserve=xattr "$old" $staged || exit
    ! has_selinux || [ "$(stat -L -c %C "$old")" = "$(stat -L -c %C $staged)" ] || chcon --reference="$old" $staged || exit
    has_acl "$old" $staged || return 0
    # The directory's default ACL must not open a file that had none, and newer versions of cp cannot remove it.
    { ! has_acl "$old" && setfacl -b $staged 2>/dev/null; } || copy_acl
}

# Copying an ACL copies the old mode too, so that goes by way of an empty file.
copy_acl() {
    exec 6>"$temporary~"
    rm -f "$temporary~"
    cp --attributes-only --preserve=mode "$old" /proc/self/fd/6 || exit
    has_acl "$old" || ! has_acl /proc/self/fd/6 || fail 'without the agent or setfacl, it would gain an ACL' 12
    chmod "$mode" /proc/self/fd/6 && cp --attributes-only --preserve=mode /proc/self/fd/6 $staged
}

expect() {
    case $2 in
    anything) ;;
    nothing) [ ! -e "$1" ] && [ ! -h "$1" ] || exit 10 ;;
    *) [ ! -h "$1" ] && [ -f "$1" ] && has_digest "$1" "$2" || exit 10 ;;
    esac
}

# A plus sign and the content, if a regular file is there.
old_content() {
    [ -h "$1" ] || [ ! -f "$1" ] || { printf + && cat "$1"; }
}

# Only GNU can rename over a link to a directory.
rename() {
    case $tools in *--no-target-directory*) ;; *) [ ! -h "$1" ] || [ ! -d "$1" ] || rm -f "$1" || exit ;; esac
    case $tools in *-T*) mv -fT "$temporary" "$1" ;; *) mv -f "$temporary" "$1" ;; esac
}

# replace PATH EXPECTATION
replace() {
    expect "$@" && rename "$1"
}

make_state() {
    private_directory "${1%/*}" && private_directory "$1"
}

# rewrite PATH EXPECTATION RECORD UID GID MODE: for a mounted file, with the same record as the agent keeps.
rewrite() {
    expect "$1" "$2"
    : <>"$1"
    umask 077
    cat "$1" >"$3.old" && flush "$3.old" "${3%/*}" && printf %s "$1" >"$3.path" && flush "$3.path" "${3%/*}" || {
        rm -f "$3.path" "$3.old"
        exit 1
    }
    (set_permissions "$1" "$4" "$5" "$6" && overwrite "$1" "$temporary" && set_permissions "$1" "$4" "$5" "$6")
    code=$?
    [ $code = 0 ] || overwrite "$1" "$3.old" || exit
    rm -f "$temporary" "$3.path" && flush "${3%/*}" && rm -f "$3.old" && return $code
}

# set_permissions PATH UID GID MODE: any chown clears set-id bits, so only one that changes something is made.
set_permissions() {
    [ -e "$1" ] || [ -h "$1" ] || stat "$1" >/dev/null || exit
    if [ -n "$2$3" ]; then
        owner=$(stat -c %u:%g "$1") || exit
        wanted=${2:-${owner%:*}}:${3:-${owner#*:}}
        [ "$wanted" = "$owner" ] || chown -h "$wanted" "$1" || exit
    fi
    [ -z "$4" ] || [ -h "$1" ] || chmod "$4" "$1"
}

make_directory() {
    if [ -d "$1" ]; then
        [ ! -h "$1" ] || [ -z "$2$3$4" ] || fail 'it exists and is not a directory'
    else
        [ ! -e "$1" ] && [ ! -h "$1" ] || fail 'it exists and is not a directory'
        make_parents "$1"
        if [ -n "$4" ]; then umask 077; else umask 022; fi
        mkdir "$1" || exit
        label dir "$1" "$1"
    fi
    set_permissions "$@"
}

make_link() {
    [ -h "$1" ] || [ ! -d "$1" ] || fail 'it is a directory'
    make_parents "$1"
    remove_leftovers
    ln -s -- "$2" "$temporary" && label lnk_file "$1" "$temporary" && rename "$1"
}

remove() {
    if [ -d "$1" ] && [ ! -h "$1" ]; then rmdir "$1"; else rm -f "$1"; fi
}

remove_tree() {
    [ "$1" != / ] || fail 'it is the root directory'
    rm -rf "$1"
}

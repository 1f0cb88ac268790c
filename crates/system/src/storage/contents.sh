fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

# Data without a signature, such as that of plain dm-crypt, is data too.
is_blank() {
    cmp -s -n 1048576 "$1" /dev/zero
    case $? in 0) ;; 1) return 1 ;; *) fail "cannot read $1" ;; esac
}

# Prints lines of NAME=VALUE. Exits with 3 if the device is missing.
examine() {
    [ -e "$1" ] || exit 3
    [ -b "$1" ] || [ -f "$1" ] || fail "$1 is neither a block device nor a regular file"
    tags=$(blkid -p -o export "$1")
    # blkid exits with 2 if it finds no signature. BusyBox's ignores the options, and cannot be trusted to find all.
    case $?$tags in
    0DEVNAME=* | 2) printf '%s\n' "$tags" ;;
    *) fail "blkid of util-linux is needed, and must find at most one signature" ;;
    esac
    ! is_blank "$1" || echo BLANK=yes
}

# make DEVICE PROGRAM [ARGUMENT…]
make() {
    device=$1
    shift
    is_blank "$device" || fail "$device is no longer blank"
    "$@" "$device" && sync "$device"
}

# make_image FILE SIZE PROGRAM [ARGUMENT…]: the file appears whole or not at all.
make_image() {
    file=$1 size=$2 draft=${1%/*}/.kst-${1##*/}.tmp
    shift 2
    (umask 022 && mkdir -p "${file%/*}/") && rm -f "$draft" && (umask 077 && set -C && : >"$draft") || exit
    trap 'rm -f "$draft"' EXIT
    # btrfs swaps only to a file that is not copied on write. Other file systems refuse the flag.
    [ "$1" != mkswap ] || chattr +C "$draft" 2>/dev/null
    fallocate -l "$size" "$draft" && make "$draft" "$@" && ln -T "$draft" "$file" && sync "${file%/*}/"
}

# The kernel itself protects a device that is mounted, and a file that it swaps to.
refuse_attached() {
    [ ! -f "$1" ] || [ -z "$(losetup -j "$1")" ] || fail "$1 is in use as a loop device"
}

erase() {
    refuse_attached "$1"
    wipefs --all --quiet "$1" && dd if=/dev/zero of="$1" bs=1M count=1 conv=notrunc,fsync status=none
}

remove_image() {
    if [ -f "$1" ]; then refuse_attached "$1" && rm "$1"; else erase "$1"; fi
}

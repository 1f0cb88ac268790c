# check_settings CANDIDATE: the server reads its options to print its help. An empty directory keeps it from the data.
set -e
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
PATH=$PATH:/usr/sbin:/usr/libexec mariadbd --defaults-file="$1" --datadir="$directory" --help --verbose >/dev/null

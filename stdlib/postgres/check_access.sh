# check_access CANDIDATE PROGRAMS: only a server can read access rules, so this starts an empty one.
set -e
directory=$(mktemp -d)
trap 'cd /; rm -rf "$directory"' EXIT
cp "$1" "$directory/rules"
chown -R postgres "$directory"
cd "$directory"
as_postgres() { PATH=$PATH:/usr/sbin:/sbin runuser -u postgres -- "$@"; }
as_postgres "$2/initdb" --no-sync --no-locale --auth reject data >/dev/null
as_postgres "$2/pg_ctl" start --silent -D data -l log \
    -o "-c listen_addresses= -k $directory -c hba_file=$directory/rules" ||
    { cat log; exit 1; }
as_postgres "$2/pg_ctl" stop --silent -D data --mode immediate

# Starts the cached agent, uploading it first if need be, or else falls back on the shell.
# Given: agent, size, heartbeat, served, and the functions say and shell.

# Returns only if the agent did not start: it was damaged, or cannot run here.
serve() {
    "$@"
    case $? in "$served" | 134 | 137 | 143) exit ;; esac
}

# From here on every name is relative, so nobody can swap the directory after it was checked.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kst/agents
cd "$cache" 2>/dev/null || { (umask 077 && mkdir -p "$cache") 2>/dev/null && cd "$cache"; } ||
    shell "$cache cannot be created"
[ -O . ] || shell "$cache belongs to another user"
if [ -O "$agent" ]; then
    case $(LC_ALL=C ls -ldn . "$agent") in
    drwx--[-S]---*'
-r-x------'*) [ -x "$agent" ] && serve "./$agent" "$heartbeat" ;;
    esac
fi

head -c 1 </dev/null 2>/dev/null || shell "head -c is missing"
upload=upload-$$
give_up() {
    rm -f "$upload"
    shell "$1"
}
(chmod 700 . && rm -f "$upload" && umask 077 && : >"$upload" && chmod 700 "$upload") 2>/dev/null ||
    give_up "$cache is not writable"
[ -x "$upload" ] || give_up "$cache does not allow programs"
say "upload $agent"
# Whatever goes wrong, all of the upload is read.
head -c "$size" | { cat >"$upload" || cat >/dev/null; } 2>/dev/null
[ $(($(wc -c <"$upload"))) = "$size" ] || give_up "it does not fit in $cache"
chmod 500 "$upload"
serve "./$upload" "$heartbeat" "$agent"
give_up "the system refuses to run it"

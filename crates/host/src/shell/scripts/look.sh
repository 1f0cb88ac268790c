# Probes. No path has a doubled slash in it, so that can end one.
format='%f %u %g %s %n//'

describe() {
    stat -c "$format" "$@"
}

targets() {
    for path; do
        if [ -h "$path" ]; then printf '%s//\n' "$path" && target "$path" && printf '\0' || exit; fi
    done
}

# To readlink, these two links lead to its own directory, which is gone before the next tool can look there.
target() {
    case $1 in
    /proc/self) echo $$ ;;
    /proc/thread-self) echo $$/task/$$ ;;
    *) readlink "$1" ;;
    esac
}

# The stat of uutils garbles a name that is not UTF-8, so each odd name gets a process that prints it as it is.
exactly='for path; do printf "%s %s//\n" "$(stat -c "%f %u %g %s" "$path")" "$path"; done'

# list FIND-ARGUMENT...: describes all that find visits. BusyBox would drop an `-exec … +` inside parentheses.
list() {
    if is_uutils stat; then odd='*[![:print:]]*'; else odd=none; fi
    find "$@" -path "$odd" -exec sh -c "$exactly" sh {} + -o -exec stat -c "$format" {} +
}

children() {
    list "${1%/}/" -mindepth 1 -maxdepth 1
}

# walk DIRECTORY [-o -path PATTERN]...: lists what fits a pattern, but does not enter it. No path fits the first.
walk() {
    top=${1%/}/
    shift
    list "$top" -mindepth 1 '(' '(' -path none "$@" ')' -prune -o -path '*' ')'
}

digest() {
    sha256sum <"$1"
}

text() {
    for path; do
        [ ! -r "$path" ] || exec cat "$path"
    done
}

init() {
    if [ -d /run/systemd/system ]; then echo systemd; else text /proc/1/comm; fi
}

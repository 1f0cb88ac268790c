# Private keys, through openssl. A key is only ever in a variable, a pipe or a private file, never in an argument.
# Code 12: it would take a tool that is missing. Each request starts with the directory for keys that have no file yet.
newline='
'

with_keys() {
    keys=$1
    shift
    "$@"
}

need_openssl() {
    case $(openssl version 2>/dev/null) in 'OpenSSL '[3-9]*) ;; *) fail 'it takes OpenSSL 3' 12 ;; esac
}

# each_key FUNCTION: copies its input, with each key and each handle passed through FUNCTION as a plain block.
each_key() (
    block= end=$newline
    while [ -n "$end" ]; do
        IFS= read -r line || end=
        case ${block:+inside}:$line in
        inside:*-----END\ *)
            printf '%s%s\n' "$block" "$line" | tr -d '\r' | sed 's/^[[:space:]]*//' | "$1" || exit
            block=
            ;;
        inside:*) block=$block$line$end ;;
        :*'"key":"-----BEGIN '*)
            rest=${line#*'"key":"'}
            key=$(printf %b "${rest%%\"*}" | "$1") || exit
            key=$(printf '%s\n' "$key" | sed 's/$/\\n/' | tr -d '\n')
            printf '%s"key":"%s"%s%s' "${line%%'"key":"'*}" "$key" "${rest#*\"}" "$end"
            ;;
        :*-----BEGIN\ *-----END\ *) printf %s%s "$line" "$end" ;;
        :*-----BEGIN\ *'PRIVATE KEY-----'* | :*'-----BEGIN KEY HANDLE-----'*)
            printf %s "${line%%-----BEGIN*}"
            block=-----BEGIN${line#*-----BEGIN}$end
            ;;
        :*key-data*:*)
            rest=${line#*key-data}
            rest=${rest#"${rest%%[A-Za-z0-9+/]*}"}
            data=${rest%%[!A-Za-z0-9+/=]*}
            text=$(printf %s "$data" | decoded 2>/dev/null | each_key "$1" && echo .) || exit
            printf %s "${line%"$rest"}"
            case $text in *-----BEGIN*) printf %s "${text%.}" | openssl base64 -A | tr -d '\n' ;; *) printf %s "$data" ;; esac
            printf %s%s "${rest#"$data"}" "$end"
            ;;
        *) printf %s%s "$line" "$end" ;;
        esac
    done
    printf %s "$block"
)

decoded() {
    openssl base64 -d -A
}

# Reads a key into `key`, and sets `id`.
identify() {
    key=$(cat)
    id=$(printf '%s\n' "$key" | sha256sum)
    id=${id%% *}
}

handle() {
    identify
    case $key in
    *ENCRYPTED*) public=encrypted ;;
    *) public=$(printf '%s\n' "$key" | openssl pkey -pubout -passin pass: 2>/dev/null | sed /^-/d | tr -d '\n') ;;
    esac
    echo '-----BEGIN KEY HANDLE-----'
    printf '%s %s - ' "$id" "${public:-unsupported}" | openssl base64
    echo '-----END KEY HANDLE-----'
}

# As `handle`, for a key that is in no other file or is about to lose it.
kept_handle() {
    identify
    make_state "$keys" && (umask 077 && printf '%s\n' "$key" >"$keys/$id") && printf '%s\n' "$key" | handle
}

print_if_wanted() {
    identify
    [ "$id" != "$wanted" ] || printf '%s\n' "$key" >&7
}

# find_key ID PATH: sets `key`.
find_key() {
    wanted=$1
    key=$({ cat "$keys/$1" || each_key print_if_wanted <"$2" 7>&1 >/dev/null; } 2>/dev/null | sed '/^-----END/q')
    [ -n "$key" ] || fail 'a private key went away during this run; run again'
}

real_key() {
    key=$(cat)
    case $key in '-----BEGIN KEY HANDLE-----'*)
        fields=$(printf '%s\n' "$key" | sed /^-/d | tr -d '\n' | decoded)
        find_key "${fields%% *}" "${fields#* * * }"
        ;;
    esac
    printf '%s\n' "$key"
}

# masked PATH LIMIT: the digest in hexadecimal, and the text.
masked() {
    [ -e "$1" ] || stat -L "$1" >/dev/null || exit
    [ -f "$1" ] || fail 'it is not a regular file'
    digest=$(sha256sum <"$1") || exit
    if head -c "$2" "$1" | grep -q -e 'PRIVATE KEY-----' -e key-data; then
        need_openssl
        printf %s "${digest%% *}" && head -c "$2" "$1" | each_key handle
    else
        printf %s "${digest%% *}" && head -c "$2" "$1"
    fi
}

# As `old_content`.
old_masked() {
    [ -h "$1" ] || [ ! -f "$1" ] || { printf + && each_key kept_handle <"$1"; }
}

# As `inline`.
unmasked() {
    content=$(printf "$1" | each_key real_key && echo .) || exit
    shift
    printf %s "${content%.}" | stage "$@"
}

# generate OPTION…
generate() {
    need_openssl
    key=$(openssl genpkey "$@") && printf '%s\n' "$key" | kept_handle
}

# Ed25519 wants its message in a real file.
scratch_file() {
    scratch=$(mktemp) || exit
    trap 'rm -f "$scratch"' EXIT
    printf "$1" >"$scratch"
}

# sign ID PATH MESSAGE OPTION…
sign() {
    find_key "$1" "$2"
    scratch_file "$3"
    shift 3
    printf '%s\n' "$key" | openssl pkeyutl -sign -rawin -inkey /dev/stdin -in "$scratch" "$@"
}

new_secret() {
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256
}

public_half() {
    printf '%s\n' "$secret" | openssl pkey -pubout -outform DER
}

# cipher PUBLIC_KEY: from its input to its output, with what that key and `secret` agree on.
cipher() {
    scratch_file "$1"
    shared=$(printf '%s\n' "$secret" | openssl pkeyutl -derive -inkey /dev/stdin -peerform DER -peerkey "$scratch" |
        od -An -v -tx1 | tr -d ' \n')
    rm -f "$scratch"
    [ ${#shared} = 64 ] || fail 'the two hosts found no common secret'
    { printf '%s\n' "$shared" | openssl enc -aes-256-ctr -nosalt -md sha512 -pass fd:6 6<&0 <&7 2>/dev/null; } 7<&0
}

# Several shells may ask at once, and the first link wins.
recipient() {
    need_openssl
    if [ ! -f "$keys/recipient" ]; then
        make_state "$keys" && (umask 077 && new_secret >"$keys/$$") || exit
        ln "$keys/$$" "$keys/recipient" 2>/dev/null
    fi
    secret=$(cat "$keys/recipient") && public_half
}

# seal ID PATH RECIPIENT
seal() {
    find_key "$1" "$2"
    secret=$(new_secret) && public_half && printf '%s\n' "$key" | cipher "$3"
}

# unseal ID SENDER TEXT
unseal() {
    secret=$(cat "$keys/recipient") || exit
    printf "$3" | cipher "$2" | kept_handle >/dev/null && [ -f "$keys/$1" ] || fail 'a sealed key arrived damaged'
}

# survey.sh SORT [NAME]: prints a line for each thing, with tabs between its kind, its name and its attributes.
# An attribute is KEY=TEXT or KEY:=JSON. It changes nothing.
export LC_ALL=C

cron() {
    id -- "$1" >/dev/null
    crontab -u "$1" -l 2>/dev/null | tr '\t' ' ' | awk -v user="$1" '
        /^(# kst|#Ansible): / { name = $0; sub(/^[^:]*: /, "", name); next }
        /^ *[@0-9*]/ {
            count = $1 ~ /^@/ ? 1 : 5; schedule = $1; command = $0
            for (i = 2; i <= count; i++) schedule = schedule " " $i
            for (i = 1; i <= count; i++) sub(/^ *[^ ]+ +/, "", command)
            # After a bare percent sign comes standard input, which the kind cannot say.
            if (command ~ /(^|[^\\])%/) print "note\t" user " has a cron job with a bare %, which is left out"
            else {
                gsub(/\\%/, "%", command)
                print "cron\t" (name == "" ? user " " NR : name) "\tschedule=" schedule \
                    "\tcommand=" command "\tuser=" user
            }
        }
        /^[A-Za-z_]+ *=/ { sub(/ *=.*/, ""); print "note\tthe crontab of " user " sets " $0 ", which is left out" }
        { name = "" }'
}

hostname() { printf 'hostname\t%s\n' "$(uname -n)"; }

timezone() { zone=$(readlink /etc/localtime) && printf 'timezone\t%s\n' "${zone#*zoneinfo/}"; }

locale() {
    plain() { tr -d "\"'-" | tr A-Z a-z; }
    command locale -a | plain | grep -qxF "$(echo "$1" | plain)" || return 0
    printf 'locale\t%s' "$1"
    ! cat /etc/default/locale /etc/locale.conf 2>/dev/null | plain | grep -qxF "$(echo "LANG=$1" | plain)" ||
        printf '\tdefault:=true'
    echo
}

alternative() { path=$(readlink "/etc/alternatives/$1") && printf 'alternative\t%s\tpath=%s\n' "$1" "$path"; }

# Passwords are in another file.
debconf() {
    cat /var/cache/debconf/templates.dat /var/cache/debconf/config.dat | awk -v package="$1" '
        /^Name: / { name = $2; value = "-" }
        /^Type: / { types[name] = $2 }
        /^Template: / { type = types[$2] }
        /^Value:/ { value = "value=" substr($0, 8) }
        /^Owners: / && value != "-" && index($0 ",", " " package ",") &&
        type ~ /^(string|boolean|select|multiselect)$/ {
            print "debconf\t" name "\t" value "\ttype=" type "\tpackage=" package
        }'
}

authorized_key() {
    home=$(getent passwd -- "$1" | cut -d: -f6)
    tr -d '\r' <"$home/.ssh/authorized_keys" | tr '\t' ' ' |
        awk -v user="$1" '!/^ *#/ && / AAAA/ { print "authorized_key\t" user " " NR "\tuser=" user "\tkey=" $0 }'
}

membership() {
    awk -F: -v user="$1" 'index("," $4 ",", "," user ",") {
        print "membership\t" user " in " $1 "\tuser=" user "\tgroup=" $1 }' /etc/group
}

acl() {
    getfacl -cp -- "$1" | FILE=$1 awk -F: '{ is_default = sub(/^default:/, "") } $2 != "" {
        path = ENVIRON["FILE"]
        print "acl\t" path (is_default ? " default " : " ") $1 " " $2 "\tpath=" path "\t" $1 "=" $2 \
            "\tpermissions=" substr($0, length($0) - 2) (is_default ? "\tdefault:=true" : "") }'
}

pam() {
    sed 's/#.*//' "/etc/pam.d/$1" | awk -v service="$1" '$1 ~ /^-?(auth|account|password|session)$/ {
        type = $1; sub(/^-/, "", type); control = $2; arguments = ""
        for (i = 3; i <= NF && control ~ /^\[/ && control !~ /\]$/; i++) control = control " " $i
        module = $i
        for (i++; i <= NF; i++) {
            gsub(/"/, "\\\"", $i)
            arguments = arguments (arguments == "" ? "" : ",") "\"" $i "\""
        }
        if (seen[type, module]++)
            print "note\ta further " type " rule of " module " is left out; declare it with `having`"
        else print "pam\t" service " " type " " module "\tservice=" service "\ttype=" type "\tmodule=" module \
            "\tcontrol=" control (arguments == "" ? "" : "\targuments:=[" arguments "]") }'
}

"$@"

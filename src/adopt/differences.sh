# Prints what sets a Debian host apart from a fresh one, as lines of SORT, NAME and PACKAGE with tabs between them. The
# package is the one that must be installed first. It changes nothing.
export LC_ALL=C
command -v dpkg-query >/dev/null ||
    { echo "only a host with apt can be adopted whole; name what to adopt" >&2; exit 1; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Every system has the required packages, and those that its installer has left a list of. Installers also mark the
# libraries of those as installed by hand.
dpkg-query -W -f '${db:Status-Status}\t${Package}\t${source:Package}\t${Priority}\t${Section}\n' |
    sed -n 's/^installed\t//p' >installed
{ gzip -dc /var/log/installer/initial-status.gz 2>/dev/null || true; } | sed -n 's/^Package: //p' >initial
awk '$3 == "required" || $4 ~ /(^|\/)(old)?libs$/ || $1 ~ /^linux-[a-z]*-[0-9]/ { print $1 }' installed >>initial
apt-mark showmanual | grep -vxFf initial >manual || true
# Most systems have these too, and their directories hold what is particular to one host, such as its addresses.
awk '$3 ~ /^(important|standard)$/ { print $1 }' installed >>initial
sed 's/^/package\t/' manual

# Each path of a package, with the package to require for it: one from the same source that was installed by hand,
# since nginx is what brings nginx-common. A directory that several sources share has "-".
grep -H '' /var/lib/dpkg/info/*.list | awk '
    FILENAME == "installed" { source[$1] = $2; next }
    FILENAME == "initial" { initial[$1] = 1; next }
    FILENAME == "manual" {
        if (!(source[$1] in chosen) || length($1) < length(chosen[source[$1]])) chosen[source[$1]] = $1
        next
    }
    {
        split($0, parts, /\.list:/); package = parts[1]; path = substr($0, length(package) + 7)
        if (path !~ /^\/(etc|srv|var\/www|usr\/local|(usr\/)?lib\/systemd\/system)(\/|$)/) next
        sub(/.*\//, "", package); sub(/:.*/, "", package); sub(/^\/usr\/lib\//, "/lib/", path)
        own = package in initial ? "-" : source[package] in chosen ? chosen[source[package]] : package
        if (path in owner && owner[path] != own) own = "-"
        owner[path] = own
    }
    END { for (path in owner) print path "\t" owner[path] }' installed initial manual - >owners

# Edited and deleted configuration files.
dpkg-query -W -f '${db:Status-Status}\n${Conffiles}\n' |
    awk '!/^ / { is_installed = $0 == "installed"; next }
        is_installed && NF == 2 && length($2) == 32 { print $2 "  " $1 }' >sums
{ md5sum -c sums 2>/dev/null || true; } | sed -n 's/: FAILED.*//p' | while IFS= read -r path; do
    if [ -L "$path" ]; then sort=link; elif [ -e "$path" ]; then sort=file; else sort=no-file; fi
    printf '%s\t%s\n' $sort "$path"
done >paths

# Files of no package: in the directories of added packages, and where administrators put their own.
{
    awk -F'\t' '$2 != "-" && $1 ~ /^\/etc\/[^\/]+$/ { print $1 }' owners
    printf '/etc/%s\n' cron.d cron.hourly cron.daily cron.weekly cron.monthly sudoers.d sysctl.d modprobe.d \
        modules-load.d profile.d logrotate.d tmpfiles.d security/limits.d ssh/sshd_config.d \
        apt/preferences.d systemd/system
    printf '%s\n' /srv/* /var/www/* /usr/local/bin /usr/local/sbin
} | grep -vx '/etc/\(ssl\|ca-certificates\|alternatives\|ufw\|firewalld\|kst\|fonts\|apparmor.d\|runit\|selinux\|X11\)' |
    sort -u |
    while IFS= read -r top; do
        [ -e "$top" ] || continue
        case $top in /srv/* | /var/*) depth=0 ;; *) depth=1 ;; esac
        find "$top" -xdev -mindepth $depth \( -name '*[[:cntrl:]]*' -o -name .git \
            -o -name 'ssh_host_*' -o -name '*.wants' \
            -o -name '*.requires' -o -name 'kst-*' -o -name '*.dpkg-*' -o -name '*.ucf-*' \
            -o -path '/etc/systemd/system/*' -type l \) \
            -prune -o -type f -printf 'file\t%p\t%s\n' -o -type l -printf 'link\t%p\n' -o -type d -printf 'dir\t%p\n' |
            awk -F'\t' 'FILENAME == "owners" { owned[$1] = 1; next } !($2 in owned)' owners - | head -n 201 >found
        if awk -F'\t' '{ size += $3 } END { exit NR > 200 || size > 16 * 1024 * 1024 }' found; then
            cut -f 1,2 found
        else
            printf 'note\t%s has over 200 files or 16 MiB of no package, which are left out\n' "$top"
        fi
    done >>paths

# The example site that a web server's package enables.
for example in /etc/nginx/sites-enabled/default /etc/apache2/sites-enabled/000-default.conf; do
    [ ! -d "${example%/*}" ] || [ -e $example ] || printf 'no-link\t%s\n' $example
done >>paths

sort -u -t "$(printf '\t')" -k 2 paths | awk -F'\t' 'FILENAME == "owners" { owner[$1] = $2; next }
    $1 == "note" { print; next } {
    for (path = $2; path ~ /^\/./ && !(path in owner); ) sub(/\/[^\/]*$/, "", path)
    print $0 (path in owner && owner[path] != "-" ? "\t" owner[path] : "") }' owners -

awk -F: '$3 >= 1000 && $3 < 60000 { print "group\t" $1 }' /etc/group
awk -F: '$3 >= 1000 && $3 < 60000 { print "user\t" $1 }' /etc/passwd

[ ! -d /run/systemd/system ] || systemctl list-unit-files --state=enabled --type=service,timer,socket,path --no-legend |
    while read -r unit _; do
        case $unit in *@.* | kst-*) continue ;; esac
        package=$(awk -F'\t' -v path="/lib/systemd/system/$unit" '$1 == path { print $2 }' owners)
        [ "$package" = - ] || printf 'service\t%s\t%s\n' "$unit" "$package"
    done

for table in /var/spool/cron/crontabs/*; do
    [ ! -f "$table" ] || printf 'cron\t%s\n' "${table##*/}"
done
[ ! -L /etc/localtime ] || readlink /etc/localtime | grep -q '/UTC$' || printf 'timezone\t\n'

# check CANDIDATE NAME: tests a copy of the whole configuration in which the candidate is conf.d/NAME.
set -e
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -RL /etc/nginx "$copy/nginx"
cp "$1" "$copy/nginx/conf.d/$2"
sed -i "s|/etc/nginx/|$copy/nginx/|g" "$copy/nginx/nginx.conf"
PATH=$PATH:/usr/sbin nginx -t -q -c "$copy/nginx/nginx.conf"

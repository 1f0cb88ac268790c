# check CANDIDATE: wg reads all of a configuration before it looks for the interface, and this one does not exist.
export LC_ALL=C WG_ENDPOINT_RESOLUTION_RETRIES=2
said=$(grep -Ev '^(Address|MTU|PostUp) *=' "$1" | wg setconf kst-no-such /dev/stdin 2>&1)
case $said in
"Unable to modify interface"*) ;;
*) echo "$said"; exit 1 ;;
esac

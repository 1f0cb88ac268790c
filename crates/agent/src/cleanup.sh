trap '' HUP INT TERM
list=' '
while read -r n verb what; do
    case $verb in
    forget)
        case $list in *" $n "*) list="${list%% $n *} ${list#* $n }" ;; esac
        unset "end$n" "remove$n" ;;
    *) list="$list$n "; eval "$verb$n=\$what" ;;
    esac
done
signal() {
    left=1
    for n in $list; do
        eval "what=\$end$n"
        [ -n "$what" ] && kill "-$1" "$what" && left=0
    done
    return $left
}
signal TERM
for n in $list; do
    eval "what=\$remove$n"
    [ -z "$what" ] || rm -rf -- "$what"
done
for pause in 0.1 0.2 0.7 1 1; do
    signal 0 || exit
    sleep $pause
done
signal KILL

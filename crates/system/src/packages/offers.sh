# offers.sh apt|dnf all|security      prints `upgrade NAME VERSION`, `new NAME VERSION` and `kept NAME`
# offers.sh apt|dnf latest NAME…      prints `NAME VERSION` for each that the repositories have
manager=$1 question=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' TERM

if [ "$manager" = dnf ]; then
    case $question in
    latest) set -- --available --qf '%{name} %{evr}\n' "$@" ;;
    all) set -- --upgrades --qf 'upgrade %{name} %{evr}\n' ;;
    security) set -- --upgrades --security --qf 'upgrade %{name} %{evr}\n' ;;
    esac
    dnf -qy --setopt=cachedir="$scratch" --setopt=logdir="$scratch" --setopt='*.skip_if_unavailable=False' \
        repoquery --latest-limit 1 --arch "$(uname -m),noarch" "$@"
    exit
fi

# apt fetches as a user of its own, and only what differs from the lists that it has.
chmod 755 "$scratch"
mkdir -p "$scratch/lists/partial"
cp -p /var/lib/apt/lists/*_* "$scratch/lists" 2>/dev/null || true
cat >"$scratch/conf" <<END
Dir::State::Lists "$scratch/lists"; Dir::Log::Planner "";
Dir::Cache::pkgcache "$scratch/cache"; Dir::Cache::srcpkgcache "";
APT::Update::Error-Mode any; APT::Cmd::Pattern-Only true;
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
apt-get -c "$scratch/conf" -qq update >&2

if [ "$question" = latest ]; then
    for name; do
        apt-cache -c "$scratch/conf" policy "$name" | awk -v name="$name" '/^  Candidate: [0-9]/ { print name, $2 }'
    done
    exit
fi

apt-get -c "$scratch/conf" --simulate upgrade --with-new-pkgs >"$scratch/plan"
awk '!/^ / { kept = /kept back:$/; next } kept { for (i = 1; i <= NF; i++) print "kept", $i }' "$scratch/plan"
if [ "$question" = security ]; then
    set -- $(awk '/^Inst [^ ]* \[[^ ]* \([^)]*-[sS]ecurity/ { print $2 }' "$scratch/plan")
    [ $# != 0 ] || exit 0
    apt-get -c "$scratch/conf" --simulate install --no-remove "$@" >"$scratch/plan"
fi
sed -n 's/^Inst \([^ ]*\) \[[^ ]* (\([^ ]*\) .*/upgrade \1 \2/p
    s/^Inst \([^ ]*\) (\([^ ]*\) .*/new \1 \2/p' "$scratch/plan"

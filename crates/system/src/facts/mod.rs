//! The facts that cost a command, and so are gathered only where the states read them.

mod custom;
mod detail;
mod network;
mod storage;

use serde_json::{Value, json};

use crate::packages::DETECT;

pub use detail::Detail;

pub const DETAILS: &[Detail] = &[
    Detail {
        name: "kernel",
        script: "uname -r",
        read: word,
    },
    network::INTERFACES,
    network::ROUTES,
    network::DNS,
    storage::MOUNTS,
    storage::DISKS,
    Detail {
        name: "virtualization",
        script: VIRTUALIZATION,
        read: word,
    },
    Detail {
        name: "package_manager",
        script: DETECT,
        read: word,
    },
    Detail {
        name: "selinux",
        script: SELINUX,
        read: word,
    },
    Detail {
        name: "timezone",
        script: TIMEZONE,
        read: word,
    },
    Detail {
        name: "release",
        script: RELEASE,
        read: word,
    },
    Detail {
        name: "nodename",
        script: "uname -n",
        read: word,
    },
    Detail {
        name: "fips",
        script: "cat /proc/sys/crypto/fips_enabled 2>/dev/null || true",
        read: |text| Ok(json!(text.trim() == "1")),
    },
    Detail {
        name: "account",
        script: r#"id -un; id -u; id -g; printf '%s\n' "$HOME" "$PATH""#,
        read: account,
    },
    Detail {
        name: "hardware",
        script: HARDWARE,
        read: hardware,
    },
    Detail {
        name: "python",
        script: "python3 -V 2>/dev/null | cut -d ' ' -f 2",
        read: word,
    },
    custom::CUSTOM,
];

const VIRTUALIZATION: &str = r#"
if command -v systemd-detect-virt >/dev/null; then systemd-detect-virt || true
elif [ -e /.dockerenv ]; then echo docker
elif [ -e /run/.containerenv ]; then echo podman
elif grep -qw hypervisor /proc/cpuinfo; then echo vm-other
else echo none; fi"#;

const SELINUX: &str = r#"
if [ ! -e /sys/fs/selinux/enforce ] || [ ! -e /etc/selinux/config ]; then echo disabled
elif [ "$(cat /sys/fs/selinux/enforce)" = 1 ]; then echo enforcing
else echo permissive; fi"#;

const TIMEZONE: &str = r#"
if [ -L /etc/localtime ]; then zone=$(readlink /etc/localtime); echo "${zone#*zoneinfo/}"
elif [ -s /etc/timezone ]; then head -n 1 /etc/timezone
elif [ -e /etc/localtime ]; then date +%Z
else echo UTC; fi"#;

/// Debian alone leaves its point release out of os-release.
const RELEASE: &str = r#"
[ ! -e /etc/os-release ] || . /etc/os-release
if [ "$ID" = debian ] && grep -qs '^[0-9]' /etc/debian_version; then cat /etc/debian_version; else echo "$VERSION_ID"; fi"#;

/// Where the kernel names no sockets, each processor counts as one.
const HARDWARE: &str = r#"
awk -F '[ \t]*: *' '/^processor/ { all++ } /^physical id/ && !seen[$2]++ { sockets++ }
    /^cpu cores/ { cores = $2 } /^siblings/ { siblings = $2 } /^SwapTotal/ { swap = $2 + 0 }
    END { printf "%d\n%d\n%d\n%d\n", sockets ? sockets : all, cores ? cores : 1, cores && siblings ? siblings / cores : 1, swap }' \
    /proc/cpuinfo /proc/meminfo
for name in sys_vendor product_name; do echo "$(cat /sys/class/dmi/id/$name 2>/dev/null)"; done"#;

fn hardware(text: &str) -> Result<Value, String> {
    let number = |text: &str| text.parse::<u64>().map_err(|error| error.to_string());
    match Vec::from_iter(text.lines())[..] {
        [sockets, cores, threads, swap, vendor, product] => Ok(json!({
            "sockets": number(sockets)?, "cores": number(cores)?, "threads": number(threads)?,
            "swap": number(swap)?.saturating_mul(1024), "vendor": vendor, "product": product,
        })),
        _ => Err("/proc does not describe the hardware".into()),
    }
}

fn account(text: &str) -> Result<Value, String> {
    let number = |text: &str| text.parse::<u32>().map_err(|error| error.to_string());
    match Vec::from_iter(text.lines())[..] {
        [name, uid, gid, home, path] => Ok(
            json!({ "name": name, "uid": number(uid)?, "gid": number(gid)?, "home": home, "path": path }),
        ),
        _ => Err("`id` does not describe the account".into()),
    }
}

fn word(text: &str) -> Result<Value, String> {
    Ok(json!(text.trim()))
}

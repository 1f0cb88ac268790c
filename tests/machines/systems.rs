//! Light hosts with Debian 13, turned into other systems.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use kst_testkit::lab::{Host, Lab, eventually, part};
use kst_testkit::{Outcome, repository};

/// Of the user `asked`.
pub const PASSWORD: &str = "a;b 'c' $(d)";

/// Starts sshd again in a user namespace that has its own table of binary formats, so the machine's stays as it is.
/// That takes Linux 6.7.
const EMULATE_AARCH64: &str = r#"
printf '#!/bin/sh\nPATH=/usr/bin uname "$@" | sed s/x86_64/aarch64/\n' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname
sysctl -qw net.ipv4.ip_unprivileged_port_start=0
setsid -f unshare --user --map-users=all --map-groups=all --mount sh -ec 'mount -t binfmt_misc none /mnt
    printf %s ":aarch64:M:18:\xb7\x00::/usr/bin/qemu-aarch64:" >/mnt/register; exec sleep 86400' </dev/null >/dev/null
until holder=$(pgrep -fx 'sleep 86400'); do sleep 0.02; done
kill $(cat /run/sshd.pid); while pgrep -x sshd >/dev/null; do sleep 0.02; done
nsenter --user --target $holder /usr/sbin/sshd"#;

/// A directory with the agent for aarch64, built from this checkout.
pub fn agents() -> &'static Path {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("agents");
        let toolchain = part("cross-rust").join("bin");
        let mut build = Command::new(repository().join("packaging/build-agent"));
        build.arg("aarch64").arg(&directory);
        build.arg("--ignore-rust-version").env_clear();
        build.envs(
            std::env::vars()
                .filter(|(name, _)| !name.starts_with("RUST") && name != "LD_LIBRARY_PATH"),
        );
        build.env("PATH", format!("{}:/usr/bin:/bin", toolchain.display()));
        Outcome::of(&mut build, b"").unwrap();
        directory
    });
    &DIRECTORY
}

/// Claims to be an aarch64 machine, and runs such programs with `qemu-user`.
pub fn aarch64_host(name: &str) -> Host {
    agents();
    let host = Lab::debian13().light_host(name);
    host.sh(&format!(
        "timeout 20 sh -ec {}",
        shlex::try_quote(EMULATE_AARCH64).unwrap()
    ));
    eventually("sshd listens", || {
        host.sh("ss -Hltn 'sport = 22'").contains(":22")
    });
    host
}

/// `deploy` may use sudo freely, and `asked` with its password.
pub fn sudo_rs_host(name: &str) -> Host {
    let host = Lab::debian13().light_host(name);
    host.write("/root/password", format!("asked:{PASSWORD}\n"));
    host.sh("useradd -m asked; chpasswd </root/password; useradd -m other
         printf '%s\\n' 'deploy ALL=(ALL:ALL) NOPASSWD: ALL' 'asked ALL=(ALL:ALL) ALL' >/etc/sudoers; chmod 440 /etc/sudoers
         ln -sf sudo-rs /usr/bin/sudo; sudo --version 2>&1 | grep sudo-rs");
    host
}

/// The tests keep GNU's tools in `/judge`.
pub fn with_uutils(host: Host) -> Host {
    host.sh("mkdir /judge; cd /usr/lib/cargo/bin/coreutils
         for tool in *; do [ ! -e /usr/bin/$tool ] || tools=\"$tools $tool\"; done
         (cd /usr/bin; cp -L $tools /judge); /judge/ln -sf $(printf \"$PWD/%s \" $tools) /usr/bin
         /usr/bin/cp --version | grep -v GNU");
    host
}

/// Has BusyBox's commands for accounts in place of the shadow utilities.
pub fn busybox_accounts_host(name: &str) -> Host {
    let host = Lab::new().light_host(name);
    host.write(
        "/opt/busybox",
        std::fs::read(part("busybox").join("busybox")).unwrap(),
    );
    host.sh("chmod +x /opt/busybox; rm /etc/gshadow; cd /usr/sbin; mkdir /judge; mv user??? group??? /judge
         for applet in adduser addgroup deluser delgroup ../bin/passwd; do ln -sf /opt/busybox $applet; done
         for applet in awk stat find grep chown sync; do ln -s /bin/busybox /usr/local/bin/$applet; done");
    host
}

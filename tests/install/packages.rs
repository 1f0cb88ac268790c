//! kst is installed on one lab host, which has no checkout, and converges another from there.

use std::fs;
use std::path::Path;
use std::process::Command;

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Outcome, binary, repository};

const STATES: &str = r#"
import "std/k8s" as k8s

k8s.programs "tool" { from = { directory = "programs" } }
exec "note who runs this" { shell = 'cat /proc/$PPID/comm > /parent', creates = "/parent" }
"#;

/// A host from which `ssh` reaches the others.
fn controller(lab: &Lab, name: &str) -> Host {
    let host = lab.light_host(name);
    host.write("/root/.ssh/id_ed25519", fs::read(lab.ssh_key()).unwrap());
    host.sh("chmod 600 /root/.ssh/id_ed25519");
    host
}

/// Converges a new host with a state of the standard library, and sees the agent at work there.
fn assert_converges(controller: &Host) {
    let lab = controller.lab();
    let target = lab.light_host(&format!("{}-target", controller.name()));
    controller.write(
        "/root/.ssh/known_hosts",
        fs::read(lab.known_hosts()).unwrap(),
    );
    controller.write("/srv/project/site.kst", STATES);
    controller.write("/srv/project/programs/tool", "#!/bin/sh\necho installed\n");

    let report = controller.sh(&format!(
        "cd /srv/project; kst converge {}",
        target.address()
    ));
    assert!(report.ends_with(": 2 changed\n"), "{report}");
    assert_eq!(target.sh("tool"), "installed\n");
    assert_eq!(target.read("/parent"), "kst-agent\n");
}

fn build_packages(output: &Path) {
    let agents = tempfile::tempdir().unwrap();
    fs::write(agents.path().join("kst-agent-aarch64"), "not run here").unwrap();
    let mut build = Command::new(repository().join("packaging/build"));
    build
        .arg("--agents")
        .arg(agents.path())
        .arg("--binary")
        .arg(binary())
        .arg("--output")
        .arg(output);
    // xz takes long over a debug build.
    Outcome::of(build.env("DPKG_DEB_COMPRESSOR_TYPE", "none"), b"").unwrap();
}

fn upload(host: &Host, packages: &Path) {
    for entry in fs::read_dir(packages).unwrap().map(Result::unwrap) {
        host.write(
            &format!("/tmp/{}", entry.file_name().display()),
            fs::read(entry.path()).unwrap(),
        );
    }
    host.sh("cd /tmp; sha256sum --check SHA256SUMS");
}

fn assert_complete(host: &Host, prefix: &str) {
    host.sh(&format!(
        r"cd {prefix}/share
        test -s ../lib/kst/kst-agent-aarch64
        zgrep -q 'kst\\-converge' man/man1/kst.1.gz
        zgrep -q 'exit\\-code' man/man1/kst-plan.1.gz
        bash -c '. bash-completion/completions/kst; complete -p kst'
        grep -q 'compdef kst' zsh/*/_kst
        grep -q 'complete -c kst' fish/vendor_completions.d/kst.fish
        cd doc/kst
        grep -q 'Apache License' LICENSE-APACHE
        grep -A20 '== rustls v' LICENSE-THIRD-PARTY | grep -q 'Apache License'
        kst check -f states/hello/site.kst"
    ));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_program_alone_is_enough() {
    let host = controller(&Lab::new(), "plain");
    host.write("/usr/local/bin/kst", fs::read(binary()).unwrap());
    host.sh("chmod +x /usr/local/bin/kst");
    assert_converges(&host);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_deb_and_the_archive_install_and_work() {
    let (lab, packages) = (Lab::new(), tempfile::tempdir().unwrap());
    build_packages(packages.path());

    let debian = controller(&lab, "deb");
    upload(&debian, packages.path());
    debian.sh("sed -i /path-exclude/d /etc/dpkg/dpkg.cfg.d/lab");
    debian.sh("cd /tmp; apt-get install --yes ./kst_*.deb");
    assert_eq!(debian.sh("dpkg --verify kst"), "");
    assert_complete(&debian, "/usr");
    assert_converges(&debian);
    debian.sh("apt-get remove --yes kst");
    assert!(!debian.exists("/usr/bin/kst") && !debian.exists("/usr/share/doc/kst"));

    let other = controller(&lab, "archive");
    upload(&other, packages.path());
    other.sh("cd /tmp; tar -xf kst-*.tar.gz -C /usr/local --strip-components=1");
    assert_complete(&other, "/usr/local");
    assert_converges(&other);
}

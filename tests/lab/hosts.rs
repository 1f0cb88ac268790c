//! The lab's hosts and their network.

use std::io::{Read, Write};

use kst_testkit::lab::{Lab, Outcome};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ssh_reaches_root_and_a_user_with_sudo() {
    let lab = Lab::new();
    let _web1 = lab.host("web1");
    assert_eq!(lab.ssh("web1", "hostname; id -un").unwrap(), "web1\nroot\n");
    assert_eq!(
        lab.ssh("deploy@web1", "id -un; sudo id -un").unwrap(),
        "deploy\nroot\n"
    );

    std::fs::write(lab.known_hosts(), "").unwrap();
    let refused = lab.ssh("web1", "true");
    assert!(
        refused.stderr.contains("Host key verification failed"),
        "{refused:?}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn systemd_runs_a_unit_and_again_after_a_reboot() {
    let mut host = Lab::new().host("web1");
    assert_eq!(host.sh("systemctl --failed --no-legend"), "");
    host.write(
        "/etc/systemd/system/hello.service",
        "[Service]\nType=oneshot\nPrivateTmp=yes\nExecStart=sh -c 'echo hello | tee -a /srv/starts'\n\
         [Install]\nWantedBy=multi-user.target\n",
    );
    host.sh("systemctl enable --now hello; journalctl --sync");
    assert!(host.sh("journalctl -t sh -o cat").contains("hello"));
    host.reboot();
    assert_eq!(host.read("/srv/starts"), "hello\nhello\n");
    host.lab().ssh("web1", "true").unwrap();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_kernel_of_the_machine_is_out_of_reach() {
    let host = Lab::new().host("web1");
    host.sh("test -w /proc/sys/net/ipv4/ip_forward");
    for path in [
        "/proc/sys/vm/swappiness",
        "/proc/sys/fs/file-max",
        "/sys/kernel",
    ] {
        host.sh(&format!("test -e {path} && ! test -w {path} || exit 1"));
    }
    let capabilities = host.lab().ssh("web1", "setpriv --dump").unwrap();
    assert!(
        capabilities.contains("sys_admin") && !capabilities.contains("sys_module"),
        "{capabilities}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn two_labs_use_the_same_names_and_share_nothing() {
    let [one, other] = [Lab::new(), Lab::new()].map(|lab| lab.light_host("web1"));
    assert_eq!(one.address(), other.address());
    one.write("/etc/which", "one");
    assert!(!other.exists("/etc/which"));
    other.write("/etc/which", "other");
    assert_eq!(one.lab().ssh("web1", "cat /etc/which").unwrap(), "one");
    assert_eq!(other.lab().ssh("web1", "cat /etc/which").unwrap(), "other");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn hosts_and_the_test_reach_each_other_by_name() {
    let lab = Lab::new();
    let first = lab.light_host("first");
    let nodes = lab.light_hosts(3);
    let greeting = |name: &str| format!("socat -u TCP:{name}:22,readbytes=8 -");
    assert_eq!(first.sh(&greeting("node003")), "SSH-2.0-");
    assert_eq!(nodes[0].sh(&greeting("first")), "SSH-2.0-");
    assert_eq!(nodes[0].sh(&greeting("[fd77::11]")), "SSH-2.0-");
    let resolved = Outcome::of(lab.command("getent").args(["hosts", "node002"]), b"").unwrap();
    assert!(
        resolved.starts_with(&nodes[1].address().to_string()),
        "{resolved}"
    );

    let listener = lab.listen();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let mut question = [0; 4];
        stream.read_exact(&mut question).unwrap();
        stream.write_all(&question.to_ascii_uppercase()).unwrap();
    });
    assert_eq!(
        first.sh(&format!("printf ping | socat -t 60 - TCP:lab:{port}")),
        "PING"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn nginx_installs_without_a_network() {
    let host = Lab::new().host("web1");
    host.sh("apt-get install -y nginx");
    assert!(
        host.sh("curl -fsS http://web1/")
            .contains("Welcome to nginx")
    );
}

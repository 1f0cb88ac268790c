//! Who can log in, as sshd sees it.

use std::process::{Child, Stdio};

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, eventually};

use crate::accounts::host;

fn can_log_in(host: &Host, user: &str) -> bool {
    host.lab().ssh(&format!("{user}@h"), "true").success()
}

/// A session that ignores SIGTERM.
fn log_in(host: &Host, user: &str) -> Child {
    let mut ssh = host.lab().command("ssh");
    ssh.arg("-F")
        .arg(host.lab().ssh_config())
        .arg(format!("{user}@h"))
        .arg("trap '' TERM; exec sleep 1001");
    let session = ssh
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the session runs", || {
        host.try_sh("pgrep -fx 'sleep 1001'").success()
    });
    session
}

fn switch_pam_off(host: &Host) {
    host.sh("echo 'UsePAM no' > /etc/ssh/sshd_config.d/a.conf; sshd -T | grep -x 'usepam no'; kill -HUP $(cat /run/sshd.pid)");
    eventually("sshd is back", || can_log_in(host, "root"));
}

fn with_key(project: &Project, lab: &Lab) {
    project.file(
        "key.pub",
        std::fs::read(lab.ssh_key().with_extension("pub")).unwrap(),
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_new_user_logs_in_without_pam() {
    let (host, project) = host();
    switch_pam_off(&host);
    with_key(&project, host.lab());
    project
        .states(r#"user "ann" { authorized_keys = [read("key.pub")] }"#)
        .settle("h");
    assert!(can_log_in(&host, "ann"));
    assert_eq!(host.sh("getent shadow ann | cut -d: -f2"), "*\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_absent_user_that_is_logged_in_is_locked_out_and_force_ends_its_sessions() {
    let (host, project) = host();
    with_key(&project, host.lab());
    project
        .states(r#"user "ann" { uid = 4000, authorized_keys = [read("key.pub")] }"#)
        .converge("h")
        .ok();
    host.sh("usermod --expiredate 2100-01-01 ann");
    let account = || host.sh("getent shadow ann; cat ~ann/.ssh/authorized_keys");
    let (before, mut session) = (account(), log_in(&host, "ann"));

    project.states(r#"user "ann" { ensure = "absent" }"#);
    assert!(
        project.plan("h").resource("ann")["warnings"][0]
            .as_str()
            .unwrap()
            .contains("only locked")
    );
    assert_eq!(account(), before);
    for _ in 0..2 {
        let report = project.converge("h");
        assert!(
            report.error("ann").contains("is locked") && report.error("ann").contains("force"),
            "{report}"
        );
    }
    // The lab's key is also in a file of sshd's own, so only the lock can be what keeps it out.
    assert!(!can_log_in(&host, "ann") && !host.exists("/home/ann/.ssh/authorized_keys"));
    switch_pam_off(&host);
    assert!(!can_log_in(&host, "ann") && session.try_wait().unwrap().is_none());

    assert_eq!(
        project
            .states(r#"user "ann" {}"#)
            .settle("h")
            .1
            .attributes("ann"),
        ["locked"]
    );
    assert_eq!(account(), before);
    assert!(can_log_in(&host, "ann"));

    // In a container, the same number is somebody else.
    host.sh("mount -t tmpfs box /srv; cp -a /bin /lib* /srv; mkdir /srv/usr
             mount --bind /usr /srv/usr; setsid -f chroot --userspec=4000 /srv sleep 1002 </dev/null >/dev/null 2>&1");
    eventually("the container runs", || {
        host.try_sh("pgrep -fx 'sleep 1002'").success()
    });
    project
        .states(r#"user "ann" { ensure = "absent", force = true }"#)
        .settle("h");
    session.wait().unwrap();
    assert_eq!(
        host.sh("getent passwd ann || ps -o args= -U 4000 | grep -v defunct"),
        "sleep 1002\n"
    );

    // A new account of the same name and number does not inherit the old one's keys.
    project.states(r#"user "ann" { uid = 4000 }"#).settle("h");
    assert!(!host.exists("/home/ann/.ssh/authorized_keys"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn neither_the_account_that_kst_logs_in_with_nor_one_with_the_same_uid_is_harmed() {
    let (host, project) = host();
    project.file(
        "inventory.ini",
        "h ansible_user=deploy ansible_become=true\n",
    );
    project.states(r#"user "deploy" { ensure = "absent", force = true }"#);
    for back_end in ["agent", "shell"] {
        let report = project.report(&["converge", "h", "--back-end", back_end]);
        assert!(report.error("deploy").contains("logged in as"), "{report}");
    }
    assert!(can_log_in(&host, "deploy"));

    host.sh("for home in /root ~deploy; do mkdir -p $home/.ssh; echo 'ssh-ed25519 AAAAold a' > $home/.ssh/authorized_keys; done");
    for (states, warns) in [
        (
            r#"user "deploy" { authorized_keys = ["ssh-ed25519 AAAAnew"] }"#,
            true,
        ),
        (
            r#"user "deploy" { authorized_keys = ["ssh-ed25519 AAAAnew", "ssh-ed25519 AAAAold b"] }"#,
            false,
        ),
        (r#"user "deploy" { shell = "/usr/sbin/nologin" }"#, true),
        (r#"user "root" { authorized_keys = [] }"#, false),
    ] {
        assert_eq!(
            project
                .states(states)
                .plan("h")
                .stdout
                .contains("next login may fail"),
            warns,
            "{states}"
        );
    }

    host.sh("useradd -m -u 4000 ann; useradd -o -u 4000 -d ~ann alias; su ann -c 'mkdir ~/.ssh; touch ~/.ssh/authorized_keys'");
    let mut session = log_in(&host, "ann");
    let report = project
        .states(r#"user "alias" { ensure = "absent", force = true }"#)
        .converge("h");
    assert!(report.error("alias").contains("is locked"), "{report}");
    assert!(session.try_wait().unwrap().is_none() && host.exists("/home/ann/.ssh/authorized_keys"));
    assert!(can_log_in(&host, "ann") && !can_log_in(&host, "alias"));
    session.kill().unwrap();
    session.wait().unwrap();
}

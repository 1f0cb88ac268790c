//! Logging in with a password, and becoming another user.

use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, Project, assert_has};

const PASSWORD: &str = "a;b 'c' $d";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn kst_becomes_another_user_through_sudo_or_doas() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    host.sh("useradd -m app; apt-get install -y opendoas; echo 'permit deploy' >/etc/doas.conf");
    let become_app = "h ansible_user=deploy ansible_become=true ansible_become_user=app";
    project
        .file("inventory.ini", become_app)
        .states(r#"file "/home/app/own" { content = "" }"#);
    project.settle("h");
    assert_eq!(
        host.sh("stat -c %U /home/app/own /home/app/.local/state/kst"),
        "app\napp\n"
    );

    project.file(
        "inventory.ini",
        format!("{become_app} ansible_become_method=community.general.doas"),
    );
    assert_has(&project.plan("h").stdout, &["nopass"]);
    host.sh("echo 'permit nopass deploy' >/etc/doas.conf");
    project.plan("h").idle();

    project.file("inventory.ini", "");
    host.sh("rm /usr/bin/sudo");
    for (flags, account) in [
        (&["--doas"][..], "root"),
        (&["--doas", "--sudo-user", "app"], "app"),
    ] {
        let printed = project
            .kst(
                &[
                    &["run", "deploy@h"],
                    flags,
                    &["--", "sh", "-c", "id -un; echo $HOME"],
                ]
                .concat(),
            )
            .unwrap();
        assert_has(
            &printed,
            &[&format!("  {account}\n"), &format!("/{account}\n")],
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_password_or_a_passphrase_reaches_only_the_ssh_of_its_host() {
    let lab = Lab::new();
    let (hosts, project) = (
        ["h", "jump"].map(|name| lab.host(name)),
        Project::in_lab(&lab),
    );
    let key = project.path("key").display().to_string();
    project.sh(&format!(
        "ssh-keygen -q -t ed25519 -N 'the phrase' -f {key}"
    ));
    for host in &hosts {
        host.write("/root/password", format!("ann:{PASSWORD}\n"));
        host.write("/key", std::fs::read(format!("{key}.pub")).unwrap());
        host.sh("useradd -m ann; chpasswd </root/password; useradd -mp '*' bob; install -D -o bob /key /home/bob/.ssh/authorized_keys
                 sed -i '1i PasswordAuthentication yes' /etc/ssh/sshd_config
                 printf 'Match User ann\nPubkeyAuthentication no\nMatch User bob\nAuthorizedKeysFile .ssh/authorized_keys\n' >>/etc/ssh/sshd_config
                 systemctl restart ssh");
    }
    let identity = |vars: &str| {
        project.file("inventory.ini", "h").file(
            "host_vars/h.yml",
            format!(
                "ansible_ssh_extra_args: -oPreferredAuthentications=publickey,password\n{vars}"
            ),
        );
        project.kst(&["run", "h", "-vv", "--", "id", "-un"])
    };
    let ann = format!("ansible_user: ann\nansible_password: {PASSWORD:?}");
    let outcome = identity(&ann);
    assert!(!outcome.stderr.contains("a;b"));
    assert_has(&outcome.unwrap(), &["  ann\n"]);
    assert_has(
        &identity("ansible_user: ann\nansible_password: wrong").stdout,
        &["Permission denied"],
    );
    let bob = format!(
        "ansible_user: bob\nansible_private_key_file: {key}\nansible_private_key_passphrase: the phrase"
    );
    assert_has(&identity(&bob).unwrap(), &["  bob\n"]);

    let proxy = |user: &str| {
        format!(
            "{ann}\nansible_ssh_common_args: -oProxyCommand='ssh -F {} -oBatchMode=no -oPreferredAuthentications=publickey,password -W %h:%p {user}@jump'",
            lab.ssh_config().display()
        )
    };
    assert_has(&identity(&proxy("root")).unwrap(), &["  ann\n"]);
    assert!(!identity(&proxy("ann")).success());
    assert!(
        !hosts[1]
            .sh("journalctl -u ssh")
            .contains("Accepted password")
    );

    _ = identity("ansible_user: ann");
    let mut asking = project.command(&["run", "h", "--ask-password", "--", "id", "-un"]);
    assert_has(
        &Outcome::of(&mut asking, format!("{PASSWORD}\n").as_bytes()).unwrap(),
        &["  ann\n"],
    );
}

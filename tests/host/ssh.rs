//! Logging in: the user's configuration applies, and each failure is one line with ssh's own reason.

use std::sync::Arc;

use kst_host::{Access, BackEnd, Host, Route, SshRoute};
use kst_testkit::lab::{self, Lab};
use kst_testkit::{Outcome, Project, assert_has};

use crate::host::subject::{access, block_on, in_lab, route, shell};

pub async fn printed(host: &Arc<dyn Host>, script: &str) -> String {
    String::from_utf8(host.run(shell(script), None).await.unwrap().unwrap().stdout).unwrap()
}

/// Connects, runs a script and closes.
pub async fn visit(route: &Route, access: &Access, script: &str) -> String {
    let host = kst_host::connect(route, access).await.unwrap();
    let printed = printed(&host, script).await;
    host.close().await;
    printed
}

pub async fn refusal(route: &Route, access: &Access) -> String {
    let Err(error) = kst_host::connect(route, access).await else {
        panic!("{route:?} was reached")
    };
    assert!(!error.0.contains(char::is_control), "{error:?}");
    error.0
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn each_failed_login_has_its_reason() {
    let lab = Lab::new();
    let [_web1, web2] = ["web1", "web2"].map(|name| lab.light_host(name));
    web2.sh("useradd -m -s /usr/sbin/nologin closed");
    lab.configure_ssh("Host impostor\n HostName 10.77.0.12\n HostKeyAlias web1");
    lab.configure_ssh("Host quiet\n HostName 10.77.0.11\n Port 1\n LogLevel QUIET");
    lab.configure_ssh("Host stranger\n HostName 10.77.0.11\n HostKeyAlias stranger");
    lab.configure_ssh("Host far\n HostName 10.77.0.12\n Port 1\n ProxyJump web1");
    let cases = [
        (
            "ssh://10.77.0.11:1",
            "ssh: connect to host 10.77.0.11 port 1: Connection refused",
        ),
        (
            "quiet",
            "ssh: connect to host 10.77.0.11 port 1: Connection refused",
        ),
        ("ghost@web1", "Permission denied (publickey"),
        (
            "impostor",
            "Host key for web1 has changed and you have requested strict checking; Host key verification failed",
        ),
        ("stranger", "No ED25519 host key is known for stranger"),
        ("far", "Connection refused"),
        ("closed@web2", "This account is currently not available"),
    ];
    in_lab(&lab, async || {
        for (destination, reason) in cases {
            let line = refusal(&route(destination), &access(&lab, BackEnd::Auto)).await;
            assert!(line.contains(reason), "{destination}: {line}");
        }
    });
}

#[test]
fn a_bad_configuration_is_named_before_any_connection() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "Prot 22\n").unwrap();
    let access = Access {
        ssh_config: Some(config.path().into()),
        ..Access::default()
    };
    let line = block_on(refusal(&route("unused.invalid"), &access));
    assert!(
        line.ends_with("line 1: Bad configuration option: prot"),
        "{line}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn jump_hosts_and_options_apply() {
    let lab = Lab::new();
    let _hosts = ["gate", "web1"].map(|name| lab.light_host(name));
    let options = ["-J", "gate", "-o", "User=deploy"].map(String::from).into();
    let route = Route::Ssh(SshRoute {
        destination: "web1".into(),
        options,
    });
    in_lab(&lab, async || {
        for back_end in [BackEnd::Agent, BackEnd::Shell] {
            let seen = visit(
                &route,
                &access(&lab, back_end),
                "echo $USER ${SSH_CLIENT%% *}",
            )
            .await;
            assert_eq!(seen, "deploy 10.77.0.11\n");
        }
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn settings_for_logins_do_no_harm() {
    let lab = Lab::new();
    let _web1 = lab.light_host("web1");
    let long_name = "long-".repeat(45) + "name";
    let socket = lab.path().join("their-socket");
    let included = lab.path().join("included");
    std::fs::create_dir(&included).unwrap();
    lab.configure_ssh(&format!("Include {}/*.conf", included.display()));
    let settings = format!(
        "Host {long_name}\n HostName 10.77.0.11\n ControlMaster auto\n ControlPersist yes\n ControlPath {}
         RemoteCommand tmux\n RequestTTY force\n ForkAfterAuthentication yes\n SessionType none\n StdinNull yes
         LogLevel DEBUG1
         PermitLocalCommand yes\n LocalCommand printf hello\n ExitOnForwardFailure yes\n RemoteForward 22 localhost:1",
        socket.display()
    );
    std::fs::write(included.join("logins.conf"), settings).unwrap();
    in_lab(&lab, async || {
        for back_end in [BackEnd::Agent, BackEnd::Shell] {
            assert_eq!(
                visit(&route(&long_name), &access(&lab, back_end), "echo fine").await,
                "fine\n"
            );
        }
    });
    assert!(!socket.exists());
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn any_login_shell_and_any_noise_will_do() {
    let lab = Lab::new();
    let web1 = lab.light_host("web1");
    web1.sh(
        r#"home=/home/$(printf 'a home%.0s' $(seq 40))/"it's"; mkdir -p "$home"
        useradd -d "$home" -s /bin/dash far; chown far "$home"
        useradd -m -s /bin/bash line; printf 'echo welcome; echo oops >&2\n' >/home/line/.bashrc
        useradd -m -s /bin/bash word
        printf '%s\n' 'umask 777; printf "\377wel\0come"; printf oops >&2' >/home/word/.bashrc"#,
    );
    in_lab(&lab, async || {
        for user in ["far", "line", "word"] {
            for back_end in [BackEnd::Agent, BackEnd::Agent, BackEnd::Shell] {
                let host =
                    kst_host::connect(&route(&format!("{user}@web1")), &access(&lab, back_end))
                        .await
                        .unwrap();
                let output = host.run(shell("echo $USER"), None).await.unwrap().unwrap();
                assert_eq!(
                    (output.stdout, output.stderr),
                    (format!("{user}\n").into(), Vec::new())
                );
                host.close().await;
            }
        }
    });
}

/// Starts another sshd, and gives a way to count the lines of its log that have some words.
fn second_sshd<'a>(
    host: &'a lab::Host,
    port: u16,
    setting: &str,
) -> impl Fn(&str) -> usize + use<'a> {
    host.sh(&format!(
        "(grep -v MaxStartups /etc/ssh/sshd_config.d/lab.conf; echo 'UsePAM yes'; echo '{setting}') >/etc/ssh/{port}
         /usr/sbin/sshd -f /etc/ssh/{port} -p {port} -o PidFile=none -E /var/log/sshd-{port} >/dev/null 2>&1"
    ));
    move |words| {
        host.read(&format!("/var/log/sshd-{port}"))
            .lines()
            .filter(|line| line.contains(words))
            .count()
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_fleet_gets_past_max_startups() {
    let lab = Lab::new();
    let [gate, _web1] = ["gate", "web1"].map(|name| lab.light_host(name));
    let (usual, strict) = (
        second_sshd(&gate, 2001, "MaxStartups 10"),
        second_sshd(&gate, 2002, "MaxStartups 2"),
    );
    lab.configure_ssh("Host usual strict\n HostName 10.77.0.11\n HostKeyAlias gate");
    lab.configure_ssh("Host far*\n HostName 10.77.0.12\n HostKeyAlias web1\n ProxyJump usual:2001");
    lab.configure_ssh("Host near*\n HostName 10.77.0.12\n HostKeyAlias web1");
    let inventory = "[far]\nfar[1:32]\n[near]\nnear[1:6] ansible_ssh_common_args='-J strict:2002'";
    // Long, so that however slow the machine, no login gives up its turn early.
    let patient = Project::in_lab(&lab).with_env("KST_HEARTBEAT", "60s");
    patient
        .file("inventory.ini", inventory)
        .kst(&["facts", "far"])
        .unwrap();
    assert_eq!((usual("Accepted publickey"), usual("MaxStartups")), (32, 0));

    Project::in_lab(&lab)
        .file("inventory.ini", inventory)
        .kst(&["facts", "near"])
        .unwrap();
    assert_eq!(strict("Accepted publickey"), 6);
    assert!(
        strict("past MaxStartups") > 0,
        "no login was dropped, so none was retried"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn only_a_close_is_retried_and_not_for_ever() {
    let lab = Lab::new();
    let gate = lab.light_host("gate");
    let logged = second_sshd(&gate, 2001, "LogLevel VERBOSE");
    lab.configure_ssh("Host jump\n HostName 10.77.0.11\n HostKeyAlias gate\n Port 2001");
    lab.configure_ssh("Host refused\n ProxyJump ghost@jump\nHost dead\n HostName 10.77.0.11\n Port 1\n ProxyJump jump");
    let project = Project::in_lab(&lab);
    assert_has(
        &project.kst(&["facts", "refused"]).stderr,
        &["Permission denied"],
    );
    assert_has(
        &project.kst(&["facts", "dead"]).stderr,
        &["Connection refused"],
    );
    assert_eq!(logged("Connection from"), 2);

    let closing = lab.listen();
    let target = format!("ssh://{}", closing.local_addr().unwrap());
    std::thread::spawn(move || closing.incoming().take(11).for_each(drop));
    let outcome = project
        .with_env("KST_HEARTBEAT", "500ms")
        .kst(&["facts", &target]);
    assert_has(&outcome.stderr, &["11 tries", "MaxStartups"]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_proxy_has_time_to_prompt_where_there_is_a_terminal() {
    let lab = Lab::new();
    let _hosts = ["gate", "web1"].map(|name| lab.light_host(name));
    let config = lab.ssh_config().display().to_string();
    // Five heartbeats: one more than the usual timeout.
    lab.configure_ssh(&format!(
        "Host web1\n ProxyCommand sh -c 'sleep 5; exec ssh -F {config} -W %h:%p gate'"
    ));
    let project = Project::in_lab(&lab);
    let kst = format!(
        "{} facts web1 --ssh-config {config}",
        kst_testkit::binary().display()
    );
    let through = |wrapper: &[&str]| {
        let mut command = lab.command(wrapper[0]);
        command
            .args(&wrapper[1..])
            .current_dir(project.path(""))
            .env("KST_HEARTBEAT", "1s");
        Outcome::of(command.env("SHELL", "/bin/sh"), b"")
    };
    std::thread::scope(|scope| {
        let without = scope.spawn(|| through(&["setsid", "--wait", "sh", "-c", &kst]));
        assert_has(
            &through(&[
                "script",
                "--quiet",
                "--return",
                "--command",
                &kst,
                "/dev/null",
            ])
            .unwrap(),
            &["debian"],
        );
        assert_has(&without.join().unwrap().stderr, &["timed out"]);
    });
}

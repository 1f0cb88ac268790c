//! Running programs.

use std::sync::Mutex;
use std::time::Duration;

use kst_host::{Channel, Command, ErrorKind, Probe};

use crate::host::subject::{Subject, shell, soon};

conformance!(
    arguments_environment_and_input_arrive_as_they_are,
    exit_codes_signals_and_failures_to_start_differ,
    large_input_and_output_flow_together,
    output_is_live_and_a_slow_command_holds_up_nothing,
    a_timeout_ends_the_whole_group,
    dropping_a_command_ends_the_whole_group,
    closing_ends_running_commands,
    a_daemon_that_keeps_the_pipes_is_not_awaited,
);

conformance!(as root: a_command_runs_as_another_user, secrets_are_in_no_command_line);

/// A leader and a child that ignores polite requests.
const FAMILY: &str = "echo $$ >leader; sh -c 'trap \"\" TERM; echo $$ >child; exec sleep 600' >/dev/null 2>&1 & wait";

async fn arguments_environment_and_input_arrive_as_they_are(s: &Subject) {
    let odd = "a 'b' \"c\" $HOME `d` \\n %s é\n";
    let command = shell(r#"printf '%s|' "$@" "$ODD" "$PWD"; cat; printf 'e\0r' >&2"#)
        .args(["-", odd, "", "-n"]);
    let output = s
        .run(Command {
            stdin: b"\0\xff\n".into(),
            ..s.here(command.env("ODD", odd))
        })
        .await
        .unwrap();
    assert_eq!(
        output.stdout,
        [
            format!("{odd}||-n|{odd}|{}|", s.dir).as_bytes(),
            b"\0\xff\n"
        ]
        .concat()
    );
    assert_eq!(
        (output.code, &output.stderr[..], output.truncated),
        (0, &b"e\0r"[..], false)
    );
    let output = s.run(shell(r#"cat; echo "$ODD$PATH:""#)).await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        printed.starts_with('/') && printed.contains("/usr/sbin:"),
        "{printed}"
    );
}

async fn exit_codes_signals_and_failures_to_start_differ(s: &Subject) {
    for (script, code) in [
        ("exit 7", 7),
        ("exit 127", 127),
        ("kill -9 $$", 137),
        ("kill -INT $$; sleep 1", 130),
    ] {
        let output = s.run(shell(script)).await.unwrap();
        assert_eq!((output.code, output.stderr), (code, Vec::new()), "{script}");
    }
    s.sh(": >plain");
    let failure = async |command| s.run(command).await.unwrap_err();
    assert_eq!(
        failure(Command::new(["no-such-program"])).await.kind,
        ErrorKind::NotFound
    );
    assert_eq!(
        failure(Command::new(["exit"])).await.kind,
        ErrorKind::NotFound
    );
    assert_eq!(
        failure(Command::new([s.at("plain").to_string()]))
            .await
            .kind,
        ErrorKind::PermissionDenied
    );
    assert!(
        failure(Command {
            cwd: Some(s.at("gone")),
            ..shell("")
        })
        .await
        .message
        .starts_with("cannot enter")
    );
    failure(Command::default()).await;
    failure(shell("a\0b")).await;
}

async fn large_input_and_output_flow_together(s: &Subject) {
    let stdin: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    assert!(
        s.run(Command {
            stdin: stdin.clone(),
            ..Command::new(["cat"])
        })
        .await
        .unwrap()
        .stdout
            == stdin
    );
    assert_eq!(
        s.run(Command {
            stdin,
            ..shell("exit 4")
        })
        .await
        .unwrap()
        .code,
        4
    );
    let output = s
        .run(shell("head -c 17000000 /dev/zero; printf end"))
        .await
        .unwrap();
    assert!(
        output.truncated && output.stdout.len() == 16 << 20 && output.stdout.ends_with(b"\0end")
    );
}

async fn output_is_live_and_a_slow_command_holds_up_nothing(s: &Subject) {
    let heard = Mutex::new(Vec::<u8>::new());
    let sink = |channel, bytes: &[u8]| {
        heard.lock().unwrap().extend(if channel == Channel::Stdout {
            bytes
        } else {
            &[]
        })
    };
    let slow = s.host.run(
        s.here(shell(
            "echo early; until [ -e go ]; do sleep 0.05; done; echo late",
        )),
        Some(&sink),
    );
    let meanwhile = async {
        soon("the first line arrives", || {
            *heard.lock().unwrap() == *b"early\n"
        })
        .await;
        s.probe(Probe::Stat(s.dir.clone())).await.unwrap();
        s.run(s.here(Command::new(["touch", "go"]))).await.unwrap();
    };
    assert_eq!(
        tokio::join!(slow, meanwhile).0.unwrap().unwrap().stdout,
        b"early\nlate\n"
    );
}

async fn a_timeout_ends_the_whole_group(s: &Subject) {
    // On a busy machine a short timeout can strike before there is anything to end.
    for seconds in [1, 4, 16] {
        let command = Command {
            timeout: Some(Duration::from_secs(seconds)),
            ..s.here(shell(FAMILY))
        };
        assert_eq!(s.run(command).await.unwrap_err().kind, ErrorKind::TimedOut);
        if s.try_sh("test -s child").success() {
            return soon("both have ended", || {
                !s.is_running("leader") && !s.is_running("child")
            })
            .await;
        }
    }
    panic!("the command never started");
}

async fn dropping_a_command_ends_the_whole_group(s: &Subject) {
    tokio::select! {
        ended = s.run(s.here(shell(FAMILY))) => panic!("{ended:?}"),
        () = s.until_written("child") => {}
    }
    soon("both have ended", || {
        !s.is_running("leader") && !s.is_running("child")
    })
    .await;
    assert_eq!(s.run(shell("exit 0")).await.unwrap().code, 0);
}

async fn closing_ends_running_commands(s: &Subject) {
    let close = async {
        s.until_written("child").await;
        s.host.close().await;
    };
    assert!(
        tokio::join!(s.host.run(s.here(shell(FAMILY)), None), close)
            .0
            .is_err()
    );
    soon("both have ended", || {
        !s.is_running("leader") && !s.is_running("child")
    })
    .await;
    assert_eq!(
        s.host.run(shell(""), None).await.unwrap_err().0,
        "the connection was closed"
    );
}

async fn a_daemon_that_keeps_the_pipes_is_not_awaited(s: &Subject) {
    let output = s
        .run(s.here(shell("sleep 600 & echo $! >daemon; echo started")))
        .await
        .unwrap();
    assert_eq!(output.stdout, b"started\n");
    s.host.close().await;
    assert!(s.is_running("daemon"));
    s.sh("kill $(cat daemon)");
}

async fn a_command_runs_as_another_user(s: &Subject) {
    s.sh("usermod -aG adm deploy");
    let as_user = |user: &str| Command {
        user: Some(user.into()),
        ..shell(r#"id -un; id -Gn; echo "$HOME $PWD $A""#).env("A", "b")
    };
    let output = s.run(as_user("deploy")).await.unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "deploy\ndeploy adm\n/home/deploy /home/deploy b\n"
    );
    assert!(
        s.run(as_user("nobody"))
            .await
            .unwrap()
            .stdout
            .starts_with(b"nobody\n")
    );
    assert_eq!(
        s.run(as_user("ghost")).await.unwrap_err().message,
        "cannot run a command as ghost: there is no such user"
    );
}

async fn secrets_are_in_no_command_line(s: &Subject) {
    let command = shell("cat /proc/[0-9]*/cmdline; cat >/dev/null").env("TOKEN", "canary-1");
    let output = s
        .run(Command {
            stdin: b"canary-2".into(),
            ..command
        })
        .await
        .unwrap();
    let lines = String::from_utf8_lossy(&output.stdout);
    assert!(
        lines.contains("sshd") && !lines.contains("canary"),
        "{lines}"
    );
}

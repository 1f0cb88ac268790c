//! One host's trouble stays that host's, and that of those who need it.

use std::process::Stdio;

use kst_testkit::eventually;

use crate::fleet::{CERTIFICATES, fleet};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_unreachable_host_fails_in_ssh_s_words_and_holds_up_only_its_dependents() {
    let (lab, project, [worker, _, other]) =
        fleet([("workers", "w1"), ("masters", "m1"), ("others", "x")]);
    lab.configure_ssh("Host m1\n  Port 9\n");
    project.states(format!(
        "{CERTIFICATES}\non \"x\" {{ file \"/done\" {{ }} }}"
    ));
    let report = project.converge("all");
    assert_eq!(
        (report.code, &report.host("m1")["status"]),
        (1, &"unreachable".into())
    );
    assert!(
        report.host("m1")["error"]
            .as_str()
            .unwrap()
            .contains("Connection refused"),
        "{report}"
    );
    assert_eq!(
        report.resource("cert[node]")["reason"],
        "on m1, the connection failed"
    );
    assert!(worker.exists("/independent") && other.exists("/done"));
    let text = project.kst(&["converge", "all"]).stdout;
    assert_eq!(
        text.lines().filter(|line| line.starts_with("m1")).count(),
        1,
        "{text}"
    );
    assert!(
        text.contains("w1: skipped: on m1, the connection failed"),
        "{text}"
    );

    project.states(r#"on "w1" { file "/peer" { content = groups.masters[0].facts.hostname } }"#);
    let report = project.converge("all");
    assert_eq!(
        [&report.host("w1")["status"], &report.host("x")["status"]],
        ["skipped", "unchanged"]
    );
    assert!(
        report.host("w1")["reason"]
            .as_str()
            .unwrap()
            .contains("facts of m1")
            && !worker.exists("/peer"),
        "{report}"
    );
    assert_eq!(project.converge("w1").code, 1);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_that_goes_down_mid_run_does_not_stop_the_others() {
    let (_lab, project, [mut doomed, dependent, other]) =
        fleet([("g", "doomed"), ("g", "dependent"), ("g", "other")]);
    project.states(
        r#"
        on "doomed" { exec "long" { shell = "touch /begun; sleep 600", always = true } }
        on "dependent" { file "/done" { requires = [exec["long"] at "doomed"] } }
        on "other" { file "/done" { } }
        "#,
    );
    let report = std::thread::scope(|scope| {
        let run = scope.spawn(|| project.converge("all"));
        eventually("the command runs", || {
            doomed.exists("/begun") && other.exists("/done")
        });
        doomed.power_off();
        run.join().unwrap()
    });
    assert_eq!(
        ["doomed", "dependent", "other"].map(|host| report.host(host)["status"].as_str().unwrap()),
        ["failed", "skipped", "changed"]
    );
    assert!(report.code == 1 && !dependent.exists("/done"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ctrl_c_says_what_was_done_and_leaves_nothing_on_either_side() {
    let (_lab, project, hosts) = fleet([("g", "a"), ("g", "b")]);
    project.states(
        "file \"/first\" { }\nexec \"long\" { shell = \"touch /begun; sleep 600\", always = true }\nfile \"/last\" { }",
    );
    let mut command = project.command(&["converge", "all"]);
    let run = std::os::unix::process::CommandExt::process_group(&mut command, 0)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("the commands run", || {
        hosts.iter().all(|host| host.exists("/begun"))
    });
    assert!(
        hosts
            .iter()
            .all(|host| host.try_sh("pgrep -x kst-agent").success())
    );
    let clients = project.sh(&format!("pgrep -P {} -x ssh", run.id()));
    let sockets = project.sh(&format!(
        "ps -o args= -p {} | grep -o '/[^ ]*kst[^ ]*' | grep -v ssh_config",
        clients.trim().replace('\n', ",")
    ));
    // A terminal signals the whole foreground group.
    project.sh(&format!("kill -s INT -- -{}", run.id()));
    let output = run.wait_with_output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(
        said.contains("+ file[/first]") && said.contains("a: failed: interrupted"),
        "{said}"
    );
    for host in &hosts {
        eventually("the host is clear", || {
            !host
                .try_sh("pgrep -x 'kst-agent|sleep' -a | grep -v infinity")
                .success()
        });
        assert!(!host.exists("/last"));
    }
    assert_eq!(clients.lines().count(), 2);
    eventually("ssh has ended", || {
        clients.lines().all(|pid| {
            std::fs::read(format!("/proc/{pid}/cmdline"))
                .unwrap_or_default()
                .is_empty()
        })
    });
    let is_socket = |path: &str| {
        std::fs::metadata(path)
            .is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()))
    };
    assert!(
        !sockets.is_empty() && !sockets.lines().any(is_socket),
        "{sockets}"
    );
}

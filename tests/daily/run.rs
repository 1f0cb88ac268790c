//! `kst run`.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has, eventually};
use serde_json::Value;

fn run(project: &Project, arguments: &[&str]) -> (Option<i32>, Vec<Value>) {
    let outcome = project.kst(&[&["run", "--format", "json"], arguments].concat());
    let document: Value = serde_json::from_str(&outcome.stdout).unwrap();
    (outcome.code, document["hosts"].as_array().unwrap().clone())
}

fn each(hosts: &[Value], field: &str) -> Value {
    hosts.iter().map(|host| host[field].clone()).collect()
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn arguments_arrive_as_typed_and_equal_results_stand_together() {
    let lab = Lab::new();
    let (_hosts, project) = (
        ["a", "b", "c"].map(|name| lab.light_host(name)),
        Project::in_lab(&lab),
    );
    project.file("inventory.ini", "a\nb\nc");
    let words = [
        "two words",
        "'",
        "\"",
        "$HOME `id` $(id)",
        "",
        "*",
        "a\nb",
        "--sudo",
    ];
    for back_end in ["agent", "shell"] {
        let start = ["all", "--back-end", back_end, "--", "printf", "<%s>"];
        let (code, hosts) = run(&project, &[&start[..], &words].concat());
        assert_eq!((code, hosts.len()), (Some(0), 3));
        assert!(
            hosts
                .iter()
                .all(|host| host["stdout"] == format!("<{}>", words.join("><"))),
            "{hosts:?}"
        );
    }

    let script =
        r"printf 'same\033]0;title\007\n'; [ $(uname -n) != b ] || { echo why >&2; exit 3; }";
    let outcome = project.kst(&["run", "all", "--", "sh", "-c", script]);
    assert_eq!(outcome.code, Some(1));
    assert_has(
        &outcome.stdout,
        &[
            "a, c\n  same",
            "b: exited with 3\n  same",
            "! why\n",
            "3 hosts: 2 ok, 1 failed\n",
        ],
    );
    assert!(!outcome.stdout.contains('\x1b'));

    let (_, hosts) = run(&project, &["all", "--batch", "1", "--", "sh", "-c", script]);
    assert_eq!(
        each(&hosts, "status"),
        serde_json::json!(["ok", "failed", "skipped"])
    );
    let (code, hosts) = run(&project, &["deploy@a", "--sudo", "--", "id", "-u"]);
    assert_eq!((code, &hosts[0]["stdout"]), (Some(0), &"0\n".into()));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_hung_host_and_endless_output_harm_no_other() {
    let lab = Lab::new();
    let (hosts, project) = (
        ["a", "b", "c"].map(|name| lab.light_host(name)),
        Project::in_lab(&lab),
    );
    project.file(
        "inventory.ini",
        "a\nb\nc\ndown ansible_host=c ansible_port=1",
    );
    let script = "echo begun; case $(uname -n) in a) exec sleep 1000 ;; b) exec yes ;; esac";
    let (code, ran) = run(
        &project,
        &["all", "--timeout", "10s", "--", "sh", "-c", script],
    );
    assert_eq!(
        (code, each(&ran, "status")),
        (
            Some(1),
            serde_json::json!(["failed", "failed", "ok", "unreachable"])
        )
    );
    assert_has(
        &each(&ran, "error").to_string(),
        &["did not end within 10s", "more than 4 MiB"],
    );
    assert_eq!([&ran[0]["stdout"], &ran[2]["stdout"]], ["begun\n"; 2]);
    assert_eq!(ran[1]["stdout"].as_str().unwrap().len(), 4 << 20);
    for host in &hosts {
        eventually("the command has ended", || {
            !host.try_sh("pgrep -fx 'yes|sleep 1000'").success()
        });
    }
}

#[test]
fn a_missing_program_fails_and_a_missing_command_is_refused() {
    let project = Project::new();
    let (code, hosts) = run(&project, &["local", "--", "no-such-program"]);
    assert_eq!(code, Some(1));
    assert_has(hosts[0]["error"].as_str().unwrap(), &["no-such-program"]);
    assert_eq!(project.kst(&["run", "local", "uptime"]).code, Some(2));
}

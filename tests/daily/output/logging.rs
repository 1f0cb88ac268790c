//! `-v`, `-vv` and `KST_LOG`. That no secret is logged is tested with the other places where none may be.

use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, Project, Report, assert_has};

use super::project;

const TALKER: &str =
    r#"exec "talk" { shell = 'printf "hel%s \033]0;title\007\n" lo', cwd = root, always = true }"#;

fn with_filter(project: &Project, filter: &str, arguments: &[&str]) -> Outcome {
    Outcome::of(project.command(arguments).env("KST_LOG", filter), b"")
}

#[test]
fn a_commands_output_is_printed_only_on_failure_or_with_v() {
    let talker = project(TALKER);
    let quiet = talker.kst(&["converge", "local"]);
    assert!(
        quiet.success() && quiet.stderr.is_empty() && !quiet.stdout.contains("hello"),
        "{quiet:?}"
    );

    let verbose = talker.kst(&["converge", "local", "-v"]);
    assert_eq!(verbose.stdout, quiet.stdout);
    assert_has(
        &verbose.stderr,
        &["s local exec[talk] | hello \\u{1b}]0;title\\u{7}\n"],
    );

    let failed =
        project(r#"exec "x" { shell = "echo no $((6 * 7)); false", cwd = root, always = true }"#)
            .kst(&["converge", "local"]);
    assert_eq!((failed.code, &*failed.stderr), (Some(1), ""));
    assert_has(&failed.stdout, &["| no 42\n"]);
}

#[test]
fn logs_leave_json_alone() {
    let project = project(TALKER);
    let outcome = project.kst(&["converge", "local", "-vv", "--format", "json"]);
    assert_has(&outcome.stderr, &["INFO kst::"]);
    assert_eq!(Report::new(outcome).status("talk"), "changed");
    let lines = project
        .kst(&["converge", "local", "-vv", "--format", "jsonl"])
        .unwrap();
    let events: Vec<serde_json::Value> = lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(
        events.iter().any(|event| event["event"] == "output"),
        "{lines}"
    );
}

#[test]
fn kst_log_chooses_modules_and_overrules_v() {
    let project = project(TALKER);
    for (filter, flags, shows_lock, shows_output) in [
        ("info", &[][..], true, true),
        ("kst::report=info", &[], false, true),
        ("kst::cli", &[], true, false),
        (" info , kst::report = off,", &[], true, false),
        ("off", &["-v"], false, false),
        ("", &["-v"], true, true),
    ] {
        let log = with_filter(&project, filter, &[&["converge", "local"], flags].concat()).stderr;
        let shown = (log.contains("taking the lock"), log.contains("| hello"));
        assert_eq!(shown, (shows_lock, shows_output), "{filter}: {log}");
    }
}

#[test]
fn a_bad_kst_log_is_refused_before_anything_runs() {
    let project = project(r#"file "${root}/f" {}"#);
    for (filter, error) in [
        ("loud", "`loud`, which is not a level"),
        ("kst_host=", "``, which is not a level"),
        ("kst_host=debug=1", "`debug=1`, which is not a level"),
        ("kst-host=debug", "`kst-host`, which is not a module of kst"),
        (
            "hyper_util=trace",
            "`hyper_util`, which is not a module of kst",
        ),
    ] {
        let outcome = with_filter(&project, filter, &["converge", "local"]);
        assert_eq!(outcome.code, Some(2));
        assert_has(&outcome.stderr, &[error, "KST_LOG=info,kst_host=debug"]);
    }
    assert_eq!(project.sh("ls"), "");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn v_tells_of_connections_and_apt_and_vv_adds_requests() {
    let lab = Lab::new();
    let host = lab.light_host("web1");
    host.write("/srv/repo/index.html", "");
    host.serve_repository();
    let project = Project::in_lab(&lab);
    project.states(r#"package "tree" {}"#);
    let quiet = project.kst(&["converge", "web1"]);
    assert_eq!(
        (&*quiet.stdout, &*quiet.stderr),
        ("web1\n  + package[tree]\n\nweb1: 1 changed\n", "")
    );

    project.states(r#"package "tree" { ensure = "absent" }"#);
    let verbose = project.kst(&["converge", "web1", "-v"]).stderr;
    assert_has(
        &verbose,
        &["connecting", "web1 package[tree] | Removing tree"],
    );
    assert!(!verbose.contains("DEBUG"), "{verbose}");

    // The HTTP client is another project's, and has events of its own.
    project.states(r#"wait "up" { url = "http://web1:8000/" }"#);
    for log in [
        project.kst(&["converge", "web1", "-vv"]),
        with_filter(&project, "trace", &["converge", "web1"]),
    ] {
        assert_has(&log.stderr, &["DEBUG", "kst_host::", "kst_system::http"]);
        let is_own = |line: &str| line.contains(" kst_") || line.contains(" kst::");
        assert!(log.success() && log.stderr.lines().all(is_own), "{log:?}");
    }
}

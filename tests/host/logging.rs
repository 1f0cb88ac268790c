//! What `-v` and `-vv` say about a connection.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_log_names_tools_and_requests_but_no_path_or_command() {
    let lab = Lab::new();
    let (web1, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    web1.sh("ln -s /bin/true /usr/local/bin/hunter2");
    project.states(
        r#"group "root" { }
        line "level" { path = "/srv/hunter2", line = "hunter2", create = true }
        exec "job" { command = ["hunter2", "hunter2"], always = true }"#,
    );
    let detailed = project.kst(&["converge", "web1", "-vv"]).stderr;
    let agent = [
        "connection{to=\"web1\"}",
        "uploading the agent",
        "using the agent",
    ];
    assert_has(&detailed, &agent);
    assert_has(
        &detailed,
        &[
            "running `getent`",
            "running a command",
            "probe paths=",
            "apply operations=",
        ],
    );
    let brief = project
        .kst(&["converge", "web1", "-v", "--back-end", "shell"])
        .stderr;
    assert_has(
        &brief,
        &[
            "using the shell",
            "the shell was asked for",
            "running `getent`",
        ],
    );
    assert!(!brief.contains("probe paths="), "{brief}");
    assert!(!(detailed + &brief).contains("hunter2"));
}

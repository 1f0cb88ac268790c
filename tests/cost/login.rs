//! A login takes one ssh, which does not wait for delayed acknowledgements.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::meter::under_strace;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_socket_of_ssh_is_told_not_to_delay() {
    let lab = Lab::new();
    let (_host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    project.states("");
    let (outcome, calls) = under_strace(
        &lab,
        "setsockopt,execve",
        &project.command(&["plan", "web1"]),
    );
    outcome.unwrap();
    // ssh itself never sets this one.
    assert!(calls.contains("TCP_QUICKACK"), "{calls}");
    assert_eq!(
        calls.matches(r#"execve("/usr/bin/ssh","#).count(),
        1,
        "{calls}"
    );
}

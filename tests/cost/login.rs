//! A login takes one ssh.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::cost::meter::under_strace;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_login_starts_ssh_once() {
    let lab = Lab::new();
    let (_host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    project.states("");
    let (outcome, calls) = under_strace(&lab, "execve", &project.command(&["plan", "web1"]));
    outcome.unwrap();
    assert_eq!(
        calls.matches(r#"execve("/usr/bin/ssh","#).count(),
        1,
        "{calls}"
    );
}

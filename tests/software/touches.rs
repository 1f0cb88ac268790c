//! Commands that say what they change.

use kst_testkit::Project;

#[test]
fn a_plan_doubts_only_what_a_command_touches() {
    let project = Project::new();
    project.sh("mkdir out; touch out/kept other");
    project.states(
        r#"let root = vars.root
           exec "build" { shell = "touch out/new made", cwd = root, creates = "${root}/made", touches = ["${root}/out"] }
           exec "notify" { command = ["true"], always = true, touches = [] }
           file "${root}/out/kept" {}
           file "${root}/other" {}"#,
    );
    let plan = project.plan("local").ok();
    let kept = format!("file[{}/out/kept]", project.root().display());
    assert_eq!(plan.uncertain(), [kept]);
    plan.was_true_of(&project.converge("local").ok());
}

#[test]
fn commands_run_side_by_side_unless_their_paths_overlap() {
    let project = Project::new();
    // Each of the first two ends only once the other has begun. The third needs what the first writes last.
    project.states(
        r#"let root = vars.root
           for own, other in { a = "b", b = "a" } {
             exec "${own}" {
               shell = "mkdir ${own}; until test -d ${other}; do sleep 0.02; done; sleep 0.2; echo done >${own}/log"
               cwd = root, always = true, timeout = 30s, touches = ["${root}/${own}"]
             }
           }
           exec "below a" { shell = "cp a/log a/copy", cwd = root, always = true, touches = ["${root}/a/copy"] }"#,
    );
    project.converge("local").ok();
    assert_eq!(project.sh("cat a/copy b/log"), "done\ndone\n");
}

#[test]
fn a_relative_path_is_refused() {
    let project = Project::new();
    project.states(r#"exec "build" { command = ["true"], always = true, touches = ["out"] }"#);
    kst_testkit::assert_has(&project.refused(), &["touches", "absolute"]);
}

//! `--prune` with `--only`.

use kst_testkit::Project;

#[test]
fn only_the_named_leftovers_go() {
    let project = Project::new();
    let states = |names: &str| {
        format!("project 'p'\nfor name in {names} {{ file \"${{vars.root}}/${{name}}\" {{}} }}")
    };
    project
        .states(states("['a', 'b', 'c']"))
        .converge("local")
        .ok();
    project.states(states("['c', 'd', 'e']"));
    let [a, d] = ["a", "d"].map(|name| format!("file[{}]", project.root().join(name).display()));
    let run = |command| {
        project
            .report(&[command, "local", "--prune", "--only", &a, "--only", &d])
            .ok()
    };
    run("plan").was_true_of(&run("converge"));
    assert_eq!(project.sh("ls"), "b\nc\nd\n");
    project.report(&["converge", "local", "--prune"]).ok();
    assert_eq!(project.sh("ls"), "c\nd\ne\n");
    assert_eq!(
        project
            .kst(&["plan", "local", "--prune", "--only", "a"])
            .code,
        Some(2)
    );
}

//! Completions and man pages.

use kst_testkit::Project;

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::new();
    std::fs::write(
        project.root().join("kst.bash"),
        project.kst(&["completions", "bash"]).unwrap(),
    )
    .unwrap();
    let complete = |words: &str, last: &str| {
        let call = format!(
            "COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _kst kst {last}"
        );
        project
            .sh(&format!(
                "bash -c '. ./kst.bash; {call}; echo \"${{COMPREPLY[*]}}\"'"
            ))
            .trim()
            .to_owned()
    };
    assert_eq!(complete("kst", "conv"), "converge convert");
    assert_eq!(complete("kst fmt", "--ch"), "--check");
}

#[test]
fn each_command_gets_a_man_page() {
    let project = Project::new();
    project.kst(&["man", "share/man1"]).unwrap();
    let page = |name: &str| std::fs::read_to_string(project.path("share/man1").join(name)).unwrap();
    assert!(page("kst.1").contains("kst\\-converge(1)"));
    assert!(page("kst-fmt.1").contains("\\-\\-check"));
}

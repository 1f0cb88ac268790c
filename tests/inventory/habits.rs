//! Command lines of other tools are refused, with what to type instead.

use kst_testkit::{Project, assert_has};

#[test]
fn another_tools_command_line_changes_nothing_and_gets_advice() {
    let project = Project::new();
    project.states(r#"file "${vars.root}/f" { content = "" }"#);
    for (line, advice) in [
        ("converge local --check", "`kst plan TARGET`"),
        ("converge local --dry-run", "`kst plan TARGET`"),
        ("converge local -CD", "`kst plan TARGET`"),
        ("converge local test=True", "`kst plan TARGET`"),
        ("converge --limit local", "as the target"),
        ("converge local --limit=h", "as the target"),
        ("plan local -l h", "as the target"),
        ("converge site.yml local", "`-f` names the entry file"),
        ("converge local -e a=1", "--set KEY=VALUE"),
        ("converge local --tags web", "--only"),
        ("converge local --skip-tags web", "--skip"),
        ("converge local --become", "--sudo"),
        ("converge local -u deploy", "USER@HOST"),
        ("converge local -f 10", "--jobs"),
        ("converge local --ask-vault-pass", "--vault-password-file"),
        ("apply local", "`kst converge TARGET`"),
        ("converge local --prnue", "--prune"),
    ] {
        let outcome = project.kst(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(outcome.code, Some(2), "{line}");
        assert_has(&outcome.stderr, &[advice]);
        assert!(!outcome.stderr.contains("as a value"), "{}", outcome.stderr);
    }
    assert_eq!(project.sh("ls"), "");
}

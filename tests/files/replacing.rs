//! `replace`.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::{Project, assert_has};

fn states(pattern: &str, replacement: &str) -> String {
    format!(
        r#"replace "it" {{ path = "${{vars.root}}/f", match = '{pattern}', with = '{replacement}' }}"#
    )
}

#[test]
fn it_keeps_the_contract_and_the_files_own_form() {
    for (before, after) in [
        (
            r"a\n<x>\n old\n</x>\nb\n<x>\n</x>\n",
            "a\n<x/> $\nb\n<x/> $\n",
        ),
        (
            r"\357\273\277a\r\n<x>\r\n old\r\n</x>\r\nb",
            "\u{feff}a\r\n<x/> $\r\nb",
        ),
        (r"<x>\n</x>", "<x/> $"),
    ] {
        let project = Project::new();
        let write = || _ = project.sh(&format!("printf '{before}' >f"));
        write();
        Contract::new(
            &project,
            "local",
            states(r"(?s)^<(x)>$.*?^</x>$", "<${1}/> $$"),
            || project.sh(&tree_listing(".")),
        )
        .holds(|| assert_eq!(project.sh("cat f"), after))
        .drift("replace[it]", write)
        .run();
        project.report(&["rollback", "local"]).ok();
        project.sh(&format!("printf '{before}' | cmp f"));
    }
}

#[test]
fn one_that_would_never_settle_changes_nothing() {
    let project = Project::new();
    project.sh("echo quiet >f");
    assert_has(
        project
            .states(states("quiet", "quiet splash"))
            .converge("local")
            .error("replace[it]"),
        &["again on every run"],
    );
    assert_eq!(project.sh("cat f"), "quiet\n");
    assert_has(
        &project.states(states("(", "")).refused(),
        &["not a regular expression"],
    );
}

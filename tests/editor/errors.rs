//! Errors as the user types, in Neovim.

use std::os::unix::fs::PermissionsExt;

use kst_testkit::Project;

use crate::editor::neovim;

#[track_caller]
fn assert_marks(marks: &[String], starts: &[&str]) {
    assert!(
        marks.len() == starts.len()
            && marks
                .iter()
                .zip(starts)
                .all(|(mark, start)| mark.starts_with(start)),
        "{marks:#?}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn unsaved_text_is_marked_and_cleared_again() {
    let project = Project::new();
    project.states("");
    let script = r#"
        Open("site.kst")
        Type('file "/😀é" { mode => "0644" }')
        local syntax = Marks(1)
        Type('file "/a" {}')
        Marks(0)
        Type('file "/😀é" { moed = "0644" }')
        return { syntax[1], Marks(1)[1] }"#;
    let marks: Vec<String> = neovim::run(&project, script);
    assert_marks(
        &marks,
        &[
            "=>: `=>` does not set a value\nhelp: write `=` instead",
            "moed: ",
        ],
    );
    assert!(marks[1].contains("`mode`"), "{marks:?}");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_module_is_checked_as_a_part_of_its_project() {
    let project = Project::new();
    project.states("import \"roles/web.kst\"\ndir \"/srv\" {}\nsite \"a\" { port = 80 }\n");
    project.file("roles/web.kst", "state site(port: Port) {}\n");
    project.file("inventory.ini", "[web]\nw1 owner=www\n");
    // The reference and the variable exist only in the project. The changed parameter breaks the entry file.
    let script = r#"
        Open("roles/web.kst")
        Type('state site(port: Port) {\n  file "/srv/${port}" { owner = vars.owner, group = vars.grop, requires = [dir["/srv"]] }\n}')
        local own = Marks(1)
        Type('state site(port: Bool) {\n  file "/srv/${port}" {}\n}')
        Marks(0)
        Open("site.kst")
        return { own[1], Marks(1)[1] }"#;
    let marks: Vec<String> = neovim::run(&project, script);
    assert!(marks[0].contains("grop"), "{marks:?}");
    assert!(marks[1].starts_with("80: "), "{marks:?}");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_file_outside_the_project_is_checked_by_itself() {
    let project = Project::new();
    project.states("").file("inventory.ini", "[web]\nw1\n");
    let script = "Open('new.kst') Type('on groups.web {\\n  flie \"/a\" {}\\n}') return Marks(1)";
    assert_marks(&neovim::run::<Vec<String>>(&project, script), &["flie: "]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_inventory_script_is_not_run() {
    let project = Project::new();
    project.states("on groups.web {\n  flie \"/a\" {}\n}\n");
    project.file(
        "inventory/hosts",
        "#!/bin/sh\ntouch \"$0.ran\"\necho '{}'\n",
    );
    std::fs::set_permissions(
        project.path("inventory/hosts"),
        std::fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    assert_marks(
        &neovim::run::<Vec<String>>(&project, "Open('site.kst') return Marks(1)"),
        &["flie: "],
    );
    assert!(!project.path("inventory/hosts.ran").exists());
}

//! `kst init`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use kst_testkit::{Outcome, Project, binary};

const NOBODY: u32 = 65534;

#[test]
fn a_new_project_works_at_once_without_root() {
    let project = Project::new();
    let (home, kst) = (project.root(), project.scratch().join("kst"));
    // The build directory may be closed to other users.
    Outcome::of(Command::new("cp").arg(binary()).arg(&kst), b"").unwrap();
    fs::set_permissions(project.scratch(), fs::Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(&home, fs::Permissions::from_mode(0o777)).unwrap();
    let run = |script: &str| {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", script])
            .current_dir(&home)
            .env_clear()
            .env("HOME", &home);
        shell.env(
            "PATH",
            format!("{}:/usr/bin:/bin", project.scratch().display()),
        );
        if fs::metadata(&home).unwrap().uid() == 0 {
            shell.uid(NOBODY).gid(NOBODY);
        }
        let outcome = Outcome::of(&mut shell, b"");
        assert_eq!(outcome.stderr, "");
        outcome.unwrap()
    };

    let said = run("kst init 'My Shop'");
    let next = said.split_once("Next:\n").unwrap().1;
    assert!(run(next).ends_with("local: 2 changed\n"));
    run(
        "cd 'My Shop'; kst fmt --check; kst plan local --exit-code; grep -qx 'project \"my-shop\"' site.kst",
    );
    assert_eq!(
        run("cd 'My Shop'; kst check"),
        "ok: 2 resources on 1 host\n"
    );
    assert_eq!(
        run("cd 'My Shop'; kst check web1"),
        "ok: 0 resources on 1 host\n"
    );
    assert_eq!(
        run("find . -name .local -prune -o -type f -print | sort"),
        "./My Shop/inventory.ini\n./My Shop/site.kst\n./kst-demo/hello.txt\n"
    );
}

#[test]
fn any_directory_gives_a_valid_name() {
    let project = Project::new();
    for directory in ["日本", "_x.y", "9 lives", "a\"${b}", &"long".repeat(50)] {
        project.kst(&["init", directory]).unwrap();
        project
            .kst(&["check", "-f", &format!("{directory}/site.kst")])
            .unwrap();
    }
}

#[test]
fn the_inventorys_example_works_without_its_comment_signs() {
    let project = Project::new();
    project.kst(&["init"]).unwrap();
    let inventory = fs::read_to_string(project.path("inventory.ini")).unwrap();
    project.file("inventory.ini", inventory.replace("\n# ", "\n"));
    assert_eq!(
        project.kst(&["check", "web"]).unwrap(),
        "ok: 0 resources on 2 hosts\n"
    );
}

#[test]
fn nothing_is_overwritten() {
    for entry in ["site.kst", "states/site.kst"] {
        let project = Project::new();
        let outcome = project.file(entry, "# mine").kst(&["init"]);
        assert_eq!(outcome.code, Some(2));
        assert!(
            outcome.stderr.contains(&format!("{entry} exists")),
            "{}",
            outcome.stderr
        );
        assert_eq!(fs::read_to_string(project.path(entry)).unwrap(), "# mine");
        assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 1);
    }

    let project = Project::new();
    symlink("elsewhere", project.path("site.kst")).unwrap();
    assert_eq!(project.kst(&["init"]).code, Some(2));
    assert!(!project.path("elsewhere").exists());

    let project = Project::new();
    assert!(
        project
            .file("inventory.yml", "all: {}")
            .kst(&["init"])
            .unwrap()
            .contains("kept inventory.yml")
    );
    assert!(!project.path("inventory.ini").exists());
    assert!(
        project
            .kst(&["init", "inventory.yml"])
            .stderr
            .contains("cannot make inventory.yml")
    );
}

#[test]
fn a_directory_without_states_points_to_init() {
    assert!(Project::new().refused().contains("`kst init`"));
}

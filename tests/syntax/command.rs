//! `kst fmt`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use kst_testkit::{Outcome, Project};

const UNTIDY: &str = "let a=1";
const TIDY: &str = "let a = 1\n";

fn read(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

#[test]
fn directories_are_searched_and_only_untidy_states_are_written() {
    let project = Project::new();
    project
        .file("a/b/c.kst", UNTIDY)
        .file("tidy.kst", TIDY)
        .file("notes.txt", UNTIDY)
        .file(".hidden/d.kst", UNTIDY);
    project.file("windows.kst", "\u{feff}let a = 1\r\n");
    symlink("..", project.path("a/loop")).unwrap();
    let inode = || fs::metadata(project.path("tidy.kst")).unwrap().ino();
    let before = inode();

    let check = project.kst(&["fmt", "--check"]);
    assert_eq!(
        (check.code, check.stdout.as_str()),
        (Some(1), "a/b/c.kst\nwindows.kst\n")
    );
    assert_eq!(read(&project, "a/b/c.kst"), UNTIDY);

    assert_eq!(project.kst(&["fmt"]).stdout, check.stdout);
    let now =
        ["a/b/c.kst", "windows.kst", "notes.txt", ".hidden/d.kst"].map(|path| read(&project, path));
    assert_eq!(now, [TIDY, TIDY, UNTIDY, UNTIDY]);
    assert_eq!(inode(), before);
    assert_eq!(project.kst(&["fmt", "--check"]).unwrap(), "");
}

#[test]
fn a_file_keeps_its_mode_and_its_link() {
    let project = Project::new();
    project.file("shared/real", UNTIDY);
    fs::set_permissions(
        project.path("shared/real"),
        fs::Permissions::from_mode(0o640),
    )
    .unwrap();
    symlink("shared/real", project.path("link.kst")).unwrap();
    project.kst(&["fmt", "link.kst"]).unwrap();
    assert!(project.path("link.kst").is_symlink());
    assert_eq!(read(&project, "shared/real"), TIDY);
    assert_eq!(
        fs::metadata(project.path("shared/real")).unwrap().mode() & 0o7777,
        0o640
    );
    assert_eq!(fs::read_dir(project.path("shared")).unwrap().count(), 1);
}

#[test]
fn bad_files_are_reported_and_left_alone_while_the_rest_are_formatted() {
    let project = Project::new();
    project
        .file("a.kst", "let a=1.5")
        .file("b.kst", UNTIDY)
        .file("huge.kst", " ".repeat((4 << 20) + 1));
    assert_eq!(project.kst(&["fmt", "--check"]).code, Some(2));
    let outcome = project.kst(&["fmt", ".", "missing.kst"]);
    assert_eq!(outcome.code, Some(2));
    for part in [
        "a.kst:1:7",
        "huge.kst: it is larger than the limit of 4 MiB",
        "cannot read missing.kst",
    ] {
        assert!(outcome.stderr.contains(part), "{}", outcome.stderr);
    }
    assert_eq!(
        [read(&project, "a.kst"), read(&project, "b.kst")],
        ["let a=1.5", TIDY]
    );
}

#[test]
fn a_dash_formats_standard_input() {
    let project = Project::new();
    let piped = |arguments: &[&str], text: &str| {
        let outcome = Outcome::of(&mut project.command(arguments), text.as_bytes());
        (outcome.code.unwrap(), outcome.stdout)
    };
    assert_eq!(piped(&["fmt", "-"], UNTIDY), (0, TIDY.to_owned()));
    assert_eq!(piped(&["fmt", "-"], TIDY), (0, TIDY.to_owned()));
    assert_eq!(piped(&["fmt", "-"], "let a ="), (2, String::new()));
    assert_eq!(piped(&["fmt", "--check", "-"], UNTIDY).0, 1);
    assert_eq!(piped(&["fmt", "--check", "-"], TIDY), (0, String::new()));
}

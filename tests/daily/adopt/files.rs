//! Files, directories and links, on `local`.

use std::fs;

use kst_testkit::Project;
use kst_testkit::contract::tree_listing;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{adopt, append, at, refused};

/// Adopts the root, removes it, and has the states make it again.
#[track_caller]
fn assert_rebuilt(project: &Project) -> String {
    let before = project.sh(&tree_listing("."));
    let states = adopt(project, &["local", "dir", &at(project, "")]);
    assert_eq!(project.sh(&tree_listing(".")), before);
    assert!(!project.state_dir().exists());
    project.sh("mv ../root ../original; mkdir ../root");
    project.converge("local").ok();
    project.sh("diff -r --no-dereference ../original .");
    let modes = "find . -printf '%p %y %m\\n' | sort";
    assert_eq!(
        project.sh(modes),
        project.sh(&format!("cd ../original; {modes}"))
    );
    states
}

#[test]
fn a_short_file_reads_as_if_written_by_hand() {
    let project = Project::new();
    project.sh("printf 'server {\\n\\tlisten 80;\\n\\n}\\n' > app.conf; chmod 644 app.conf");
    let path = at(&project, "app.conf");
    let [owner, group] =
        ["%U", "%G"].map(|format| project.sh(&format!("stat --printf {format} app.conf")));
    let expected = format!(
        "# Adopted from local.\n\nfile \"{path}\" {{\n  owner   = \"{owner}\"\n  group   = \"{group}\"\n  \
         mode    = \"0644\"\n  content = \"\"\"\n    server {{\n    \tlisten 80;\n\n    }}\n  \"\"\"\n}}\n"
    );
    assert_eq!(adopt(&project, &["local", "file", &path]), expected);
}

#[test]
fn awkward_contents_and_names_come_back_exactly() {
    let project = Project::new();
    let long = "a line\n".repeat(50_000);
    let files: [(&str, &[u8]); 14] = [
        ("empty", b""),
        ("no final newline", b"one\ntwo"),
        ("crlf", b"one\r\ntwo\r\n"),
        ("bom", b"\xef\xbb\xbfone\n"),
        ("latin1", b"caf\xe9\n"),
        ("binary", b"\x7fELF\0\x01\x02\xff"),
        ("long", long.as_bytes()),
        ("shell ${x}", b"echo ${HOME} \\\n  \"$1\"\n"),
        ("{{ jinja }}", b"{{ name }} ${x}"),
        ("\"quotes\" '", b"\"\"\"\n'''\n"),
        ("new\nline", b"  indented\n  twice\n"),
        ("back\\slash", b"trailing \nspace\n"),
        ("-\u{1b}[31m\u{202e}é", b"\x1b[0m\n"),
        ("#", b"\n\n# late\n\n"),
    ];
    files
        .iter()
        .for_each(|(name, content)| fs::write(project.root().join(name), content).unwrap());
    project.sh("mkdir -p a/b; chmod 2750 a; echo x > a/b/run; chmod 4755 a/b/run; ln -s 'no ${such}' a/link");
    let states = assert_rebuilt(&project);
    assert!(
        states.contains("echo ${HOME} \\\n"),
        "scripts stay readable"
    );
    assert!(!states.contains(['\r', '\u{1b}', '\u{202e}']));
}

#[test]
fn any_text_comes_back_exactly() {
    let pieces = [
        "\n", "\n", "\n", "a", "b", " ", "\t", "\"", "'", "\\", "$", "{", "}", "{{ x }}", "${",
        "#", "é", "\r",
    ];
    let text = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..9)
        .prop_map(|pieces| pieces.concat());
    let (project, mut runner) = (Project::new(), TestRunner::deterministic());
    for number in 0..400 {
        let text =
            text.new_tree(&mut runner).unwrap().current() + if number % 4 == 0 { "" } else { "\n" };
        fs::write(project.root().join(number.to_string()), text).unwrap();
    }
    assert_rebuilt(&project);
}

#[test]
fn it_appends_to_a_file_as_users_save_it() {
    for (existing, is_tidy) in [
        ("project \"x\"\n", true),
        ("project \"x\"", true),
        ("\u{feff}# x\r\n# y", false),
    ] {
        let project = Project::new();
        project
            .states(existing)
            .sh("echo one > one; ln -s one link");
        append(
            &project,
            &["local", "file", &at(&project, "one"), &at(&project, "one")],
        );
        append(&project, &["local", "link", &at(&project, "link")]);
        append(&project, &["local", "dir", &at(&project, "")]);
        assert_eq!(project.plan("local").idle().resources().len(), 3);
        assert_eq!(project.kst(&["fmt", "--check"]).success(), is_tidy);
    }
}

#[test]
fn a_copy_lies_beside_the_entry_file_and_replaces_nothing() {
    let project = Project::new();
    project.file("states/site.kst", "");
    let path = at(&project, "data");
    let mut sources = Vec::new();
    for content in ["one\r\ntwo\r\n", "three\r\nfour\r\n", "one\r\ntwo\r\n"] {
        fs::write(&path, content).unwrap();
        let states = project.kst(&["adopt", "local", "file", &path]).unwrap();
        project
            .file("states/site.kst", &states)
            .plan("local")
            .idle();
        sources.push(
            states
                .lines()
                .find(|line| line.contains("source"))
                .unwrap()
                .to_owned(),
        );
    }
    assert!(
        sources[0] != sources[1] && sources[0] == sources[2],
        "{sources:?}"
    );
}

#[test]
fn what_cannot_be_copied_is_named() {
    let project = Project::new();
    project.sh(
        "mkfifo pipe; truncate -s 1G huge; mkdir .git; touch .git/HEAD \"$(printf 'caf\\351')\"",
    );
    let states = adopt(&project, &["local", "dir", &at(&project, "")]).replace("\n# ", " ");
    for note in [
        "pipe is left out",
        "larger than 16 MiB",
        ".git is left out",
        "its name is not UTF-8",
    ] {
        assert!(states.contains(note), "{note}");
    }
    assert_eq!(project.plan("local").resources().len(), 2);
}

#[test]
fn a_large_directory_is_refused_unless_shallow() {
    let project = Project::new();
    project.sh("seq 1001 | xargs touch");
    assert!(refused(&project, 1, &["local", "dir", &at(&project, "")]).contains("`--shallow`"));
    adopt(&project, &["local", "dir", &at(&project, ""), "--shallow"]);
    assert_eq!(project.plan("local").resources().len(), 1);
}

#[test]
fn one_wrong_name_adopts_nothing() {
    let project = Project::new();
    project.sh("printf '\\377' > good; mkdir folder");
    let [good, missing, folder] = ["good", "missing", "folder"].map(|name| at(&project, name));
    let error = refused(&project, 1, &["local", "file", &good, &missing, &folder]);
    assert!(
        error.contains("missing does not exist") && error.contains("adopt it as a `dir`"),
        "{error}"
    );
    assert!(!project.path("files").exists());
    assert!(refused(&project, 1, &["local", "link", &good]).contains("adopt it as a `file`"));
    assert!(refused(&project, 1, &["local", "cert", &good]).contains("no certificate"));
    assert!(refused(&project, 1, &["local", "kubeconfig", &good]).contains("is no kubeconfig"));
}

#[test]
fn a_wrong_command_line_is_refused_before_connecting() {
    let project = Project::new();
    project.file(
        "inventory.ini",
        "a ansible_connection=local\nb ansible_connection=local\n",
    );
    assert!(refused(&project, 2, &["a", "file", "motd"]).contains("must start with `/`"));
    assert!(refused(&project, 2, &["a", "service", "a*"]).contains("not the name of a unit"));
    assert!(refused(&project, 2, &["a", "user", ""]).contains("is not a name"));
    assert!(refused(&project, 2, &["a", "exec", "x"]).contains("possible values: file"));
    assert!(refused(&project, 2, &["a", "user", "x", "--shallow"]).contains("only for dir"));
    assert!(refused(&project, 2, &["all", "user", "x"]).contains("`all` is 2 hosts"));
}

//! `kst hosts`, `kst vars` and `kst secret`.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use kst_testkit::{Outcome, Project, assert_has};
use serde_json::{Value, json};

fn project() -> Project {
    let project = Project::new().with_env("ANSIBLE_VAULT_PASSWORD_FILE", "password");
    project.file("password", "one\n").file(
        "inventory.ini",
        "[web]\nw1 ansible_host=10.0.0.1\nw2\n[db]\nd1\n",
    );
    project
}

fn refused(outcome: Outcome) -> String {
    assert_eq!(
        outcome.code,
        Some(2),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
    outcome.stderr
}

fn document(project: &Project, arguments: &[&str]) -> Value {
    serde_json::from_str(
        &project
            .kst(&[arguments, &["--format", "json"]].concat())
            .unwrap(),
    )
    .unwrap()
}

fn content(project: &Project, name: &str) -> String {
    fs::read_to_string(project.path(name)).unwrap()
}

/// `kst secret edit` with a script for an editor, in which `$1` is the copy.
fn edit(project: &Project, script: &str, arguments: &[&str]) -> Outcome {
    project.file("editor", format!("echo \"$1\" > copy-path\n{script}"));
    Outcome::of(
        project
            .command(&[&["secret", "edit"], arguments].concat())
            .env("VISUAL", "sh editor"),
        b"",
    )
}

fn assert_copy_is_gone(project: &Project) {
    assert!(
        !Path::new(content(project, "copy-path").trim())
            .parent()
            .unwrap()
            .exists()
    );
}

#[test]
fn hosts_lists_names_and_in_json_their_addresses_and_groups() {
    let project = project();
    assert_eq!(project.kst(&["hosts"]).unwrap(), "w1\nw2\nd1\n");
    let expected = json!([{"name": "w1", "address": "10.0.0.1", "groups": ["web"]}]);
    assert_eq!(document(&project, &["hosts", "web:!w2"])["hosts"], expected);
    assert_has(&refused(project.kst(&["hosts", ""])), &["empty"]);
    let shards = ["1/2", "2/2"]
        .map(|shard| project.kst(&["hosts", "--shard", shard]).unwrap())
        .concat();
    let mut names: Vec<_> = shards.lines().collect();
    names.sort();
    assert_eq!(names, ["d1", "w1", "w2"]);
}

#[test]
fn output_that_is_lost_is_a_failure_unless_its_reader_has_left() {
    let project = project();
    let full = project
        .command(&["hosts"])
        .stdout(fs::File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(full.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&full.stderr),
        &["cannot write to standard output"],
    );
    let (_, unread) = std::io::pipe().unwrap();
    assert!(
        project
            .command(&["hosts"])
            .stdout(unread)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn vars_shows_where_each_value_was_set_and_hides_secrets() {
    let project = project();
    project.file(
        "group_vars/all.yml",
        "app:\n  port: 80\n  a-b: 1.10\nold: '{{ x }}'\nlist: [a, '${:token}']\n",
    );
    project
        .file("host_vars/w2.yml", "token: canary\n")
        .kst(&["secret", "encrypt", "--vault", "host_vars/w2.yml"])
        .unwrap();
    let text = project
        .kst(&["vars", "w2", "--set", "app.port=81"])
        .unwrap();
    let rows: Vec<_> = text
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let expected = [
        "app.port = 81 # --set",
        "app[\"a-b\"] = 1.10 # group_vars/all.yml:3",
        "old = (unusable) # group_vars/all.yml:4: `x` is undefined",
        "list = [\"a\",\"(secret)\"] # group_vars/all.yml:5",
        "token = (secret) # host_vars/w2.yml:1",
    ];
    assert_eq!(rows[..5], expected);
    let host = &document(&project, &["vars", "w2"])["hosts"][0];
    assert_eq!(
        (&host["vars"]["app"]["port"], &host["vars"]["token"]),
        (&json!(80), &json!("(secret)"))
    );
    let origin = json!({"path": ["app", "port"], "file": "group_vars/all.yml", "line": 2, "secret": false, "error": null});
    assert_eq!(host["origins"][0], origin);
    assert!(!host.to_string().contains("canary"));
}

#[test]
fn encrypt_replaces_a_file_once_and_keeps_its_mode_and_link() {
    let project = project();
    project.file("real", "canary").file("other", "x");
    fs::set_permissions(project.path("real"), PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("real", project.path("link")).unwrap();
    assert_has(
        &refused(project.kst(&["secret", "view", "link"])),
        &["not encrypted"],
    );
    assert_has(
        &refused(project.kst(&["secret", "encrypt", "link"])),
        &["no key", "--vault"],
    );
    project
        .kst(&["secret", "encrypt", "--vault", "link"])
        .unwrap();
    assert!(
        project.path("link").is_symlink()
            && content(&project, "real").starts_with("$ANSIBLE_VAULT;1.1;")
    );
    assert_eq!(
        project
            .path("real")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
    assert_has(
        &refused(project.kst(&["secret", "encrypt", "--vault", "other", "real"])),
        &["encrypted already"],
    );
    assert_eq!(content(&project, "other"), "x");
    assert_eq!(project.kst(&["secret", "view", "link"]).unwrap(), "canary");
}

#[test]
#[ignore = "needs root: run tests/run"]
fn a_file_that_root_encrypts_keeps_its_owner() {
    let project = project();
    std::os::unix::fs::chown(
        project.file("theirs", "a").path("theirs"),
        Some(4242),
        Some(4343),
    )
    .unwrap();
    project
        .kst(&["secret", "encrypt", "--vault", "theirs"])
        .unwrap();
    let encrypted = project.path("theirs").metadata().unwrap();
    assert_eq!((encrypted.uid(), encrypted.gid()), (4242, 4343));
}

#[test]
fn what_is_no_regular_file_is_not_replaced() {
    let project = project();
    project.file("other", "x").sh("mkfifo ../project/pipe");
    assert_has(
        &refused(project.kst(&["secret", "encrypt", "--vault", "other", "pipe"])),
        &["not a regular file"],
    );
    assert_has(
        &refused(edit(&project, "true", &["--vault", "pipe"])),
        &["not a regular file"],
    );
    assert!(
        project
            .path("pipe")
            .metadata()
            .unwrap()
            .file_type()
            .is_fifo()
    );
    assert_eq!(content(&project, "other"), "x");
}

#[test]
fn an_inline_value_reads_back_without_its_line_ending() {
    let project = project();
    for line in ["canary\n", "canary\r\n"] {
        let mut encrypt = project.command(&["secret", "encrypt", "--name", "token"]);
        let yaml = Outcome::of(&mut encrypt, line.as_bytes()).unwrap();
        let envelope = yaml.strip_prefix("token: !vault |\n").unwrap();
        assert_eq!(
            project
                .file("envelope", envelope)
                .kst(&["secret", "view", "envelope"])
                .unwrap(),
            "canary"
        );
        assert_has(
            &project
                .file("group_vars/all", &yaml)
                .kst(&["vars", "w2"])
                .unwrap(),
            &["token = (secret)"],
        );
    }
}

#[test]
fn the_editor_works_in_private_memory_that_is_gone_afterwards() {
    let project = project();
    let script = r#"stat -f -c %T "${1%/*}" > place; stat -c %a "${1%/*}" >> place; echo 'a: canary' >> "$1""#;
    edit(&project, script, &["--vault", "new file.yml"]).unwrap();
    assert_eq!(content(&project, "place"), "tmpfs\n700\n");
    assert_copy_is_gone(&project);
    edit(&project, "sed -i s/a:/b:/ \"$1\"", &["new file.yml"]).unwrap();
    assert_eq!(
        project.kst(&["secret", "view", "new file.yml"]).unwrap(),
        "b: canary\n"
    );
}

#[test]
fn an_edit_that_is_idle_failed_or_ended_leaves_the_file_alone() {
    let project = project();
    edit(&project, "echo a > \"$1\"", &["--vault", "file"]).unwrap();
    let before = content(&project, "file");
    for (script, code) in [
        ("true", 0),
        ("echo b > \"$1\"; exit 1", 2),
        ("echo b > \"$1\"; kill $PPID; exec sleep 60", 130),
    ] {
        assert_eq!(
            edit(&project, script, &["file"]).code,
            Some(code),
            "{script}"
        );
        assert_eq!(content(&project, "file"), before);
        assert_copy_is_gone(&project);
    }
    assert_has(
        &refused(edit(
            &project,
            "echo b > \"$1\"; echo theirs > file",
            &["file"],
        )),
        &["file.edited"],
    );
    assert_eq!(content(&project, "file"), "theirs\n");
    assert_eq!(
        project.kst(&["secret", "view", "file.edited"]).unwrap(),
        "b\n"
    );
}

#[test]
fn an_edited_vault_keeps_its_password() {
    let project = project();
    project.file("second", "two").file("file", "a");
    let second = ["--vault-password-file", "second", "file"];
    project
        .kst(&[&["secret", "encrypt"], &second[..]].concat())
        .unwrap();
    edit(
        &project,
        "echo b > \"$1\"",
        &[&["--vault-password-file", "password"], &second[..]].concat(),
    )
    .unwrap();
    assert_eq!(
        project
            .kst(&[&["secret", "view"], &second[..]].concat())
            .unwrap(),
        "b\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn editing_an_age_file_locks_nobody_out() {
    let project = Project::new().with_env("KST_AGE_IDENTITY", "../root/mine");
    let keys = project
        .sh("age-keygen -o mine; age-keygen -o theirs; age-keygen -y mine; age-keygen -y theirs");
    project
        .file("own", "a")
        .kst(&["secret", "encrypt", "own"])
        .unwrap();
    edit(&project, "echo b > \"$1\"", &["own"]).unwrap();
    assert_eq!(project.sh("age -d -i mine ../project/own"), "b\n");

    project.sh("echo a | age -e -i mine -i theirs -o ../project/shared");
    assert_has(
        &refused(edit(&project, "echo b > \"$1\"", &["shared"])),
        &["others can read it", ".age-recipients"],
    );
    project.file(".age-recipients", format!("# the team\r\n{keys}"));
    edit(&project, "echo c > \"$1\"", &["shared"]).unwrap();
    assert_eq!(project.sh("age -d -i theirs ../project/shared"), "c\n");
    assert!(
        fs::read(project.path("shared"))
            .unwrap()
            .starts_with(b"age-encryption.org/v1\n")
    );
}

#[test]
fn a_key_given_in_place_of_a_file_is_not_repeated() {
    let project = Project::new().with_env("KST_AGE_IDENTITY", "AGE-SECRET-KEY-1CANARY");
    let error = refused(
        project
            .file("file", "a")
            .kst(&["secret", "encrypt", "file"]),
    );
    assert!(
        error.contains("not the key") && !error.contains("CANARY"),
        "{error}"
    );
}

#[test]
fn states_fail_only_on_the_data_that_they_use() {
    let project = project();
    project.file("host_vars/w2.yml", "ansible_host: '{{ ip }}'\nport: 80\n");
    project.file(
        "names.tera",
        "{% for h in groups.web %}{{ h.name }}{% endfor %}",
    );
    project.file(
        "addresses.tera",
        "{% for h in groups.web %}{{ h.address }}{% endfor %}",
    );
    let states =
        |content: &str| project.states(format!("file \"/tmp/x\" {{ content = {content} }}\n"));
    for content in [
        "\"${hosts[\"w2\"].vars.port} ${groups.web[0].address}\"",
        "template(\"names.tera\")",
    ] {
        states(content).kst(&["check"]).unwrap();
    }
    for content in [
        "host.address",
        "groups.web[1].vars.ansible_host",
        "template(\"addresses.tera\")",
    ] {
        assert_has(
            &states(content).refused(),
            &["`ip` is undefined", "host_vars/w2.yml:1:"],
        );
    }
}

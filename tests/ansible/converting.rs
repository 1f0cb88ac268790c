//! What `kst convert` writes and says.

use kst_testkit::{Outcome, Project, assert_has};

fn convert(project: &Project, playbook: &str) -> Outcome {
    let _ = std::fs::remove_dir_all(project.path("out"));
    project
        .file("inventory.ini", "[web]\nlocal\nw2\n[lb]\nlb1\n")
        .file("site.yml", playbook);
    project.kst(&["convert", "site.yml", "--out", "out"])
}

fn written(project: &Project, file: &str) -> String {
    let text = std::fs::read_to_string(project.path("out").join(file)).unwrap();
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[test]
fn a_role_becomes_a_documented_state_in_the_canonical_layout() {
    let project = Project::new();
    project.copy("tests/ansible/estate");
    assert_has(
        &project
            .kst(&["convert", "site.yml", "--out", "out"])
            .unwrap(),
        &["Wrote 4 files"],
    );
    assert_has(&written(&project, "site.kst"), &["on groups.web {"]);
    let parts = [
        "## Serves the shop.",
        "## Where it listens. shop_port: Int = 8080,",
        r#"shop_mode: Enum("live", "test") = "live","#,
        "# Write the settings file \"${v_4.shop_root}/shop.conf\"",
        r#"restart_on = tagged("restart shop")"#,
        "probe \"${name}: Look for old data ${index}\"",
        "for index, item in",
    ];
    assert_has(&written(&project, "roles/shop.kst"), &parts);
    project.kst(&["fmt", "--check", "out"]).unwrap();
    assert_eq!(project.kst(&["check", "-f", "out/site.kst"]).stderr, "");

    let again = project.kst(&["convert", "site.yml", "--out", "out"]);
    assert_eq!(again.code, Some(2));
    assert_has(&again.stderr, &["out/site.kst exists already"]);
}

#[test]
fn what_cannot_be_translated_is_listed_and_fails_the_check() {
    for (task, reason) in [
        ("frobnicate: {a: 1}", "the module `frobnicate`"),
        (
            "acme.tools.copy: {content: a, dest: /a}",
            "`acme.tools.copy`",
        ),
        (
            "lineinfile: {path: /a, line: b, backrefs: true}",
            "`backrefs`",
        ),
        (
            "copy: {dest: /a, content: '{{ a | json_query(\"b\") }}'}",
            "filter `json_query`",
        ),
        ("{command: sleep 9, async: 10}", "`async`"),
        (
            "{command: ls, register: it, until: it.stdout == 'a'}",
            "repeats only what fails",
        ),
        ("{command: ls, notify: nobody}", "no handler `nobody`"),
        (
            "{frobnicate: null, when: ansible_os_family == 'Suse'}",
            "`frobnicate`",
        ),
        ("include_role: {name: lost}", "`lost` is not found"),
        ("include_tasks: lost.yml", "no file has this name"),
        (
            "{copy: {dest: /a, content: b}, check_mode: true}",
            "`check_mode`",
        ),
        ("meta: end_play", "`meta`"),
    ] {
        let project = Project::new();
        let outcome = convert(
            &project,
            &format!("- hosts: web\n  tasks:\n    - ping:\n    - {task}\n"),
        );
        assert_eq!(outcome.code, Some(3), "{task}\n{}", outcome.stderr);
        assert_has(&outcome.stderr, &["site.yml:4:", reason, "help:"]);
        let check = project.kst(&["check", "-f", "out/site.kst"]);
        assert_eq!(check.code, Some(2));
        assert_has(&check.stderr, &["not settled yet: ../site.yml:4", reason]);
    }
}

#[test]
fn a_task_that_the_data_rules_out_fails_only_once_they_change() {
    let project = Project::new();
    let outcome = convert(
        &project,
        "- hosts: web\n  vars: {wanted: false}\n  tasks: [{frobnicate: null, when: wanted | bool}]\n",
    );
    assert_has(&outcome.stderr, &["`frobnicate`"]);
    assert_has(&outcome.unwrap(), &["No host reaches"]);
    assert_eq!(
        project
            .kst(&["check", "-f", "out/site.kst", "--set", "wanted=true"])
            .code,
        Some(2)
    );
}

#[test]
fn what_is_no_playbook_is_refused_and_nothing_is_written() {
    for playbook in [
        "",
        "a: b",
        "- 1",
        "- hosts: a\n  tasks: 5",
        "- [",
        "- import_playbook: site.yml",
        "- import_playbook: none.yml",
    ] {
        let project = Project::new();
        let outcome = convert(&project, playbook);
        assert_eq!(outcome.code, Some(2), "{playbook}");
        assert!(
            outcome.stderr.contains(".yml") && !project.path("out").exists(),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_playbook_as_an_editor_on_windows_saves_it_converts_alike() {
    let playbook = "- name: \"It's ${x}\"\n  hosts: web\n  tasks:\n    - name: Say \"é\"\n      copy:\n        dest: /a\n        content: |\n          ${HOME} \\ ''\n          two\n";
    let project = Project::new();
    convert(&project, playbook).unwrap();
    let clean = written(&project, "site.kst");
    convert(
        &project,
        &format!("\u{feff}{}", playbook.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(written(&project, "site.kst"), clean);
}

#[test]
fn the_user_of_the_plays_is_kept_and_a_task_on_request_is_not() {
    let project = Project::new();
    convert(
        &project,
        "- {hosts: web, remote_user: ops, tasks: [{command: wipe, tags: [never, wipe]}]}",
    )
    .unwrap();
    assert_has(&written(&project, "kst.toml"), &["remote_user = \"ops\""]);
    assert!(!written(&project, "site.kst").contains("wipe"));
    assert_eq!(
        convert(
            &project,
            "- {hosts: web, remote_user: ops, tasks: [ping: ]}\n- {hosts: lb}"
        )
        .code,
        Some(3)
    );
}

#[test]
fn no_secret_is_written_out() {
    let project = Project::new();
    project.file("password", "pw").file(
        "ansible.cfg",
        "[defaults]\nvault_password_file = password\n",
    );
    project
        .file("roles/db/defaults/main.yml", "db_password: hunter2\n")
        .file(
            "roles/db/tasks/main.yml",
            "- assert: {that: db_password | length == 7}\n",
        );
    project
        .kst(&[
            "secret",
            "encrypt",
            "--vault",
            "--vault-password-file",
            "password",
            "roles/db/defaults/main.yml",
        ])
        .unwrap();
    convert(&project, "- {hosts: web, roles: [db]}").unwrap();
    assert!(!written(&project, "roles/db.kst").contains("hunter2"));
}

#[test]
fn serial_becomes_a_turn_and_a_delegated_task_an_on() {
    let project = Project::new();
    let playbook = "
- hosts: web
  serial: 50%
  pre_tasks: [{command: 'lb drain {{ inventory_hostname }}', delegate_to: '{{ item }}', loop: '{{ groups.lb }}'}]
  tasks: [{copy: {dest: /a, content: b}}]
  post_tasks: [{command: 'lb enable {{ inventory_hostname }}', delegate_to: lb1}]
- hosts: web
  tasks: [{copy: {dest: '/srv/{{ inventory_hostname }}', content: c}, delegate_to: '{{ groups.lb[0] }}'}]
";
    convert(&project, playbook).unwrap();
    assert_has(
        &written(&project, "site.kst"),
        &["turn \"web\"", "first = [", "last = ["],
    );
    let graph = project
        .kst(&["graph", "-f", "out/site.kst", "lb1"])
        .unwrap();
    assert_has(&graph, &["file[/srv/local]", "file[/srv/w2]"]);
}

//! The warning for a `--set` that nothing reads.

use kst_testkit::{Project, assert_has};

fn project(states: &str) -> Project {
    let project = Project::new();
    project
        .states(format!("dir vars.root {{}}\n{states}"))
        .file("inventory.ini", "w1\nw2");
    project.file(
        "group_vars/all.yml",
        "app_version: '1'\napp: {version: '1', name: shop}\nurl: 'http://${:domain}'\ndomain: a",
    );
    project.file("own", "{{ vars.app.version }}").file(
        "peers",
        "{% for h in hosts %}{{ h.vars.app.version }}{% endfor %}",
    );
    project.file("debian", "{{ host.vars.app.version }}");
    project
}

fn warnings(project: &Project, sets: &[&str]) -> String {
    let arguments: Vec<_> = ["check"]
        .into_iter()
        .chain(sets.iter().flat_map(|set| ["--set", set]))
        .collect();
    let outcome = project.kst(&arguments);
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    outcome.stderr
}

#[test]
fn a_slip_is_named_with_the_nearest_name_and_without_its_value() {
    let project = project(
        r#"file "${vars.root}/f" { content = vars.app_version + (vars.extra ?? "") + vars.url }"#,
    );
    for (set, name, help) in [
        (
            "app_verison=canary",
            "vars.app_verison",
            "did you mean `app_version`?",
        ),
        ("extar=canary", "vars.extar", "did you mean `extra`?"),
        ("domian=canary", "vars.domian", "did you mean `domain`?"),
        (
            "ansible_usr=canary",
            "vars.ansible_usr",
            "did you mean `ansible_user`?",
        ),
        ("app.name=canary", "vars.app.name", "changes nothing"),
    ] {
        let said = warnings(&project, &[set]);
        assert_has(&said, &[&format!("nothing reads `{name}`"), help]);
        assert!(!said.contains("canary"), "{said}");
    }
    assert_eq!(
        warnings(
            &project,
            &["app_version=a", "extra=a", "domain=b", "ansible_port=2222"]
        ),
        ""
    );
    for command in ["plan", "converge"] {
        let outcome = project.kst(&[command, "local", "--set", "app_verison=1"]);
        assert_eq!(
            (
                outcome.code,
                outcome.stderr.matches("nothing reads").count()
            ),
            (Some(0), 1),
            "{outcome:?}"
        );
    }
}

#[test]
fn every_way_to_read_a_key_counts_and_hides_no_slip() {
    for states in [
        r#"file "/f" { content = vars["app"]["version"] }"#,
        r#"file "/f" { content = hosts[0].vars.app.version }"#,
        r#"if false { file "/f" { content = "${(vars.app).version}" } }"#,
        r#"if "version" in vars.app { dir "/d" {} }"#,
        r#"state unused(version: String = vars.app.version) {}"#,
        "let app = vars.app ?? {}\nfile '/f' { content = app.version }",
        "let all = merge({ app = {} }, vars)\nfile '/f' { content = all.app.version }",
        "let vars = merge({ app = {} }, vars)\nfile '/f' { content = vars.app.version }",
        r#"file "/f" { content = template("own") }"#,
        r#"file "/f" { content = template("peers") }"#,
        r#"file "/f" { content = template("deb" + "ian") }"#,
    ] {
        let project = project(states);
        assert_eq!(warnings(&project, &["app.version=a"]), "", "{states}");
        let said = warnings(&project, &["app={verison: a}", "ap.version=a"]);
        assert_eq!(
            said.matches("did you mean `app.version`?").count(),
            2,
            "{states}\n{said}"
        );
    }
}

#[test]
fn what_may_read_any_key_gives_no_warning() {
    for states in [
        r#"file "/f" { content = to_json(vars.app) }"#,
        r#"for key, _ in vars.app { dir "/${key}" {} }"#,
        r#"file "/f" { content = vars.app[host.name] ?? "" }"#,
        "let app = vars.app\nlet other = app\nfile '/f' { content = to_yaml(other) }",
        r#"file "/f" { content = template(facts.os.family) }"#,
    ] {
        assert_eq!(warnings(&project(states), &["app.any=a"]), "", "{states}");
    }
}

//! What the language has for Jinja and for ordered work.

use kst_testkit::{Project, assert_has};

fn project(data: &str, states: &str) -> Project {
    let project = Project::new();
    project
        .file(
            "inventory.ini",
            "[web]\nlocal\nw2 ansible_host='{{ net }}.2'\n",
        )
        .file("group_vars/all.yml", data);
    project.states(states.replace("@/", &format!("{}/", project.root().display())));
    project
}

#[test]
fn a_variable_is_evaluated_when_it_is_used_and_keeps_its_type() {
    let data = "net: 10.0.0\nports: '{{ [base, base + 1] }}'\nbase: '{{ 8000 }}'\nwho: '{{ inventory_hostname }}'\n\
                app: {url: 'http://{{ who }}:{{ ports[1] }}'}\nbroken: '{{ nothing }}'\nwrong: '{{ 1 / 0 + [] }}'\nkept: !unsafe '{{ base }}'\n";
    let states = r#"
        assert vars.ports == [8000, 8001], "types"
        assert hosts["w2"].vars.app.url == "http://w2:8001" && hosts["w2"].address == "10.0.0.2", "each host has its own"
        assert (vars.broken ?? 1) == 1 && "wrong" in vars && vars.kept == '{{ base }}', "only what is read counts"
        assert merge(vars, {}).who == host.name && template("t.tera") == "${host}:8001", "whole, and through Tera"
        let own = overlay(vars, { base = 1, twice = lazy('{{ ports[1] * 2 }}') })
        assert own.twice == 4 && jinja_value('{{ twice }}/{{ group_names }}', own) == "4/['web']", "a map's keys go first"
    "#;
    let project = project(data, states);
    project
        .file("t.tera", "{{ vars.who }}:{{ vars.ports[1] }}")
        .kst(&["check"])
        .unwrap();
    project.states("assert vars.broken == 1, \"\"");
    assert_has(
        &project.refused(),
        &[
            "`nothing` is undefined",
            "group_vars/all.yml:6:",
            "site.kst:1:",
        ],
    );
}

#[test]
fn a_cycle_names_its_members() {
    let project = project(
        "net: 1\na: '{{ b }}'\nb: 'x{{ a }}'\n",
        "assert vars.a == 1, \"\"",
    );
    assert_has(
        &project.refused(),
        &["form a cycle", "a: '{{ b }}'", "b: 'x{{ a }}'"],
    );
}

#[test]
fn errors_point_into_the_template() {
    let project = project("net: 1\n", r#"file "/a" { content = jinja("a.j2") }"#);
    project
        .file(
            "a.j2",
            "#jinja2: trim_blocks: False\nfine\n{% include 'b.j2' %}\n",
        )
        .file("b.j2", "\n\n  {{ net.port + 1 }}\n");
    assert_has(
        &project.refused(),
        &["b.j2:3:", "has no `port`", "site.kst:1:"],
    );
    project.file("a.j2", "\n{% if %}");
    assert_has(&project.refused(), &["invalid Jinja", "a.j2:2:"]);
}

#[test]
fn work_and_size_have_limits() {
    for jinja in [
        "{% for a in range(99999) %}{% for b in range(99999) %}{{ 'x' * 99999 }}{% endfor %}{% endfor %}",
        "{% set n = namespace(s='xx') %}{% for a in range(64) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=[]) %}{% for a in range(9999) %}{% set n.s = [n.s] %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ lookup('template', 'a.j2') }}",
        "{{ 'x' | center(99999999999) }}",
    ] {
        let project = project("net: 1\n", r#"file "/a" { content = jinja("a.j2") }"#);
        assert_has(&project.file("a.j2", jinja).refused(), &["limit"]);
    }
}

#[test]
fn what_comes_of_a_secret_is_secret() {
    let states = r#"
        let all = { password = secret("hunter2"), plain = "open", url = lazy('db://{{ password | upper }}') }
        file "@/a" { content = jinja("a.j2", all) }
        file "@/b" { content = jinja_value('{{ plain }}', all) }
    "#;
    let project = project("net: 1\n", states);
    let shown = project
        .file("a.j2", "{{ url }}\n")
        .kst(&["converge", "local"])
        .unwrap();
    assert!(
        shown.contains("open") && !shown.to_lowercase().contains("hunter2"),
        "{shown}"
    );
    assert_eq!(project.sh("cat a; stat -c %a a"), "db://HUNTER2\n600\n");
    for jinja in [
        "{{ {}[password] }}",
        "{{ lookup('file', password) }}",
        "{{ password | from_json }}",
        "{{ lookup('vars', password) }}",
    ] {
        let error = project.file("a.j2", jinja).kst(&["check"]).stderr;
        assert!(
            error.contains("a.j2:1:") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn text_from_a_host_is_never_evaluated() {
    let states = r#"
        probe "p" { command = ["echo", '{{ 6 * 7 }}'] }
        exec "e" { command = ["echo", '{{ 6 * 7 }}'], inputs = 1 }
        file "@/a" { content = jinja("a.j2", { said = probe["p"].stdout, again = lazy('{{ said }}') }) }
        file "@/b" { content = jinja("a.j2", { said = exec["e"].stdout, again = lazy('{{ said }}') }) }
    "#;
    let project = project("net: 1\n", states);
    project.file("a.j2", "{{ again }}").converge("local").ok();
    assert_eq!(project.sh("cat a b"), "{{ 6 * 7 }}\n".repeat(2));
    project.states("probe \"p\" { shell = \"true\" }\nlet _x = jinja_value(probe[\"p\"].stdout)");
    assert_has(&project.refused(), &["must be written out"]);
}

#[test]
fn each_step_of_an_ordered_state_sees_the_ones_before() {
    let states = r#"
        state steps() {
          file "@/old" { ensure = "absent", tags = ["gone"] }
          file "@/flag" { content = "one", tags = ["gone", "made"] }
          probe "flag" { command = ["cat", "@/flag"] }
          if probe["flag"].stdout == "one" { exec "log" { shell = "echo first >>@/log", inputs = 1, tags = ["made"] } }
          exec "after" { shell = "echo ${length(tagged("gone"))} >>@/log", run_on = tagged("made"), touches = [] }
        }
        steps "s" { in_order = true }
        assert tagged("made") == [], "a tag belongs to its state"
    "#;
    let project = project("net: 1\n", states);
    assert_has(&project.kst(&["plan", "local"]).unwrap(), &["waiting["]);
    project.converge("local").ok();
    project.converge("local").idle();
    assert_eq!(project.sh("cat log"), "first\n2\n");
}

#[test]
fn a_todo_fails_a_check_and_each_host_that_may_come_to_it() {
    let project = project(
        "net: 1\n",
        r#"if facts.os.family == "plan9" { let _a = todo("port this") }"#,
    );
    assert_has(&project.refused(), &["not settled yet: port this"]);
    project.plan("local").idle();
    project.states(format!("file \"{}/a\" {{}}\nprobe \"p\" {{ path = \"/none\" }}\nif probe[\"p\"].exists {{ let _a = todo(\"x\") }}", project.root().display()));
    assert_eq!(project.kst(&["converge", "local"]).code, Some(2));
    assert!(!project.root().join("a").exists());
}

#[test]
fn a_state_tells_its_arguments_from_its_defaults() {
    let states = r#"
        state role(a: Int = 1, b: Int = 2, c: Int?) { output both = [defaults(), arguments(), a + b + (c ?? 0)] }
        role "r" { b = 3 }
        assert role["r"].both == [{ a = 1 }, { b = 3 }, 4], "apart"
        assert read_vars("more.yml").mode == 420 && read_vars("more.yml").next == 421, "as Ansible reads them"
        assert shell_split('a "b c" $d') == ["a", "b c", "$d"], "words"
    "#;
    project("net: 1\n", states)
        .file("more.yml", "mode: 0644\nnext: '{{ mode + 1 }}'")
        .kst(&["check"])
        .unwrap();
}

//! Kinds that are defined in the language.

use kst_testkit::contract::Contract;
use kst_testkit::{Project, assert_has};

use super::{local, sh, write};

fn store(uses: &str) -> Project {
    let project = local("");
    project.file("store.kst", include_str!("store.kst"));
    sh(&project, "mkdir store");
    declare(&project, uses);
    project
}

fn states(uses: &str) -> String {
    format!("project \"p\"\nimport \"store.kst\"\n{uses}")
}

fn declare(project: &Project, uses: &str) {
    write(project, &states(uses));
}

fn stored(project: &Project, name: &str) -> serde_json::Value {
    serde_json::from_str(&sh(project, &format!("cat store/{name}"))).unwrap()
}

#[test]
fn a_kind_keeps_the_contract() {
    let project = store("");
    let present = states(r#"entry "colour" { value = "it's \"blue\"; $(id)" }"#);
    Contract::new(&project, "local", present, || {
        sh(&project, &kst_testkit::contract::tree_listing("store"))
    })
    .holds(|| assert_eq!(stored(&project, "colour")["value"], "it's \"blue\"; $(id)"))
    .drift("entry[colour]", || {
        _ = sh(&project, "sed -i s/blue/red/ store/colour")
    })
    .drift("entry[colour]", || _ = sh(&project, "rm store/colour"))
    .absent(states(r#"entry "colour" { ensure = "absent" }"#), || {
        assert_eq!(sh(&project, "ls store"), "")
    })
    .run();
}

#[test]
fn uses_share_one_observation_and_are_planned_by_attribute() {
    let many = |odd: &str| {
        format!(
            r#"for n in range(0, 20) {{ entry "e${{n}}" {{ value = "v", comment = if n == 3 {{ {odd} }} else {{ null }} }} }}"#
        )
    };
    let project = store(&many("null"));
    project.converge("local").ok();
    sh(
        &project,
        r#"rm looks; sed -i 's/"comment": *null/"comment":"by hand"/' store/e4; grep -q hand store/e4"#,
    );
    project.converge("local").idle();
    assert_eq!(sh(&project, "wc -l <looks"), "1\n");

    declare(&project, &many("\"new\""));
    let (plan, _) = project.settle("local");
    assert_eq!(
        (plan.changed(), plan.uncertain()),
        (vec!["entry[e3]".to_owned()], vec![])
    );
    assert_eq!(plan.attributes("entry[e3]"), ["comment"]);
    sh(&project, "sed -i s/new/old/ store/e3");
    assert_has(
        &project.kst(&["plan", "local"]).unwrap(),
        &["comment: old → new (drift)"],
    );
}

#[test]
fn its_keys_are_fields() {
    let project = store(
        r#"entry "a" { value = "1", password = "sesame" }
           entry "b" { value = "2" }
           file "@/out" { content = "${entry["b"].name} ${entry["b"].value} ${entry["b"].changed}" }"#,
    );
    assert!(
        project
            .plan("local")
            .ok()
            .stdout
            .contains("known after converge")
    );
    project.converge("local").ok();
    assert_eq!(sh(&project, "cat out"), "b 2 true");
    declare(
        &project,
        "entry \"b\" { value = \"2\" }\nfile \"@/typo\" { content = entry[\"b\"].valeu }",
    );
    assert_has(
        &project.plan("local").stdout,
        &["has no field `valeu`", "value, comment"],
    );
}

#[test]
fn a_rollback_applies_the_old_values_or_removes_and_needs_no_states() {
    let project = store("entry \"a\" { value = \"1\" }\nentry \"b\" { value = \"kept\" }");
    project.converge("local").ok();
    let before = sh(&project, "tail store/*");
    declare(
        &project,
        r#"entry "a" { value = "2", comment = "new" }
           entry "b" { ensure = "absent" }
           entry "c" { value = "3" }"#,
    );
    project.converge("local").ok();
    std::fs::remove_file(project.path("store.kst")).unwrap();

    sh(&project, "sed -i s/2/later/ store/a");
    assert_has(
        project.report(&["rollback", "local"]).error("entry[a]"),
        &["has changed since that run"],
    );
    sh(&project, "sed -i s/later/2/ store/a");
    assert_has(
        &project.kst(&["rollback", "local"]).unwrap(),
        &["only its attributes come back"],
    );
    assert_eq!(sh(&project, "tail store/*"), before);
}

#[test]
fn a_secret_is_one_attribute_is_kept_nowhere_and_cannot_be_undone() {
    let project = store(r#"entry "a" { value = "1", password = "first-secret" }"#);
    let mut said = project.converge("local").ok().stdout;
    declare(
        &project,
        r#"entry "a" { value = "1", password = "second-secret" }"#,
    );
    assert_eq!(project.plan("local").attributes("entry[a]"), ["password"]);
    declare(
        &project,
        r#"entry "a" { value = "2", password = "second-secret" }"#,
    );
    for command in ["plan", "converge", "history", "rollback"] {
        let outcome = project.kst(&[command, "local", "-vv"]);
        said += &(outcome.stdout + &outcome.stderr);
    }
    assert_has(
        &said,
        &[
            "password: (secret)",
            "`password` is a secret whose old value cannot be read back",
        ],
    );
    assert_eq!(stored(&project, "a")["value"], "1");
    said += &sh(&project, "find ../state -type f -exec cat {} +");
    assert!(
        !said.contains("first-secret") && !said.contains("second-secret"),
        "{said}"
    );
}

#[test]
fn a_prune_removes_only_what_kst_made_and_needs_no_definition() {
    let project = store("entry \"made\" { value = \"1\" }\nentry \"found\" { value = \"1\" }");
    sh(
        &project,
        r#"echo '{"value":"0","digest":null}' >store/found"#,
    );
    project.converge("local").ok();

    write(
        &project,
        "project \"p\"\nimport \"store.kst\" as renamed\nrenamed.entry \"made\" { value = \"1\" }",
    );
    project.report(&["converge", "local", "--prune"]).idle();

    write(&project, "project \"p\"");
    assert_eq!(
        project.converge("local").ok().host("local")["leftovers"][0],
        "renamed.entry[made]"
    );
    project.report(&["converge", "local", "--prune"]).ok();
    assert_eq!(sh(&project, "ls store"), "found\n");
}

/// What a host has on record must open in every later release.
#[test]
fn the_stored_form_of_a_kind_stays_as_it_is() {
    let project = local(
        r#"project "p"
           kind mark(at_path: String) {
             observe { shell = 'ls "$D"', env = { D = "@" } }
             current = if [it for it in lines(stdout) if it == "${at_path}.x"] != [] { {} } else { null }
             apply { command = ["touch", "@/${at_path}.x"] }
             remove { command = ["rm", "@/${at_path}.x"] }
           }
           mark "m" { at_path = "a" }"#,
    );
    project.converge("local").ok();
    let ledger = sh(
        &project,
        r"grep -rl definition ../state/ledger | xargs cat | tr -d ' \n'",
    );
    let current = r#""current",["if",["!=",["[for]",0,["lines",["$","stdout"]],["[]+",["if",["==",[".",["foritem",0],1],["${}",["$","at_path"],".x"]],["[]",[".",["foritem",0],1]],["[]"]],["[]"]]],["[]"]],["{}"],null]"#;
    assert_has(&ledger, &[r#""arguments":["{}","at_path","a"]"#, current]);
    write(&project, "project \"p\"");
    project.report(&["converge", "local", "--prune"]).ok();
    assert_eq!(sh(&project, "ls"), "");
}

fn scripted(observe: &str, ensure: &str) -> Project {
    local(&format!(
        r#"kind thing(size: Int = 2) {{
             observe {{ shell = '''{observe}''' }}
             current = from_json(stdout)[name] ?? null
             apply {{ shell = "touch @/applied" }}
             remove {{ shell = "touch @/removed" }}
           }}
           thing "t" {{ ensure = "{ensure}" }}"#
    ))
}

#[test]
fn an_apply_that_does_not_do_its_job_fails_with_the_attribute() {
    for (printed, attribute) in [
        (r#"{"t":{"size":1}}"#, "`size` still differs"),
        ("{}", "`ensure` still differs"),
    ] {
        let project = scripted(&format!("echo '{printed}' "), "present");
        assert_has(project.converge("local").error("thing[t]"), &[attribute]);
    }
}

#[test]
fn a_bad_observation_is_an_error_and_never_absent() {
    for (observe, expected) in [
        (
            "echo {}; echo down >&2; exit 1",
            "`observe` exited with 1\ndown",
        ),
        ("no-such-program", "exited with 127"),
        ("echo nonsense", "`current` cannot be computed"),
        ("true", "`current` cannot be computed"),
        ("echo 42", "`current` cannot be computed"),
        (r#"echo '{"t":7}' "#, "`current`"),
        (r"printf '\377' ", "not UTF-8"),
    ] {
        for ensure in ["present", "absent"] {
            let project = scripted(observe, ensure);
            assert_has(project.plan("local").error("thing[t]"), &[expected]);
            assert_has(project.converge("local").error("thing[t]"), &[expected]);
            assert_eq!(sh(&project, "ls"), "");
        }
    }
}

#[test]
fn an_observation_that_waits_for_a_change_may_change() {
    let project = store("dir \"@/store\" {}\nentry \"a\" { value = \"1\" }");
    sh(&project, "rmdir store");
    let (plan, _) = project.settle("local");
    assert_eq!(plan.uncertain(), ["entry[a]"]);
}

#[test]
fn mistakes_are_found_without_a_host() {
    let parts = "observe { shell = \"x\" }\ncurrent = null\napply { shell = \"x\" }\n";
    for (states, expected) in [
        (
            "entry \"a\" { value = 1 }".to_owned(),
            "`value` must be a string",
        ),
        ("entry \"a\" {}".into(), "needs `value`"),
        (
            "entry \"a/b\" { value = \"\" }".into(),
            "a name has no slash",
        ),
        (
            "entry \"a\" { value = \"\", coment = \"\" }".into(),
            "did you mean `comment`?",
        ),
        ("kind k() { current = null }".into(), "has no `observe`"),
        (
            format!("kind k() {{\n{parts}file \"/x\" {{}} }}"),
            "holds only its parts",
        ),
        (
            format!("kind k() {{\n{parts}k \"x\" {{}} }}\nk \"y\" {{}}"),
            "holds only its parts",
        ),
        (
            format!("kind k() {{\n{parts}current = null }}"),
            "defined twice",
        ),
        (
            format!("kind k() {{\n{parts}remove {{ comand = [] }} }}"),
            "did you mean `command`?",
        ),
        (
            format!("kind k(stdout: String) {{\n{parts}}}"),
            "cannot be called `stdout`",
        ),
        (
            format!("kind k() {{\n{parts}}}\nk \"x\" {{ ensure = \"absent\" }}"),
            "cannot be absent",
        ),
        (
            "kind k() { observe { command = [stdout] }\ncurrent = null\napply { shell = \"\" } }\nk \"x\" {}".into(),
            "`observe` cannot read `stdout`",
        ),
        (
            format!(
                "kind k(a: String) {{\n{parts}remove {{ shell = a }} }}\nk \"x\" {{ ensure = \"absent\" }}"
            ),
            "needs `a`",
        ),
        (
            format!(
                "kind k(a: Secret) {{\n{}}}\nk \"x\" {{ a = \"s\" }}",
                parts.replace("apply { shell = \"x\"", "apply { command = [\"x\", a]")
            ),
            "process list",
        ),
        (
            "apply { shell = \"x\" }".into(),
            "belongs directly inside a `kind`",
        ),
    ] {
        assert_has(&store(&states).refused(), &[expected]);
    }
}

#[test]
fn kst_doc_describes_it() {
    assert_has(
        &store("").kst(&["doc", "entry"]).unwrap(),
        &["An entry of a small key store.", "What it holds."],
    );
}

#[test]
fn the_new_words_are_still_names() {
    let project = local(
        r#"
        state probe(given: String = "") { file "@/probe-${name}" { content = given } }
        state kind(current: Int = 0) { file "@/kind-${name}" {} }
        state fn(apply: Int = 0) { file "@/fn-${name}" {} }
        state test(observe: Map(Any) = {}, run_on: Int = 0) { file "@/test-${name}" {} }
        state given() { output failed = "own" }
        let kind = "a"
        let fn = { test = "b", given = "c" }
        probe "a" { given = "x" }
        kind kind { current = 1 }
        kind upper(kind) {}
        fn fn.test { apply = 1 }
        fn upper(fn.given) {}
        test "a" {}
        test "b" {
          observe = { a = 1 }
          run_on = 3
        }
        given "g" {}
        assert given["g"].failed == "own", "an output"
        "#,
    );
    project.kst(&["fmt"]).unwrap();
    project.converge("local").ok();
    assert_eq!(
        sh(&project, "LC_ALL=C ls | xargs"),
        "fn-C fn-b kind-A kind-a probe-a test-a test-b\n"
    );
}

//! Values that are known only during the run.

use kst_core::Diagnostic;
use kst_core::value::{FieldRef, Type, Value};
use kst_testkit::assert_has;

use crate::language::site::{Site, json, probe, probed, value};

/// Settles a value as the engine does, with a cluster of two nodes. A field that was not announced is a failure.
fn settle(value: &Value) -> Result<Value, Diagnostic> {
    let announced = value.awaited_fields();
    assert!(!announced.is_empty(), "{value:?} is known already");
    value.resolve(&|field: &FieldRef| {
        assert!(announced.contains(field), "{field:?}");
        match (&*field.resource.id.name, &*field.field) {
            ("pending", _) => Value::unknown(Type::Any),
            (_, "count") => Value::Int(2),
            (_, "names") => json(r#"["a", "b"]"#),
            (_, "items") => json(r#"[{"name": "a", "ips": [1, 2]}, {"name": "b", "ips": [3]}]"#),
            (_, "key_pem") => Value::from("canary").into_secret(),
            _ => "PEM".into(),
        }
    })
}

#[test]
fn every_expression_can_wait() {
    for (expression, expected) in [
        (r#""n=${-query["q"].count + 1}""#, r#""n=-1""#),
        ("base64(ca['k'].pem)", r#""UEVN""#),
        ("{ a = [query['q'].count] }", r#"{"a": [2]}"#),
        (
            "if query['q'].count > 5 { query['q'].names[5] } else { ca['k'].pem }",
            r#""PEM""#,
        ),
        (
            "query['q'].count > 5 && query['q'].names[5] == 'x'",
            "false",
        ),
        ("query['q'].items[7].name ?? ca['k'].pem", r#""PEM""#),
        ("query['q'].names[0] ?? query['q'].names[9]", r#""a""#),
        (
            "[n.name for n in query['q'].items if length(n.ips) > 1]",
            r#"["a"]"#,
        ),
        (
            r#"[["${n.name}${ip}" for ip in n.ips] for n in query['q'].items]"#,
            r#"[["a1", "a2"], ["b3"]]"#,
        ),
        (
            r#"{ "${n}" = i for i, n in query['q'].names }"#,
            r#"{"a": 0, "b": 1}"#,
        ),
        (
            "[x for x in ['z', 'b', 'y', 'a'] if x == 'z' || x in query['q'].names]",
            r#"["z", "b", "a"]"#,
        ),
        (
            r#"{ first = 1, "${ca['k'].pem}" = 2 }"#,
            r#"{"first": 1, "PEM": 2}"#,
        ),
        (
            "merge({ a = { b = 1 } }, { a = query['q'].items[1] })",
            r#"{"a": {"b": 1, "name": "b", "ips": [3]}}"#,
        ),
        ("flatten([0, query['q'].names])", r#"[0, "a", "b"]"#),
        ("to_json([query['q'].count]) == to_json([2])", "true"),
    ] {
        assert_eq!(
            settle(&value(expression)).unwrap(),
            json(expected),
            "{expression}"
        );
    }
}

#[test]
fn what_does_not_depend_on_the_late_part_is_known_now() {
    let expression = "[length([ca['k'].pem]), keys(merge({ a = ca['k'].pem }, { b = 1 })), { a = 1, b = ca['k'].pem }.a]";
    assert_eq!(value(expression), json(r#"[1, ["a", "b"], 1]"#));
}

#[test]
fn a_field_that_a_plan_cannot_know_leaves_the_value_unknown() {
    let settled = settle(&value(
        "[upper(ca['pending'].pem), [n for n in query['pending'].names], ca['k'].pem]",
    ))
    .unwrap();
    let unknown: Vec<_> = settled
        .as_list()
        .unwrap()
        .iter()
        .map(Value::holds_unknown)
        .collect();
    assert_eq!(unknown, [true, true, false]);
    assert_eq!(settled.awaited_fields(), []);
}

#[test]
fn a_late_value_passes_through_states_templates_and_when() {
    let run = Site::new(
        r#"state router(replicas: Int(0, 9)? = null, live: Int(0, 9)) {
          let count = replicas ?? live
          file "/r" { content = template("t", { count = count }), when = count > 0 }
        }
        router "r" { live = query["q"].count, when = ca["k"].pem != "" }"#,
    )
    .file("t", "replicas: {{ count }}")
    .ok();
    assert_eq!(
        settle(run.attribute("file[/r]", "content")).unwrap(),
        "replicas: 2".into()
    );
    assert_eq!(settle(&run.get("file[/r]").when).unwrap(), true.into());
    assert_eq!(
        run.edges("file[/r]"),
        ["Reference ca[k]", "Reference query[q]"]
    );
}

#[test]
fn a_late_null_is_not_given() {
    let run = Site::new(
        r#"state s(owner: String = "root") { dir "/a" { owner = owner, group = query["q"].items[5].name ?? null } }
        s "s" { owner = query["q"].items[5].name ?? null }"#,
    )
    .ok();
    assert_eq!(
        settle(run.attribute("dir[/a]", "owner")).unwrap(),
        "root".into()
    );
    assert_eq!(
        settle(run.attribute("dir[/a]", "group")).unwrap(),
        Value::Null
    );
}

#[test]
fn a_late_value_is_checked_against_its_type_once_known() {
    let site = Site::new("dir '/a' { mode = ca['k'].pem }\nfile '/b' { source = ca['k'].pem }");
    let run = site.ok();
    assert_has(
        &settle(run.attribute("dir[/a]", "mode"))
            .unwrap_err()
            .message,
        &["`mode` must be a file mode", "\"PEM\""],
    );
    assert_eq!(
        settle(run.attribute("file[/b]", "source"))
            .unwrap()
            .as_str(),
        site.project.path("PEM").to_str()
    );
    assert_has(
        &Site::new("dir '/a' { mode = query['q'].count }").error(),
        &["must be a file mode"],
    );
}

#[test]
fn a_late_secret_is_secret_before_and_after() {
    let late = value("[int(ca['k'].key_pem), upper(ca['k'].key_pem)]");
    let [failing, upper] = late.as_list().unwrap() else {
        panic!("two items")
    };
    assert!(upper.is_secret() && settle(upper).unwrap().is_secret());
    assert!(!format!("{:?}", settle(failing).unwrap_err()).contains("canary"));
}

#[test]
fn an_attribute_of_another_host_waits_for_the_run() {
    let awaited = probed(&probe("(ca['k'] at 'w1').cert")).awaited_fields();
    assert_eq!(
        awaited
            .iter()
            .map(|it| format!("{}.{}", it.resource, it.field))
            .collect::<Vec<_>>(),
        ["ca[k] at w1.cert"]
    );
}

#[test]
fn a_reference_that_is_chosen_late_gives_an_edge_to_each_choice() {
    let run =
        Site::new("cert 'c' { cert = '/c', key = '/k', ca = if query['q'].count > 1 { ca['a'] } else { ca['b'] } }")
            .ok();
    assert_eq!(
        run.edges("cert[c]"),
        ["Reference ca[a]", "Reference ca[b]", "Reference query[q]"]
    );
}

#[test]
fn the_graph_cannot_wait() {
    for states in [
        "dir \"/${query['q'].count}\" {}",
        "if query['q'].count > 0 { dir '/a' {} }",
        "for n in query['q'].names { dir \"/${n}\" {} }",
        "on query['q'].names { dir '/a' {} }",
        "assert query['q'].count > 0, 'none'",
        "dir '/a' { ensure = query['q'].names[0] }",
        "dir '/a' { requires = [dir[n] for n in query['q'].names] }",
        "dir '/a' { requires = [dir['/b'] at query['q'].names[0]] }",
        "file '/a' { content = read(query['q'].names[0]) }",
        "state s(n: Int) { if n > 0 { dir '/a' {} } }\ns 's' { n = query['q'].count }",
    ] {
        assert_has(
            &Site::new(states).run().output,
            &["known only later", "`when = …`"],
        );
    }
}

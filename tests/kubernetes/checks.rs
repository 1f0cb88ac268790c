//! Mistakes that are found before any host is touched.

use kst_system::kubernetes::health::{Goal, Health};
use kst_system::kubernetes::names;
use kst_testkit::{Project, assert_has};
use serde_json::json;

#[test]
fn mistakes_are_refused_with_their_place() {
    let long = format!(r#"label "a" {{ value = "{}" }}"#, "x".repeat(64));
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}";
    let twice =
        format!("object \"a\" {{ manifest = \"{map}\" }}\nobject \"b\" {{ manifest = \"{map}\" }}");
    let holding = |kind: &str, entries: &str| {
        format!(
            r#"object "a" {{ manifest = {{ apiVersion = "v1", kind = "{kind}", metadata = {{ name = "a" }}, {entries} }} }}"#
        )
    };
    let project = Project::new();
    for (states, error) in [
        (r#"label "a b" { value = "v" }"#, "not a valid key"),
        (
            r#"label "a" { key = "Example.com/a", value = "v" }"#,
            "DNS name in lower case",
        ),
        (&long, "at most 63"),
        (
            r#"label "a" { value = "v", node = "Node_1" }"#,
            "not a valid node name",
        ),
        (
            r#"label "a" { value = "v", object = "web" }"#,
            "namespace/kind/name",
        ),
        (
            r#"label "a" { value = "v", object = "a/pod/.." }"#,
            "not a valid name",
        ),
        (
            "label \"a\" { value = \"1\" }\nlabel \"b\" { key = \"a\", node = \"local\", value = \"2\" }",
            "label a of node/local",
        ),
        (
            r#"taint "a" { value = "-", effect = "NoSchedule" }"#,
            "not a valid value",
        ),
        (r#"object "a" { manifest = "app.yaml" }"#, "read("),
        (r#"object "a" { manifest = "a: [" }"#, "not YAML"),
        (
            r#"object "a" { manifest = { apiVersion = "v1", kind = "Pod" } }"#,
            "no `metadata.name`",
        ),
        (
            &holding("Secret", "stringData = { port = 5432 }"),
            "`stringData.port` must be a string",
        ),
        (
            &holding("Secret", r#"data = { word = "plain text" }"#),
            "`data.word` is not base64",
        ),
        (
            &holding("ConfigMap", "data = { debug = true }"),
            "`data.debug` must be a string",
        ),
        (&twice, "ConfigMap c"),
        (
            r#"query "a" { kind = "nodes", selector = "a in b" }"#,
            "not a valid selector",
        ),
        (r#"csr "a" { cert = "/a" }"#, "nowhere to go"),
        (r#"csr "a" { secret = "a/b", key = "/a" }"#, "keeps none"),
        (
            r#"csr "a" { secret = "a/b", usage = ["server"] }"#,
            "signs only client",
        ),
        (
            r#"csr "a" { secret = "a/b", lifetime = 5m }"#,
            "ten minutes",
        ),
        (
            r#"csr_approval "a" { nodes = ["a b"] }"#,
            "not a valid node name",
        ),
        (r#"helm "-a" { chart = "/a" }"#, "cannot name a release"),
        (r#"helm "a" { chart = "./a" }"#, "must be absolute"),
        (
            r#"helm "a" { chart = "r/a", version = "1.x" }"#,
            "not a range",
        ),
        (
            r#"helm "a" { chart = "a", repository = "https://u:p@charts.test" }"#,
            "would show a secret",
        ),
        (r#"wait "a" {}"#, "nothing to wait for"),
        (
            r#"wait "a" { port = 1, status = 200 }"#,
            "`status` needs `url`",
        ),
        (
            r#"wait "a" { url = "https://a", client_cert = "/a" }"#,
            "needs `client_key`",
        ),
    ] {
        let refusal = project.states(states).refused();
        assert_has(&refusal, &[error, "site.kst:"]);
    }
}

#[test]
fn one_key_may_be_set_on_two_nodes_in_two_clusters_and_with_two_effects() {
    let states = r#"
        label "a" { key = "k", value = "1" }
        label "b" { key = "k", value = "2", node = "other" }
        label "c" { key = "k", value = "3", context = "staging" }
        annotation "k" { value = "4" }
        taint "d" { key = "k", effect = "NoSchedule" }
        taint "e" { key = "k", effect = "NoExecute" }
    "#;
    Project::new().states(states).kst(&["check"]).unwrap();
}

#[test]
fn selectors_are_read_as_kubectl_reads_them() {
    for good in [
        "",
        "a",
        "!a",
        "a=b",
        "a == b , c!=",
        "x.io/a in (b, c),d notin(e)",
        "a>1",
    ] {
        assert_eq!(names::selector(good), Ok(()), "{good}");
    }
    for bad in ["a,", "=b", "a b", "a=b c", "a in (b", "a:b", "!a=b", "ü"] {
        assert!(names::selector(bad).is_err(), "{bad}");
    }
}

#[test]
fn readiness_follows_the_kind() {
    let condition =
        |ty: &str, status: &str| json!({ "conditions": [{ "type": ty, "status": status }] });
    let daemons = |updated: i64| {
        json!({ "observedGeneration": 2, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
                "numberAvailable": 2, "updatedNumberScheduled": updated })
    };
    for (api_version, kind, status, expected) in [
        ("batch/v1", "Job", condition("Complete", "True"), "reached"),
        ("batch/v1", "Job", condition("Failed", "True"), "failed"),
        ("batch/v1", "Job", json!({}), "pending"),
        ("apps/v1", "DaemonSet", daemons(2), "reached"),
        ("apps/v1", "DaemonSet", daemons(1), "pending"),
        ("apps/v1", "DaemonSet", json!({}), "pending"),
        ("v1", "Pod", json!({ "phase": "Succeeded" }), "reached"),
        (
            "v1",
            "PersistentVolumeClaim",
            json!({ "phase": "Pending" }),
            "pending",
        ),
        ("v1", "ConfigMap", json!(null), "reached"),
        (
            "x.test/v1",
            "Widget",
            condition("Ready", "False"),
            "pending",
        ),
        (
            "x.test/v1",
            "Widget",
            json!({ "observedGeneration": 1 }),
            "pending",
        ),
    ] {
        let object = json!({ "apiVersion": api_version, "kind": kind, "metadata": { "generation": 2 }, "status": status });
        let health = match Goal::Ready.assess(&object) {
            Health::Reached => "reached",
            Health::Pending(_) => "pending",
            Health::Failed(_) => "failed",
        };
        assert_eq!(health, expected, "{object}");
    }
}

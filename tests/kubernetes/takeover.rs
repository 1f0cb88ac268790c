//! Objects that `kubectl apply` made.

use kst_testkit::{Report, assert_has};
use serde_json::{Value as Json, json};

use crate::kubernetes::bench::{Bench, CLUSTER, get, patch};

/// The plan must be true, and a second run idle.
#[track_caller]
fn settle(bench: &Bench, manifests: &[Json], more: &str) -> Report {
    bench.project.file(
        "all.json",
        json!({ "kind": "List", "items": manifests }).to_string(),
    );
    bench
        .project
        .states(format!(
            r#"object "all" {{ manifest = read("all.json"), {more} }}"#
        ))
        .settle(bench.name)
        .0
}

fn kubectl_apply(bench: &Bench, manifests: &[Json], flags: &[&str]) {
    bench.project.file(
        "theirs.json",
        json!({ "apiVersion": "v1", "kind": "List", "items": manifests }).to_string(),
    );
    CLUSTER.kubectl(
        &[
            &[
                "apply",
                "-f",
                bench.project.path("theirs.json").to_str().unwrap(),
            ],
            flags,
        ]
        .concat(),
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn fields_from_kubectl_apply_go_with_the_manifest_and_those_of_others_stay() {
    let bench = Bench::new("takeover").with_namespace();
    let map = |name: &str, data: Json| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name, "namespace": "takeover" }, "data": data });
    let path = |name: &str| format!("/api/v1/namespaces/takeover/configmaps/{name}");
    let data = |name: &str| get(&path(name))["data"].clone();
    let (both, one) = (json!({ "a": "1", "b": "2" }), json!({ "a": "1" }));
    kubectl_apply(
        &bench,
        &["later", "now", "added", "partial"].map(|name| map(name, both.clone())),
        &[],
    );
    kubectl_apply(&bench, &[map("server", both.clone())], &["--server-side"]);
    patch(&path("now"), &json!({ "data": { "edited": "3" } }));

    settle(&bench, &[map("later", both.clone())], "").idle();
    let plan = settle(
        &bench,
        &["later", "now", "server"].map(|name| map(name, one.clone())),
        "",
    );
    assert_eq!(plan.attributes("all"), ["data.b"; 3]);
    assert_has(
        &plan.stdout,
        &["ConfigMap takeover/now loses the fields of `kubectl apply`"],
    );
    assert_eq!(["later", "server"].map(data), [one.clone(), one.clone()]);
    assert_eq!(data("now"), json!({ "a": "1", "edited": "3" }));

    // Once kst has applied an object, kubectl keeps what it adds, and gives up what kst declares.
    kubectl_apply(&bench, &[map("later", json!({ "a": "1", "z": "9" }))], &[]);
    settle(
        &bench,
        &[
            map("later", json!({ "c": "3" })),
            map("added", json!({ "c": "3" })),
        ],
        "",
    );
    assert_eq!(data("later"), json!({ "c": "3", "z": "9" }));
    assert_eq!(data("added"), json!({ "a": "1", "b": "2", "c": "3" }));
    settle(&bench, &[map("partial", one)], "partial = true").idle();
    assert_eq!(data("partial"), both);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_deployment_ends_as_it_does_when_kubectl_applies_the_new_manifest() {
    let bench = Bench::new("successor").with_namespace();
    let deployment = |name: &str, spec: Json| json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name, "namespace": "successor" }, "spec": spec });
    let spec = |containers: Json| {
        let labels = json!({ "app": "web" });
        let template =
            json!({ "metadata": { "labels": labels }, "spec": { "containers": containers } });
        json!({ "selector": { "matchLabels": labels }, "template": template })
    };
    let web = |env: Json| json!({ "name": "web", "image": "web:1", "ports": [{ "containerPort": 80 }], "env": env });
    let (kept, dropped) = (
        json!({ "name": "KEPT", "value": "1" }),
        json!({ "name": "DROPPED", "value": "1" }),
    );
    let mut old =
        spec(json!([web(json!([kept, dropped])), { "name": "sidecar", "image": "side:1" }]));
    old["revisionHistoryLimit"] = 3.into();
    let new = spec(json!([web(json!([kept]))]));
    let live = |name: &str| {
        get(&format!(
            "/apis/apps/v1/namespaces/successor/deployments/{name}"
        ))["spec"]
            .clone()
    };
    kubectl_apply(
        &bench,
        &["judge", "later", "now", "scaled"].map(|name| deployment(name, old.clone())),
        &[],
    );
    let before = live("judge");
    kubectl_apply(&bench, &[deployment("judge", new.clone())], &[]);

    settle(&bench, &[deployment("later", old)], "").idle();
    let plan = settle(
        &bench,
        &["later", "now"].map(|name| deployment(name, new.clone())),
        "",
    );
    assert_eq!(
        plan.attributes("all"),
        ["spec.template.spec.containers", "spec.revisionHistoryLimit"].repeat(2)
    );
    assert_eq!(["later", "now"].map(live), ["judge"; 2].map(live));

    // This is no Deployment by itself, so it cannot be meant to replace kubectl's.
    let plan = settle(
        &bench,
        &[deployment(
            "scaled",
            json!({ "revisionHistoryLimit": 3, "replicas": 5 }),
        )],
        "",
    );
    assert_eq!(plan.attributes("all"), ["spec.replicas"]);
    assert_eq!(live("scaled")["template"], before["template"]);
}

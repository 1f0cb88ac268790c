//! Objects in the journal.

use kst_testkit::assert_has;
use serde_json::json;

use crate::kubernetes::bench::{Bench, get, patch};

const MAP: &str = "/api/v1/namespaces/undo/configmaps/map";
const SERVICE: &str = "/api/v1/namespaces/undo/services/web";
const SECRET: &str = "/api/v1/namespaces/undo/secrets/login";

fn states(data: &str, ports: &str, password: &str) -> String {
    format!(
        r#"project "undo"
           object "all" {{ namespace = "undo", manifest = [
             "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map}}, data: {data}}}",
             "{{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{ports: {ports}}}}}",
             "{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: {password}}}}}",
           ] }}
           label "tier" {{ object = "undo/configmap/map", value = "front" }}"#
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_creation_a_change_and_a_prune_are_rolled_back() {
    let bench = Bench::new("undo").with_namespace();
    let project = &bench.project;
    let rollback = |more: &[&str]| project.report(&[&["rollback", "undo"], more].concat());
    let seen = || {
        let map = get(MAP);
        json!([
            map["data"],
            map["metadata"]["labels"],
            get(SERVICE)["spec"]["ports"],
            get(SECRET)["data"]
        ])
    };
    let first = states("{a: old, gone: x}", "[{name: a, port: 80}]", "hunter2");
    let second = states(
        "{a: new, added: x}",
        "[{name: a, port: 80, targetPort: 81}, {name: b, port: 90}]",
        "hunter3",
    );

    project.states(&first).converge("undo").ok();
    let before = seen();
    project.states(&second).converge("undo").ok();
    let after = seen();
    let (plan, done) = (rollback(&["--plan"]).ok(), rollback(&[]).ok());
    plan.was_true_of(&done);
    assert!(!plan.stdout.contains("aHVudGVy") && !done.stdout.contains("aHVudGVy"));
    assert_eq!(seen(), before);
    project.converge("undo").ok();
    assert_eq!(seen(), after);

    patch(MAP, &json!({ "data": { "a": "by hand" } }));
    assert_has(rollback(&[]).error("map"), &["since"]);
    rollback(&["--force"]).ok();
    assert_eq!(seen(), before);

    project
        .states("project \"undo\"")
        .report(&["converge", "undo", "--prune"])
        .ok();
    assert!(get(MAP).is_null());
    rollback(&[]).ok();
    assert_eq!(seen(), before);

    rollback(&[]).ok();
    assert!(
        [MAP, SERVICE, SECRET]
            .iter()
            .all(|path| get(path).is_null())
    );
}

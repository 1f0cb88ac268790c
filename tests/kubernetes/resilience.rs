//! An API server that is busy, restarts, or says no.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use kst_testkit::assert_has;
use serde_json::json;

use crate::kubernetes::bench::{Bench, CLUSTER, create_all, get, patch};
use crate::kubernetes::front::{Reaction, interpose};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_conflict_keeps_the_taint_that_someone_else_added() {
    let bench = Bench::new("conflict").with_node();
    let (patched, patches) = channel();
    let mut rival =
        Some(json!({ "spec": { "taints": [{ "key": "rival", "effect": "NoSchedule" }] } }));
    interpose(&bench, move |request| {
        if request.starts_with("PATCH") {
            patched.send(()).unwrap();
            rival
                .take()
                .inspect(|rival| patch("/api/v1/nodes/conflict", rival));
        }
        Reaction::Relay
    });
    bench
        .converge(r#"taint "ours" { effect = "NoSchedule" }"#)
        .ok();
    let expected = json!([{ "key": "rival", "effect": "NoSchedule" }, { "key": "ours", "effect": "NoSchedule" }]);
    assert_eq!(get("/api/v1/nodes/conflict")["spec"]["taints"], expected);
    assert_eq!(patches.try_iter().count(), 2);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn throttling_is_obeyed_and_outages_and_lost_answers_are_outlasted() {
    let bench = Bench::new("busy").with_node();
    let (asked, times) = channel();
    let unavailable = || Reaction::Answer(503, "", "<html>");
    let throttled = Reaction::Answer(429, "retry-after: 2\r\n", "");
    let mut script = [
        throttled,
        Reaction::Relay,
        unavailable(),
        Reaction::Relay,
        unavailable(),
        Reaction::HangUp,
    ]
    .into_iter();
    interpose(&bench, move |_| {
        asked.send(Instant::now()).unwrap();
        script.next().unwrap_or(Reaction::Relay)
    });
    let states = r#"label "zone" { value = "a" }"#;
    assert_eq!(bench.plan(states).ok().changed(), ["label[zone]"]);
    let (first, second) = (times.recv().unwrap(), times.recv().unwrap());
    assert!(second - first >= Duration::from_secs(2));
    assert_eq!(bench.converge(states).ok().changed(), ["label[zone]"]);
    assert_eq!(get("/api/v1/nodes/busy")["metadata"]["labels"]["zone"], "a");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_list_whose_snapshot_expires_starts_over() {
    let bench = Bench::new("expiry").with_namespace();
    create_all(
        "/api/v1/namespaces/expiry/configmaps",
        (0..501).map(|n| json!({ "metadata": { "name": format!("c{n}") } })),
    );
    let mut expiry = Some(Reaction::Answer(410, "", r#"{"reason": "Expired"}"#));
    interpose(&bench, move |request| {
        expiry
            .take_if(|_| request.contains("continue="))
            .unwrap_or(Reaction::Relay)
    });
    let states = r#"
        query "all" { kind = "cm", namespace = "expiry" }
        file "/count" { content = "${query["all"].count}" }
    "#;
    bench.converge(states).ok();
    assert_eq!(bench.host.read("/count"), "501");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_forbidden_verb_is_named_and_a_role_of_the_same_run_mends_it() {
    let bench = Bench::new("forbidden").with_node();
    bench
        .host
        .write("/reader.conf", CLUSTER.kubeconfig_for("/CN=reader"));
    let states = |verbs: &str| {
        format!(
            r#"
            object "role" {{ manifest = '''
              apiVersion: rbac.authorization.k8s.io/v1
              kind: ClusterRole
              metadata: {{name: reader}}
              rules: [{{apiGroups: [""], resources: [nodes], verbs: [{verbs}]}}]
              ---
              apiVersion: rbac.authorization.k8s.io/v1
              kind: ClusterRoleBinding
              metadata: {{name: reader}}
              roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}}
              subjects: [{{kind: User, name: reader}}]
              '''
            }}
            label "zone" {{ kubeconfig = "/reader.conf", value = "a", requires = [object["role"]] }}
            "#
        )
    };
    assert_eq!(bench.plan(&states("get")).ok().uncertain(), ["label[zone]"]);
    bench.converge(&states("get"));
    assert_has(
        bench.converge(&states("get")).error("zone"),
        &["403", r#"User "reader" cannot patch resource "nodes""#],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_api_server_that_restarts_in_the_middle_of_a_run_is_outlasted() {
    let bench = Bench::alone("restart").with_node();
    let states = r#"
        label "early" { value = "1" }
        file "/paused" { requires = [label["early"]] }
        wait "stopped" { path = "/stopped", requires = [file["/paused"]] }
        label "late" { value = "2", timeout = 3m, requires = [wait["stopped"]] }
    "#;
    let mut plan_while_down = None;
    let run = bench.converge_while(
        states,
        || bench.host.exists("/paused"),
        || {
            CLUSTER.stop();
            bench.host.write("/stopped", "");
            plan_while_down = Some(bench.project.plan(bench.name));
            CLUSTER.start();
        },
    );
    assert_has(
        plan_while_down.unwrap().error("early"),
        &["cannot read Node restart", "refused"],
    );
    run.ok();
    assert_eq!(
        get("/api/v1/nodes/restart")["metadata"]["labels"]["late"],
        "2"
    );
}

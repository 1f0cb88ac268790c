//! `label`, `annotation` and `taint`.

use kst_testkit::assert_has;
use kst_testkit::contract::Contract;
use serde_json::json;

use crate::kubernetes::bench::{
    Bench, CLUSTER, absent, create, create_all, get, patch, text, versions,
};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn marks_of_a_node_keep_the_contract_and_leave_the_others_alone() {
    let bench = Bench::new("marks").with_node();
    let node = "/api/v1/nodes/marks";
    let theirs = json!({ "key": "theirs", "effect": "NoSchedule" });
    patch(
        node,
        &json!({ "metadata": { "labels": { "theirs": "1" } }, "spec": { "taints": [theirs] } }),
    );
    let states = r#"
        label "example.com/zone" { value = "a" }
        label "role" { key = "node-role.kubernetes.io/worker", value = "" }
        annotation "Note" { value = "two \"lines\"\nand ü" }
        taint "dedicated" { value = "db", effect = "NoExecute" }
    "#;
    let taints = || get(node)["spec"]["taints"].as_array().unwrap().clone();
    Contract::new(&bench.project, bench.name, states, || versions(&[node]))
        .holds(|| {
            let metadata = &get(node)["metadata"];
            assert_eq!(metadata["labels"]["example.com/zone"], "a");
            assert_eq!(metadata["labels"]["node-role.kubernetes.io/worker"], "");
            assert_eq!(metadata["annotations"]["Note"], "two \"lines\"\nand ü");
            assert!(
                taints().contains(&theirs) && taints().iter().any(|taint| taint["value"] == "db")
            );
        })
        .drift("zone", || {
            patch(
                node,
                &json!({ "metadata": { "labels": { "example.com/zone": "b" } } }),
            )
        })
        .drift("Note", || {
            patch(node, &json!({ "metadata": { "annotations": null } }))
        })
        .drift("dedicated", || {
            patch(node, &json!({ "spec": { "taints": [theirs] } }))
        })
        .absent(
            absent(states).replace(r#", effect = "NoExecute""#, ""),
            || {
                let metadata = &get(node)["metadata"];
                assert_eq!(
                    metadata["labels"],
                    json!({ "kubernetes.io/hostname": "marks", "theirs": "1" })
                );
                assert!(metadata["annotations"].is_null());
                assert_eq!(taints(), std::slice::from_ref(&theirs));
            },
        )
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_marks_of_a_node_make_one_patch_and_its_name_is_in_lower_case() {
    let bench = Bench::new("node-a").with_node();
    bench
        .project
        .file("inventory.ini", "Node-A ansible_host=node-a\n")
        .states(
            r#"for n in range(0, 20) { label "key${n}" { value = "v" } }
           annotation "note" { value = "v" }"#,
        );
    let requests =
        bench.requests(|| assert_eq!(bench.project.converge("Node-A").ok().changed().len(), 21));
    let node = "/api/v1/nodes/node-a";
    assert_eq!(
        requests,
        [
            format!("get {node}"),
            format!("patch {node}?fieldManager=kst"),
            format!("get {node}")
        ]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn another_object_is_marked_in_the_run_that_makes_it() {
    let bench = Bench::new("others").with_namespace();
    let states = r#"
        label "tier" { object = "others/configmaps/settings", value = "web" }
        annotation "owner" { object = "Namespace/others", value = "team" }
        object "settings" { namespace = "others", manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}" }
    "#;
    bench
        .plan(states)
        .ok()
        .was_true_of(&bench.converge(states).ok());
    assert_eq!(
        get("/api/v1/namespaces/others/configmaps/settings")["metadata"]["labels"]["tier"],
        "web"
    );
    assert_eq!(
        get("/api/v1/namespaces/others")["metadata"]["annotations"]["owner"],
        "team"
    );
    bench.plan(&states.replace("/configmaps/", "/cm/")).idle();
    assert_has(
        bench
            .plan(&states.replace("/configmaps/", "/confimaps/"))
            .error("tier"),
        &["no kind `confimaps`"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_node_that_has_not_registered_is_awaited() {
    let bench = Bench::new("late");
    let states = r#"label "zone" { value = "a" }"#;
    assert_eq!(bench.plan(states).ok().uncertain(), ["label[zone]"]);
    bench.converge(&absent(states)).idle();
    bench
        .converge_while(
            states,
            || bench.polls("/nodes/late"),
            || create("/api/v1/nodes", &json!({ "metadata": { "name": "late" } })),
        )
        .ok();
    assert_eq!(get("/api/v1/nodes/late")["metadata"]["labels"]["zone"], "a");
    let never = bench.converge(r#"label "zone" { node = "never", value = "a", timeout = 1s }"#);
    assert_has(
        never.error("zone"),
        &["Node never has not registered", "1s"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_thousand_unchanged_labels_among_two_thousand_nodes_cost_one_paged_list() {
    let bench = Bench::new("fleet");
    // Every tenth node is managed, so that each page has some.
    let labels = json!({ "k0": "v", "k1": "v", "k2": "v", "k3": "v", "k4": "v", "fleet": "" });
    create_all(
        "/api/v1/nodes",
        (0..2000)
            .map(|n| json!({ "metadata": { "name": format!("fleet-{n}"), "labels": labels } })),
    );
    let states = r#"
        for n in range(0, 200) {
          for k in range(0, 5) { label "${n}-${k}" { node = "fleet-${n * 10}", key = "k${k}", value = "v" } }
        }
    "#;
    let requests =
        bench.requests(|| assert_eq!(bench.converge(states).idle().resources().len(), 1000));
    let (first, rest) = requests.split_first().unwrap();
    assert_eq!(first, "list /api/v1/nodes?limit=500");
    assert!((3..=4).contains(&rest.len()), "{requests:#?}");
    assert!(
        rest.iter()
            .all(|request| request.starts_with("list /api/v1/nodes?limit=500&continue=")),
        "{requests:#?}"
    );

    patch(
        "/api/v1/nodes/fleet-990",
        &json!({ "metadata": { "labels": { "k3": null } } }),
    );
    assert_eq!(bench.converge(states).ok().changed(), ["label[99-3]"]);
    let count = r#"
        query "fleet" { kind = "nodes", selector = "fleet" }
        file "/count" { content = "${query["fleet"].count}" }
    "#;
    bench.converge(count).ok();
    assert_eq!(bench.host.read("/count"), "2000");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_new_effect_replaces_the_taint_of_its_own_resource_and_no_other() {
    let bench = Bench::new("effects").with_node();
    let node = "/api/v1/nodes/effects";
    let effects = || {
        let taints = get(node)["spec"]["taints"].as_array().unwrap().clone();
        let own = taints.iter().filter(|taint| taint["key"] == "gpu");
        let mut effects: Vec<_> = own.map(|taint| text(&taint["effect"])).collect();
        effects.sort_unstable();
        effects.join(" ")
    };
    let taint = |name: &str, effect: &str| {
        format!("taint \"{name}\" {{ key = \"gpu\", effect = \"{effect}\" }}\n")
    };
    let settle = |states: &str| bench.project.states(states).settle(bench.name).0;
    CLUSTER.kubectl(&["taint", "node", "effects", "gpu:PreferNoSchedule"]);

    assert_has(
        &settle(&taint("gpu", "NoSchedule")).stdout,
        &["the node keeps its taint gpu:PreferNoSchedule"],
    );
    settle(&taint("gpu", "NoExecute"));
    assert_eq!(effects(), "NoExecute PreferNoSchedule");
    bench.project.report(&["rollback", bench.name]).ok();
    assert_eq!(effects(), "NoSchedule PreferNoSchedule");
    settle(&taint("gpu", "NoExecute"));
    assert_eq!(effects(), "NoExecute PreferNoSchedule");
    settle(&(taint("gpu", "NoSchedule") + &taint("other", "NoExecute")));
    assert_eq!(effects(), "NoExecute NoSchedule PreferNoSchedule");
    bench
        .converge(&(taint("gpu", "NoExecute") + &taint("other", "NoSchedule")))
        .idle();
    assert_eq!(effects(), "NoExecute NoSchedule PreferNoSchedule");
}

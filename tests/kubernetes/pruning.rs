//! What lives in a cluster belongs to the cluster, whichever host or project applied it.

use kst_testkit::lab::HOST_PROGRAMS;
use kst_testkit::{Project, Report, assert_has};
use serde_json::json;

use crate::kubernetes::bench::{ADMIN_CONF, Bench, CLUSTER, create, get};

#[track_caller]
fn prune(project: &Project, targets: &[&str]) -> Report {
    let run = |verb| project.report(&[&[verb, "--prune"], targets].concat()).ok();
    let (plan, done) = (run("plan"), run("converge"));
    plan.was_true_of(&done);
    done
}

fn inventory(project: &Project, control: &[&str]) {
    project.file("inventory.ini", format!("[ctl]\n{}\n", control.join("\n")));
}

fn config_map(namespace: &str, name: &str) -> String {
    format!(
        r#"object "{name}" {{ namespace = "{namespace}", manifest = "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}" }}"#
    )
}

/// Changes if the ConfigMap is deleted and made again. None if it is gone.
fn uid(namespace: &str, name: &str) -> Option<String> {
    get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}"))["metadata"]["uid"]
        .as_str()
        .map(str::to_owned)
}

fn records_of(project: &str) -> usize {
    let records = get("/api/v1/namespaces/kube-system/configmaps")["items"].clone();
    let is_own = |map: &&serde_json::Value| {
        map["data"]["v1"]
            .as_str()
            .is_some_and(|claims| claims.contains(&format!(r#""project":"{project}""#)))
    };
    records.as_array().unwrap().iter().filter(is_own).count()
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn all_kinds_stay_while_the_declaring_host_changes_and_go_when_nobody_declares_them() {
    let bench = Bench::new("move-a").with_namespace().with_node();
    let (project, other) = (&bench.project, CLUSTER.lab().light_host("move-b"));
    CLUSTER.grant_admin(&other);
    for host in [&bench.host, &other] {
        host.sh(&format!("ln -s {HOST_PROGRAMS}/helm /usr/local/bin/helm"));
        host.write(
            "/shop/Chart.yaml",
            "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        );
        host.write(
            "/shop/templates/map.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}",
        );
    }
    project.states(format!(
        r#"project "move"
           on groups.ctl[0] {{
             {}
             helm "shop" {{ chart = "/shop", namespace = "move-a" }}
             label "zone" {{ node = "move-a", value = "a" }}
             annotation "note" {{ node = "move-a", value = "b" }}
             taint "gpu" {{ node = "move-a", effect = "NoSchedule" }}
           }}"#,
        config_map("move-a", "map")
    ));
    let live = || {
        let node = get("/api/v1/nodes/move-a");
        let has_taint = node["spec"]["taints"]
            .as_array()
            .unwrap()
            .iter()
            .any(|taint| taint["key"] == "gpu");
        let marks = [
            &node["metadata"]["labels"]["zone"],
            &node["metadata"]["annotations"]["note"],
        ];
        json!([
            uid("move-a", "map"),
            uid("move-a", "shop"),
            marks,
            has_taint
        ])
    };
    inventory(project, &["move-a", "move-b"]);
    assert_eq!(project.converge("move-a").ok().changed().len(), 5);
    let made = live();
    let keeps_all = |targets: &[&str]| {
        let run = prune(project, targets).idle();
        assert!(
            run.hosts().iter().all(|host| host["leftovers"].is_null()),
            "{}",
            run.stdout
        );
        assert_eq!(live(), made);
    };

    // The old host alone, before and after the new one has converged.
    inventory(project, &["move-b", "move-a"]);
    assert_eq!(
        project.plan("move-a").idle().host("move-a")["leftovers"],
        json!(null)
    );
    keeps_all(&["move-a"]);
    project.converge("move-b").idle();
    keeps_all(&["move-a"]);
    // Both in one run: the old host first, the new host first, and side by side.
    inventory(project, &["move-a", "move-b"]);
    keeps_all(&["move-b", "move-a", "--batch", "1"]);
    inventory(project, &["move-b", "move-a"]);
    keeps_all(&["move-b", "move-a", "--batch", "1"]);
    inventory(project, &["move-a", "move-b"]);
    keeps_all(&["all"]);

    // The host that holds them leaves the inventory without another run.
    inventory(project, &["move-b"]);
    project.converge("move-b").idle();
    assert_eq!(
        prune(project.states(r#"project "move""#), &["all"])
            .changed()
            .len(),
        5
    );
    assert_eq!(live(), json!([null, null, [null, null], false]));
    assert_eq!(records_of("move"), 0);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_namesake_in_another_cluster_or_namespace_keeps_nothing_and_a_host_that_cannot_tell_does() {
    let bench = Bench::new("twin-a").with_namespace();
    let (project, other, elsewhere) = (
        &bench.project,
        CLUSTER.lab().light_host("twin-b"),
        CLUSTER.lab().cluster(),
    );
    let states = |on_a: &str, on_b: &str| {
        project.states(format!(
            "project \"twin\"\nif host.name == \"twin-a\" {{\n{on_a}\n}} else {{\n{on_b}\n}}"
        ))
    };
    let (map, secret) = (
        config_map("twin-a", "map"),
        "/api/v1/namespaces/twin-a/secrets/tls",
    );
    let tls = r#"object "tls" { manifest = "{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: twin-a}}" }"#;
    inventory(project, &["twin-a", "twin-b"]);
    states(&format!("{map}\n{tls}"), "").converge("twin-a").ok();

    // The other host has no kubeconfig yet.
    let csr = r#"csr "client" { secret = "twin-a/tls" }"#;
    let run = prune(states("", &format!("{map}\n{csr}")), &["twin-a"]).idle();
    assert_has(
        &run.stdout,
        &[
            "object[map] is not pruned",
            "object[map] on twin-b may be the same",
            "no kubeconfig",
        ],
    );
    let run = prune(
        states("", "file \"/x\" { content = vars.missing }"),
        &["twin-a"],
    )
    .idle();
    assert_has(&run.stdout, &["the states have a mistake for twin-b"]);

    // Only its facts tell what it declares.
    CLUSTER.grant_admin(&other);
    let by_fact = map
        .replace("object \"map\"", "object \"${facts.hostname}\"")
        .replace("name: map", "name: ${name}");
    let by_fact = format!(
        "let name = if facts.hostname == \"twin-b\" {{ \"map\" }} else {{ \"x\" }}\n{by_fact}\n{csr}"
    );
    prune(states("", &by_fact), &["twin-a"]).idle();
    assert!(uid("twin-a", "map").is_some() && !get(secret).is_null());

    prune(
        states(
            "",
            &format!("{map}\n{}", csr.replace("twin-a/", "default/")),
        ),
        &["twin-a"],
    );
    assert!(uid("twin-a", "map").is_some() && get(secret).is_null());

    elsewhere.grant_admin(&other);
    elsewhere.kubectl(&["create", "namespace", "twin-a"]);
    states("", &map).converge("twin-b").ok();
    assert_eq!(prune(project, &["twin-a"]).changed(), ["object[map]"]);
    assert_eq!(uid("twin-a", "map"), None);
    elsewhere.kubectl(&["get", "-n", "twin-a", "configmap/map"]);

    elsewhere.stop();
    assert_has(
        states("", "")
            .report(&["converge", "twin-b", "--prune"])
            .error("object[map]"),
        &["refused"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_a_second_project_declares_stays_until_the_last_lets_go_and_what_kst_only_adopted_stays_for_good()
 {
    let (first, second) = (
        Bench::new("share-a").with_namespace(),
        CLUSTER.lab().light_host("share-b"),
    );
    second.write(
        ADMIN_CONF,
        CLUSTER.kubeconfig_for("/O=system:masters/CN=second"),
    );
    let (shop, blog) = (&first.project, &Project::in_lab(CLUSTER.lab()));
    create(
        "/api/v1/namespaces/share-a/configmaps",
        &json!({ "metadata": { "name": "theirs" } }),
    );
    let maps = ["shared", "theirs"]
        .map(|name| config_map("share-a", name))
        .join("\n");
    shop.states(format!("project \"shop\"\n{maps}"))
        .converge("share-a")
        .ok();
    blog.states(format!("project \"blog\"\n{maps}"))
        .converge("share-b")
        .idle();
    let made = uid("share-a", "shared");

    let requests = first.requests(|| drop(shop.converge("share-a").idle()));
    assert!(
        !requests
            .iter()
            .any(|request| request.contains("kube-system")),
        "{requests:#?}"
    );

    let run = prune(shop.states("project \"shop\""), &["share-a"]).idle();
    assert_has(
        &run.stdout,
        &[
            "object[shared] is not pruned",
            "blog",
            "share-b",
            "ConfigMap kube-system/kst-",
        ],
    );
    assert!(made.is_some() && uid("share-a", "shared") == made);
    assert_eq!(
        prune(blog.states("project \"blog\""), &["share-b"]).changed(),
        ["object[shared]"]
    );
    assert!(uid("share-a", "shared").is_none() && uid("share-a", "theirs").is_some());
    assert_eq!(["shop", "blog"].map(records_of), [0, 0]);

    // Several hosts declare it, and all of them hold it.
    inventory(shop, &["share-a", "share-b"]);
    shop.states(format!("project \"shop\"\n{maps}"));
    ["share-b", "share-a"]
        .into_iter()
        .for_each(|host| drop(shop.converge(host).ok()));
    assert_eq!(
        prune(shop.states("project \"shop\""), &["all"]).changed(),
        ["object[shared] at share-a"]
    );
    assert_eq!(uid("share-a", "shared"), None);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_user_of_one_namespace_prunes_without_the_records() {
    let bench = Bench::new("tenant").with_namespace();
    CLUSTER.kubectl(&[
        "create",
        "-n",
        "tenant",
        "role",
        "maps",
        "--verb=*",
        "--resource=configmaps",
    ]);
    CLUSTER.kubectl(&[
        "create",
        "-n",
        "tenant",
        "rolebinding",
        "maps",
        "--role=maps",
        "--user=tenant",
    ]);
    bench
        .host
        .write(ADMIN_CONF, CLUSTER.kubeconfig_for("/CN=tenant"));
    let run = bench
        .converge(&format!(
            "project \"tenant\"\n{}",
            config_map("tenant", "map")
        ))
        .ok();
    assert_eq!(run.host("tenant")["warnings"], json!(null));
    let run = prune(bench.project.states("project \"tenant\""), &["tenant"]);
    assert_has(
        &run.stdout,
        &["what other projects declare in the cluster is not checked"],
    );
    assert_eq!(uid("tenant", "map"), None);
}

//! `states/router`, and the states `inventory_labels`, `router` and `volumes`.

use std::fs;

use kst_testkit::lab::{Authority, Cluster, Lab};
use kst_testkit::{Project, assert_has};
use serde_json::{Value, json};

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/default/deployments/router";
const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const PEM: &str = "/etc/kubernetes/router.pem";

fn get(cluster: &Cluster, path: &str) -> Value {
    serde_json::from_str(&cluster.kubectl(&["get", "--raw", path])).unwrap()
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_router_follows_the_labelled_nodes() {
    let lab = Lab::new();
    let master = lab.light_host("master1");
    // No controller runs that would lift this plugin's finalizers.
    let cluster = Cluster::builder()
        .flag("--disable-admission-plugins=StorageObjectInUseProtection")
        .start(&lab);
    cluster.grant_admin(&master);
    ["node1", "node2", "node3"]
        .iter()
        .for_each(|node| cluster.add_node(node));

    let authority = Authority::generate("routes");
    let served = authority.server("DNS:*.apps.example.com");
    let project = Project::in_lab(&lab);
    project
        .copy("states/router")
        .file("ca.crt", &authority.cert);
    project
        .file("router.crt", served.cert.trim_end())
        .file("router.key", &served.key);
    project.file(
        "host_vars/master1.yml",
        "router: { certificate: router.crt, key: router.key, ca: ca.crt }",
    );
    let converge = |setting: &str| {
        project
            .report(&["converge", "masters", "--set", setting])
            .ok()
    };
    let replicas = || get(&cluster, DEPLOYMENT)["spec"]["replicas"].clone();

    // No node has type=infra.
    converge("deployment_type=online");
    assert!(
        cluster
            .try_kubectl(&["get", "--raw", DEPLOYMENT])
            .stderr
            .contains("NotFound")
    );
    let plan = project
        .kst(&["plan", "masters", "--set", "deployment_type=online"])
        .stdout;
    assert!(
        plan.contains("skipped: `when` is false")
            && plan.contains("· object[router, if a node has type=infra]"),
        "{plan}"
    );

    let labels = &get(&cluster, "/api/v1/nodes/node1")["metadata"]["labels"];
    assert_eq!(
        (&labels["region"], &labels["zone"]),
        (&json!("infra"), &json!("default"))
    );
    let joined = [&served.cert, &served.key, &authority.cert]
        .map(|part| format!("{}\n", part.trim()))
        .concat();
    assert_eq!(master.read(PEM), joined);
    assert_eq!(master.sh(&format!("stat -c %a {PEM}")), "600\n");
    master.sh(&format!(
        "openssl verify -CAfile {PEM} {PEM}; openssl pkey -noout -in {PEM}"
    ));
    let volume = &get(&cluster, "/api/v1/persistentvolumes/registry-volume")["spec"];
    assert_eq!(
        volume["nfs"],
        json!({ "server": "192.0.2.20", "path": "/exports/registry" })
    );
    assert_eq!(
        get(&cluster, &format!("{CLAIMS}/registry-claim"))["spec"]["volumeName"],
        "registry-volume"
    );
    assert_eq!(
        get(&cluster, &format!("{CLAIMS}/metrics-claim"))["spec"]["resources"]["requests"]["storage"],
        "5Gi"
    );

    let plan = project.plan("masters").ok();
    let created = project.converge("masters").ok();
    plan.was_true_of(&created);
    let key_line = served.key.lines().nth(1).unwrap();
    assert!(!plan.stdout.contains(key_line) && !created.stdout.contains(key_line));
    assert_eq!(replicas(), 1);
    assert_eq!(
        get(&cluster, DEPLOYMENT)["spec"]["template"]["spec"]["nodeSelector"],
        json!({ "region": "infra" })
    );
    assert_eq!(
        get(&cluster, "/api/v1/namespaces/default/secrets/router-certs")["type"],
        "kubernetes.io/tls"
    );
    project.converge("masters").idle();

    let inventory = fs::read_to_string(project.path("inventory.ini")).unwrap();
    project.file("inventory.ini", inventory.replacen("primary", "infra", 1));
    assert_eq!(
        project.converge("masters").ok().changed(),
        [
            "label[nodes/node2/region]",
            "object[router, if a node has region=infra]"
        ]
    );
    assert_eq!(replicas(), 2);

    converge("router.replicas=5");
    assert_eq!(replicas(), 5);

    cluster.kubectl(&["cordon", "node2"]);
    cluster.kubectl(&["label", "node", "node1", "region-"]);
    master.sh(&format!("chmod 644 {PEM}"));
    project.converge("masters").ok();
    assert_eq!(replicas(), 2);
    assert_eq!(master.sh(&format!("stat -c %a {PEM}")), "600\n");

    converge("ensure=absent");
    converge("ensure=absent").idle();
    let left = cluster.kubectl(&[
        "get",
        "deploy,secret,svc,sa,pv,pvc,clusterrole,clusterrolebinding",
        "--output=name",
    ]);
    assert!(
        !left.contains("/router")
            && !left.contains("persistentvolume/")
            && !left.contains("claim/"),
        "{left}"
    );
    assert_eq!(
        cluster.kubectl(&["get", "nodes", "--selector=region", "--output=name"]),
        ""
    );
    assert!(!master.exists(PEM));
}

#[test]
fn wrong_parameters_are_refused_at_the_users_line() {
    for (statement, complaint) in [
        (
            r#"k8s.router "r" { image = "i", certificate = "text" }"#,
            "`certificate` needs its `key`",
        ),
        (
            r#"k8s.router "r" { image = "i", key = "text" }"#,
            "`key` needs its `certificate`",
        ),
        (
            r#"k8s.router "r" { image = "i", certificate = "text", key = "text" }"#,
            "holds no certificate",
        ),
        (
            r#"k8s.router "r" { image = "i", selector = "infra" }"#,
            "selector",
        ),
        (
            r#"k8s.volumes "v" { storage = { a = { kind = "floppy", size = "1Gi" } } }"#,
            "floppy",
        ),
        (
            r#"k8s.volumes "v" { storage = { a = { kind = "nfs", size = "1Gi" } } }"#,
            "needs a `host`",
        ),
    ] {
        let project = Project::new();
        project
            .file("inventory.ini", "master1\n")
            .file("text", "no PEM");
        project.states(format!("import \"std/k8s\" as k8s\n{statement}\n"));
        let errors = project.refused();
        assert!(
            errors.contains(complaint) && errors.contains("site.kst:2:"),
            "{errors}"
        );
    }
}

#[test]
fn a_certificate_with_anothers_key_is_refused() {
    let (authority, project) = (Authority::generate("routes"), Project::new());
    project
        .file("crt", authority.server("DNS:a").cert)
        .file("key", authority.server("DNS:b").key);
    project.states("import \"std/k8s\" as k8s\nk8s.router \"r\" { image = \"i\", certificate = \"crt\", key = \"key\" }");
    assert_has(
        &project.refused(),
        &["does not belong to its certificate", "site.kst:2:"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn volumes_have_defaults_and_exports_and_the_registry_is_counted() {
    let lab = Lab::new();
    let (master, cluster, project) = (lab.light_host("m"), lab.cluster(), Project::in_lab(&lab));
    cluster.grant_admin(&master);
    cluster.add_node("n");
    cluster.kubectl(&["label", "node", "n", "role=registry"]);
    master.sh("printf '#!/bin/sh\\ncat /etc/exports.d/*.exports >/exported' >/usr/sbin/exportfs; chmod +x /usr/sbin/exportfs");
    project.file("inventory.ini", "[nfs]\nm\n").states(
        r#"import "std/k8s" as k8s
           let storage = { a = { kind = "nfs" }, b = { kind = "nfs", create = false, options = "10.0.0.0/8(ro)" } }
           k8s.volumes "v" { storage = storage }
           k8s.exports "v" { storage = storage }
           k8s.router "r" { image = "i", registry_selector = "role=registry" }
           file "/count" { content = "${k8s.router["r"].registry_replicas}" }"#,
    );
    project.settle("m");
    assert_eq!(
        cluster.kubectl(&["get", "pv", "-o", "jsonpath={..capacity.storage}"]),
        "5Gi"
    );
    assert_eq!(
        master.read("/exported"),
        "\"/exports/a\" *(rw,root_squash)\n\"/exports/b\" 10.0.0.0/8(ro)\n"
    );
    assert_eq!(master.read("/count"), "1");
}

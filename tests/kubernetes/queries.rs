//! `query`.

use kst_testkit::assert_has;
use serde_json::json;

use crate::kubernetes::bench::{Bench, create, get};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_query_sees_the_labels_of_the_same_run_and_sizes_an_object() {
    let bench = Bench::new("sizing").with_namespace();
    for name in ["sizing-1", "sizing-2"] {
        create("/api/v1/nodes", &json!({ "metadata": { "name": name } }));
    }
    let states = |nodes: &str| {
        r#"
        query "infra" { kind = "Node", selector = "sizing in (infra, edge),!spare" }
        object "router" {
          when = query["infra"].count > 0
          manifest = {
            apiVersion = "v1", kind = "ConfigMap", metadata = { name = "router", namespace = "sizing" },
            data = { names = join(query["infra"].names, " "), first = query["infra"].items[0].kind },
          }
        }
        for node in NODES { label "${node}" { node = node, key = "sizing", value = "infra" } }
        "#
        .replace("NODES", nodes)
    };
    assert_eq!(
        bench.converge(&states("[]")).ok().status("router"),
        "skipped"
    );
    for (nodes, names) in [
        (r#"["sizing-2"]"#, "sizing-2"),
        (r#"["sizing-2", "sizing-1"]"#, "sizing-1 sizing-2"),
    ] {
        let plan = bench.plan(&states(nodes)).ok();
        assert_eq!(plan.resource("router")["certain"], false);
        plan.was_true_of(&bench.converge(&states(nodes)).ok());
        assert_eq!(
            get("/api/v1/namespaces/sizing/configmaps/router")["data"],
            json!({ "names": names, "first": "Node" })
        );
        let requests = bench.requests(|| drop(bench.converge(&states(nodes)).idle()));
        assert!(
            requests
                .iter()
                .all(|request| !request.starts_with("patch") || request.contains("dryRun=All"))
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_a_query_reads_from_a_secret_stays_secret() {
    let bench = Bench::new("peek").with_namespace();
    create(
        "/api/v1/namespaces/peek/secrets",
        &json!({ "metadata": { "name": "peeked" }, "stringData": { "k": "canary" } }),
    );
    let states = r#"
        query "s" { kind = "secrets", namespace = "*", field_selector = "metadata.name=peeked" }
        query "roles" { kind = "clusterroles.rbac.authorization.k8s.io", field_selector = "metadata.name=view" }
        file "/copy" { content = base64_decode(query["s"].items[0].data.k) }
        file "/roles" { content = join(query["roles"].names, ",") }
    "#;
    let output = bench.output(states);
    assert_has(&output, &["/copy"]);
    assert!(!output.contains("canary"), "{output}");
    assert_eq!(
        bench.host.sh("cat /copy /roles; stat -c %a /copy"),
        "canaryview600\n"
    );
}

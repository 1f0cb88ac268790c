//! Rolling back and pruning in Kubernetes, with kubectl as the judge.

use kst_testkit::Project;
use kst_testkit::lab::Lab;

use crate::history::{prune, roll_back};

const HOST: &str = "web1";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn marks_go_back_and_only_what_was_created_is_pruned() {
    let lab = Lab::new();
    let (cluster, host, project) = (lab.cluster(), lab.light_host(HOST), Project::in_lab(&lab));
    cluster.grant_admin(&host);
    cluster.add_node(HOST);
    cluster.kubectl(&["label", "node", HOST, "zone=a", "old=yes"]);
    cluster.kubectl(&["create", "configmap", "theirs"]);
    let restate = |states: &str| project.states(format!("project \"shop\"\n{states}"));
    let marks = || {
        let path = "jsonpath={.metadata.labels.zone}/{.metadata.labels.old}/{.metadata.labels.new}/\
                    {.spec.taints[?(@.key=='gpu')].effect}";
        cluster.kubectl(&["get", "node", HOST, "-o", path])
    };
    let states = r#"label "zone" { value = "b" }
        label "old" { ensure = "absent" }
        label "new" { value = "yes" }
        taint "gpu" { effect = "NoSchedule" }"#;

    restate(states).converge(HOST).ok();
    assert_eq!(marks(), "b//yes/NoSchedule");
    cluster.kubectl(&["label", "--overwrite", "node", HOST, "zone=c"]);
    assert!(
        project
            .report(&["rollback", HOST])
            .error("label[zone]")
            .contains("has changed since")
    );
    cluster.kubectl(&["label", "--overwrite", "node", HOST, "zone=b"]);
    roll_back(&project, HOST);
    assert_eq!(marks(), "a/yes//");

    let objects = |name: &str, maps: &str| {
        let map = r#"{ apiVersion = "v1", kind = "ConfigMap", metadata = { name = name } }"#;
        format!(r#"object "{name}" {{ manifest = [{map} for name in {maps}] }}"#)
    };
    let namespace = r#"object "space" { manifest = { apiVersion = "v1", kind = "Namespace", metadata = { name = "space" } } }"#;
    restate(
        &[
            states,
            namespace,
            &objects("maps", r#"["theirs", "one", "two"]"#),
        ]
        .join("\n"),
    )
    .converge(HOST)
    .ok();
    let renamed = r#"label "renamed" { key = "new", value = "yes", kubeconfig = "/etc/kubernetes/admin.conf" }"#;
    let pruned = prune(
        restate(&[renamed, &objects("other", r#"["two"]"#)].join("\n")),
        HOST,
    );
    assert_eq!(pruned.status("object[space]"), "skipped");
    assert_eq!(marks(), "b//yes/");
    assert_eq!(
        cluster.kubectl(&["get", "configmaps", "-o", "name"]),
        "configmap/theirs\nconfigmap/two\n"
    );
    assert_eq!(
        cluster.kubectl(&[
            "get",
            "namespace",
            "space",
            "-o",
            "jsonpath={.status.phase}"
        ]),
        "Active"
    );
}

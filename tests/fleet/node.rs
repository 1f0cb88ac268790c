//! `states/node` on a fresh host: a file, a certificate, a kubeconfig, a service and a label, judged by the real parts.

use kst_testkit::Project;
use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Authority, Cluster, Lab};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_fresh_host_reaches_its_state_and_each_drift_is_repaired_alone() {
    let (lab, authority) = (Lab::new(), Authority::generate("kubernetes"));
    let host = lab.host("web1");
    let cluster = Cluster::builder()
        .ca(&authority.cert, &authority.key)
        .start(&lab);
    cluster.add_node("web1");
    host.add_program("kubectl");
    host.write("/etc/kubernetes/pki/ca.crt", &authority.cert);
    host.write("/etc/kubernetes/pki/ca.key", &authority.key);
    host.sh("chmod 600 /etc/kubernetes/pki/ca.key");
    let project =
        Project::in_lab(&lab).with_args(&["--set", &format!("api_server={}", cluster.server())]);
    project.copy("states/node");
    let states = std::fs::read_to_string(project.path("site.kst")).unwrap();

    let role = || {
        cluster.kubectl(&[
            "get",
            "node",
            "web1",
            "-o",
            "jsonpath={.metadata.labels.role}",
        ])
    };
    let starts = || host.sh("journalctl --sync; journalctl -u greeter -o cat | grep -c ^Started");
    let snapshot = || {
        host.sh(&format!(
            "{}; {}; systemctl show greeter -p MainPID",
            tree_listing("/etc/greeter"),
            tree_listing("/etc/kubernetes")
        )) + &role()
    };
    Contract::new(&project, "web1", states, snapshot)
        .holds(|| {
            host.sh("cd /etc/greeter; openssl verify -x509_strict -CAfile /etc/kubernetes/pki/ca.crt client.crt");
            assert!(host.sh("kubectl --kubeconfig /etc/greeter/kubeconfig auth whoami").contains("greeter:web1"));
            host.sh("systemctl is-active greeter && systemctl is-enabled greeter");
            assert_eq!(role(), "greeter");
        })
        .run();

    let (file, kubeconfig, service) = (
        "file[/etc/greeter/greeter.env]",
        "kubeconfig[/etc/greeter/kubeconfig]",
        "service[greeter]",
    );
    let drifts: [(&str, &[&str], usize); 5] = [
        (
            "echo edited >> /etc/greeter/greeter.env",
            &[file, service],
            1,
        ),
        (
            "rm /etc/greeter/client.crt",
            &["cert[greeter]", kubeconfig, service],
            1,
        ),
        (
            "kubectl --kubeconfig /etc/greeter/kubeconfig config set-context --current --user nobody",
            &[kubeconfig, service],
            1,
        ),
        ("systemctl stop greeter", &[service], 1),
        (
            "kubectl --kubeconfig /etc/greeter/kubeconfig label --overwrite node web1 role=other",
            &["label[role]"],
            0,
        ),
    ];
    for (damage, repaired, restarts) in drifts {
        host.sh(damage);
        let before: usize = starts().trim().parse().unwrap();
        let plan = project.plan("web1").ok();
        let converge = project.converge("web1").ok();
        plan.was_true_of(&converge);
        assert_eq!(converge.changed(), repaired, "after {damage}");
        assert_eq!(
            starts().trim(),
            (before + restarts).to_string(),
            "after {damage}"
        );
        project.converge("web1").idle();
    }
}

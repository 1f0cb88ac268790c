//! Masters and nodes that come and go.

use kst_testkit::assert_has;

use super::site::{CONVERGE, ETCDCTL, On, Site};

const CORE: &str = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn membership_follows_the_inventory() {
    let mut site = Site::new(On::Hosts, &["m1", "m2", "m3", "w1"]);
    site.project.file(
        "group_vars/masters.yml",
        "api: { shutdown-delay-duration: 0s }",
    );
    site.sh("w1", "mkdir -p /run/systemd/resolve; echo nameserver 10.77.0.1 >/run/systemd/resolve/resolv.conf");
    site.inventory("m1", "w1", "");
    site.run(&CONVERGE);
    site.log_in("m1");
    let resolver =
        |node: &str| site.kubectl(&format!("get --raw /api/v1/nodes/{node}/proxy/configz"));
    assert_has(
        &resolver("w1"),
        &[r#""resolvConf":"/run/systemd/resolve/resolv.conf""#],
    );
    assert_has(&resolver("m1"), &[r#""resolvConf":"/etc/resolv.conf""#]);

    two_masters_join_and_restart_no_other(&site);
    a_node_leaves(&site);
    the_others_sign_and_keep_the_quorum_while_the_first_is_down(&mut site);
    a_dead_master_and_a_live_one_leave(&site);
}

fn two_masters_join_and_restart_no_other(site: &Site) {
    let before = site.starts("m1 w1", CORE);
    site.inventory("m1 m2 m3", "w1 m2", "");
    let plan = site.project.plan("all").ok();
    assert_has(
        &plan.resource("etcd_member[main] at m3").to_string(),
        &["joins as a learner"],
    );
    let joined = site.run(&CONVERGE);
    plan.was_true_of(&joined);
    assert_eq!(joined.attributes("etcd_member[main voter] at m2"), ["role"]);
    assert_eq!(site.members("m1"), "m1 m2 m3");
    assert_eq!(site.starts("m1 w1", CORE), before);
}

fn a_node_leaves(site: &Site) {
    site.inventory("m1 m2 m3", "w1 m2", "w1");
    site.run(&CONVERGE);
    assert_eq!(site.get("nodes", ".metadata.name"), "m1 m2 m3");
    assert_eq!(site.sh("w1", "pgrep -x 'kubelet|kube-proxy|coredns' || find /etc/kubernetes -type f ! -name config.yaml"), "");
    site.run(&CONVERGE).idle();
    site.inventory("m1 m2 m3", "m2", "");
}

fn the_others_sign_and_keep_the_quorum_while_the_first_is_down(site: &mut Site) {
    site.power_off("m1");
    site.sh("m3", "rm /etc/kubernetes/node/kubelet-server.crt");
    let report = site.project.converge("all");
    assert_eq!(report.host("m1")["status"], "unreachable");
    assert_eq!(
        report.changed(),
        ["cert[kubelet-server] at m3", "service[kubelet] at m3"],
        "{report}"
    );
    site.sh(
        "m3",
        "cd /etc/kubernetes/node; openssl verify -CAfile ca.crt kubelet-server.crt",
    );

    let before = site.starts("m2 m3", "etcd");
    let flag = "etcd={snapshot-count: 5000}";
    let report = site.project.report(&[
        "converge",
        "m2",
        "--set",
        flag,
        "--ignore-down",
        "--only",
        "service[etcd]",
    ]);
    assert_has(
        report.error("etcd_quorum"),
        &["cannot spare m2", "needs 2 of its 3 voters"],
    );
    assert_eq!(site.starts("m2 m3", "etcd"), before);
}

fn a_dead_master_and_a_live_one_leave(site: &Site) {
    site.inventory("m1 m2 m3", "m2", "m3");
    let refused = site.project.plan("m2");
    assert_has(
        &refused.resource("etcd_member[m3 leaves]").to_string(),
        &["cannot let m3 leave"],
    );

    site.inventory("m1 m2 m3", "m2", "m1");
    site.run(&["converge", "m2", "m3"]);
    site.log_in("m2");
    assert_eq!(
        (site.members("m2"), site.get("nodes", ".metadata.name")),
        ("m2 m3".into(), "m2 m3".into())
    );

    site.inventory("m2 m3", "m2", "m3");
    site.run(&CONVERGE);
    assert_eq!(
        (site.members("m2"), site.get("nodes", ".metadata.name")),
        ("m2".into(), "m2".into())
    );
    site.sh("m2", &format!("{ETCDCTL} put /still working"));
    site.run(&CONVERGE).idle();
}

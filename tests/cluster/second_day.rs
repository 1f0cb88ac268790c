//! Upgrading a cluster, rotating its CA, replacing a master and restoring etcd.

use kst_testkit::{assert_has, eventually};

use super::first_day;
use super::site::{CONVERGE, NEWER, OLDER, On, Site};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_cluster_runs_pods_and_refuses_wrong_versions() {
    let site = first_day::build(On::Hosts);
    first_day::pods_reach_each_other(&site);
    first_day::defaults_are_secure(&site);
    wrong_versions_are_refused(&site);
    a_drain_waits_for_the_controllers(&site);
}

/// Without them, a Service keeps the addresses of evicted pods.
fn a_drain_waits_for_the_controllers(site: &Site) {
    let controllers = |verb: &str| {
        for master in ["m1", "m2", "m3"] {
            site.sh(master, &format!("systemctl {verb} kube-controller-manager"));
        }
    };
    let nodes = || site.get("pods -l app=web", ".spec.nodeName");
    let before = nodes();
    let node = before.split(' ').next().unwrap();
    let drain = |seconds: u32| format!("kube-drain begin {node} {seconds} kubectl");
    controllers("stop");
    assert_has(
        &site.sh("m1", &format!("! {} 2>&1", drain(1))),
        &["no controller manager is at work"],
    );
    assert_eq!(
        site.get("pods -l app=web", ".metadata.deletionTimestamp"),
        ""
    );
    controllers("start");
    site.sh("m1", &drain(180));
    assert!(!nodes().contains(node));
}

pub fn wrong_versions_are_refused(site: &Site) {
    let project = &site.project;
    let plan = |target: &str, version: &str| {
        _ = std::os::unix::fs::symlink("etcd", project.path(&format!("programs/{version}")));
        let report = project.report(&["plan", target, "--set", &format!("version='{version}'")]);
        assert!(report.code == 1 && report.changed().is_empty(), "{report}");
        report
    };
    assert_has(
        plan("all", "1.35.0").error("check[no skipped version] at m1"),
        &["upgrade to 1.34 first"],
    );
    assert_has(
        plan("all", "1.32.9").error("check[no downgrade] at w1"),
        &["would be a downgrade"],
    );
    assert_has(
        plan("w1", "1.34.0").error("API server of m2"),
        &["but not newer"],
    );

    let ancient = "{ apiVersion: v1, kind: Node, metadata: { name: ancient }, status: { nodeInfo: { kubeletVersion: v1.30.1 } } }";
    site.try_kubectl("create --validate=false -f -", &format!("---\n{ancient}"))
        .unwrap();
    assert_has(
        plan("all", "1.34.0").error("check[no node left behind] at m1"),
        &["ancient (v1.30.1)"],
    );
    site.kubectl("delete node ancient");

    let site_text = include_str!("site.kst");
    project.states(site_text.replace(
        "  masters =",
        "  service_cidrs = [\"10.100.0.0/16\"], masters =",
    ));
    assert_has(
        project
            .plan("all")
            .error("check[main service network] at m1"),
        &["in 10.96.0.0/12, and cannot move"],
    );
    project.states(site_text);
}

pub fn upgrade(site: &mut Site) {
    let before = site.get("pods -l app=web", ".metadata.name");
    let version = site.choose_version(NEWER);
    site.serving("the upgrade", |site| {
        site.kill_at(&CONVERGE, "runs a step of `last`", 2);
        assert_eq!(site.get("nodes", ".spec.unschedulable"), "true");
        let plan = site.project.plan("all").ok();
        plan.was_true_of(&site.run(&CONVERGE));
    });
    assert_eq!(
        site.get("nodes", ".status.nodeInfo.kubeletVersion"),
        vec![format!("v{version}"); 4].join(" ")
    );
    assert_eq!(site.get("nodes", ".spec.unschedulable"), "");
    assert_has(&site.kubectl("get --raw /version"), &[&version]);
    let after = site.get("pods -l app=web", ".metadata.name");
    assert!(
        before.split(' ').all(|pod| !after.contains(pod)),
        "not every node was drained"
    );
    site.sh(
        "m3",
        "etcdctl snapshot status /var/backups/etcd/upgrade-*.db",
    );
    site.run(&CONVERGE).idle();

    site.choose_version(OLDER);
    assert_has(
        site.project.plan("m1").error("check[no downgrade]"),
        &[&version],
    );
    site.choose_version(NEWER);
    site.kubectl("rollout status deployment/web --timeout 15m");
}

pub fn upgrade_etcd(site: &mut Site) {
    let others = |site: &Site| site.starts("m1 m2 m3", "kube-apiserver kubelet");
    let before = others(site);
    site.choose_newer_etcd();
    site.serving("the upgrade of etcd", |site| _ = site.run(&CONVERGE));
    assert_eq!(others(site), before);
    eventually("all members have agreed on the new version", || {
        let metrics = site.sh("m2", "curl -fsS 127.0.0.1:2381/metrics");
        metrics.contains(r#"etcd_cluster_version{cluster_version="3.5"} 1"#)
    });
    site.sh(
        "m3",
        "etcdctl snapshot status /var/backups/etcd/upgrade-*.db",
    );
}

pub fn rotate_ca(site: &mut Site) {
    let authority = |site: &Site| site.sh("w1", "cat /etc/kubernetes/node/ca.crt");
    let (old, rotate) = (authority(site), ["certs", "rotate-ca", "main", "all"]);
    site.serving("the rotation", |site| {
        // The second restart of the second stage.
        site.kill_at(&rotate, "starting a job with service[kube-apiserver]", 5);
        site.project.kst(&rotate).unwrap();
    });
    let new = authority(site);
    assert!(new != old && new.matches("BEGIN").count() == 1);
    site.log_in("m1");
    first_day::pods_reach_each_other(site);
}

pub fn replace_first_master(site: &mut Site) {
    let core = |site: &Site| site.starts("m2 m3", "etcd kube-apiserver kubelet");
    let before = core(site);
    site.serving("the replacement", |site| {
        // As a shutdown would.
        site.sh(
            "m1",
            "systemctl stop kube-scheduler kube-controller-manager kube-apiserver etcd",
        );
        site.power_off("m1");
        site.boot("m1");
        site.inventory("m1 m2 m3", "m2 m3 w1", "");
        site.kill_at(&CONVERGE, "starting a job with service[etcd]", 1);
        site.run(&CONVERGE);
    });
    assert_eq!(site.members("m1"), "m1 m2 m3");
    assert_eq!(core(site), before);
    site.log_in("m1");
    assert_eq!(
        site.kubectl("get secret token -o jsonpath={.data.value} | base64 -d"),
        "in-the-clear"
    );
    site.run(&CONVERGE).idle();
}

/// Follows the guide.
pub fn restore(site: &Site) {
    let saved = "for _ in 1 2 3; do sleep 1; systemctl start etcd-snapshot; done; ls /var/backups/etcd/scheduled-*";
    let saved = site.sh("m2", saved);
    let [_, newest] = Vec::from_iter(saved.lines())[..] else {
        panic!("it has kept {saved}")
    };
    let mut scp = site.lab.command("scp");
    scp.arg("-F")
        .arg(site.lab.ssh_config())
        .arg(format!("{}:{newest}", site.address("m2")));
    kst_testkit::Outcome::of(scp.arg(site.lab.path().join("snapshot.db")), b"").unwrap();
    site.kubectl("delete secret token");

    for script in [
        "systemctl kill -s KILL kube-apiserver; systemctl stop kube-apiserver",
        "systemctl stop etcd; rm -r /var/lib/etcd",
    ] {
        ["m1", "m2", "m3"]
            .iter()
            .for_each(|master| _ = site.sh(master, script));
    }
    assert_has(
        site.project
            .plan("all")
            .error("check[etcd has its data] at m1"),
        &["give `restore` a snapshot"],
    );

    let has_etcdutl = site.project.path("programs/etcd/etcdutl").exists();
    let program = if has_etcdutl {
        ""
    } else {
        ", program: etcdctl"
    };
    let snapshot = format!(
        "restore={{snapshot: {}{program}}}",
        site.lab.path().join("snapshot.db").display()
    );
    site.run(&["converge", "all", "--set", &snapshot]);
    assert_eq!(site.members("m3"), "m1 m2 m3");
    assert_eq!(
        site.kubectl("get secret token -o jsonpath={.data.value} | base64 -d"),
        "in-the-clear"
    );
    site.kubectl("scale deployment/web --replicas 3");
    site.kubectl("rollout status deployment/web --timeout 15m");
    site.run(&CONVERGE).idle();
}

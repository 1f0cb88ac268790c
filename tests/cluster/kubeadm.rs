//! `std/kubeadm`, `kst certs renew` and `kst adopt` on masters that the real kubeadm made, with real static pods.

use kst_testkit::lab::{HOST_PROGRAMS, Host, Lab};
use kst_testkit::{Project, assert_has, eventually};

const SITE: &str = r#"import "std/kubeadm" as kubeadm
kubeadm.certificates "main" { super_admin = true }"#;
const PODS: &str = "etcd kube-apiserver kube-controller-manager kube-scheduler";

/// Each is a cluster of its own, which is all one to their turns.
fn start(master: &Host) {
    master.sh(include_str!("host.sh"));
    master.configure_podman();
    master.sh(&format!(
        "set -- {}\n{}",
        master.address(),
        include_str!("kubeadm.sh")
    ));
}

fn is_ready(master: &Host) -> bool {
    let kubectl = format!("{HOST_PROGRAMS}/kubectl --kubeconfig /etc/kubernetes/super-admin.conf");
    master
        .try_sh(&format!(
            "{kubectl} get --raw /readyz; ss -Hltn | grep -c ':1025[79] ' | grep 2"
        ))
        .success()
}

/// The subject and names of each certificate that is no CA, with its serial number.
fn certificates(master: &Host) -> Vec<(String, String)> {
    let listing = master.sh(
        "cd /etc/kubernetes
         show() { openssl x509 -noout -serial -subject -pubkey -ext subjectAltName,extendedKeyUsage | xargs -d '\n'; }
         for file in $(find pki -name '*.crt' ! -name '*ca.crt' | sort); do show <$file; done
         for file in admin super-admin controller-manager scheduler; do
             sed -n 's/.*client-certificate-data: //p' $file.conf | tr -d '\"' | base64 -d | show
         done",
    );
    let sorted = |text: &str| {
        let mut words: Vec<_> = text
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .collect();
        words.sort();
        words.join(" ")
    };
    let parts = listing.lines().map(|line| line.split_once(' ').unwrap());
    parts
        .map(|(serial, rest)| (serial.to_owned(), sorted(rest)))
        .collect()
}

/// The start of each static pod, in ticks of the kernel that all hosts share.
fn starts(master: &Host) -> Vec<u64> {
    let ticks = master.sh(&format!(
        "for pod in {PODS}; do cut -d' ' -f22 /proc/$(pgrep -f \"^$pod \")/stat; done"
    ));
    ticks.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn its_certificates_are_taken_over_unchanged_and_renewed_in_turn() {
    let lab = Lab::new();
    let (masters, project) = (lab.hosts(["m1", "m2"]), Project::in_lab(&lab));
    masters.iter().for_each(start);
    eventually("the control planes are up", || masters.iter().all(is_ready));
    project.file("inventory.ini", "m1\nm2\n").states(SITE);

    let digests = || {
        masters
            .each_ref()
            .map(|it| it.sh("find /etc/kubernetes -type f -printf '%p %m %T@\\n' | sort"))
    };
    let (files, old, started) = (
        digests(),
        certificates(&masters[0]),
        masters.each_ref().map(starts),
    );
    project.plan("all").idle();
    project.converge("all").idle();
    assert_eq!(digests(), files);
    assert_has(
        &project.kst(&["certs", "m1"]).unwrap(),
        &[
            "kubeconfig_cert[/etc/kubernetes/scheduler.conf]",
            "14 certificates",
        ],
    );

    let plan = project.report(&["certs", "renew", "all", "--plan"]).ok();
    assert_eq!(digests(), files);
    plan.was_true_of(&project.report(&["certs", "renew", "all"]).ok());
    assert!(masters.iter().all(is_ready));
    let new = certificates(&masters[0]);
    assert_eq!(new.len(), 11);
    for ((old_serial, old_rest), (new_serial, new_rest)) in old.iter().zip(&new) {
        assert_ne!(old_serial, new_serial);
        assert_eq!(old_rest, new_rest);
    }
    let mut restarted = masters.each_ref().map(starts);
    restarted.sort();
    assert!(
        restarted.concat().is_sorted(),
        "one pod after the other: {restarted:?}"
    );
    assert!(
        started
            .concat()
            .iter()
            .all(|start| *start < restarted[0][0])
    );
    project.converge("all").idle();

    what_is_adopted_outlasts_a_renewal_by_kubeadm(&lab, &masters[0]);
}

fn what_is_adopted_outlasts_a_renewal_by_kubeadm(lab: &Lab, master: &Host) {
    let project = Project::in_lab(lab);
    let adopt = |kind: &str, path: &str| {
        project
            .states("")
            .kst(&["adopt", "m1", kind, &format!("/etc/kubernetes/{path}")])
            .unwrap()
    };
    let (client, config) = (
        adopt("cert", "pki/apiserver-etcd-client.crt"),
        adopt("kubeconfig", "admin.conf"),
    );
    assert_has(&client, &[r#"ca["etcd/ca"]"#]);
    assert_has(&config, &["kubeconfig_cert", r#"ca["pki/ca"]"#]);
    let file = adopt("file", "pki/apiserver.crt");
    project.states(client + &config + &file).plan("m1").idle();

    master.sh(&format!("{HOST_PROGRAMS}/kubeadm certs renew all"));
    project.converge("m1").idle();

    project.states(r#"kubeconfig "/etc/kubernetes/scheduler.conf" { exclusive = false }"#);
    assert_has(
        &project.kst(&["certs", "m1"]).unwrap(),
        &["CN=system:kube-scheduler", "1 certificate"],
    );
}

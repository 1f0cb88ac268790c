//! The whole life of a cluster. Run it with `--nocapture` to see the times and the counts of requests.

use std::sync::Mutex;

use kst_testkit::Project;
use kst_testkit::lab::{self, Lab};

use crate::cluster::site::On;
use crate::cluster::{first_day, second_day};
use crate::identity::custody::Recording;

/// Four emulated guests take all the processor time there is.
static GUESTS: Mutex<()> = Mutex::new(());

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn guests_become_a_cluster_that_serves_through_an_upgrade_and_a_rotation() {
    let _alone = GUESTS.lock();
    let mut site = first_day::build(On::Guests);
    first_day::pods_reach_each_other(&site);
    first_day::defaults_are_secure(&site);
    let kernel = "lsmod | grep -c '^br_netfilter '; sysctl -n net.ipv4.ip_forward; systemctl show -P LoadState swap.target";
    assert_eq!(site.sh("w1", kernel), "1\n1\nmasked\n");
    first_day::router_and_webhook_answer(&site);
    second_day::upgrade(&mut site);
    second_day::rotate_ca(&mut site);
}

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn guests_serve_through_a_replacement_and_are_restored() {
    let _alone = GUESTS.lock();
    let mut site = first_day::build(On::Guests);
    second_day::replace_first_master(&mut site);
    second_day::restore(&site);
}

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn hosts_serve_through_an_upgrade() {
    let mut site = first_day::build(On::Hosts);
    second_day::upgrade(&mut site);
    first_day::router_and_webhook_answer(&site);
}

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn hosts_with_a_newer_etcd_serve_through_a_rotation_and_a_replacement_and_are_restored() {
    let mut site = first_day::build(On::Hosts);
    second_day::upgrade_etcd(&mut site);
    second_day::rotate_ca(&mut site);
    second_day::replace_first_master(&mut site);
    second_day::restore(&site);
}

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn no_key_of_a_control_plane_passes_through_the_controller() {
    let lab = Lab::new();
    let hosts = lab.hosts(["m1", "m2", "m3", "w1"]);
    let project =
        Project::in_lab(&lab).with_args(&["--set", "cluster.stopped=[kubelet, kube-proxy]"]);
    let (project, mut recording) = Recording::of(project);
    project.copy("states/control-plane");
    std::os::unix::fs::symlink(lab::programs(), project.path("programs")).unwrap();
    project.converge("all").ok();
    project.converge("all").idle();
    recording.note_keys(&hosts);
    project.kst(&["certs", "renew", "all"]).unwrap();
    project.kst(&["certs", "rotate-ca", "main", "all"]).unwrap();
    recording.note_keys(&hosts);
    assert!(!recording.shows_a_key(20));
}

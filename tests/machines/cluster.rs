//! The whole life of a cluster. Run it with `--nocapture` to see the times and the counts of requests.

use crate::cluster::site::On;
use crate::cluster::{first_day, second_day};

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn guests_become_a_cluster_that_serves_through_its_second_day() {
    let mut site = first_day::build(On::Guests);
    first_day::pods_reach_each_other(&site);
    first_day::defaults_are_secure(&site);
    let kernel = "lsmod | grep -c '^br_netfilter '; sysctl -n net.ipv4.ip_forward; systemctl show -P LoadState swap.target";
    assert_eq!(site.sh("w1", kernel), "1\n1\nmasked\n");
    first_day::router_and_webhook_answer(&site);
    second_day::upgrade(&mut site);
    second_day::rotate_ca(&mut site);
    second_day::replace_first_master(&mut site);
    second_day::restore(&site);
}

#[test]
#[ignore = "needs the lab: run tests/run machines"]
fn hosts_serve_through_a_rotation_and_a_replacement_and_are_restored() {
    let mut site = first_day::build(On::Hosts);
    second_day::rotate_ca(&mut site);
    second_day::replace_first_master(&mut site);
    second_day::restore(&site);
}

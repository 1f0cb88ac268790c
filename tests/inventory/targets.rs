//! Choosing hosts: patterns, destinations and shards.

use std::sync::Arc;

use kst_core::HostName;
use kst_eval::Fleet;
use kst_inventory::Shard;
use kst_testkit::assert_has;
use serde_json::json;

use crate::inventory::site::{Site, joined, strings};

const INVENTORY: &str = "[web]\nw[1:3]\n[db]\nd1\n[prod]\nw1\nd1\n[none]\n";

#[test]
fn patterns_unite_intersect_and_exclude() {
    let site = Site::ini(INVENTORY);
    let cases: &[(&[&str], &str)] = &[
        (&["all"], "w1 w2 w3 d1"),
        (&["web:!w3"], "w1 w2"),
        (&["web:&prod", "db"], "w1 d1"),
        (&["all", "!w2"], "w1 w3 d1"),
        (&["!web"], "d1"),
        (&["d1", "w?", "w1"], "d1 w1 w2 w3"),
        (&["web[1:]"], "w2 w3"),
        (&["web[0:0],web[-1]"], "w1 w3"),
        (&["web:none:!canary*"], "w1 w2 w3"),
    ];
    for (targets, hosts) in cases {
        assert_eq!(site.select(targets).unwrap(), *hosts, "{targets:?}");
    }
}

#[test]
fn an_empty_target_never_means_all() {
    let site = Site::ini(INVENTORY);
    for target in ["", " ", ",", ":", "!", "all:!", "all:&", ":!w1", ",!w1"] {
        assert_has(&site.select(&[target]).unwrap_err(), &["empty"]);
        assert_has(&site.select(&["w1", target]).unwrap_err(), &["empty"]);
    }
    assert_has(&site.select(&[]).unwrap_err(), &["no target"]);
}

#[test]
fn what_matches_nothing_is_an_error() {
    let site = Site::ini(INVENTORY);
    for target in [
        "none", "x*", "web:&db", "web[7]", "web[-9]", "~^z", "all:!all",
    ] {
        assert_has(
            &site.select(&["d1", target]).unwrap_err(),
            &["matches no host"],
        );
    }
    assert_has(
        &site.select(&["all:!wbe"]).unwrap_err(),
        &["no host or group `wbe`", "did you mean `web`"],
    );
    assert_has(&site.select(&["~("]).unwrap_err(), &["no valid pattern"]);
    assert_has(
        &Site::new(&[]).select(&["all"]).unwrap_err(),
        &["no inventory"],
    );
}

#[test]
fn a_name_of_both_a_host_and_a_group_is_not_guessed() {
    assert_eq!(Site::ini("[db]\ndb\n").select(&["db"]).unwrap(), "db");
    let site = Site::ini("[db]\ndb\nother\n");
    assert_has(
        &site.select(&["db"]).unwrap_err(),
        &["both a host and a group"],
    );
    assert_eq!(site.select(&["db[0:]"]).unwrap(), "db other");
}

#[test]
fn a_destination_joins_the_fleet_under_its_bare_name() {
    let site = Site::new(&[
        ("group_vars/all.yml", "a: 1"),
        ("host_vars/10.0.0.5.yml", "b: 2"),
    ]);
    let mut inventory = site.load();
    assert!(inventory.groups()["all"].is_empty());
    let targets = [
        "local",
        "deploy@10.0.0.5",
        "ssh://web1:2222",
        "root@2001:db8::1",
        "ssh://[fe80::1]:22",
        "x,y",
    ];
    let hosts = inventory.select(&strings(&targets)).unwrap();
    assert_eq!(
        joined(&hosts),
        "local 10.0.0.5 web1 2001:db8::1 fe80::1 x y"
    );
    assert_eq!(inventory.groups()["all"], hosts);
    let inventory = Arc::new(inventory);
    assert_eq!(
        inventory.clone().address(&hosts[1]).unwrap(),
        "10.0.0.5".into()
    );
    assert_eq!(
        kst_data::json::to_serde(&inventory.vars(&hosts[1]).unwrap()).unwrap(),
        json!({"a": 1, "b": 2})
    );
}

#[test]
fn two_ports_of_one_address_are_two_hosts() {
    let mut inventory = Site::new(&[]).load();
    let hosts = inventory
        .select(&strings(&["ssh://box:2201", "ssh://box:2202"]))
        .unwrap();
    assert_eq!(joined(&hosts), "ssh://box:2201 ssh://box:2202");
    let inventory = Arc::new(inventory);
    assert_eq!(inventory.clone().address(&hosts[1]).unwrap(), "box".into());
    assert_has(
        &Site::ini(INVENTORY).select(&["a@w1", "b@w1"]).unwrap_err(),
        &["named twice"],
    );
}

#[test]
fn what_ssh_would_misread_is_no_target() {
    let site = Site::new(&[]);
    for target in [
        "-v",
        "-l@h",
        "u@-v",
        "ssh://-v",
        "a,-v",
        "u@",
        "@h",
        "ssh://h:0",
        "http://h",
        "a;b",
        "$(x)",
        "a b",
    ] {
        assert!(site.select(&[target]).is_err(), "{target}");
    }
    assert!(
        !site
            .select(&["ssh://u:canary@h"])
            .unwrap_err()
            .contains("canary")
    );
}

#[test]
fn a_slip_in_a_name_is_pointed_out() {
    let site = Site::ini(INVENTORY);
    let mut inventory = site.load();
    inventory.select(&strings(&["prdo"])).unwrap();
    assert_has(
        &site.show(&inventory.warnings()[0]),
        &["not in the inventory", "did you mean `prod`"],
    );
}

#[test]
fn shards_are_disjoint_covering_and_even() {
    let shards: Vec<Shard> = (1..=4)
        .map(|number| format!("{number}/4").parse().unwrap())
        .collect();
    let hosts: Vec<_> = (0..1000)
        .map(|number| HostName::new(format!("web{number}")))
        .collect();
    assert!(
        hosts
            .iter()
            .all(|host| shards.iter().filter(|shard| shard.contains(host)).count() == 1)
    );
    assert!(shards.iter().all(|shard| {
        (200..300).contains(&hosts.iter().filter(|host| shard.contains(host)).count())
    }));
}

#[test]
fn a_hosts_shard_is_fixed_by_its_name() {
    // The SHA-256 of "abc" starts with ba7816bf8f01cfea.
    let shard: Shard = format!("{}/1000", 0xba78_16bf_8f01_cfea_u64 % 1000 + 1)
        .parse()
        .unwrap();
    assert!(shard.contains(&HostName::new("abc")));
    for wrong in ["0/4", "5/4", "1/0", "1", "a/b", "", "-1/4"] {
        assert!(wrong.parse::<Shard>().is_err(), "{wrong}");
    }
}

//! Hosts share the work on a template, and each still gets what it would get alone.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::HostName;
use kst_core::value::Value;
use kst_eval::Evaluation;

use crate::language::site::{Loaded, Site, facts};

/// Long enough to be worth keeping.
const LISTING: &str = "{% for h in peers %}{{ h }} {{ h.address }} {{ h.vars.zone }}\n{% endfor %}";

fn site(passed: &str, template: &str) -> Site {
    Site::new(format!("file '/f' {{ content = template('t', {passed}) }}"))
        .file("t", template)
        .file("inventory.ini", "[a]\na[1:20] zone=a\n[b]\nb[1:20] zone=b")
        .file("group_vars/a.yml", "map: {x: 1, y: 2}")
        .file("group_vars/b.yml", "map: {y: 2, x: 1}")
}

fn evaluate(loaded: &Loaded, hosts: &[&str], known: bool) -> Vec<Evaluation> {
    let gathered = loaded
        .fleet
        .members()
        .keys()
        .map(|host| (host.clone(), facts(host.as_str())));
    let gathered = Arc::new(if known {
        gathered.collect()
    } else {
        HashMap::new()
    });
    hosts
        .iter()
        .map(|host| {
            loaded
                .program
                .evaluate(&HostName::new(*host), &loaded.fleet, &gathered)
        })
        .collect()
}

fn content(evaluation: &Evaluation) -> &Value {
    assert_eq!(evaluation.diagnostics, []);
    &evaluation.catalog.declarations[0]
        .attribute("content")
        .unwrap()
        .value
}

#[test]
fn each_host_gets_what_it_would_get_alone() {
    let hosts = ["a1", "b1", "a2", "b2"];
    // With the number of texts that are rendered for these four hosts.
    for (passed, head, renders) in [
        ("{ peers = hosts }", "", 1),
        ("{ peers = groups.b + groups.a }", "", 1),
        ("{ peers = groups[host.groups[0]] }", "", 2),
        ("{ peers = hosts }", "{{ vars.map | to_json }}", 2),
        ("{ peers = hosts }", "{{ host }}", 4),
        ("{ peers = [h for h in hosts if h != host] }", "", 4),
        (
            "{ peers = hosts, key = if host in groups.a { secret('k') } else { 'k' } }",
            "{{ key }}",
            1,
        ),
        (
            "{ peers = hosts, x = if host in groups.a { hosts[0] } else { { name = 'a1', address = 'a1', groups = ['a'] } } }",
            "{{ x }}",
            2,
        ),
    ] {
        let site = site(passed, &format!("{head}{LISTING}"));
        let together = evaluate(&site.load(), &hosts, true);
        for (host, shared) in hosts.iter().zip(&together) {
            assert_eq!(
                content(shared),
                content(&evaluate(&site.load(), &[host], true)[0]),
                "{host} {passed} {head}"
            );
        }
        let mut texts: Vec<_> = together
            .iter()
            .map(|it| content(it).as_str().unwrap().as_ptr())
            .collect();
        texts.sort();
        texts.dedup();
        assert_eq!(texts.len(), renders, "{passed} {head}");
    }
}

#[test]
fn every_host_wants_the_facts_and_sees_them_once_they_are_known() {
    let loaded = site(
        "{}",
        "{% for h in groups.b %}{{ h.facts.fqdn }} {% endfor %}",
    )
    .load();
    for evaluation in evaluate(&loaded, &["a1", "a2"], false) {
        assert!(content(&evaluation).holds_unknown());
        assert_eq!(evaluation.facts_wanted, loaded.fleet.groups()["b"]);
    }
    for evaluation in evaluate(&loaded, &["a2", "a1"], true) {
        assert!(
            content(&evaluation)
                .as_str()
                .unwrap()
                .starts_with("b1.example.com b2.example.com ")
        );
        assert_eq!(evaluation.facts_wanted, []);
    }
}

#[test]
fn a_secret_of_one_listed_host_makes_every_text_secret() {
    let site = Site::new("file '/f' { content = template('t') }")
        .file(
            "t",
            "{% for h in hosts %}{{ h.vars.ansible_become_pass }}{% endfor %}",
        )
        .file("inventory.ini", "a[1:40] ansible_become_pass=x");
    assert!(
        evaluate(&site.load(), &["a1", "a2"], true)
            .iter()
            .all(|it| content(it).is_secret())
    );
}

//! Hosts, groups, data and facts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use indexmap::IndexMap;
use kst_core::catalog::Applicability;
use kst_core::value::Value;
use kst_core::{Diagnostic, HostName};
use kst_eval::{Fleet, Member};
use kst_testkit::assert_has;

use crate::language::site::{Site, json, probe, probed, value};

#[test]
fn on_takes_hosts_lists_and_names() {
    let site = Site::new(
        r#"on groups.masters[0] { dir "/host" {} }
        on groups.workers { dir "/group" {} }
        on "w2" { dir "/name" {} }
        on "workers" { on ["m1", hosts["w1"]] { dir "/nested" {} } }
        on groups.masters + groups.workers { dir "/sum" {} }
        on [] { dir "/nobody" {} }"#,
    );
    assert_eq!(site.on("m1").ok().ids(), ["dir[/host]", "dir[/sum]"]);
    assert_eq!(
        site.on("w1").ok().ids(),
        ["dir[/group]", "dir[/nested]", "dir[/sum]"]
    );
    assert_eq!(
        site.on("w2").ok().ids(),
        ["dir[/group]", "dir[/name]", "dir[/sum]"]
    );
}

#[test]
fn on_takes_a_sum_of_strings_as_one_name() {
    let site = Site::new(
        "let groups_a = 'mas'\nlet groups_b = 'ters'\non groups_a + groups_b { dir '/a' {} }",
    );
    assert_eq!(site.ok().ids(), ["dir[/a]"]);
}

#[test]
fn a_host_has_fields_and_equals_its_name() {
    let expression = r#"[host.name, host.address, host.groups, [h.vars.zone for h in groups.workers], length(hosts),
        hosts["w1"].facts.fqdn, host == "m1", host in groups.workers, "w1" in groups.workers, hosts["w9"] ?? 0]"#;
    assert_eq!(
        value(expression),
        json(
            r#"["m1", "10.0.0.1", ["masters"], ["a", "b"], 3, "w1.example.com", true, false, true, 0]"#
        )
    );
}

#[test]
fn facts_are_wanted_only_of_the_hosts_whose_facts_are_read() {
    let wanted = |states: &str| Site::new(states).with_facts_of(&[]).ok().facts_wanted;
    assert_eq!(wanted("on 'w1' { dir \"/${facts.arch}\" {} }"), [""; 0]);
    assert_eq!(
        wanted("state s(n: Int = facts.cpus) {}\ns 'a' { n = 1 }"),
        [""; 0]
    );
    assert_eq!(wanted("state s(n: Int = facts.cpus) {}\ns 'a' {}"), ["m1"]);
    assert_eq!(
        wanted("file '/a' { content = join([h.facts.arch for h in groups.workers], ' ') }"),
        ["w1", "w2"]
    );
}

#[test]
fn both_sides_of_a_branch_on_a_missing_fact_are_possible() {
    let site = Site::new(
        r#"if facts.os.family == "debian" {
          file "/a" { content = "deb" }
        } else if facts.os.family == "redhat" {
          file "/a" { content = vars.only_on_redhat }
          dir "/b" {}
        } else {
          assert false, "unsupported"
        }
        dir "/b" { mode = "0700" }
        file "/c" { content = "${facts.cpus * 2}" }"#,
    );
    assert_eq!(site.ok().content("/c"), "8");
    let run = site.with_facts_of(&[]).ok();
    let footings = ["file[/a]", "dir[/b]", "file[/c]"].map(|id| run.get(id).applicability);
    assert_eq!(
        footings,
        [
            Applicability::Possible,
            Applicability::Certain,
            Applicability::Certain
        ]
    );
    assert!(run.attribute("file[/c]", "content").holds_unknown() && !run.catalog.incomplete);
}

#[test]
fn a_name_from_a_missing_fact_is_checked_and_left_out() {
    let states = r#"for ip in facts.addresses { cert "${ip}" { cert = "/c", key = "/k", ips = [ip] } }
        dir "${cert["192.0.2.1"].cert}.d" {}"#;
    let run = Site::new(states).with_facts_of(&[]).ok();
    assert!(run.ids().is_empty() && run.catalog.incomplete);
    assert_eq!(
        Site::new(states).ok().ids(),
        ["cert[192.0.2.1]", "dir[/c.d]"]
    );
    let site = Site::new(r#"dir "/${facts.hostname}" { mode = vars.mode }"#)
        .vars("mode: big")
        .with_facts_of(&[]);
    assert_has(&site.error(), &["must be a file mode"]);
}

#[test]
fn the_facts_have_the_type_that_stands_in_for_them() {
    let kst_core::value::Type::Record(fields) = kst_eval::facts_type() else {
        panic!("facts are a record")
    };
    let details = kst_system::facts::DETAILS.iter().map(|detail| detail.name);
    assert_eq!(
        probed(&probe(&format!(
            "keys(facts) + {:?}",
            Vec::from_iter(details)
        ))),
        fields.iter().map(|field| &*field.name).collect()
    );
}

/// Counts how often it is asked for the groups and for data.
struct Counting(Arc<dyn Fleet>, AtomicUsize);

impl Fleet for Counting {
    fn members(&self) -> &IndexMap<HostName, Member> {
        self.0.members()
    }

    fn groups(&self) -> &IndexMap<Arc<str>, Vec<HostName>> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.groups()
    }

    fn address(self: Arc<Self>, host: &HostName) -> Result<Value, Diagnostic> {
        self.0.clone().address(host)
    }

    fn vars(&self, host: &HostName) -> Result<Value, Diagnostic> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.vars(host)
    }
}

#[test]
fn groups_are_built_once_for_all_hosts_and_data_only_when_used() {
    let states =
        "on groups.workers { if host in groups.all { file '/a' { content = template('t') } } }";
    let site = Site::new(states)
        .file("t", "{{ host.name }}")
        .file("inventory.ini", "[workers]\nw[1:500]");
    let loaded = site.load();
    let counting = Arc::new(Counting(loaded.fleet.clone(), AtomicUsize::new(0)));
    let fleet: Arc<dyn Fleet> = counting.clone();
    for host in fleet.members().keys() {
        assert_eq!(
            loaded
                .program
                .evaluate(host, &fleet, &Arc::default())
                .catalog
                .declarations
                .len(),
            1
        );
    }
    assert_eq!(counting.1.load(Ordering::Relaxed), 1);
}

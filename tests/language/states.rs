//! Typed states.

use kst_core::ResourceId;
use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_testkit::assert_has;

use crate::language::site::{Site, json};

fn argument(ty: &str, given: &str) -> Site {
    Site::new(format!(
        "state s(p: {ty}) {{\n  output p = p\n}}\ns 'x' {{ p = {given} }}"
    ))
}

#[test]
fn types_accept_their_values() {
    for (ty, given, expected) in [
        ("Int(-1, 1)", "-1", "-1"),
        ("Port", "65535", "65535"),
        ("Path", "'/a//b/'", r#""/a/b""#),
        ("Url", "'https://[::1]:6443/x'", r#""https://[::1]:6443/x""#),
        ("List(Ip)", "['::1', '10.0.0.1']", r#"["::1", "10.0.0.1"]"#),
        ("Cidr", "'fd00::/108'", r#""fd00::/108""#),
        ("Mode", "'u=rwX'", r#""u=rwX""#),
        ("Pattern('a|b+')", "'bb'", r#""bb""#),
        ("Map(Bool)", "{ a = true }", r#"{"a": true}"#),
        ("String?", "null", "null"),
        ("Int | Enum('auto')", "'auto'", r#""auto""#),
        ("List(String)", "groups.workers", r#"["w1", "w2"]"#),
        (
            "{ a: Int, b: Int = 2, c: String? }",
            "{ a = 1, b = null }",
            r#"{"a": 1, "b": 2, "c": null}"#,
        ),
        (
            "List({ k: Enum('a') } | { k: Enum('b'), n: Int = 1 })",
            "[{ k = 'b' }]",
            r#"[{"k": "b", "n": 1}]"#,
        ),
    ] {
        assert_eq!(
            argument(ty, given).ok().catalog.instances[0].outputs["p"],
            json(expected),
            "{ty}"
        );
    }
    assert!(argument("Secret", "'x'").ok().catalog.instances[0].outputs["p"].is_secret());
    assert!(matches!(
        argument("Host", "'w1'").ok().catalog.instances[0].outputs["p"],
        Value::Host(_)
    ));
}

#[test]
fn types_refuse_other_values_where_they_were_given() {
    for (ty, given, complaint) in [
        ("Int(1, 64)", "60 + 5", "an int from 1 to 64"),
        ("Port", "0", "a port"),
        ("String", "1", "must be a string"),
        ("Bool", "'no'", "write `false`"),
        ("Duration", "30", "`30s`"),
        ("Path", "'a'", "absolute path"),
        ("Url", "'localhost:6443'", "scheme"),
        ("Ip", "'10.0.0.256'", "IP address"),
        ("Cidr", "'10.0.0.0/33'", "CIDR"),
        ("Pattern('a|b')", "'ab'", "fits 'a|b'"),
        ("Host", "'w9'", "no host has this name"),
        ("Ref(ca)", "file['/a']", "a reference to a `ca`"),
        ("Int | Bool", "'x'", "an int or a bool"),
        (
            "Map(List({ port: Port }))",
            "{ a = [{ port = 1 }, { port = 0 }] }",
            "`p.a[1].port` must be a port",
        ),
        ("String | { a: Int }", "{}", "needs the field `a`"),
    ] {
        assert_has(
            &argument(ty, given).error(),
            &[complaint, "site.kst:4", "declared here"],
        );
    }
}

#[test]
fn defaults_build_on_earlier_parameters_the_name_and_facts() {
    let run = Site::new(
        r#"type Size = Int(1, 64)
        daemon "a" { workers = null }
        daemon "b" { workers = 1, home = "/opt" }
        state daemon(workers: Size = facts.cpus, home: Path = "/srv/${name}", log: Path = "${home}/log") {
          file "${log}" { content = "${workers} ${ensure} ${late}" }
        }
        let late = "!""#,
    )
    .ok();
    assert_eq!(
        [run.content("/srv/a/log"), run.content("/opt/log")],
        ["4 present !", "1 present !"]
    );
}

#[test]
fn a_state_does_not_see_its_callers_bindings() {
    assert_has(
        &Site::new("state s() { dir '/a' { owner = x } }\nfor x in ['a'] { s 'n' {} }").error(),
        &["unknown name `x`"],
    );
}

#[test]
fn resources_inherit_from_the_uses_around_them() {
    let run = Site::new(
        r#"state inner() {
          dir "/inherits" {}
          dir "/own" { ensure = "present", when = true, timeout = 1s, requires = [dir["/c"]] }
        }
        state outer() { inner "i" { before = [dir["/b"]] } }
        outer "o" { ensure = "absent", when = false, timeout = 9s, requires = [dir["/a"]] }"#,
    )
    .ok();
    let summary = |id| {
        (
            run.get(id).ensure,
            run.get(id).when.as_bool(),
            run.get(id).timeout.map(|it| it.as_secs()),
        )
    };
    assert_eq!(
        summary("dir[/inherits]"),
        (Ensure::Absent, Some(false), Some(9))
    );
    assert_eq!(
        summary("dir[/own]"),
        (Ensure::Present, Some(false), Some(1))
    );
    assert_eq!(
        run.edges("dir[/own]"),
        ["Before dir[/b]", "Requires dir[/a]", "Requires dir[/c]"]
    );
    let calls: Vec<_> = run
        .get("dir[/own]")
        .calls
        .iter()
        .map(|call| call.id.to_string())
        .collect();
    assert_eq!(calls, ["outer[o]", "inner[i]"]);
    let members = &run.catalog.instances[&ResourceId::new("outer", "o")].members;
    assert_eq!(
        *members,
        [
            ResourceId::new("dir", "/inherits"),
            ResourceId::new("dir", "/own")
        ]
    );
}

#[test]
fn a_shared_resource_is_a_member_of_each_use() {
    let run = Site::new("state s() { dir '/shared' {} }\ns 'a' {}\ns 'b' {}\ns 'a' {}").ok();
    assert_eq!(run.ids(), ["dir[/shared]"]);
    assert_eq!(
        run.catalog
            .instances
            .values()
            .map(|it| it.members.len())
            .collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
fn outputs_are_known_whatever_the_order_and_give_an_edge() {
    let run = Site::new(
        r#"file "${s["a"].path}.bak" { content = s["a"].never ?? "unset" }
        s "a" {}
        state s() {
          output path = "/etc/${name}"
          if false { output never = "x" }
        }"#,
    )
    .ok();
    assert_eq!(run.content("/etc/a.bak"), "unset");
    assert_eq!(run.edges("file[/etc/a.bak]"), ["Reference s[a]"]);
}

#[test]
fn a_reference_in_an_argument_orders_only_the_resources_that_use_it() {
    let run = Site::new(
        r#"state s(path: Path, next: Ref) {
          file "/uses" { content = path }
          dir "/other" { before = [next] }
        }
        ca "k" { cert = "/k.crt", key = "/k.key" }
        s "a" { path = ca["k"].cert, next = dir["/n"] }"#,
    )
    .ok();
    assert_eq!(run.edges("file[/uses]"), ["Reference ca[k]"]);
    assert_eq!(run.edges("dir[/other]"), ["Before dir[/n]"]);
}

#[test]
fn each_failed_assertion_points_at_the_users_argument() {
    let run = Site::new("import 'lib.kst'\nnet 'n' {\n  dns = '10.1.0.10'\n}")
        .file(
            "lib.kst",
            r#"state net(range: Cidr = "10.96.0.0/12", dns: Ip) {
              assert cidr_contains(range, dns), "outside ${range}"
              assert dns != "10.1.0.10", "reserved"
            }"#,
        )
        .run();
    assert_eq!(
        run.errors(),
        [
            "assertion failed: outside 10.96.0.0/12",
            "assertion failed: reserved"
        ]
    );
    assert_has(run.output.lines().nth(1).unwrap(), &["site.kst:3:9"]);
}

//! Reading inventories, and what is said about a wrong one.

use kst_core::HostName;
use kst_core::value::Value;
use kst_eval::Fleet;
use kst_testkit::assert_has;
use proptest::prelude::*;
use serde_json::json;

use crate::inventory::formats::seeded;
use crate::inventory::site::{FLEET_INI, FLEET_YAML, Site, joined};

#[test]
fn ranges_expand_and_groups_hold_their_children() {
    let inventory = Site::ini(FLEET_INI).load();
    let web = "web01 web02 web03 edge-a.example.com edge-b.example.com edge-c.example.com node0 node3 node6 r1n1 r1n2 r2n1 r2n2";
    assert_eq!(joined(&inventory.groups()["web"]), web);
    assert_eq!(
        joined(&inventory.groups()["prod"]),
        format!("{web} db1 db2 db3 2001:db8::1 2001:db8::2 late1")
    );
    assert_eq!(
        joined(&inventory.groups()["ungrouped"]),
        "bastion.example.com"
    );
    assert_eq!(
        inventory.members()[&HostName::new("db1")].groups,
        ["canary", "db", "prod"].map(Into::into)
    );
}

#[test]
fn quotes_go_whether_or_not_the_value_holds_a_hash() {
    let vars = Site::ini(FLEET_INI).vars("db3");
    assert_eq!(
        [&vars["a"], &vars["b"], &vars["plain"], &vars["hash"]],
        ["xy", "x#y", "xy", "x#y"]
    );
}

#[test]
fn ini_values_are_python_literals_or_text() {
    let site = Site::ini(&format!("{FLEET_INI}version=1.10\n"));
    let vars = site.vars("db1");
    assert_eq!(
        vars["node_labels"],
        json!({"region": "infra", "zone": "default"})
    );
    assert_eq!(
        json!([vars["f"], vars["g"], vars["j"], vars["q"]]),
        json!([true, "false", "0644", "${a:b}"])
    );
    assert_eq!(site.var("db1", "version"), Value::Decimal("1.10".into()));
}

#[test]
fn jinja_is_an_error_only_where_it_is_used() {
    let site = Site::ini("h a=\"{{ x }}\" b=1\n[all:vars]\nc=http://{{ host }}/\nd={% if x %}\n");
    assert_eq!(site.var("h", "b"), Value::Int(1));
    for (name, line) in [("a", 1), ("c", 3), ("d", 4)] {
        assert_has(
            &site.unusable("h", name),
            &["Jinja", &format!("inventory.ini:{line}:")],
        );
    }
}

#[test]
fn a_comment_that_cuts_a_word_is_pointed_out() {
    assert_has(
        &Site::ini("h colour=a#b\n").warnings("h"),
        &["starts a comment", "inventory.ini:1:11"],
    );
}

#[test]
fn files_as_editors_save_them_read_like_clean_ones() {
    for (name, text, host) in [
        ("inventory.ini", FLEET_INI, "db2"),
        ("inventory.yaml", FLEET_YAML, "web02"),
    ] {
        let clean = Site::new(&[(name, text)]);
        let utf16 = format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let saved = [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            format!("\u{feff}{text}"),
            text.trim_end().to_owned(),
        ];
        for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
            let site = Site::new(&[]);
            site.write(name, bytes);
            assert_eq!(
                (site.vars(host), site.select(&["all"])),
                (clean.vars(host), clean.select(&["all"]))
            );
        }
    }
}

#[test]
fn a_file_without_an_extension_is_known_by_its_content() {
    for text in [
        "# hosts\n[g]\nh\n",
        "g:\n  hosts:\n    h:\n",
        "---\ng: {hosts: {h: }}",
        r#"{"g": ["h"]}"#,
    ] {
        assert_eq!(
            Site::new(&[("hosts", text)])
                .with_inventories(&["hosts"])
                .select(&["g"])
                .unwrap(),
            "h",
            "{text}"
        );
    }
}

#[test]
fn toml_lists_and_several_inventories_add_up() {
    let mut site = Site::new(&[
        ("a.toml", "[web.hosts]\nw1 = { x = 1 }\n"),
        ("b", "[web:vars]\ny=2\n"),
    ]);
    site = site.with_inventories(&["a.toml", "b"]);
    site.options.paths.push("one,two:2222".into());
    assert_eq!(site.select(&["all"]).unwrap(), "one two w1");
    assert_eq!(
        (site.vars("w1"), site.vars("two")),
        (json!({"y": 2, "x": 1}), json!({"ansible_port": 2222}))
    );
}

#[test]
fn a_scripts_output_cannot_reach_the_teams_data() {
    let site =
        Site::new(&[("group_vars/all.yml", "db: {password: x}")]).with_inventories(&["cloud"]);
    let vars = r#"{"tag": "${db:password}", "raw": {"__ansible_unsafe": "{{ x }}"}}"#;
    site.program(
        "cloud",
        &format!(r#"echo '{{"g": ["h"], "_meta": {{"hostvars": {{"h": {vars}}}}}}}'"#),
    );
    assert_eq!(
        [site.var("h", "tag"), site.var("h", "raw")],
        ["${db:password}".into(), "{{ x }}".into()]
    );
    site.program("cloud", "exit 3");
    assert_has(
        &site.try_load().unwrap_err(),
        &["cannot run `cloud --list`", "3"],
    );
}

#[test]
fn mistakes_name_their_line_and_a_fix() {
    let cases: &[(&str, &str, &[&str])] = &[
        (
            "ini",
            "[web]\n[wbe:vars]\na=1",
            &["no group `wbe`", ":2:1", "did you mean `web`"],
        ),
        (
            "ini",
            "[a:children]\nmissing",
            &["no group `missing`", ":2:1", "[missing]"],
        ),
        (
            "ini",
            "[a:chidren]",
            &["unknown kind", "did you mean `children`"],
        ),
        (
            "ini",
            "[a:children]\nb\n[b:children]\na",
            &["its own child", "made a child here"],
        ),
        ("ini", "[my group]", &["spaces"]),
        ("ini", "[web\nh", &["no `]`"]),
        ("ini", "h a=two words", &["NAME=VALUE", ":1:9", "quotes"]),
        ("ini", "h a='open", &["never closed", ":1:3"]),
        ("ini", "[web]\nport = 80", &["found a variable", ":2:1"]),
        (
            "ini",
            "w[3:1]\nw[01:100]\nw[1-3]\nw[1:3:0]",
            &["before it starts", "same number", "colon", "step"],
        ),
        ("ini", "h:99999\nh:ssh", &["1 to 65535", "no port"]),
        ("ini", "h\u{a0}a=1", &["no-break space"]),
        ("ini", "-v", &["cannot start with `-`"]),
        ("ini", "all:\n  hosts:\n", &["looks like YAML"]),
        ("yaml", "- web1", &["map of groups"]),
        (
            "yaml",
            "web:\n  hosts:\n    web1\n    web2\n",
            &["expected names", "`name:`"],
        ),
        (
            "yaml",
            "web:\n  hosts:\n    web1: port=1\n",
            &["`name: value`", ":3:11"],
        ),
        (
            "yaml",
            "plugin: aws_ec2\n",
            &["inventory plugin", "ansible-inventory"],
        ),
    ];
    for (extension, text, parts) in cases {
        assert_has(
            &Site::new(&[(&format!("inventory.{extension}"), text)])
                .try_load()
                .unwrap_err(),
            parts,
        );
    }
}

#[test]
fn a_misspelt_section_is_pointed_out() {
    let site = Site::new(&[("inventory.yml", "web:\n  hosts: h\n  var:\n    a: 1\n")]);
    assert_has(
        &site.warnings("h"),
        &["inventory.yml:3:3", "did you mean `vars`"],
    );
}

#[test]
fn the_default_inventory_is_optional_but_never_guessed() {
    assert!(Site::new(&[]).load().groups()["all"].is_empty());
    assert_has(
        &Site::new(&[])
            .with_inventories(&["gone"])
            .try_load()
            .unwrap_err(),
        &["cannot read gone"],
    );
    let both = Site::new(&[("inventory.ini", "a"), ("inventory.yml", "")]);
    assert_has(
        &both.try_load().unwrap_err(),
        &["inventory.ini and inventory.yml", "-i"],
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_ini_text_gives_hosts_or_a_located_error(text in r#"([\[\]:=#'"\\ \n,({})é0-2ab]|:vars|:children|all){0,30}"#) {
        let site = Site::ini(&text);
        match site.try_load() {
            Ok(inventory) => prop_assert_eq!(inventory.groups()["all"].len(), inventory.members().len()),
            Err(errors) => prop_assert!(errors.contains("inventory.ini:"), "{}", errors),
        }
    }
}

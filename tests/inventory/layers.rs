//! Merging data, references between values, and `--set`.

use kst_core::value::Value;
use kst_testkit::assert_has;
use serde_json::json;

use crate::inventory::site::{Site, number, strings};

#[test]
fn layers_merge_from_all_to_the_command_line() {
    let mut site = Site::new(&[
        (
            "inventory.ini",
            "[a_child]\nh m=\"{'inline': 4, 'host': 4}\"\n[parent:children]\na_child\n",
        ),
        (
            "group_vars/all.yml",
            "m: {all: 1, parent: 1}\nlist: [1, 2]\ngone: {a: 1}",
        ),
        (
            "group_vars/parent.json",
            r#"{"m": {"parent": 2, "child": 2}, "list": [3], "gone": null}"#,
        ),
        (
            "group_vars/a_child/main.toml",
            "gone.b = 2\n[m]\nchild = 3\ninline = 3",
        ),
        ("group_vars/a_child/empty.json", ""),
        ("host_vars/h.yaml", "m: {host: 5, set: 5}"),
    ]);
    site.options.sets = strings(&["m.set=6"]);
    let merged = json!({"all": 1, "parent": 2, "child": 3, "inline": 4, "host": 5, "set": 6});
    assert_eq!(
        site.vars("h"),
        json!({"m": merged, "list": [3], "gone": {"b": 2}})
    );
    assert_eq!(site.warnings("h"), "");
}

#[test]
fn a_value_that_ansible_would_choose_differently_is_pointed_out() {
    let site = Site::new(&[
        ("inventory.ini", "[g]\nh\n[g:vars]\nx=1"),
        ("group_vars/all", "x: 2"),
    ]);
    assert_eq!(site.var("h", "x"), Value::Int(1));
    assert_has(
        &site.warnings("h"),
        &["`x`", "inventory.ini:4:1", "group_vars/all:1:1"],
    );
}

#[test]
fn an_extension_counts_in_either_case() {
    let site = Site::new(&[
        ("inventory.ini", "h"),
        ("group_vars/all.YML", "a: 1"),
        ("host_vars/h/x.Toml", "b = 2"),
    ]);
    assert_eq!(site.vars("h"), json!({"a": 1, "b": 2}));
}

#[test]
fn a_broken_file_matters_only_to_its_hosts() {
    let site = Site::new(&[("inventory.ini", "a\nb"), ("host_vars/a.yml", "x=1")]);
    assert_eq!(site.vars("b"), json!({}));
    assert_has(
        &site.try_vars("a").unwrap_err(),
        &["host_vars/a.yml:1:1", "`name: value`"],
    );
}

#[test]
fn references_are_resolved_after_merging_and_keep_their_type() {
    let site = Site::data(
        r#"
_param: {name: default, port: 80, tls: true, version: 1.10, which: port, sibling: "${_param:name}!"}
url: http://${_param:name}:${_param:port}/${_param:tls}/${_param:version}
port: ${_param:port}
copy: ${:list}
list: [a, "${_param:port}", {deep: "${:port}"}]
through: ${copy:2:deep}
nested: ${_param:${_param:which}}
"#,
    );
    site.write("host_vars/h.yml", "_param: {name: mine}");
    let vars = site.vars("h");
    assert_eq!(
        [&vars["url"], &vars["_param"]["sibling"]],
        ["http://mine:80/true/1.10", "mine!"]
    );
    assert_eq!(
        [&vars["port"], &vars["through"], &vars["nested"]],
        [80, 80, 80]
    );
    assert_eq!(vars["copy"], json!(["a", 80, {"deep": 80}]));
}

#[test]
fn what_is_no_reference_stays_text() {
    for (written, expected) in [
        ("${HOME}/x", "${HOME}/x"),
        ("${HOME:-/root}", "${HOME:-/root}"),
        (r"\${a:b}", "${a:b}"),
        (r"\\${a:b}", r"\1"),
        ("${a:b", "${a:b"),
        ("${a:escaped}", "${a:b}"),
        ("!unsafe ${a:b} {{ x }}", "${a:b} {{ x }}"),
    ] {
        let site = Site::data(&format!("a: {{b: 1, escaped: '\\${{a:b}}'}}\nx: {written}"));
        assert_eq!(site.var("h", "x"), expected.into(), "{written}");
    }
}

#[test]
fn a_wrong_reference_spoils_only_what_uses_it() {
    let site = Site::data(
        "a: {name: 1}\ntypo: ${a:nmae}\nuser: x${:typo}\nmap: x${:a}\nj: '{{ x }}'\nvia: ${j:k}",
    );
    assert_has(
        &site.unusable("h", "user"),
        &["`nmae`", "all.yml:2:7", "did you mean `name`"],
    );
    assert_has(&site.unusable("h", "map"), &["cannot be part of a string"]);
    assert_has(&site.unusable("h", "via"), &["Jinja"]);
}

#[test]
fn a_cycle_shows_each_of_its_steps() {
    let error = Site::data("p:\n  a: ${p:b}\n  b: x${p:a}\n")
        .try_vars("h")
        .unwrap_err();
    assert_eq!(error.matches("part of the cycle").count(), 2, "{error}");
    assert_has(
        &Site::data("p:\n  a: ${:p}\n").try_vars("h").unwrap_err(),
        &["cycle", "all.yml:2:6"],
    );
}

#[test]
fn set_gives_a_type_only_where_nothing_is_lost() {
    let mut site = Site::ini("h");
    site.options.sets = strings(&[
        "a=80",
        "b=true",
        "c=0644",
        "d=no",
        "e=",
        "f=a=b # c",
        "g=\"80\"",
        "h=[1, two]",
        "i={k: v}",
        "j=null",
        "k=+49",
        "l=${a:b}",
        "v=1.10",
        "w=-0.5",
        "x=1234e56",
        "y=.5",
    ]);
    let expected = json!({"a": 80, "b": true, "c": "0644", "d": "no", "e": "", "f": "a=b # c", "g": "80",
        "h": [1, "two"], "i": {"k": "v"}, "j": null, "k": "+49", "l": "${a:b}", "v": number("1.10"), "w": -0.5,
        "x": "1234e56", "y": ".5"});
    assert_eq!(site.vars("h"), expected);
    assert_eq!(site.var("h", "v"), Value::Decimal("1.10".into()));
    for wrong in ["a", "=1", "a..b=1", "a=[1"] {
        site.options.sets = strings(&[wrong]);
        assert_has(&site.try_load().unwrap_err(), &["--set"]);
    }
}

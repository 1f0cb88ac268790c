//! Ansible's rules for data, and `ansible.cfg`.

use kst_testkit::{Project, assert_has};
use serde_json::{Value, json};

use super::judge;

const RULES: &str = "[data]\nrules = \"ansible\"\n";

fn vars(project: &Project, host: &str) -> Value {
    let all: Value =
        serde_json::from_str(&project.kst(&["vars", host, "--format", "json"]).unwrap()).unwrap();
    all["hosts"][0]["vars"].clone()
}

/// Each pair of places sets one variable, so that every order between two of them shows.
fn layered() -> (Project, Vec<String>) {
    let inline = ["all", "parent", "web", "zone", "h"];
    let files = ["", "live/"].into_iter().flat_map(|base| {
        [
            "group_vars/all",
            "group_vars/parent",
            "group_vars/web",
            "group_vars/zone",
            "host_vars/h",
        ]
        .map(|it| format!("{base}{it}.yml"))
    });
    let places = Vec::from_iter(inline.map(str::to_owned).into_iter().chain(files));
    let name = |one: usize, other: usize| format!("v{}_{}", one.min(other), one.max(other));
    let data = |own: usize| {
        Value::from_iter(
            (0..places.len()).map(|other| (name(own, other), json!({ places[own].clone(): 1 }))),
        )
    };
    let project = Project::new();
    let web = json!({ "vars": data(2), "hosts": { "h": data(4) } });
    let groups = json!({ "parent": { "vars": data(1), "children": { "web": web } }, "zone": { "vars": data(3), "hosts": { "h": null } } });
    project.file(
        "live/hosts.yml",
        json!({ "all": { "vars": data(0), "children": groups } }).to_string(),
    );
    for (own, path) in places.iter().enumerate().skip(inline.len()) {
        project.file(path, data(own).to_string());
    }
    project.file(
        "host_vars/h.yml",
        format!("{}\n", data(9)).replacen(
            '{',
            "{n: [010, 1_0, 1:30, 1.10, 1e3, on, No, y, ~, '${a:b}'], d: 1, d: 2, ",
            1,
        ),
    );
    let pairs = (0..places.len()).flat_map(|one| (0..one).map(move |other| name(one, other)));
    (project, pairs.chain(["n".into(), "d".into()]).collect())
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn precedence_merging_and_types_are_ansibles() {
    let (project, names) = layered();
    let out = project.root().join("out.json");
    let task = json!({ "copy": { "dest": out, "content": "{{ hostvars.h | to_json }}" }, "connection": "local" });
    project
        .file(
            "play.yml",
            json!([{ "hosts": "h", "gather_facts": false, "tasks": [task] }]).to_string(),
        )
        .file("kst.toml", RULES);
    for behaviour in ["replace", "merge"] {
        project.file(
            "ansible.cfg",
            format!("[defaults]\ninventory = live/hosts.yml\nhash_behaviour = {behaviour}\n"),
        );
        judge::play(&project, None, &["play.yml"]);
        let (ours, theirs) = (
            vars(&project, "h"),
            serde_json::from_slice::<Value>(&std::fs::read(&out).unwrap()).unwrap(),
        );
        for name in &names {
            assert_eq!(ours[name], theirs[name], "{name} with {behaviour}");
        }
    }
}

#[test]
fn without_the_setting_maps_still_merge_and_the_file_is_not_read() {
    let (project, _) = layered();
    project
        .file("host_vars/h.yml", "")
        .file("ansible.cfg", "not a setting")
        .file("kst.toml", "inventory = \"live/hosts.yml\"\n");
    assert_eq!(
        vars(&project, "h")["v0_1"],
        json!({ "all": 1, "parent": 1 })
    );
    project.file("kst.toml", RULES);
    assert_has(
        &project.kst(&["vars", "h"]).stderr,
        &["ansible.cfg:1:", "no section and no setting"],
    );
}

#[test]
fn the_file_gives_the_inventory_the_login_and_the_vault_password() {
    let project = Project::new();
    let config = "\u{feff}[defaults]\r\n# a comment\r\ninventory=hosts ; another\r\nremote_user : ops\r\nprivate_key_file = keys/id\r\n\
                  vault_password_file = password";
    project
        .file("ansible.cfg", config)
        .file("kst.toml", RULES)
        .file("hosts", "a\nb ansible_user='{{ admin }}'\n")
        .file("password", "pw\n");
    project
        .file("group_vars/all.yml", "admin: '{{ \"ad\" ~ \"min\" }}'\n")
        .kst(&["secret", "encrypt", "--vault", "group_vars/all.yml"])
        .unwrap();
    project.file(
        "bin/ssh",
        format!(
            "#!/bin/sh\necho \"$@\" >>'{}/calls'\nexit 255\n",
            project.root().display()
        ),
    );
    project.sh(&format!("chmod +x '{}'", project.path("bin/ssh").display()));
    let path = format!("{}:/usr/bin:/bin", project.path("bin").display());
    let project = project.with_env("PATH", &path);
    assert_eq!(project.kst(&["facts", "all"]).code, Some(1));
    assert_has(
        &project.sh("cat calls"),
        &["-l ops -i keys/id", "-l admin -i keys/id"],
    );
}

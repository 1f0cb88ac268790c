//! The real Ansible as the judge of what an inventory means.

use kst_eval::Fleet;
use kst_testkit::assert_has;
use serde_json::{Value, json};

use crate::inventory::site::{FLEET_INI, FLEET_YAML, Site, joined};

/// Compares every group's hosts, in order, and every host's variables. Gives Ansible's own listing.
fn assert_agrees(site: &Site, inventory: &str) -> String {
    let text = site.run(
        "ansible-inventory",
        &["-i", inventory, "--list", "--playbook-dir", "."],
    );
    let listing: Value = serde_json::from_str(&text).unwrap();
    let groups = site.run(
        "ansible",
        &[
            "-i",
            inventory,
            "all[0]",
            "-c",
            "local",
            "-o",
            "-m",
            "debug",
            "-a",
            "var=groups",
        ],
    );
    let groups: Value = serde_json::from_str(groups.split_once("=>").unwrap().1).unwrap();
    let ours = site.load();
    let named = ours.groups().iter().map(|(name, hosts)| {
        (
            &**name,
            hosts.iter().map(|host| host.as_str()).collect::<Value>(),
        )
    });
    assert_eq!(named.collect::<Value>(), groups["groups"]);
    assert!(ours.members().len() > 1);
    for host in ours.members().keys() {
        let expected = listing["_meta"]["hostvars"]
            .get(host.as_str())
            .cloned()
            .unwrap_or(json!({}));
        assert_eq!(site.vars(host.as_str()), expected, "variables of {host}");
    }
    text
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_ini_inventory_means_the_same_and_so_does_its_listing() {
    let site = Site::ini(FLEET_INI);
    let listed = Site::new(&[("listing.json", &assert_agrees(&site, "inventory.ini"))])
        .with_inventories(&["listing.json"]);
    assert_eq!(listed.load().members().len(), site.load().members().len());
    assert_eq!(listed.vars("db3"), site.vars("db3"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_yaml_inventory_means_the_same() {
    assert_agrees(
        &Site::new(&[("inventory.yaml", FLEET_YAML)]),
        "inventory.yaml",
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_directory_with_a_script_and_data_files_means_the_same() {
    let site = Site::new(&[
        (
            "inventory/10-static",
            "[web]\nweb1 own=inline\nweb2.example.com\n[web:vars]\nlevel=inline\n",
        ),
        (
            "inventory/30-more.yml",
            "prod:\n  children:\n    web:\n    cloud:\n",
        ),
        ("inventory/notes.md", "# not an inventory\nat all: no\n"),
        (
            "inventory/group_vars/all.yml",
            "place: inventory\nonly_here: 1\n",
        ),
        ("inventory/group_vars/web/a.yml", "level: a\n"),
        ("inventory/group_vars/web/b/c", "level: c\n"),
        ("inventory/group_vars/web/z.txt", "level: ignored\n"),
        ("inventory/group_vars/web.yml", "level: ignored\n"),
        ("inventory/host_vars/web2.example.com", "own: file\n"),
        ("group_vars/all.json", r#"{"place": "project"}"#),
        ("group_vars/prod.yaml", "parent: 1\n"),
        ("host_vars/web1.yml", "own: project\n"),
    ]);
    let list = r#"{"cloud": {"hosts": ["vm1", "vm2"], "vars": {"zone": "a"}, "children": ["bare"]}, "bare": ["vm3"]}"#;
    site.program(
        "inventory/20-cloud",
        &format!(
            "case $1 in --list) echo '{list}';; *) echo \"{{\\\"id\\\": \\\"$2\\\"}}\";; esac"
        ),
    );
    assert_agrees(&site, "inventory");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn patterns_select_the_same_hosts_in_the_same_order() {
    let site = Site::ini(FLEET_INI);
    for pattern in [
        "all",
        "*.example.com",
        "db:web0?",
        "prod:&canary:!db",
        "!prod",
        "&canary, db, late1",
        "web[0]:web[-1]:web[2:4]:db[3:]",
        "~(web|db)0?[12]",
        "edge-[!b]*",
        "2001:db8::1",
        "l*",
    ] {
        let listed = site.run("ansible", &["-i", "inventory.ini", "--list-hosts", pattern]);
        let expected: Vec<_> = listed.lines().skip(1).map(str::trim).collect();
        assert_eq!(
            joined(&site.load().select(&[pattern.into()]).unwrap()),
            expected.join(" "),
            "{pattern}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn there_is_a_warning_exactly_where_ansible_takes_another_value() {
    let of_groups = ["all", "parent", "app", "prod"]
        .into_iter()
        .flat_map(|group| {
            [
                "",
                "inventory/group_vars/",
                "more/group_vars/",
                "group_vars/",
            ]
            .map(|directory| (directory, group))
        });
    let places: Vec<_> = of_groups.chain([("inventory/host_vars/", "h")]).collect();
    // One variable for every two and every three places. Each place sets it to its own number.
    let mut variables = vec![Vec::new(); places.len()];
    for chosen in (0..1_u32 << places.len()).filter(|chosen| matches!(chosen.count_ones(), 2 | 3)) {
        (0..places.len())
            .filter(|place| chosen & 1 << place != 0)
            .for_each(|place| variables[place].push(chosen));
    }
    let site = Site::new(&[("more/hosts", "")]).with_inventories(&["inventory", "more/hosts"]);
    let mut inventory = "[app]\nh\n[prod]\nh\n[parent:children]\napp\n".to_owned();
    for (place, (directory, name)) in places.iter().enumerate() {
        let lines = |sign| {
            variables[place]
                .iter()
                .map(|it| format!("v{it}{sign}{place}\n"))
                .collect::<String>()
        };
        if directory.is_empty() {
            inventory += &format!("[{name}:vars]\n{}", lines("="));
        } else {
            site.write(&format!("{directory}{name}.yml"), lines(": "));
        }
    }
    site.write("inventory/hosts", inventory);
    let arguments = [
        "-i",
        "inventory",
        "-i",
        "more/hosts",
        "--playbook-dir",
        ".",
        "--host",
        "h",
    ];
    let theirs: Value = serde_json::from_str(&site.run("ansible-inventory", &arguments)).unwrap();
    let (ours, warnings) = (site.vars("h"), site.warnings("h"));
    assert_eq!(ours.as_object().unwrap().len(), 816);
    for (name, value) in ours.as_object().unwrap() {
        let is_warned_of = warnings.contains(&format!("`{name}`"));
        assert_eq!(
            is_warned_of,
            theirs[name] != *value,
            "{name}: {value} in kst, {} in Ansible",
            theirs[name]
        );
    }

    let site = Site::new(&[
        ("inventory/hosts", "[app]\nh\n[prod]\nh"),
        ("group_vars/app.yml", "x: app"),
        ("inventory/group_vars/prod.yml", "x: prod"),
    ]);
    assert_has(
        &site.run(
            "ansible",
            &[
                "-i",
                "inventory",
                "h",
                "--playbook-dir",
                ".",
                "-m",
                "debug",
                "-a",
                "var=x",
            ],
        ),
        &[r#""x": "app""#],
    );
    assert_eq!(site.vars("h"), json!({"x": "prod"}));
    assert_has(
        &site.warnings("h"),
        &[
            "`x`",
            "group_vars/app.yml:1:1",
            "inventory/group_vars/prod.yml:1:1",
        ],
    );
}

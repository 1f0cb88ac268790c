//! The facts, with Ansible's `setup` as their judge.

use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, Project, assert_has};
use serde_json::{Value, json};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn they_agree_with_ansible() {
    let lab = Lab::new();
    let _host = lab.host("web1");
    compare_with_ansible(&lab);
}

/// For the host `web1`, which must have Python.
pub fn compare_with_ansible(lab: &Lab) {
    let project = Project::in_lab(lab);
    lab.ssh(
        "web1",
        r#"mkdir -p /etc/ansible/facts.d /etc/kst/facts.d '/mnt/two words'; cd /etc/ansible/facts.d
        printf '[site]\r\nrack = 7\r\n' >place.fact; echo '{"tier": 2}' >/etc/kst/facts.d/own.json
        printf '#!/bin/sh\necho "{\\"made\\": true}"' >script.fact; chmod +x script.fact
        mount -t tmpfs -o noexec none '/mnt/two words'
        printf 'search a.test b.test\nnameserver 10.77.0.1\n' >/etc/resolv.conf
        ln -sfn /usr/share/zoneinfo/Asia/Tokyo /etc/localtime
        ip route replace default via 10.77.0.1"#,
    )
    .unwrap();
    let mut setup = lab.command("ansible");
    setup
        .args(["-i", "web1,", "all", "-m", "setup", "--ssh-common-args"])
        .arg(format!("-F {}", lab.ssh_config().display()));
    setup
        .env("HOME", project.scratch())
        .env("LC_ALL", "C.UTF-8")
        .env("ANSIBLE_SSH_ARGS", "-C")
        .env("ANSIBLE_TIMEOUT", "120")
        .env("ANSIBLE_GATHER_TIMEOUT", "120")
        .env("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3");
    let printed = Outcome::of(&mut setup, b"").unwrap();
    let theirs: Value = serde_json::from_str(printed.split_once("=>").unwrap().1).unwrap();
    let their = |name: &str| theirs["ansible_facts"][format!("ansible_{name}")].clone();

    for back_end in ["agent", "shell"] {
        let ours: Value = serde_json::from_str(
            &project
                .kst(&["facts", "web1", "--back-end", back_end])
                .unwrap(),
        )
        .unwrap();
        let default = their("default_ipv4");
        let interface = &ours["interfaces"][default["interface"].as_str().unwrap()];
        let route = ours["routes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["destination"] == "0.0.0.0/0")
            .unwrap();
        for (own, other) in [
            (&ours["os"]["codename"], their("distribution_release")),
            (
                &ours["os"]["major"].to_string().into(),
                their("distribution_major_version"),
            ),
            (&ours["kernel"], their("kernel")),
            (&ours["package_manager"], their("pkg_mgr")),
            (&ours["selinux"], their("selinux")["status"].clone()),
            (&ours["dns"]["servers"], their("dns")["nameservers"].clone()),
            (&ours["dns"]["search"], their("dns")["search"].clone()),
            (&ours["custom"]["place"], their("local")["place"].clone()),
            (&ours["custom"]["script"], their("local")["script"].clone()),
            (&interface["mac"], default["macaddress"].clone()),
            (&interface["mtu"], default["mtu"].clone()),
            (
                &interface["addresses"][0],
                format!(
                    "{}/{}",
                    default["address"].as_str().unwrap(),
                    default["prefix"].as_str().unwrap()
                )
                .into(),
            ),
            (&route["gateway"], default["gateway"].clone()),
            (&route["interface"], default["interface"].clone()),
        ] {
            assert!(!other.is_null());
            assert_eq!(own, &other);
        }
        let mut names = Vec::from_iter(
            their("interfaces")
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it.as_str().unwrap().to_owned()),
        );
        let mut own_names = Vec::from_iter(ours["interfaces"].as_object().unwrap().keys().cloned());
        _ = (names.sort(), own_names.sort());
        assert_eq!(own_names, names);
        for mount in their("mounts").as_array().unwrap() {
            let own = &ours["mounts"][mount["mount"].as_str().unwrap()];
            assert_eq!(
                [&own["device"], &own["type"]],
                [&mount["device"], &mount["fstype"]]
            );
        }
        for (name, disk) in their("devices")
            .as_object()
            .unwrap()
            .iter()
            .filter(|(_, disk)| disk["sectors"] != "0")
        {
            let sectors = ours["disks"][name]["size"].as_i64().unwrap() / 512;
            assert_eq!(sectors.to_string(), disk["sectors"].as_str().unwrap());
        }
        // Ansible has no such facts, or guesses them.
        assert_eq!(
            ours["virtualization"],
            lab.ssh("web1", "systemd-detect-virt").stdout.trim()
        );
        assert_eq!(
            [&ours["timezone"], &ours["custom"]["own"]],
            [&json!("Asia/Tokyo"), &json!({ "tier": 2 })]
        );
        assert!(
            ours["mounts"]["/mnt/two words"]["options"]
                .as_array()
                .unwrap()
                .contains(&"noexec".into())
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn only_what_is_read_is_gathered() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("web1"), Project::in_lab(&lab));
    host.sh(r#"mkdir -p /etc/kst/facts.d; cd /etc/kst/facts.d; printf '#!/bin/sh\necho >>/asked; cat /answer' >a.fact; chmod +x a.fact; echo 5 >/answer"#);
    project
        .states(r#"file "/k" { content = facts.kernel }"#)
        .converge("web1")
        .ok();
    assert!(!host.exists("/asked"));

    project
        .file("debian.tera", "{{ facts.custom.a }}")
        .states(r#"file "/a" { content = template("${facts.os.id}.tera") }"#);
    project.converge("web1").ok();
    assert_eq!(host.sh("cat /a; wc -l </asked"), "51\n");
    project.file("facts.json", project.kst(&["facts", "web1"]).unwrap());
    project
        .kst(&["check", "web1", "--facts", "facts.json"])
        .unwrap();

    host.write("/answer", "{ broken");
    let report = project.converge("web1");
    assert_eq!(report.code, 1);
    assert_has(&report.stdout, &["a.fact is neither JSON nor INI"]);
}

//! What released versions stored on a host must open in this one, and what a newer one stored must be left alone.

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, Watching, repository};
use serde_json::json;

use crate::history::{history, prune};

const HOST: &str = "web1";

fn sample(name: &str) -> (Host, Project) {
    let lab = Lab::new();
    let (host, project) = (lab.host(HOST), Project::in_lab(&lab));
    let folder = format!("tests/history/samples/{name}");
    project.copy(&format!("{folder}/states"));
    let root = repository().join(folder).join("host");
    for file in project
        .sh(&format!(
            "find '{}' -type f -printf '%P\\n'",
            root.display()
        ))
        .lines()
    {
        host.write(&format!("/{file}"), std::fs::read(root.join(file)).unwrap());
    }
    // git keeps no such modes.
    host.sh(r"chmod -R go= /var/lib/kst $(find /srv -name '*.key' -o -name token -o -name kubeconfig); systemctl start app");
    (host, project)
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn version_1_opens_whole() {
    let (host, project) = sample("1");
    let statuses: Vec<_> = history(&project, HOST)
        .iter()
        .map(|run| run["status"].clone())
        .collect();
    assert_eq!(
        statuses,
        [
            "unfinished",
            "failed",
            "done",
            "rolled_back",
            "done",
            "done"
        ]
    );

    host.write("/srv/www/index.html", "edited");
    let plan = project.plan(HOST).ok();
    assert_eq!(
        plan.changed(),
        ["tree[/srv/www]", "trust[main]", "service[app]"],
        "{plan}"
    );
    assert_eq!(plan.resource("tree")["changes"][0]["cause"], "drift");
    assert_eq!(plan.attributes("trust[main]"), ["store"]);
    let owed = &plan.resource("service[app]")["changes"][0]["reason"];
    assert_eq!(
        owed,
        "file[/srv/app.conf], its unit file or overrides changed"
    );
    assert_eq!(
        plan.host(HOST)["leftovers"],
        json!(["file[/srv/interrupted]", "file[/srv/leftover]"])
    );

    project.report(&["rollback", HOST, "49290c4f"]).ok();
    assert_eq!(
        host.sh("cat /srv/app.conf; grep -c 'sleep 1d' /etc/systemd/system/app.service"),
        "one\n1\n"
    );
    project.kst(&["certs", "rotate-ca", "main", HOST]).unwrap();
    host.sh(
        "test $(grep -c BEGIN /srv/ca.crt) = 1; openssl verify -CAfile /srv/ca.crt /srv/client.crt",
    );

    let pruned = prune(
        project.states("project \"sample\"\nfile \"/srv/token\" { content = \"public\" }"),
        HOST,
    );
    assert!(!pruned.stdout.contains("sample-token"), "{pruned}");
    assert_eq!(
        host.sh("ls /srv; systemctl show --value -p LoadState app"),
        "apt\nca.crt\nca.key\ntoken\nnot-found\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn version_1_of_turns_and_pauses_opens_whole() {
    let (host, project) = sample("1-turns");
    let watching = Watching::spawn(&project, &[HOST]);
    assert_eq!(watching.expect("paused")["reason"], "a sample");
    drop(watching);

    assert_eq!(project.settle(HOST).0.changed(), ["turn[release]"]);
    assert_eq!(host.sh("cat /srv/log; rm /srv/log"), "out\nin\n");

    let (host, project) = sample("1-turns");
    project.states("project \"sample\"");
    project.report(&["rollback", HOST, "c875262b"]).ok();
    assert_eq!(host.sh("cat /srv/log /srv/release"), "out\nin\none");

    host.write("/srv/www/index.html", "edited");
    project.report(&["converge", HOST, "--prune", "--only", "tree[/srv/www]"]);
    assert_eq!(host.sh("ls /srv/www"), "index.html\n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_newer_version_of_any_record_is_refused_untouched() {
    let (host, project) = sample("1");
    let only = |id| vec!["converge", HOST, "--only", id];
    // Of a record in `secrets`, only that it exists counts.
    let readers = [
        ("archive", only("archive[/srv/unpacked]")),
        ("tree", only("tree[/srv/www]")),
        ("exec", only("exec[once]")),
        ("firewall", only("firewall[web]")),
        ("ca", only("ca[main]")),
        ("rotation", only("ca[main]")),
        ("successor", only("ca[main]")),
        ("watch", only("kubeconfig[/srv/kubeconfig]")),
        ("trust", only("trust[main]")),
        ("pending", only("service[app]")),
        ("units", only("service[app]")),
        ("ledger/*", only("exec[once]")),
        ("journal/000003-*", vec!["rollback", HOST, "647d18bd"]),
    ];
    host.sh("cp -a /var/lib/kst /root/sample");
    for (folder, command) in readers {
        for record in host.sh(&format!("ls /var/lib/kst/{folder}/*.json")).lines() {
            let newer = host
                .read(record)
                .replacen("\"version\":1", "\"version\":999", 1);
            host.write(record, &newer);
            let refused = project.kst(&command);
            assert!(
                refused.stdout.contains(&format!("{record} has format 999")),
                "{record}\n{}",
                refused.stdout
            );
            assert_eq!((refused.code, host.read(record)), (Some(1), newer));
            host.sh("cp -a /root/sample/. /var/lib/kst");
        }
    }
}

//! `kst upgrade`, and a package's `latest`, `purge` and `file`, against repositories that gain versions.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, Report, assert_has};

/// `publish SUITE NAME VERSION [CONTROL]` replaces that package in the suite.
const PUBLISH: &str = r#"#!/bin/sh -e
rm -rf /tmp/p; mkdir -p /tmp/p/DEBIAN /tmp/p/etc /srv/repo/$1; cd /srv/repo/$1; rm -f $2_*
printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: test\n%b' $2 $3 "$4" >/tmp/p/DEBIAN/control
echo $3 >/tmp/p/etc/$2.conf; echo /etc/$2.conf >/tmp/p/DEBIAN/conffiles
[ $2 != core ] || [ $3 = 1 ] || install -m 755 /dev/stdin /tmp/p/DEBIAN/postinst <<END
#!/bin/sh
touch /run/reboot-required
END
dpkg-deb -Znone --build /tmp/p $2_$3.deb >/dev/null
apt-ftparchive packages . >Packages; apt-ftparchive -o APT::FTPArchive::Release::Suite=$1 release . >/tmp/Release; mv /tmp/Release .
"#;

fn prepare(host: &Host) {
    host.write("/usr/local/bin/publish", PUBLISH);
    host.sh("chmod +x /usr/local/bin/publish; for it in one held library core; do publish stable $it 1; done; publish stable-security other 1
             rm -f /etc/apt/sources.list.d/*; printf 'deb [trusted=yes] copy:/srv/repo/%s ./\n' stable stable-security >/etc/apt/sources.list
             apt-get update; apt-get install -y one held library core; apt-mark hold held; apt-mark auto library");
}

fn versions(host: &Host) -> String {
    host.sh("dpkg-query -W -f '${Package}=${Version} ' one held library needed 2>/dev/null || true")
}

fn shown(report: &Report) -> String {
    let changes = report.resource("upgrade[")["changes"]
        .as_array()
        .unwrap()
        .iter();
    changes
        .map(|it| format!("{} {} {}; ", it["attribute"], it["from"], it["to"]).replace('"', ""))
        .collect()
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_is_shown_is_what_is_installed() {
    let (host, project) = super::host();
    prepare(&host);
    host.sh("publish stable one 2 'Depends: needed\\n'; publish stable needed 1; publish stable held 2; publish stable-security library 2");
    let lists = || host.sh(&tree_listing("/var/lib/apt"));
    let before = lists();
    let plan = project.report(&["upgrade", "h", "--plan"]).ok();
    assert_eq!(shown(&plan), "library 1 2; needed null 1; one 1 2; ");
    assert_has(&plan.stdout, &["keeps these back: held"]);
    assert_eq!(
        (lists(), host.sh("ls /tmp | grep -c ^tmp. || true")),
        (before, "0\n".into())
    );

    host.sh("publish stable one 3 'Depends: needed\\n'");
    let refused = project.kst(&[
        "upgrade",
        "h",
        "--expect",
        plan.json["digest"].as_str().unwrap(),
    ]);
    assert_eq!(
        (refused.code, versions(&host)),
        (Some(2), "held=1 library=1 one=1 ".into())
    );

    assert_eq!(
        shown(&project.report(&["upgrade", "h", "--security"]).ok()),
        "library 1 2; "
    );
    assert_eq!(versions(&host), "held=1 library=2 one=1 ");
    let plan = project.report(&["upgrade", "h", "--plan"]).ok();
    let done = project
        .report(&[
            "upgrade",
            "h",
            "--expect",
            plan.json["digest"].as_str().unwrap(),
        ])
        .ok();
    assert_eq!(shown(&done), "needed null 1; one 1 3; ");
    assert_eq!(versions(&host), "held=1 library=2 needed=1 one=3 ");
    assert_eq!(
        host.sh("apt-mark showauto one library needed"),
        "library\nneeded\n"
    );
    assert!(project.report(&["upgrade", "h"]).ok().changed().is_empty());
    assert_has(
        &project.kst(&["history", "h"]).unwrap(),
        &["upgrade by", "needed, one"],
    );

    host.sh("rm -r /srv/repo/stable-security");
    assert_has(
        project.report(&["upgrade", "h"]).error("upgrade["),
        &["reading the repositories"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_plan_names_the_hosts_that_ask_for_a_reboot() {
    let lab = Lab::new();
    let (hosts, project) = (
        ["a", "b"].map(|name| lab.light_host(name)),
        Project::in_lab(&lab),
    );
    hosts.iter().for_each(prepare);
    project.file("inventory.ini", "a\nb\ndown ansible_host=a ansible_port=1");
    hosts[0].sh("publish stable core 2");
    project.report(&["upgrade", "a", "b"]).ok();
    let plan = project
        .report(&["upgrade", "a", "b", "--reboot", "--plan"])
        .ok();
    assert_eq!(
        ["a", "b"].map(|name| plan.host(name)["status"].clone()),
        ["changed", "unchanged"],
        "{plan}"
    );
    assert_has(&plan.stdout, &["/run/reboot-required exists"]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn latest_a_file_and_a_purge_keep_the_contract() {
    let (host, project) = super::host();
    prepare(&host);
    host.sh("publish stable one 2; publish stable held 2; publish local needed 1");
    let states = |more: &str| {
        format!(
            r#"package "one" {{ version = "latest", {more} }}
               package "held" {{ version = "latest" }}
               package "needed" {{ file = "/srv/repo/local/needed_1.deb", {more} }}"#
        )
    };
    let newest = || host.sh("ls /srv/repo/stable | sed -n 's/^one_\\(.\\).*/\\1/p' | tr -d '\\n'");
    Contract::new(&project, "h", states(""), || {
        host.read("/var/lib/dpkg/status")
    })
    .holds(|| {
        assert_eq!(
            versions(&host),
            format!("held=1 library=1 needed=1 one={} ", newest())
        )
    })
    .drift("package[one]", || _ = host.sh("publish stable one 3"))
    .drift("package[needed]", || _ = host.sh("dpkg -r needed"))
    .absent(states(r#"ensure = "absent""#), || {
        assert!(host.exists("/etc/one.conf"))
    })
    .run();
    project
        .states(states(r#"ensure = "absent", purge = true"#))
        .settle("h");
    assert!(!host.exists("/etc/one.conf") && !host.exists("/etc/needed.conf"));

    project.states(r#"package "x" { file = "/srv/repo/local/needed_1.deb" }"#);
    assert_has(
        project.plan("h").error("package[x]"),
        &["is the package needed"],
    );
    project.file("a.deb", host.read_bytes("/srv/repo/local/needed_1.deb"));
    project.states("package \"needed\" { file = \"/tmp/a.deb\" }\nfile \"/tmp/a.deb\" { source = \"a.deb\" }").settle("h");
    assert!(host.exists("/etc/needed.conf"));
}

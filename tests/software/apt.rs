//! apt, against a signed repository that the test builds and serves.

use kst_testkit::contract::Contract;
use kst_testkit::lab::Host;
use kst_testkit::{Project, Report, eventually};

use crate::software::signing_key;

const REPOSITORY: &str =
    r#"repository "own" { url = "http://127.0.0.1:8000", key = read("key.asc") }"#;

fn host() -> (Host, Project) {
    let (host, project) = crate::software::host();
    project.file("key.asc", signing_key(&host));
    host.sh(r#"
        mkdir -p /srv/repo; cd /srv/repo
        deb() {
            mkdir -p /tmp/p/DEBIAN
            printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: test\n%b' \
                "$1" "$2" "${3:-}" > /tmp/p/DEBIAN/control
            dpkg-deb -Znone --build /tmp/p "$1_$2.deb" >/dev/null
        }
        deb one 1.0-1; deb one 2.0-1; deb two 1.0-1 'Provides: virtual-two (= 1), other-name\n'; deb g++.x 1.0
        deb rival 1.0 'Conflicts: one\n'; deb user 1.0 'Depends: one\n'
        apt-ftparchive packages . > Packages; apt-ftparchive release . > /tmp/Release
        gpg --clearsign < /tmp/Release > InRelease
        for tool in apt-get dpkg-query; do
            printf '#!/bin/sh\nprintf "%%s\\n" "$*" >> /tmp/%s.log\nexec /usr/bin/%s "$@"\n' $tool $tool \
                > /usr/local/bin/$tool
            chmod +x /usr/local/bin/$tool
        done"#);
    host.serve_repository();
    (host, project)
}

fn installed(host: &Host) -> String {
    host.sh("/usr/bin/dpkg-query -W -f '${Package} ${Version} ${db:Status-Abbrev}\\n' one two g++.x 2>/dev/null |
         grep ' .i' || true")
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn apt_keeps_the_contract_in_one_transaction() {
    let (host, project) = host();
    let declared = |ensure: &str| {
        format!(
            r#"
            package "one" {{ version = "1.*", hold = true, ensure = "{ensure}" }}
            package "second" {{ package = "two", ensure = "{ensure}" }}
            package "g++.x" {{ ensure = "{ensure}" }}
            repository "own" {{ url = "http://127.0.0.1:8000", key = read("key.asc"), ensure = "{ensure}" }}
            "#
        )
    };
    let snapshot = || {
        installed(&host)
            + &host.sh("stat -c '%n %i' /var/lib/dpkg/status /etc/apt/*/own.* 2>&1 || true")
    };
    Contract::new(&project, "h", declared("present"), snapshot)
        .holds(|| {
            assert_eq!(
                installed(&host),
                "g++.x 1.0 ii \none 1.0-1 hi \ntwo 1.0-1 ii \n"
            );
            let installs =
                host.sh("grep -c ' install ' /tmp/apt-get.log || true; : > /tmp/apt-get.log");
            assert!(installs == "1\n" || installs == "0\n", "{installs}");
        })
        .drift("package[one]", || {
            _ = host.sh("/usr/bin/apt-get -y --allow-change-held-packages install one=2.0-1")
        })
        .drift("repository[own]", || {
            _ = host.sh("echo damaged > /etc/apt/keyrings/own.asc")
        })
        .absent(declared("absent"), || {
            assert_eq!(
                installed(&host) + &host.sh("find /etc/apt -name 'own.*'"),
                ""
            )
        })
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_virtual_package_is_met_by_its_provider_and_a_bad_name_fails_alone() {
    let (host, project) = host();
    project.states(format!(
        "{REPOSITORY}\npackage \"on.\" {{ }}\npackage \"virtual-two\" {{ }}"
    ));
    let report = project.converge("h");
    assert!(
        report.error("package[on.]").contains("Unable to locate"),
        "{report}"
    );
    assert_eq!(installed(&host), "two 1.0-1 ii \n");
    project
        .states("package \"virtual-two\" { }\npackage \"other-name\" { }")
        .converge("h")
        .idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_busy_lock_is_waited_for_and_named_past_the_timeout() {
    let (host, project) = host();
    crate::software::hold_lock(&host, "/var/lib/dpkg/lock-frontend");
    let report = project
        .states(format!("{REPOSITORY}\npackage \"two\" {{ timeout = 1s }}"))
        .converge("h");
    assert!(
        report
            .error("package[two]")
            .contains("/var/lib/dpkg/lock-frontend"),
        "{report}"
    );
    host.sh(": > /tmp/apt-get.log");
    project.states(format!("{REPOSITORY}\npackage \"two\" {{ timeout = 5m }}"));
    std::thread::scope(|scope| {
        let run = scope.spawn(|| project.converge("h"));
        eventually("kst has tried twice", || {
            host.read("/tmp/apt-get.log").matches(" install ").count() > 1
        });
        host.sh("touch /go");
        run.join().unwrap().ok();
    });
    assert_eq!(installed(&host), "two 1.0-1 ii \n");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn two_hundred_installed_packages_cost_one_query() {
    let (host, project) = host();
    let names = host.sh("/usr/bin/dpkg-query -W -f '${Package}\\n' | head -200");
    project.states(
        names
            .lines()
            .map(|name| format!("package \"{name}\" {{ }}\n"))
            .collect::<String>(),
    );
    assert_eq!(project.converge("h").idle().resources().len(), 200);
    assert_eq!(host.sh("cat /tmp/*.log | wc -l"), "1\n");
}

#[test]
fn what_a_manager_would_misread_is_refused() {
    let cases = [
        (r#"package "--purge" { }"#, "not the name of a package"),
        (r#"package "curl git" { }"#, "not the name of a package"),
        (r#"package "nginx-" { }"#, "not the name of a package"),
        (
            r#"package "a" { version = "latest", provider = "pacman" }"#,
            "give an exact one",
        ),
        (r#"package "a" { venv = "/v" }"#, "only for pip"),
        (
            r#"package "a" { provider = "apk", hold = true }"#,
            "cannot hold",
        ),
        (
            "package \"a\" { }\npackage \"b\" { package = \"a\", ensure = \"absent\" }",
            "both manage package a",
        ),
        (
            r#"repository "a/b" { url = "https://x" }"#,
            "cannot be the name",
        ),
        (
            r#"repository "a" { url = "https://x\nTrusted: yes" }"#,
            "line break",
        ),
        (
            r#"repository "a" { url = "https://x", key = "files/key.asc" }"#,
            "not an armoured",
        ),
    ];
    for (states, message) in cases {
        assert!(
            Project::new().states(states).refused().contains(message),
            "{states}"
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_package_that_dpkg_left_halfway_is_neither_installed_nor_absent() {
    let (host, project) = host();
    project.states(REPOSITORY).converge("h").ok();
    let status = || host.sh("/usr/bin/dpkg-query -W -f '${Status}' two 2>/dev/null || true");
    for state in [
        "ok unpacked",
        "ok half-configured",
        "ok half-installed",
        "reinstreq half-installed",
    ] {
        for (ensure, attribute, after) in [
            ("present", "status", "install ok installed"),
            ("absent", "ensure", ""),
        ] {
            // dpkg itself refuses to remove a package in that state.
            if state.starts_with("reinstreq") && ensure == "absent" {
                continue;
            }
            host.sh(&format!(
                "dpkg --unpack /srv/repo/two*
                 sed -i '/^Package: two$/,/^$/ s/^Status: .*/Status: install {state}/' /var/lib/dpkg/status"
            ));
            let (plan, _) = project
                .states(format!(r#"package "two" {{ ensure = "{ensure}" }}"#))
                .settle("h");
            assert_eq!(plan.attributes("two"), [attribute], "{state}");
            assert_eq!(status(), after, "{state}");
        }
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_apt_would_remove_is_named_in_the_plan_and_can_be_forbidden() {
    let (host, project) = host();
    host.sh("dpkg -i /srv/repo/one_1* /srv/repo/user*");
    let states = |packages: &str| project.states(format!("{REPOSITORY}\n{packages}"));
    let removes = |plan: &Report, key: &str| {
        let changes = plan.resource(key)["changes"].as_array().unwrap();
        changes
            .iter()
            .find(|change| change["attribute"] == "removes")
            .map(|change| change["to"].to_string())
    };

    // The host has no list of this repository yet, so only apt itself can refuse.
    let alone = r#"package "rival" { cascade = false }"#;
    assert!(
        states(alone)
            .converge("h")
            .error("rival")
            .contains("remove is disabled")
    );
    assert!(
        project
            .plan("h")
            .error("rival")
            .contains("would remove one, user")
    );
    assert!(
        states("package \"rival\" {}\npackage \"user\" {}")
            .plan("h")
            .error("rival")
            .contains("want installed")
    );
    assert_eq!(
        removes(
            &states(r#"package "one" { ensure = "absent" }"#).plan("h"),
            "one"
        )
        .unwrap(),
        r#"["user"]"#
    );
    assert_eq!(installed(&host), "one 1.0-1 ii \n");

    let plan = states("package \"two\" {}\npackage \"unknown\" {}\npackage \"rival\" {}").plan("h");
    assert_eq!(
        [removes(&plan, "two"), removes(&plan, "rival")],
        [None, Some(r#"["one","user"]"#.into())]
    );
    states(r#"package "rival" {}"#).settle("h");
    assert_eq!(installed(&host), "");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_repository_is_refused_exactly_where_apt_would_reject_all_its_sources() {
    let (host, project) = host();
    let own = "/etc/apt/sources.list.d/own.sources";
    project.states(REPOSITORY).converge("h").ok();
    let stanza = "Types: deb\nURIs: http://other\n http://127.0.0.1:8000/\nSuites: ./\nsigned-by: /other.asc\n";
    let cases = [
        (
            "sources.list",
            "deb [signed-by=/other.asc] http://127.0.0.1:8000 ./",
        ),
        (
            "sources.list.d/a.list",
            "deb-src [ arch=amd64 signed-by=/other.asc ] https://u:p@127.0.0.1:8000/ ./ # old\r\n",
        ),
        ("sources.list.d/a.list", "deb http://127.0.0.1:8000 ./"),
        ("sources.list.d/z.list", "deb http://127.0.0.1:8000 ./"),
        (
            "sources.list.d/z.list",
            "deb [signed-by=/etc/apt/keyrings/own.asc] http://127.0.0.1:8000 ./",
        ),
        (
            "sources.list.d/a.list",
            "deb [trusted=yes] http://127.0.0.1:8000 ./",
        ),
        (
            "sources.list.d/a.list",
            "deb [allow-insecure=yes] http://127.0.0.1:8000 ./",
        ),
        (
            "sources.list.d/a.list",
            "# deb [signed-by=/other.asc] http://127.0.0.1:8000 ./",
        ),
        (
            "sources.list.d/a.list",
            "deb [signed-by=/other.asc] http://127.0.0.1:8000 stable main",
        ),
        (
            "sources.list.d/a.list.save",
            "deb [signed-by=/other.asc] http://127.0.0.1:8000 ./",
        ),
        ("sources.list.d/a.sources", stanza),
        (
            "sources.list.d/a.sources",
            &format!("{stanza}Enabled: no\n"),
        ),
    ];
    let mut rejected = 0;
    for (file, text) in cases {
        let path = format!("/etc/apt/{file}");
        host.write(&path, text);
        let (plan, apt) = (project.plan("h"), host.try_sh("apt-get indextargets"));
        assert_eq!(
            plan.code == 0,
            apt.success(),
            "{file}: {text}\n{plan}\n{}",
            apt.stderr
        );
        if !apt.success() {
            assert!(plan.error("own").contains(&path), "{plan}");
            rejected += 1;
        }
        host.sh(&format!("rm {path}"));
    }
    let is_apt_2 = host.sh("apt-get --version").starts_with("apt 2.");
    assert_eq!(rejected, if is_apt_2 { 6 } else { 5 });

    // Nothing is written beside such a file, unless the states also take that away.
    host.sh(&format!("rm {own}"));
    host.write("/etc/apt/sources.list.d/a.sources", stanza);
    assert!(project.converge("h").code == 1 && !host.exists(own));
    project
        .states(format!(
            "{REPOSITORY}\nfile \"/etc/apt/sources.list.d/a.sources\" {{ ensure = \"absent\" }}"
        ))
        .settle("h");
    host.sh("apt-get update");

    let twins = r#"repository "b" { url = "http://x", trusted = true }
                   repository "c" { url = "http://x/" }"#;
    assert!(
        project
            .states(twins)
            .plan("h")
            .error("repository[c]")
            .contains("b.sources")
    );
}

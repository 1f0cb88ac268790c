//! dnf, zypper, pacman and pip: Debian's builds of the real programs, each with a database of its own.
//! apk only by its format.

use kst_system::packages::{Database, Manager};
use kst_testkit::Project;
use kst_testkit::contract::Contract;
use kst_testkit::lab::Host;

use crate::software::host;

const SPEC: &str = "\
Name: NAME
Version: VERSION
Release: 1
Summary: test
License: MIT
BuildArch: noarch
AutoReq: no
%description
%install
mkdir -p %{buildroot}/opt; echo VERSION > %{buildroot}/opt/NAME
%files
/opt/NAME
";

/// Each package installs `/opt/NAME`, which holds its version.
fn contract(
    project: &Project,
    host: &Host,
    settings: &str,
    more: impl Fn(&str) -> String,
    drift: &str,
) {
    let states = |ensure: &str| {
        format!(
            "package \"one\" {{ version = \"1.0\", {settings}, ensure = \"{ensure}\" }}\n{}",
            more(ensure)
        )
    };
    let installed = || host.sh("cat /opt/one 2>/dev/null || true");
    Contract::new(project, "h", states("present"), || {
        host.sh("stat -c '%i %z' /opt/one 2>&1 || true")
    })
    .holds(|| assert_eq!(installed(), "1.0\n"))
    .drift("package[one]", || _ = host.sh(drift))
    .absent(states("absent"), || assert_eq!(installed(), ""))
    .run();
}

/// With two versions of `one` in a repository.
fn rpm_host(system: &str) -> (Host, Project) {
    let (host, project) = host();
    host.sh(&format!(
        "rm /etc/os-release; echo 'ID={system}' > /usr/lib/os-release"
    ));
    host.write("/tmp/package.spec", SPEC);
    host.sh(r#"
        mkdir -p /srv/repo /etc/dnf/vars; echo 1 > /etc/dnf/vars/releasever; cd /tmp
        build() {
            sed "s/NAME/$1/; s/VERSION/$2/" package.spec > $1.spec
            rpmbuild --quiet -bb --define "_rpmdir $3" --define '__os_install_post %{nil}' $1.spec
        }
        build one 1.0 /srv/repo; build one 2.0 /srv/repo
        mkdir -p /etc/rpm; echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros; rpm --initdb
        # zypper cannot read a database that has become empty.
        build base 2.0 /tmp; rpm -i /tmp/noarch/base*
        createrepo_c --quiet /srv/repo"#);
    host.serve_repository();
    (host, project)
}

fn rpm_contract(system: &str, settings: &str, drift: &str) {
    let (host, project) = rpm_host(system);
    let repository = |ensure: &str| {
        format!(
            "repository \"own\" {{ url = \"http://127.0.0.1:8000\", trusted = true, ensure = \"{ensure}\" }}"
        )
    };
    contract(&project, &host, settings, repository, drift);

    host.sh("rpm -i /srv/repo/noarch/one-1.0*");
    project
        .states(r#"package "one" { ensure = "absent", cascade = false }"#)
        .converge("h")
        .ok();
    assert!(!host.exists("/opt/one"));

    // rpm's own lock, which neither manager waits for.
    crate::software::hold_lock(&host, "/var/lib/rpm/.rpm.lock");
    let report = project
        .states(format!(
            "{}\npackage \"one\" {{ timeout = 1s }}",
            repository("present")
        ))
        .converge("h");
    assert!(
        report.error("package[one]").contains("still held after"),
        "{report}"
    );
    host.sh("touch /go");

    if system.contains("suse") {
        project.states("repository \"down\" { url = \"http://127.0.0.1:1\", trusted = true }\npackage \"one\" {}");
        project.settle("h");
        assert_eq!(
            host.try_sh("zypper --non-interactive --no-refresh install one")
                .code,
            Some(106)
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn dnf_keeps_the_contract() {
    rpm_contract("fedora", "hold = false", "rpm -U /srv/repo/noarch/one-2.0*");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn zypper_keeps_the_contract() {
    rpm_contract(
        "opensuse-leap",
        "hold = true",
        "rpm -U /srv/repo/noarch/one-2.0*",
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn pacman_keeps_the_contract() {
    let (host, project) = host();
    host.sh(r#"
        mkdir -p /srv/repo /var/lib/pacman /tmp/p/opt /tmp/db/one-1.0-1; cd /tmp/p; echo 1.0 > opt/one
        printf 'pkgname = one\npkgver = 1.0-1\narch = any\nsize = 4\n' > .PKGINFO
        tar -czf /srv/repo/one.pkg.tar.gz .PKGINFO opt
        printf '%%FILENAME%%\none.pkg.tar.gz\n\n%%NAME%%\none\n\n%%VERSION%%\n1.0-1\n\n%%ARCH%%\nany\n' \
            > /tmp/db/one-1.0-1/desc
        tar -C /tmp/db -czf /srv/repo/own.db one-1.0-1
        printf '[options]\nSigLevel = Never\n[own]\nServer = http://127.0.0.1:8000\n' > /etc/pacman.conf"#);
    host.serve_repository();
    contract(
        &project,
        &host,
        "provider = \"pacman\"",
        |_| String::new(),
        "pacman -R --noconfirm one",
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn pip_keeps_the_contract_in_a_venv_that_it_makes() {
    let (host, project) = host();
    host.publish_wheel("My_Tool", "1.0.0");
    host.serve_repository();
    let states = |ensure: &str| {
        format!(
            r#"package "my.tool" {{
                 provider = "pip", venv = "/srv/-a b é", index_url = "http://127.0.0.1:8000"
                 version = "1.0", ensure = "{ensure}"
               }}"#
        )
    };
    let imports = || {
        host.try_sh("'/srv/-a b é/bin/python' -B -c 'import my_tool'")
            .success()
    };
    Contract::new(&project, "h", states("present"), || {
        host.sh("find /srv -name 'my_tool.py' -printf '%i %C@'")
    })
    .holds(|| assert!(imports()))
    .drift("package[", || {
        _ = host.sh("rm -r /srv/-a*/lib/*/site-packages/[Mm]y_*")
    })
    .absent(states("absent"), || assert!(!imports()))
    .run();

    // As before Python 3.8, which brought this module.
    let hide = "import os, sys; sys.modules['importlib.metadata'] = None; os.environ['_PIP_USE_IMPORTLIB_METADATA'] = '0'";
    host.write("/srv/-a b é/lib/python3.11/site-packages/old.pth", hide);
    assert!(
        !host
            .try_sh("'/srv/-a b é/bin/python' -I -c 'import importlib.metadata'")
            .success()
    );
    project.states(states("present")).settle("h");
    assert!(imports());
}

#[test]
fn the_version_that_a_manager_installs_for_a_wildcard_fits_it() {
    let pip = Manager::Pip { venv: None };
    assert_eq!(
        ["25.0", "25.0.1", "25.01"].map(|found| pip.fits(found, "25.0.*")),
        [true, true, false]
    );
    assert!(Manager::Apk.fits("1.2-r0", "1.2.*") && !Manager::Apt.fits("1.2", "1.2.*"));
}

#[test]
fn databases_that_no_lab_host_has_are_read() {
    let apk = Database::parse(
        Manager::Apk,
        "P:musl\nV:1.2.5-r0\np:so:libc.musl-x86_64.so.1=1\n\nP:busybox\nV:1.36.1-r29\np:cmd:sh=1.36.1-r29 awk\n\n",
    );
    assert_eq!(apk.versions("busybox")[0].version, "1.36.1-r29");
    assert!(apk.provides("cmd:sh") && apk.provides("awk") && apk.versions("awk").is_empty());
    assert!(
        Manager::Apk.fits("1.36.1-r29", "1.36.1") && !Manager::Apk.fits("1.36.10-r0", "1.36.1")
    );
    let rpm = "a-b\t2:1.0-1.el9\t\tnoarch\nc\t1-1\t\tnoarch\nd\t1-1\t\tnoarch\n\
               -- holds\n# added by hand\na-b-2:1.0-1.el9.*\n0:c-1-1.*\n";
    let rpm = Database::parse(Manager::Dnf, rpm);
    assert_eq!(
        ["a-b", "c", "d"].map(|name| rpm.versions(name)[0].held),
        [true, true, false]
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn dnf_upgrades_and_installs_a_file() {
    let (host, project) = rpm_host("fedora");
    let source = r#"repository "own" { url = "http://127.0.0.1:8000", trusted = true }"#;
    let old = r#"package "one" { file = "/srv/repo/noarch/one-1.0-1.noarch.rpm" }"#;
    project.states(format!("{source}\n{old}")).settle("h");
    assert_eq!(host.read("/opt/one"), "1.0\n");
    assert!(
        project
            .report(&["upgrade", "h", "--security"])
            .ok()
            .changed()
            .is_empty()
    );
    let report = project.report(&["upgrade", "h"]).ok();
    assert_eq!(
        (report.attributes("upgrade["), host.read("/opt/one")),
        (vec!["one"], "2.0\n".into())
    );

    host.sh("rpm -e one");
    project
        .states(r#"package "one" { version = "latest" }"#)
        .settle("h");
    assert_eq!(host.read("/opt/one"), "2.0\n");
}

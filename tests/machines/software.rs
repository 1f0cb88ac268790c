//! Signed rpm repositories, HTTPS through a proxy, and archives from Windows.

use kst_testkit::contract::Contract;
use kst_testkit::lab::{Authority, Lab, part};
use kst_testkit::{Project, assert_has, eventually};

const BUILD_REPOSITORY: &str = r#"
rm /etc/os-release; echo ID=fedora >/usr/lib/os-release
# Debian enables this plugin, which would offer every downloaded package from a second repository.
printf '[main]\nenabled = false\n' >/etc/dnf/plugins/local.conf
mkdir -p /srv/repo /etc/dnf/vars /etc/rpm; echo 1 >/etc/dnf/vars/releasever; cd /tmp
echo '%_dbpath /var/lib/rpm' >/etc/rpm/macros; rpm --initdb
for name in lab other; do gpg --batch --passphrase '' --quick-generate-key $name@example.com rsa2048 sign 2>/dev/null; done
for package in one-1.0 one-2.0 kernel-1.0; do
    printf 'Name: %s\nVersion: %s\nRelease: 1\nSummary: test\nLicense: MIT\nBuildArch: noarch\n%%description\n%%files\n' \
        ${package%-*} ${package#*-} >package.spec
    rpmbuild --quiet -bb --define '_rpmdir /srv/repo' package.spec
done
rpmsign --key-id lab@example.com --addsign /srv/repo/noarch/*.rpm
createrepo_c --quiet /srv/repo"#;

#[test]
#[ignore = "second tier: run tests/run machines"]
fn dnf_checks_signatures_holds_versions_and_asks_for_a_reboot() {
    let lab = Lab::debian13();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    host.sh(BUILD_REPOSITORY);
    host.serve_repository();
    let states = |ensure: &str| {
        format!(
            r#"repository "own" {{ url = "http://127.0.0.1:8000", key = read("key.asc"), ensure = "{ensure}" }}
               package "one" {{ version = "1.0", hold = true, ensure = "{ensure}" }}"#
        )
    };
    let trust =
        |name: &str| project.file("key.asc", host.sh(&format!("gpg --armor --export {name}@")));
    let version = || host.try_sh("rpm -q --qf '%{VERSION}' one").stdout;

    let report = trust("other").states(states("present")).converge("h");
    assert_has(
        &report.resource("package[one]").to_string(),
        &["GPG check FAILED"],
    );

    trust("lab");
    let snapshot = || version() + &host.try_sh("cat /etc/dnf/plugins/versionlock.list").stdout;
    Contract::new(&project, "h", states("present"), snapshot)
        .holds(|| {
            host.sh("dnf -y upgrade");
            assert_eq!(version(), "1.0");
        })
        .drift("package[one]", || {
            _ = host.sh("dnf versionlock clear; dnf -y upgrade")
        })
        .absent(states("absent"), || {
            assert!(!snapshot().contains("1.0"), "{}", snapshot())
        })
        .run();

    host.sh("touch /etc/redhat-release");
    project.states(r#"reboot "updates" { }"#).plan("h").idle();
    host.sh("sleep 1; rpm -i /srv/repo/noarch/kernel-*");
    assert_has(
        &project.plan("h").resource("reboot").to_string(),
        &["needs-restarting"],
    );
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn a_download_over_https_needs_a_trusted_ca_and_goes_through_a_proxy() {
    let lab = Lab::debian13();
    let (host, authority) = (lab.light_host("web"), Authority::generate("private"));
    // Only the proxy can resolve this name.
    let server = authority.server("DNS:inside.example,IP:10.77.0.11");
    host.write("/srv/tls.pem", server.cert + &server.key);
    host.write("/srv/www/file", "payload");
    host.write(
        "/etc/nginx/conf.d/tls.conf",
        "server { listen 443 ssl; ssl_certificate /srv/tls.pem; ssl_certificate_key /srv/tls.pem; root /srv/www; }",
    );
    host.write(
        "/srv/proxy.conf",
        "Port 3128\nBasicAuth ann s3cret\nLogFile \"/srv/proxy.log\"\n",
    );
    host.sh("echo 127.0.0.1 inside.example >>/etc/hosts; nginx; tinyproxy -c /srv/proxy.conf");
    eventually("the proxy listens", || {
        host.sh("ss -Hltn").contains(":3128")
    });

    let fetch = |server: &str, environment: &[(&str, &str)]| {
        let project = Project::in_lab(&lab)
            .with_env("https_proxy", "")
            .with_env("HTTPS_PROXY", "");
        let project = project.with_env("no_proxy", "").with_env("NO_PROXY", "");
        let project = environment.iter().fold(project, |project, (name, value)| {
            project.with_env(name, value)
        });
        project.file("ca.pem", &authority.cert);
        project.states(format!(
            r#"download "/srv/copy" {{ url = "https://{server}/file", timeout = 5s }}"#
        ));
        host.sh("rm -f /srv/copy");
        let report = project.converge("web");
        assert_eq!(report.code == 0, host.exists("/srv/copy"), "{report}");
        report
    };
    let trust = ("SSL_CERT_FILE", "ca.pem");
    assert_has(fetch("10.77.0.11", &[]).error("download"), &["certificate"]);
    assert_has(fetch("web", &[trust]).error("download"), &["certificate"]);
    fetch("10.77.0.11", &[trust]).ok();

    let refused = fetch(
        "inside.example",
        &[trust, ("https_proxy", "http://ann:wrong@web:3128")],
    );
    assert!(
        refused.error("download").contains("proxy") && !refused.stdout.contains("wrong"),
        "{refused}"
    );
    fetch(
        "inside.example",
        &[trust, ("https_proxy", "http://ann:s3cret@web:3128")],
    )
    .ok();
    assert_eq!(host.read("/srv/copy"), "payload");
    assert_has(
        &host.read("/srv/proxy.log"),
        &["CONNECT inside.example:443"],
    );
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn a_registry_with_a_login_is_asked_with_the_hosts_own() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    host.configure_podman();
    host.write("/src/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n");
    host.sh(r#"python3 -W ignore -c 'import crypt; print("ann:" + crypt.crypt("s3cret", crypt.METHOD_BLOWFISH))' >/logins"#);
    host.serve_registry_with("auth: {htpasswd: {realm: lab, path: /logins}}");
    let image = "127.0.0.1:5000/app:1";
    project.states(format!(
        r#"image "{image}" {{ build = "/src", push = true, insecure = true }}"#
    ));
    let report = project.converge("h");
    assert_eq!(report.status("image"), "failed", "{report}");

    host.sh("podman login --tls-verify=false -u ann -p s3cret 127.0.0.1:5000");
    project.settle("h");
    let manifest = host.sh("curl -sf -u ann:s3cret -H 'Accept: application/vnd.oci.image.manifest.v1+json' 127.0.0.1:5000/v2/app/manifests/1");
    assert_has(&manifest, &[&host.image_id(image)]);
}

#[test]
#[ignore = "second tier: run tests/run machines"]
fn archives_that_were_made_on_windows_unpack_as_with_unzip() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    let archives: Vec<_> = std::fs::read_dir(part("windows-zips")).unwrap().collect();
    assert!(!archives.is_empty());
    for archive in archives {
        let bytes = std::fs::read(archive.unwrap().path()).unwrap();
        host.write("/srv/a.zip", &bytes);
        host.sh("cd /srv; rm -rf kst unzip; zipinfo a.zip | grep ' fat '; unzip -q a.zip -d unzip");
        project
            .file("a.zip", bytes)
            .states(r#"archive "/srv/kst" { source = "a.zip" }"#);
        project.settle("h");
        assert_eq!(
            host.sh("cd /srv; diff -r kst unzip; find kst -printf '%y%m\\n' | sort -u | xargs"),
            "d755 f644\n"
        );
    }
}

//! `ca`: made once, and never replaced by accident.

use std::time::Duration;

use kst_pki::{Subject, Template};
use kst_testkit::{Project, assert_has};

use crate::identity::openssl::{handshake, show, verify};
use crate::identity::pki::{At, DAY, key, now};
use crate::identity::states::*;

#[test]
fn keeps_the_contract() {
    let project = Project::new();
    let root = project.root();
    let first = std::cell::OnceCell::new();
    contract(&project, ca("ca", r#"organizations = ["Example"]"#))
        .holds(|| {
            verify(&root, "ca.crt", "ca.crt");
            assert_eq!(
                show(&root, "ca.crt", "-subject"),
                "subject=O=Example, CN=ca\n"
            );
            assert_eq!(project.sh("stat -c %a ca.key ca.crt"), "600\n644\n");
            let files = project.sh("cat ca.crt ca.key");
            assert_eq!(first.get_or_init(|| files.clone()), &files);
        })
        .drift("ca[ca]", || _ = project.sh("chmod 644 ca.key"))
        .drift("ca[ca]", || _ = project.sh("rm ca.crt"))
        .absent(ca("ca", &format!("{ABSENT}, force = true")), || {
            assert_eq!(project.sh("ls"), "")
        })
        .run();
}

#[test]
fn a_differing_attribute_points_to_rotation_and_an_omitted_one_adopts() {
    let project = settled(ca("ca", r#"algorithm = "rsa-2048", common_name = "First""#));
    for attribute in [
        r#"algorithm = "rsa-4096""#,
        r#"common_name = "Second""#,
        r#"organizations = ["x"]"#,
    ] {
        let name = attribute.split(' ').next().unwrap();
        assert_has(
            &refusal(project.states(ca("ca", attribute)), "ca[ca]"),
            &[name, "kst certs rotate-ca ca"],
        );
    }
    project
        .states(ca("ca", "lifetime = 1d"))
        .converge("local")
        .idle();
}

#[test]
fn damage_is_an_error_that_names_the_way_out() {
    for (damage, words) in [
        ("rm ca.key", "ca.key is missing"),
        (
            "openssl genpkey -algorithm ed25519 > ca.key",
            "is not the key of",
        ),
        ("echo prose > ca.crt", "holds no certificate"),
        ("echo prose > ca.key", "holds no private key"),
        (
            "openssl pkey -in ca.key -aes128 -passout pass:abcd -out k; mv k ca.key",
            "passphrase",
        ),
    ] {
        let project = settled(pair("", ""));
        project.sh(damage);
        assert_has(&refusal(&project, "ca[ca]"), &[words, "backup"]);
    }
}

#[test]
fn a_leaf_is_no_ca() {
    let project = settled(self_signed("ca", ""));
    assert_has(
        &refusal(project.states(ca("ca", "")), "ca[ca]"),
        &["does not allow it to sign"],
    );
}

#[test]
fn removing_needs_force_and_adopting_needs_files() {
    let project = Project::new();
    assert_has(
        &refusal(project.states(ca("ca", "generate = false")), "ca[ca]"),
        &["`generate` is false"],
    );
    project.states(ca("ca", ABSENT)).converge("local").idle();
    settle(project.states(ca("ca", "")), "local");
    assert_has(
        &refusal(project.states(ca("ca", ABSENT)), "ca[ca]"),
        &["force = true"],
    );
}

#[test]
fn a_copy_does_not_overwrite_another_ca_whose_key_has_a_passphrase() {
    let project = settled(ca("ca", ""));
    project.sh("openssl req -x509 -newkey ed25519 -passout pass:abcd -subj /CN=own -keyout own.key -out own.crt");
    let copy = |more: &str| ca("ca", "") + &ca("own", &format!(r#"from = ca["ca"], {more}"#));
    assert_has(
        &refusal(project.states(copy("")), "ca[own]"),
        &["another CA", "force = true"],
    );
    settle(project.states(copy("force = true")), "local");
    assert_eq!(
        project.sh("cat own.crt own.key"),
        project.sh("cat ca.crt ca.key")
    );
}

#[test]
fn a_run_stopped_after_the_key_is_completed_with_that_key() {
    let project = Project::new();
    let key = project.sh("umask 077; openssl genpkey -algorithm ed25519 | tee ca.key");
    settle(project.states(pair("", "")), "local");
    assert_eq!(project.sh("cat ca.key"), key);
    verify(&project.root(), "ca.crt", "web.crt");
}

/// Writes a CA that ended yesterday.
pub fn write_expired(project: &Project) {
    let (key, template) = (key(), Template::authority(Subject::new("ca", &[]), DAY));
    let certificate = kst_pki::self_signed(
        &template,
        &key,
        &At(now().minus(DAY * 2 + Duration::from_secs(60))),
    )
    .unwrap();
    std::fs::write(project.root().join("ca.crt"), certificate.to_pem()).unwrap();
    std::fs::write(project.root().join("ca.key"), key.to_pem()).unwrap();
}

#[test]
fn an_expired_ca_is_an_error() {
    let project = Project::new();
    write_expired(&project);
    assert_has(
        &refusal(project.states(pair("", "")), "ca[ca]"),
        &["expired on", "rotate-ca"],
    );
}

#[test]
fn a_record_from_a_newer_kst_is_refused() {
    let project = settled(ca("ca", ""));
    let records = project.state_dir().join("ca");
    assert_eq!(
        project.sh(&format!("stat -c %a {}/*", records.display())),
        "600\n"
    );
    project.sh(&format!(
        "sed -i 's/\"version\":1/\"version\":2/' {}/*",
        records.display()
    ));
    assert_has(&refusal(&project, "ca[ca]"), &["newer kst"]);
}

/// `root` signs `upper`, which signs `ca`, which signs `web`.
pub fn hierarchy() -> String {
    let leaf = r#"dns = ["localhost"], ca_cert = "${vars.root}/bundle.crt""#;
    ca("root", "") + &ca("upper", r#"parent = ca["root"]"#) + &pair(r#"parent = ca["upper"]"#, leaf)
}

#[test]
fn a_leaf_below_intermediates_carries_its_chain() {
    let project = settled(hierarchy());
    handshake(&project.root(), "root.crt", "web");
    project.sh("openssl verify -x509_strict -CAfile bundle.crt web.crt");
    assert_eq!(
        project.sh("grep -c BEGIN web.crt bundle.crt ca.crt"),
        "web.crt:3\nbundle.crt:3\nca.crt:1\n"
    );

    let whole = project.sh("cat web.crt; openssl x509 -in web.crt -out own; mv own web.crt");
    assert_eq!(settle(&project, "local").attributes("cert[web]"), ["chain"]);
    assert_eq!(project.sh("cat web.crt"), whole);
}

#[test]
fn an_intermediate_does_not_change_parents() {
    let project = settled(hierarchy());
    project.states(hierarchy().replace(r#"parent = ca["upper"]"#, r#"parent = ca["root"]"#));
    assert_has(&refusal(&project, "ca[ca]"), &["`parent`", "CN=upper"]);
}

#[test]
fn fields_say_what_openssl_says() {
    let fields = r#"file "${vars.root}/fields" {
      content = "${ca["ca"].fingerprint} ${cert["web"].not_after} ${basename(cert["web"].key)}\n${cert["web"].ca_pem}"
    }
    file "${vars.root}/both" { content = cert["web"].pem + cert["web"].key_pem }"#;
    let project = settled(pair("", "") + fields);
    let expected = project.sh(
        r#"echo "$(openssl x509 -in ca.crt -outform der | sha256sum | cut -c-64)" \
          "$(openssl x509 -in web.crt -noout -enddate -dateopt iso_8601 | cut -d= -f2 | tr ' ' T)" web.key; cat ca.crt"#,
    );
    assert_eq!(project.sh("cat fields"), expected);
    assert_eq!(
        project.sh("cat web.crt web.key | cmp - both; stat -c %a both"),
        "600\n"
    );
}

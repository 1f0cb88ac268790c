//! Revocation lists and declared name constraints, judged by openssl.

use kst_testkit::{Project, assert_has};

use crate::identity::openssl::{show, verify};
use crate::identity::states::*;

const CRL: &str = r#"crl "${vars.root}/ca.crl" { ca = ca["ca"] }"#;

fn verdict(project: &Project, cert: &str) -> String {
    project.sh(&format!(
        "openssl verify -crl_check -CAfile ca.crt -CRLfile ca.crl {cert} 2>&1 || true"
    ))
}

#[test]
fn a_revoked_certificate_is_rejected_and_replaced_with_its_key() {
    let states = |of_ca: &str| pair(of_ca, "") + &leaf("other", "") + CRL;
    let project = Project::new();
    contract(&project, states(""))
        .holds(|| assert_has(&verdict(&project, "web.crt"), &["OK"]))
        .run();

    let key = project.sh("cp web.crt stolen.crt; cat web.key");
    let serial = show(&project.root(), "web.crt", "-serial");
    let revoked = format!(
        "revoked = [{:?}]",
        serial.trim().trim_start_matches("serial=")
    );
    let plan = settle(project.states(states(&revoked)), "local");
    assert_eq!(plan.changed().len(), 2, "{plan}");
    assert_has(&verdict(&project, "stolen.crt"), &["certificate revoked"]);
    assert_has(
        &verdict(&project, "web.crt other.crt"),
        &["web.crt: OK", "other.crt: OK"],
    );
    assert_ne!(project.sh("cat web.key"), key);

    project.kst(&["certs", "rotate-ca", "ca", "local"]).unwrap();
    assert_has(&verdict(&project, "web.crt"), &["OK"]);
    assert_eq!(project.sh("grep -c BEGIN ca.crl"), "1\n");
    assert_has(
        &project.states(states(r#"revoked = ["xyz"]"#)).refused(),
        &["no serial number"],
    );
}

#[test]
fn a_list_is_signed_anew_before_it_ends() {
    let project = settled(ca("ca", "") + &CRL.replace("] }", "], lifetime = 1d }"));
    let number = || project.sh("openssl crl -in ca.crl -noout -crlnumber");
    let first = number();
    settle(project.states(ca("ca", "") + CRL), "local");
    assert!(number() > first);
    settle(
        project.states(ca("ca", "") + &CRL.replace("] }", &format!("], {ABSENT} }}"))),
        "local",
    );
    assert!(!project.root().join("ca.crl").exists());
}

#[test]
fn declared_name_constraints_bind_every_signer_and_outlast_a_rotation() {
    let constraints =
        r#"permitted = ["example.org", "10.0.0.0/8"], excluded = ["secret.example.org"]"#;
    let project = settled(pair(
        constraints,
        r#"dns = ["www.example.org"], ips = ["10.1.1.1"]"#,
    ));
    project.kst(&["certs", "rotate-ca", "ca", "local"]).unwrap();
    verify(&project.root(), "ca.crt", "web.crt");
    for (name, reason) in [
        ("example.com", "permitted subtree"),
        ("a.secret.example.org", "excluded subtree"),
    ] {
        let forged = project.sh(&format!(
            "openssl req -x509 -CA ca.crt -CAkey ca.key -key web.key -subj /CN=x -addext subjectAltName=DNS:{name} -out x.crt
            openssl verify -CAfile ca.crt x.crt 2>&1 || true"
        ));
        assert_has(&forged, &[reason]);
        project.states(pair(constraints, &format!("dns = [{name:?}]")));
        assert_has(&refusal(&project, "cert[web]"), &[name]);
    }
    project.states(pair(r#"permitted = ["example.net"]"#, ""));
    assert_has(&refusal(&project, "ca[ca]"), &["rotate-ca"]);
}

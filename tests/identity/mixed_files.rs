//! Files that hold more than kst manages, or something that it cannot read.

use kst_testkit::{Project, assert_has};

use crate::identity::openssl::{handshake, show, verify};
use crate::identity::states::*;

const DH: &str = "openssl genpkey -genparam -algorithm DH -pkeyopt group:ffdhe2048";
const KEYPAIR: &str =
    r#"keypair "sa" { key = "${vars.root}/sa.key", public = "${vars.root}/sa.pub" }"#;

#[test]
fn a_reissue_keeps_the_key_and_the_parameters_in_the_certificates_file() {
    let project = settled(pair("", ""));
    project.sh(&format!(
        r"{DH} > dh; (printf '\357\273\277# haproxy\n'; cat web.key web.crt dh) | sed 's/$/\r/' > all
          chmod 600 all; mv all web.crt"
    ));
    project.converge("local").idle();
    settle(project.states(pair("", r#"dns = ["localhost"]"#)), "local");
    project.sh("openssl pkey -in web.crt | cmp - web.key; sed -n '/BEGIN DH/,$p' web.crt | openssl dhparam | cmp - dh");
    assert_eq!(
        project.sh("head -1 web.crt; grep -c BEGIN web.crt; stat -c %a web.crt"),
        "# haproxy\r\n3\n600\n"
    );
    project.sh("cp web.crt one.crt; cp web.crt one.key");
    handshake(&project.root(), "ca.crt", "one");

    project.states(pair("", r#"algorithm = "ed25519""#));
    assert_has(
        project.plan("local").error("cert[web]"),
        &["also holds a private key"],
    );
    assert_has(
        &refusal(&project, "cert[web]"),
        &["also holds a private key"],
    );
    project.states(pair("", "")).sh("rm web.key");
    assert_has(
        &refusal(&project, "cert[web]"),
        &["also holds a private key"],
    );
}

#[test]
fn a_new_key_keeps_the_rest_of_its_file_unless_that_is_its_certificate() {
    let project = settled(pair("", ""));
    project.sh(&format!(
        "{DH} | tee dh >> web.key; openssl genpkey -algorithm ed25519 | tee spare >> web.key"
    ));
    settle(
        project.states(pair("", r#"algorithm = "ecdsa-p384", dns = ["localhost"]"#)),
        "local",
    );
    handshake(&project.root(), "ca.crt", "web");
    assert!(
        project
            .sh("cat web.key")
            .ends_with(&project.sh("cat dh spare"))
    );

    project.sh("cat web.crt >> web.key");
    assert_has(
        &refusal(
            project.states(pair("", r#"algorithm = "ed25519""#)),
            "cert[web]",
        ),
        &["also holds the cert"],
    );
}

#[test]
fn what_cannot_be_read_is_left_alone() {
    let project = settled(pair("", r#"ca_cert = "${vars.root}/bundle.crt""#) + KEYPAIR);
    project.sh("mkdir ../good; cp -p * ../good");
    for (resource, file, damage) in [
        (
            "cert[web]",
            "web.key",
            "openssl pkey -in web.key -outform der",
        ),
        ("cert[web]", "web.key", "head -3 web.key"),
        ("cert[web]", "web.key", "openssl rand -hex 32"),
        (
            "cert[web]",
            "web.crt",
            "openssl x509 -in web.crt -outform der",
        ),
        (
            "cert[web]",
            "web.crt",
            "openssl pkcs12 -export -in web.crt -inkey web.key -passout pass:",
        ),
        ("cert[web]", "web.crt", "head -3 web.crt"),
        (
            "cert[web]",
            "web.crt",
            "openssl pkey -in web.key -outform der | base64",
        ),
        (
            "cert[web]",
            "bundle.crt",
            "openssl pkey -in web.key -outform der",
        ),
        (
            "keypair[sa]",
            "sa.pub",
            "openssl pkey -in sa.key -outform der",
        ),
    ] {
        project.sh(&format!("{damage} > ../damaged; cat ../damaged > {file}"));
        assert_has(
            project.plan("local").error(resource),
            &[file, "move it away"],
        );
        assert_has(&refusal(&project, resource), &[file]);
        project.sh("cp -p ../good/* .");
    }
    let other = Project::new();
    other
        .states(r#"kubeconfig "${vars.root}/conf" { token = "t" }"#)
        .sh("openssl genpkey -algorithm ed25519 > conf");
    assert_has(&refusal(&other, "kubeconfig"), &["holds a private key"]);
    project.sh("mv web.key k; mv web.crt web.key; mv k web.crt");
    assert_has(
        &refusal(&project, "cert[web]"),
        &["also holds a private key"],
    );
}

#[test]
fn a_note_and_a_second_public_key_stay() {
    let project = settled(pair("", "") + KEYPAIR);
    project.sh("echo 'Signing failed.' > web.crt
        for name in first second; do openssl genpkey -algorithm ed25519 | openssl pkey -pubout > $name; done
        cat first second > sa.pub");
    settle(&project, "local");
    verify(&project.root(), "ca.crt", "web.crt");
    assert_eq!(project.sh("tail -1 web.crt"), "Signing failed.\n");
    project.sh("openssl pkey -in sa.key -pubout | cat - second | cmp - sa.pub");
}

#[test]
fn a_copy_overwrites_no_key_that_it_does_not_know() {
    let upper = ca("root", "") + &ca("ca", r#"parent = ca["root"]"#);
    let project = settled(&upper);
    project.states(upper + &ca("own", r#"from = ca["ca"]"#));
    for found in [
        "openssl genpkey -algorithm ed25519 > own.key",
        "cp root.key own.key; cp root.crt own.crt",
    ] {
        project.sh(found);
        assert_has(
            &refusal(&project, "ca[own]"),
            &["another CA", "force = true"],
        );
    }
    let project = settled(pair("", ""));
    project.sh("openssl genpkey -algorithm ed25519 -aes128 -pass pass:abcd > own.key");
    project.states(pair("", "") + &self_signed("own", r#"from = cert["web"]"#));
    assert_has(&refusal(&project, "cert[own]"), &["own.key", "passphrase"]);
}

#[test]
fn the_certificate_that_fits_the_key_signs_wherever_it_stands() {
    let signer = r#"file "${vars.root}/signer.crt" { content = ca["ca"].signing_pem }"#;
    let project = Project::new();
    project.sh(&format!(
        "for name in other ca; do
           openssl req -x509 -newkey ed25519 -nodes -subj /CN=$name -days 900 -addext keyUsage=keyCertSign \
             -keyout $name.key -out $name.pem
         done
         cat other.pem ca.pem > ca.crt; {DH} | tee dh >> ca.key"
    ));
    settle(
        project
            .states(pair(r#"common_name = "ca""#, "") + &ca("copy", r#"from = ca["ca"]"#) + signer),
        "local",
    );
    verify(&project.root(), "ca.pem", "web.crt");
    project.sh("cat other.pem ca.pem | cmp - ca.crt; cmp ca.pem signer.crt");
    assert_eq!(
        show(&project.root(), "copy.crt", "-subject"),
        "subject=CN=ca\n"
    );
    assert!(
        !project
            .kst(&["certs", "local"])
            .unwrap()
            .contains("CN=other")
    );
    let adopted = project
        .kst(&[
            "adopt",
            "local",
            "ca",
            project.root().join("ca.crt").to_str().unwrap(),
        ])
        .unwrap();
    assert_has(&adopted, &["ca.key", r#"common_name = "ca""#]);

    project.kst(&["certs", "rotate-ca", "ca", "local"]).unwrap();
    project.converge("local").idle();
    verify(&project.root(), "signer.crt", "web.crt");
    project.sh("! cmp -s ca.pem signer.crt; cat signer.crt other.pem | cmp - ca.crt");
    project.sh("sed -n '/BEGIN DH/,$p' ca.key | openssl dhparam | cmp - dh");
}

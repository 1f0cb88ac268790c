//! `std/java`, judged by keytool.

use kst_testkit::{Project, assert_has, lab};

use crate::identity::openssl::show;
use crate::identity::states::*;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn keytool_reads_the_stores_through_a_renewal_and_a_rotation() {
    let keytool = lab::part("java").join("bin/keytool").display().to_string();
    let states = |password: &str, more: &str| {
        format!(
            r#"import "std/java" as java
            {}
            let password = secret('{password}')
            java.keystore "${{vars.root}}/app.p12" {{ pem = cert["web"].pem, key = cert["web"].key, password = password, {more} }}
            java.truststore "${{vars.root}}/trust.p12" {{ pem = ca["ca"].ca_pem, password = password, keytool = "{keytool}", {more} }}"#,
            pair("", "")
        )
    };
    let project = Project::new().with_args(&["--keys-stay"]);
    let holds_the_certificates = |password: &str| {
        for (store, cert, entry) in [
            ("app", "web", "PrivateKeyEntry"),
            ("trust", "ca", "trustedCertEntry"),
        ] {
            let listed = project.sh(&format!(
                "{keytool} -list -keystore {store}.p12 -storepass '{password}'"
            ));
            let fingerprint = show(
                &project.root(),
                &format!("{cert}.crt"),
                "-fingerprint -sha256",
            );
            assert_has(
                &listed,
                &[
                    "contains 1 entry",
                    entry,
                    fingerprint.trim().split_once('=').unwrap().1,
                ],
            );
        }
    };
    project.states(states("a $ecret one", "")).settle("local");
    holds_the_certificates("a $ecret one");
    assert_eq!(project.sh("stat -c %a app.p12 trust.p12"), "600\n644\n");

    project.kst(&["certs", "rotate-ca", "ca", "local"]).unwrap();
    let (plan, _) = project.states(states("another one", "")).settle("local");
    assert!(!plan.stdout.contains("another one"));
    holds_the_certificates("another one");

    project
        .states(states("another one", ABSENT))
        .settle("local");
    assert_eq!(project.sh("find -name '*.p12*'"), "");
}

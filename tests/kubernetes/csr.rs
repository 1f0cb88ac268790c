//! `csr`, with kube-controller-manager as the signer.

use kst_testkit::assert_has;
use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::Authority;
use serde_json::json;

use crate::kubernetes::bench::{Bench, CLUSTER, absent, delete, get, patch, versions};

const STATES: &str = r#"
    csr "robot" { organizations = ["zzz", "a"], cert = "/pki/robot.crt", key = "/pki/robot.key", ca_cert = "/pki/ca.crt" }
"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_certificate_in_files_keeps_the_contract_and_authenticates() {
    let bench = Bench::new("csr");
    let host = &bench.host;
    host.add_program("kubectl");
    Contract::new(&bench.project, bench.name, STATES, || host.sh(&tree_listing("/pki")))
        .holds(|| {
            assert_eq!(
                host.sh("openssl verify -CAfile /pki/ca.crt /pki/robot.crt; stat -c %a /pki/robot.key"),
                "/pki/robot.crt: OK\n600\n"
            );
            let flags =
                "--client-certificate /pki/robot.crt --client-key /pki/robot.key --certificate-authority /pki/ca.crt";
            assert_has(&host.sh(&format!("kubectl --server https://lab:6443 {flags} auth whoami")), &["robot", "zzz"]);
        })
        .drift("robot", || host.write("/pki/robot.crt", "Error from server: no signer"))
        .drift("robot", || drop(host.sh("chmod 644 /pki/robot.key")))
        .absent(absent(STATES), || assert_eq!(host.sh("ls /pki"), ""))
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_certificate_in_a_secret_keeps_the_contract() {
    let bench = Bench::new("csr-secret").with_namespace();
    let states = r#"
        csr "robot" { secret = "csr-secret/robot", algorithm = "rsa-2048", lifetime = 3650d }
        file "/pem" { content = csr["robot"].pem }
    "#;
    let secret = "/api/v1/namespaces/csr-secret/secrets/robot";
    Contract::new(&bench.project, bench.name, states, || versions(&[secret]))
        .holds(|| {
            let data = get(secret);
            assert_eq!(data["type"], "kubernetes.io/tls");
            let decode = |key: &str| format!("echo {} | base64 -d", data["data"][key]);
            let host = &bench.host;
            host.sh(&format!(
                "{} | cmp - /pem; {} | openssl verify -CAfile /dev/stdin /pem",
                decode("tls.crt"),
                decode("ca.crt")
            ));
            assert_eq!(
                host.sh(&format!("{} | openssl pkey -pubout", decode("tls.key"))),
                host.sh("openssl x509 -in /pem -noout -pubkey")
            );
        })
        .drift("csr[robot]", || {
            patch(secret, &json!({ "data": { "ca.crt": null } }))
        })
        .drift("csr[robot]", || delete(secret))
        .absent(absent(states), || assert!(get(secret).is_null()))
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn certificates_of_two_owners_share_the_file_of_their_ca() {
    let bench = Bench::new("csr-shared");
    let states = r#"
        for user in ["root", "deploy"] {
          csr "${user}" { owner = user, cert = "/pki/${user}.crt", key = "/pki/${user}.key", ca_cert = "/pki/ca.crt" }
        }
    "#;
    bench.converge(states).ok();
    bench.converge(states).idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_failed_signing_leaves_the_old_files_alone() {
    let bench = Bench::new("csr-failure");
    bench.converge(STATES).ok();
    bench
        .host
        .write("/other.crt", Authority::generate("other").cert);
    let files = || bench.host.sh("cat /pki/robot.crt /pki/robot.key");
    let before = files();
    for (attributes, error) in [
        (
            r#"signer = "example.com/nobody", timeout = 1s"#,
            "is a signer for example.com/nobody running?",
        ),
        (
            r#"signer = "kubernetes.io/kubelet-serving""#,
            "was rejected",
        ),
        (r#"approve = false, timeout = 1s"#, "nobody has approved"),
        (
            r#"signer_ca = "/other.crt""#,
            "not the CA that was expected",
        ),
    ] {
        let states = STATES.replace(
            r#"ca_cert = "/pki/ca.crt""#,
            &format!("algorithm = \"ecdsa-p384\", {attributes}"),
        );
        assert_has(bench.converge(&states).error("robot"), &[error]);
        assert_eq!(files(), before);
    }
    let requests = get("/apis/certificates.k8s.io/v1/certificatesigningrequests");
    assert!(
        requests["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|request| request["spec"]["username"] != bench.name)
    );
    bench
        .host
        .write("/pki/ca.crt", CLUSTER.ca().cert.replace('\n', "\r\n"));
    bench.plan(STATES).idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_new_certificate_keeps_what_else_is_in_its_file() {
    let bench = Bench::new("csr-mixed");
    bench
        .host
        .sh("mkdir /pki; cd /pki; openssl genpkey -algorithm EC -pkeyopt group:P-256 | tee robot.key > robot.crt");
    bench.project.states(STATES).settle(bench.name);
    bench.host.sh("cd /pki; openssl verify -CAfile ca.crt robot.crt; openssl pkey -in robot.crt | cmp - robot.key");
}

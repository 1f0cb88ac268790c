//! `kst certs`.

use kst_testkit::Project;
use kst_testkit::lab::Lab;
use serde_json::{Value, json};

use crate::identity::openssl::show;
use crate::identity::states::*;

fn certs(project: &Project, arguments: &[&str]) -> (Option<i32>, Value) {
    let outcome = project.kst(&[&["certs", "--format", "json"], arguments].concat());
    (
        outcome.code,
        serde_json::from_str(&outcome.stdout).expect(&outcome.stderr),
    )
}

#[test]
fn lists_what_openssl_reads_with_the_first_to_end_first() {
    let project =
        settled(pair("", r#"lifetime = 20d, dns = ["a.example"]"#) + &leaf("gone", ABSENT));
    let before = snapshot(&project);
    let (code, listing) = certs(&project, &["local"]);
    assert_eq!((code, &listing["errors"]), (Some(0), &json!([])));
    let [web, ca] = listing["certificates"].as_array().unwrap().as_slice() else {
        panic!("{listing}")
    };
    assert_eq!(
        [&web["id"], &web["issuer"], &web["dns"][0], &ca["id"]],
        ["cert[web]", "CN=ca", "a.example", "ca[ca]"]
    );
    assert!(matches!(web["days_left"].as_i64(), Some(19 | 20)), "{web}");
    let end = web["not_after"].as_str().unwrap();
    assert_eq!(
        show(&project.root(), "web.crt", "-enddate -dateopt iso_8601"),
        format!("notAfter={}\n", end.replace('T', " "))
    );

    let table = project.kst(&["certs", "local"]).unwrap();
    let lines: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split_whitespace().take(5).collect())
        .collect();
    assert_eq!(
        lines[..2],
        [
            ["HOST", "RESOURCE", "SUBJECT", "ISSUER", "EXPIRES"],
            ["local", "cert[web]", "CN=web", "CN=ca", end]
        ]
    );
    assert_eq!(snapshot(&project), before);
}

#[test]
fn the_exit_code_tells_of_expiry_and_of_what_could_not_be_read() {
    let project = settled(pair("", "lifetime = 20d"));
    assert_eq!(
        certs(&project, &["local", "--expires-within", "19d"]).0,
        Some(0)
    );
    let (code, listing) = certs(&project, &["local", "--expires-within", "21d"]);
    assert_eq!(
        (code, &listing["certificates"][0]["status"]),
        (Some(3), &json!("expiring"))
    );
    assert_eq!(
        project
            .kst(&["certs", "local", "--expires-within", "30"])
            .code,
        Some(2)
    );

    crate::identity::ca::write_expired(&project);
    let (code, listing) = certs(&project, &["local", "--expires-within", "0s"]);
    assert_eq!(
        (code, &listing["certificates"][0]["status"]),
        (Some(3), &json!("expired"))
    );
    for damage in ["echo prose > web.crt", "rm web.crt"] {
        project.sh(damage);
        let (code, listing) = certs(&project, &["local"]);
        assert_eq!(
            (code, &listing["errors"][0]["id"]),
            (Some(1), &json!("cert[web]"))
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_that_cannot_be_reached_is_never_taken_for_good() {
    let lab = Lab::new();
    let [_up, down] = ["up", "down"].map(|name| lab.light_host(name));
    let project = Project::in_lab(&lab);
    project.file("inventory.ini", "up\ndown\n");
    project
        .states(r#"if facts.cpus > 0 { cert "own" { cert = "/own.crt", key = "/own.key" } }"#)
        .converge("all")
        .ok();
    lab.configure_ssh(&format!("Host {}\n  Port 1\n", down.name()));
    let (code, listing) = certs(&project, &["all", "--expires-within", "1d"]);
    assert_eq!(code, Some(1));
    assert_eq!(
        [
            &listing["certificates"][0]["host"],
            &listing["errors"][0]["host"]
        ],
        ["up", "down"]
    );
}

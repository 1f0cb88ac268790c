//! kst issues only what will verify.

use kst_testkit::{Project, assert_has};

use crate::identity::openssl::verify;
use crate::identity::states::*;

/// `NAME.crt` and `NAME.key`, with these lines among the extensions.
fn write_ca(project: &Project, name: &str, extensions: &str) {
    let config = format!(
        "[req]\ndistinguished_name=none\nx509_extensions=ca\n[none]\n[corp]\nO=Corp\n\
         [ca]\nbasicConstraints=critical,CA:true\nkeyUsage=keyCertSign\n{extensions}\n"
    );
    std::fs::write(project.root().join("config"), config).unwrap();
    project.sh(&format!(
        "openssl req -x509 -config config -newkey ed25519 -nodes -subj /CN={name} -days 900 \
           -keyout {name}.key -out {name}.crt"
    ));
}

/// A leaf's common name and other names, as `subjectAltName` has them.
type Leaf = (&'static str, &'static str);

fn declared(number: usize, (common_name, names): Leaf) -> String {
    let (organization, common_name) = common_name.split_once('/').unwrap_or(("", common_name));
    let list = |prefix: &str| {
        format!(
            "{:?}",
            Vec::from_iter(names.split(',').filter_map(|it| it.strip_prefix(prefix)))
        )
    };
    let organizations = Vec::from_iter(organization.split_terminator('/'));
    let (dns, ips, uris) = (list("DNS:"), list("IP:"), list("URI:"));
    let attributes = format!(
        "common_name = {common_name:?}, organizations = {organizations:?}, dns = {dns}, ips = {ips}, uris = {uris}"
    );
    leaf(&format!("leaf{number}"), &attributes)
}

fn openssl_accepts(project: &Project, (common_name, names): Leaf) -> bool {
    let subject = common_name
        .split_once('/')
        .map_or(format!("/CN={common_name}"), |(o, cn)| {
            format!("/O={o}/CN={cn}")
        });
    let names = if names.is_empty() {
        String::new()
    } else {
        format!("-addext 'subjectAltName={names}'")
    };
    let assessment = project.sh(&format!(
        "openssl req -config /dev/null -x509 -CA ca.crt -CAkey ca.key -newkey ed25519 -nodes -keyout /dev/null \
           -subj '{subject}' {names} -out own.pem
         openssl verify -CAfile ca.crt own.pem 2>&1 || true"
    ));
    assert!(
        assessment.contains(": OK") || assessment.contains("subtree violation"),
        "{assessment}"
    );
    assessment.contains(": OK")
}

#[test]
fn name_constraints_allow_what_openssl_allows() {
    let leaves = [
        ("web", "DNS:a.test"),
        ("web", "DNS:corp.test"),
        ("web", "DNS:A.Corp.Test,DNS:*.corp.test"),
        ("web", "DNS:notcorp.test"),
        ("web", "DNS:a.corp.test,DNS:x.lab.corp.test"),
        ("a.test", ""),
        ("a.test", "DNS:a.corp.test"),
        ("a.corp.test", "IP:10.1.2.3"),
        ("web", "IP:10.2.0.1"),
        ("web", "IP:fd00::1"),
        ("web", "URI:spiffe://corp.test/web"),
        ("web", "URI:https://a.corp.test:8443/web"),
        ("corp/web", ""),
        ("Other/web", ""),
    ];
    for constraints in [
        "permitted;DNS:corp.test,excluded;DNS:lab.corp.test,permitted;URI:corp.test",
        "permitted;DNS:.corp.test,permitted;IP:10.1.0.0/255.255.0.0,permitted;URI:.corp.test",
        "excluded;IP:0.0.0.0/0.0.0.0,excluded;URI:corp.test,excluded;dirName:corp",
        "permitted;dirName:corp",
    ] {
        let project = Project::new();
        write_ca(
            &project,
            "ca",
            &format!("nameConstraints=critical,{constraints}"),
        );
        let states = leaves
            .into_iter()
            .enumerate()
            .map(|(number, leaf)| declared(number, leaf));
        project.states(ca("ca", "") + &String::from_iter(states));
        let (plan, converge) = (project.plan("local"), project.converge("local"));
        plan.was_true_of(&converge);
        for (number, leaf) in leaves.into_iter().enumerate() {
            let id = format!("cert[leaf{number}]");
            if openssl_accepts(&project, leaf) {
                assert_eq!(
                    converge.status(&id),
                    "changed",
                    "{leaf:?} under {constraints}\n{converge}"
                );
                verify(&project.root(), "ca.crt", &format!("leaf{number}.crt"));
            } else {
                assert_has(converge.error(&id), &["name constraints of the CA `ca`"]);
                project.sh(&format!(
                    "test ! -e leaf{number}.crt -a ! -e leaf{number}.key"
                ));
            }
        }
    }
}

#[test]
fn the_constraints_of_a_root_reach_below_its_intermediates() {
    let project = Project::new();
    write_ca(
        &project,
        "root",
        "nameConstraints=permitted;DNS:corp.test\nextendedKeyUsage=serverAuth",
    );
    let states = |leaf: &str| ca("root", "") + &pair(r#"parent = ca["root"]"#, leaf);
    let report = project
        .states(states(r#"dns = ["a.test"]"#))
        .converge("local");
    assert_has(
        report.error("cert[web]"),
        &["CA `root` do not allow `a.test`"],
    );
    assert_has(
        &refusal(project.states(states(r#"usage = ["client"]"#)), "cert[web]"),
        &["does not allow a client"],
    );

    let plan = settle(project.states(states(r#"dns = ["a.corp.test"]"#)), "local");
    assert_has(&plan.stdout, &["does not allow a client certificate"]);
    let verify = "openssl verify -CAfile root.crt -untrusted web.crt -purpose";
    project.sh(&format!(
        "{verify} sslserver web.crt; if {verify} sslclient web.crt; then exit 1; fi"
    ));
}

#[test]
fn a_server_certificate_without_names_gets_a_warning() {
    let states = ca("ca", "")
        + &leaf("www.example.org", r#"usage = ["server"]"#)
        + &leaf("short", r#"usage = ["server"]"#)
        + &leaf("both.example.org", "")
        + &leaf("named", r#"usage = ["server"], ips = ["10.0.0.1"]"#)
        + &leaf("user.name", r#"usage = ["client"]"#)
        + &leaf("admin", "");
    let project = Project::new();
    for report in [
        settle(project.states(states), "local"),
        project.converge("local"),
    ] {
        let warned = report
            .resources()
            .into_iter()
            .filter(|(_, it)| it["warnings"].to_string().contains("add `dns`"));
        let warned: Vec<_> = warned.map(|(id, _)| id).collect();
        assert_eq!(
            warned,
            [
                "cert[www.example.org]",
                "cert[short]",
                "cert[both.example.org]"
            ]
        );
    }
}

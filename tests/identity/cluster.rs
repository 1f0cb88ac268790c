//! Certificates and kubeconfigs, as kubectl and the API server take them.

use kst_pki::Algorithm;
use kst_testkit::lab::{Cluster, Lab};
use serde_json::{Value, json};

use crate::identity::states::*;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn every_algorithm_logs_in_with_two_organizations_as_two_groups() {
    let names = Algorithm::ALL.map(Algorithm::name);
    let authorities: String = names
        .iter()
        .map(|name| ca(name, &format!("algorithm = \"{name}\"")))
        .collect();
    let authorities = authorities + &ca("server", "");
    let project = settled(&authorities);
    project.sh("cat *.crt > clients.pem");
    let lab = Lab::new();
    let cluster = Cluster::builder()
        .ca(&project.sh("cat server.crt"), &project.sh("cat server.key"))
        .flag(&format!(
            "--client-ca-file={}/clients.pem",
            project.root().display()
        ))
        .start(&lab);

    let mut states = authorities;
    for (index, name) in names.iter().enumerate() {
        let (signer, embed) = (names[(index + 1) % names.len()], index % 2 == 0);
        let attributes =
            format!(r#"ca = ca["{signer}"], algorithm = "{name}", organizations = ["zzz", "a"]"#);
        states += &self_signed(&format!("user-{name}"), &attributes);
        states += &format!(
            "kubeconfig \"${{vars.root}}/{name}.conf\" {{ server = \"{}\", tls_server_name = \"kubernetes\"
               ca = ca[\"server\"], client = cert[\"user-{name}\"], embed = {embed} }}\n",
            cluster.server()
        );
    }
    settle(project.states(states), "local");
    for name in names {
        let conf = project.root().join(format!("{name}.conf"));
        let conf = conf.to_str().unwrap();
        let review: Value = serde_json::from_str(&cluster.kubectl(&[
            "--kubeconfig",
            conf,
            "auth",
            "whoami",
            "-o",
            "json",
        ]))
        .unwrap();
        let user = &review["status"]["userInfo"];
        assert_eq!(user["username"], format!("user-{name}"));
        assert_eq!(user["groups"], json!(["zzz", "a", "system:authenticated"]));
        // kubectl writes the file back in its own layout.
        cluster.kubectl(&[
            "--kubeconfig",
            conf,
            "config",
            "set-context",
            "--current",
            "--namespace",
            "other",
        ]);
    }
    project.converge("local").idle();
}

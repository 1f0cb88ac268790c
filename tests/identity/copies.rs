//! One CA for several hosts, and the loss of the host that made it.

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has};

use crate::identity::states::*;

const STATES: &str = r#"
let first = groups.masters[0]
let is_first = host.name == first.name
let is_master = "masters" in host.groups

ca "ca" {
  cert = "/pki/ca.crt"
  key  = if is_master { "/pki/ca.key" } else { null }
  from = if is_first { null } else { ca["ca"] at first }
}
keypair "sa" {
  public = "/pki/sa.pub"
  key    = if is_master { "/pki/sa.key" } else { null }
  from   = if is_first { null } else { keypair["sa"] at first }
}
cert "node" {
  ca = ca["ca"], common_name = host.name, cert = "/pki/node.crt", key = "/pki/node.key", ca_cert = "/pki/ca.crt"
  owner = "deploy"
}
kubeconfig "/pki/conf" { server = "https://m1", client = cert["node"] }
on groups.masters {
  cert "api" {
    ca = ca["ca"], cert = "/pki/api.crt", key = "/pki/api.key"
    from = if is_first { null } else { cert["api"] at first }
  }
}
"#;

fn fleet(lab: &Lab) -> (Project, [Host; 3]) {
    let project = Project::in_lab(lab);
    project
        .file("inventory.ini", "[masters]\nm1\nm2\n[workers]\nw1\n")
        .states(STATES);
    (project, ["m1", "m2", "w1"].map(|name| lab.light_host(name)))
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn copies_follow_their_original_and_keys_stay_where_they_are_declared() {
    let lab = Lab::new();
    let (project, [m1, m2, w1]) = fleet(&lab);
    assert_has(project.converge("w1").error("ca[ca]"), &["kst converge m1"]);
    settle(&project, "all");
    let shared = "cd /pki; cat ca.* sa.* api.*; stat -c %a *.key";
    assert_eq!(m1.sh(shared), m2.sh(shared));
    assert_eq!(
        w1.sh("ls /pki; stat -c %U /pki/node.key"),
        "ca.crt\nconf\nnode.crt\nnode.key\nsa.pub\ndeploy\n"
    );
    assert_eq!(w1.read("/pki/ca.crt"), m1.read("/pki/ca.crt"));
    assert_eq!(
        project.sh(&format!(
            "grep -rl 'PRIVATE KEY' {} || true",
            project.scratch().display()
        )),
        ""
    );

    m1.sh("rm /pki/api.key");
    m2.sh("rm /pki/ca.key; : > /pki/sa.key");
    assert_eq!(settle(&project, "all").changed().len(), 4);
    assert_eq!(m1.sh(shared), m2.sh(shared));

    w1.sh("rm /pki/node.crt");
    settle(&project, "w1");
    w1.sh("openssl verify -x509_strict -CAfile /pki/ca.crt /pki/node.crt");

    m2.sh("openssl req -x509 -newkey ed25519 -nodes -subj /CN=own -keyout /pki/ca.key -out /pki/ca.crt");
    assert_has(
        project.converge("m2").error("ca[ca]"),
        &["another CA", "force = true"],
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_rebuilt_first_master_gets_the_old_ca_back() {
    let lab = Lab::new();
    let (project, [m1, mut m2, w1]) = fleet(&lab);
    project.converge("all").ok();
    let lasting = "cd /pki; cat ca.* sa.*";
    let before = m1.sh(lasting);
    for loss in [
        "rm -r /pki /var/lib/kst",
        "rm /pki/ca.key /pki/sa.key",
        "rm -r /pki/ca.crt /var/lib/kst",
    ] {
        m1.sh(loss);
        assert_has(&settle(&project, "m1").stdout, &["restored from ca[ca] at"]);
        assert_eq!(m1.sh(lasting), before);
    }
    project.converge("w1").idle();

    m1.sh("rm -r /pki /var/lib/kst");
    m2.sh("rm -r /pki");
    assert_has(
        project.converge("m1").error("ca[ca]"),
        &["ca[ca] at w1 holds one", "backup"],
    );
    w1.sh("rm -r /pki");
    m2.power_off();
    lab.configure_ssh("Host m2\n  ConnectTimeout 2\n");
    assert_has(
        project.converge("m1").error("ca[ca]"),
        &["at m2 may hold one"],
    );
    assert!(!m1.exists("/pki/ca.key") && !m1.exists("/pki/sa.key"));
}

//! Whole runs over SSH: one host with every card kind, then many hosts that depend on each other.

mod balancer;
mod crossing;
mod node;
mod rolling;
mod scale;
mod trouble;
mod turns;

use kst_testkit::Project;
use kst_testkit::lab::{Host, Lab};

/// Light hosts, and a project whose inventory has them in these groups.
fn fleet<const N: usize>(members: [(&str, &str); N]) -> (Lab, Project, [Host; N]) {
    let lab = Lab::new();
    let hosts = members.map(|(_, name)| lab.light_host(name));
    let project = Project::in_lab(&lab);
    project.file(
        "inventory.ini",
        members
            .map(|(group, name)| format!("[{group}]\n{name}\n"))
            .concat(),
    );
    (lab, project, hosts)
}

/// A CA on the first master, and a certificate from it on every worker.
const CERTIFICATES: &str = r#"
    let master = groups.masters[0]
    on master {
      ca "fleet" { cert = "/pki/ca.crt", key = "/pki/ca.key" }
    }
    on groups.workers {
      cert "node" {
        ca = ca["fleet"] at master, common_name = host.name
        cert = "/pki/node.crt", key = "/pki/node.key", ca_cert = "/pki/ca.crt"
      }
      file "/independent" { }
    }
"#;

#[track_caller]
fn assert_certified(worker: &Host, master: &Host) {
    assert_eq!(worker.read("/pki/ca.crt"), master.read("/pki/ca.crt"));
    worker.sh(
        "openssl verify -x509_strict -CAfile /pki/ca.crt /pki/node.crt && test ! -e /pki/ca.key",
    );
}

//! SSH certificates, judged by ssh and sshd.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

const STATES: &str = r#"
on hosts[0] {
  ssh_ca "main" { key = "/etc/ssh/ca" }
  ssh_cert "alice" {
    ca = ssh_ca["main"], type = "user", public = "/root/alice.pub", principals = ["root"]
    force_command = 'echo "a  b" $USER'
  }
  file "/root/known_hosts" { content = "${ssh_ca["main"].known_hosts}\n" }
}
on hosts[1] {
  let authority = ssh_ca["main"] at hosts[0]
  ssh_cert "host" { ca = authority, type = "host", public = "/root/host.pub", principals = ["server"] }
  file "/root/users" { content = "${authority.public_key}\n" }
}
"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ssh_and_sshd_need_only_the_ca() {
    let lab = Lab::new();
    let [client, server] = ["client", "server"].map(|name| lab.light_host(name));
    client.sh("ssh-keygen -q -N '' -t ed25519 -f /root/alice");
    server.sh("ssh-keygen -q -N '' -t rsa -f /root/host");
    let project = Project::in_lab(&lab).with_args(&["--keys-stay"]);
    let states = STATES;
    project
        .file("inventory.ini", "client\nserver\n")
        .states(states)
        .settle("all");
    server.sh(
        "/usr/sbin/sshd -f /dev/null -p 2222 -h /root/host -c /root/host-cert.pub -o PidFile=none \
        -o TrustedUserCAKeys=/root/users -o AuthorizedKeysFile=none -o UsePAM=yes",
    );
    let log_in = || {
        client.try_sh(&format!(
            "ssh -F /dev/null -p 2222 -i /root/alice -o BatchMode=yes -o UserKnownHostsFile=/root/known_hosts \
             -o GlobalKnownHostsFile=/dev/null -o HostKeyAlias=server {} true",
            server.address()
        ))
    };
    assert_eq!(log_in().unwrap(), "a  b root\n");

    let before = client.read("/root/alice-cert.pub");
    project.kst(&["certs", "renew", "all"]).unwrap();
    assert_ne!(client.read("/root/alice-cert.pub"), before);
    log_in().unwrap();

    let (plan, _) = project
        .states(states.replace(r#"["root"]"#, r#"["nobody"]"#))
        .settle("all");
    assert_eq!(plan.attributes("ssh_cert[alice] at client"), ["principals"]);
    assert_has(&log_in().stderr, &["Permission denied"]);

    client.sh("ssh-keygen -q -s /etc/ssh/ca -I alice -n nobody -V -1d:+1d /root/alice.pub");
    let (plan, _) = project.settle("all");
    assert!(
        plan.attributes("ssh_cert[alice] at client")
            .contains(&"valid_before")
    );
    assert_has(
        &project
            .states(states.replace(r#"["root"]"#, "[]"))
            .refused(),
        &["means any"],
    );
    let hidden = states.replace(r#"["root"]"#, r#"[secret("root")]"#);
    assert_has(&project.states(hidden).refused(), &["holds a secret"]);
}

//! `kst certs rotate-ca`.

use std::process::Stdio;

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Outcome, Project, assert_has, eventually};

use crate::identity::ca::{hierarchy, write_expired};
use crate::identity::openssl::{handshake, show, verify};
use crate::identity::states::*;

fn rotate(project: &Project, arguments: &str) -> Outcome {
    project.kst(
        &["certs", "rotate-ca"]
            .into_iter()
            .chain(arguments.split(' '))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn each_stage_holds_through_ordinary_runs() {
    let states = |algorithm: &str| {
        pair(
            &format!("algorithm = \"{algorithm}\""),
            r#"ca_cert = "${vars.root}/bundle.crt""#,
        ) + r#"kubeconfig "${vars.root}/conf" { server = "https://a", client = cert["web"] }
                 file "${vars.root}/signer.crt" { content = ca["ca"].signing_pem }"#
    };
    let project = settled(states("ecdsa-p256"));
    project.sh("cp ca.crt old.crt; cp web.crt old-web.crt; cp web.key old-web.key");
    project.states(states("ed25519") + "\nfile \"${vars.root}/unrelated\" {}");
    let facts = || {
        project.sh(r#"for pair in old.crt:web.crt bundle.crt:old-web.crt; do
              openssl verify -CAfile ${pair%:*} ${pair#*:} >/dev/null 2>&1 && echo yes || echo no
            done
            grep -c BEGIN bundle.crt
            sed -n 's/.*authority-data: //p' conf | base64 -d | grep -c BEGIN
            openssl verify -CAfile signer.crt web.crt; cmp web.key old-web.key"#)
    };
    for (stage, expected) in [
        ("trust", "yes yes 2 2"),
        ("reissue", "no yes 2 2"),
        ("drop", "no no 1 1"),
    ] {
        rotate(&project, &format!("ca local --until {stage}")).unwrap();
        assert_eq!(
            facts().replace('\n', " "),
            format!("{expected} web.crt: OK "),
            "{stage}"
        );
        project.sh("test ! -e unrelated; rm web.crt bundle.crt");
        settle(&project, "local");
        assert_eq!(
            facts().replace('\n', " "),
            format!("{expected} web.crt: OK "),
            "{stage}"
        );
        project.sh("rm unrelated");
    }
    assert_has(&show(&project.root(), "ca.crt", "-text"), &["ED25519"]);
    assert_eq!(
        project.sh(&format!(
            "find {} -type f | grep -c 'successor\\|rotation' || true",
            project.state_dir().display()
        )),
        "0\n"
    );
}

#[test]
fn a_stop_between_any_two_writes_is_made_good() {
    let project = settled(pair("", ""));
    project.sh("cp ca.crt alone.crt");
    rotate(&project, "ca local --until trust").unwrap();
    // The new CA is on record, and not yet in the file.
    let both = project.sh("cp ca.crt both.crt; cp ca.key old.key; cat ca.crt; cp alone.crt ca.crt");
    settle(&project, "local");
    assert_eq!(project.sh("cat ca.crt"), both);

    rotate(&project, "ca local --until reissue").unwrap();
    let switched = project.sh("cat ca.crt ca.key");
    for undo in [
        "cp both.crt ca.crt",
        "cp both.crt ca.crt; cp old.key ca.key",
    ] {
        project.sh(undo);
        settle(&project, "local");
        assert_eq!(project.sh("cat ca.crt ca.key"), switched);
    }
    rotate(&project, "ca local").unwrap();
    assert!(switched.starts_with(&project.sh("cat ca.crt")));
    project.converge("local").idle();
}

#[test]
fn any_link_of_a_chain_can_be_rotated() {
    let project = settled(hierarchy());
    for name in ["root", "upper", "ca"] {
        project.sh(&format!("cp {name}.crt old.crt; cp {name}.key old.key"));
        let others = format!("ls *.key | grep -vx '{name}.key\\|old.key' | xargs cat");
        let before = project.sh(&others);
        rotate(&project, &format!("{name} local")).unwrap();
        assert_eq!(project.sh(&others), before);
        project.sh(&format!(
            r#"! cmp -s old.key {name}.key && ! cat bundle.crt web.crt | grep -F -e "$(sed -n 2p old.crt)""#
        ));
        handshake(&project.root(), "root.crt", "web");
        assert_eq!(
            project.sh("grep -c BEGIN web.crt bundle.crt"),
            "web.crt:3\nbundle.crt:3\n"
        );
        project.converge("local").idle();
    }
}

#[test]
fn an_expired_ca_can_be_rotated() {
    let project = Project::new();
    write_expired(&project);
    rotate(project.states(pair("", "")), "ca local").unwrap();
    verify(&project.root(), "ca.crt", "web.crt");
}

#[test]
fn a_rotation_that_cannot_begin_leaves_no_trace() {
    let project = Project::new();
    assert_has(
        &rotate(project.states(pair("", "")), "ca local").stderr,
        &["no CA to rotate"],
    );
    settle(&project, "local");
    let wrong = rotate(&project, "cb local");
    assert_eq!(wrong.code, Some(2));
    assert_has(&wrong.stderr, &["did you mean `ca[ca]`"]);

    let refused = rotate(
        project.states(pair("generate = false", "")),
        "ca local --format json",
    );
    assert_eq!(refused.code, Some(1));
    assert_has(
        &refused.stdout,
        &["generate = false", r#""finished": false"#],
    );
    project.converge("local").idle();
}

/// Each host serves mutual TLS, and reads its files only when it starts. The gate lets a test hold up a restart.
const FLEET: &str = r#"
let first = groups.all[0]
ca "ca" {
  cert = "/pki/ca.crt"
  key  = if host.name == "h3" { null } else { "/pki/ca.key" }
  from = if host.name == first.name { null } else { ca["ca"] at first }
}
cert "own" { ca = ca["ca"], dns = [host.name], cert = "/pki/own.crt", key = "/pki/own.key", ca_cert = "/pki/ca.crt" }
exec "gate" { shell = "until [ -e /open ]; do sleep 0.1; done", run_on = [cert["own"]] }
service "web" {
  unit = { Unit = { StartLimitIntervalSec = 0 }, Service = {
    ExecStart = "/usr/bin/openssl s_server -accept 443 -www -Verify 3 -verify_return_error -CAfile /pki/ca.crt -cert /pki/own.crt -key /pki/own.key"
  } }
  running = true, ready = { port = 443 }, restart_on = [cert["own"]], requires = [exec["gate"]]
}
"#;

/// Asks every host in turn, until told to stop.
const CLIENT: &str = r#"
until [ -e /stop ]; do
  for name in h1 h2 h3; do
    curl -sS -o /dev/null --max-time 20 --cacert /pki/ca.crt --cert /pki/own.crt --key /pki/own.key https://$name/ && echo ok
  done
  sleep 0.1
done >> /requests 2>&1
"#;

/// What a host's client and server have said about certificates. A restart only refuses or drops connections.
fn verification_failures(host: &Host) -> Vec<String> {
    let said = host.sh("cat /requests; journalctl -o cat -u web");
    let is_failure = |line: &&str| {
        ["curl: (60)", "alert", "verify error"]
            .iter()
            .any(|words| line.contains(words))
    };
    said.lines().filter(is_failure).map(str::to_owned).collect()
}

fn await_requests(hosts: &[Host]) {
    let successes = |host: &Host| host.read("/requests").matches("ok\n").count();
    let before: Vec<_> = hosts.iter().map(successes).collect();
    eventually("each client has been round", || {
        hosts
            .iter()
            .zip(&before)
            .all(|(host, before)| successes(host) > before + 3)
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn three_hosts_rotate_under_traffic_though_killed_at_each_stage() {
    let lab = Lab::new();
    let hosts = lab.hosts(["h1", "h2", "h3"]);
    let [h1, h2, h3] = &hosts;
    hosts
        .iter()
        .for_each(|host| _ = host.sh("touch /open /requests"));
    let project = Project::in_lab(&lab);
    project
        .file("inventory.ini", "h1\nh2\nh3\n")
        .states(FLEET)
        .converge("all")
        .ok();
    let old = h1.read("/pki/ca.crt");
    h3.sh("cp -r /pki /old");
    let clients = hosts
        .each_ref()
        .map(|host| host.command("sh").args(["-c", CLIENT]).spawn().unwrap());

    for stage in ["trust", "reissue", "drop"] {
        await_requests(&hosts);
        let watched = if stage == "reissue" {
            "/pki/own.crt"
        } else {
            "/pki/ca.crt"
        };
        let before = h3.sh(&format!("rm /open; cat {watched}"));
        let mut run = project
            .command(&["certs", "rotate-ca", "ca", "all"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually("h3 has its new file", || h3.read(watched) != before);
        run.kill().unwrap();
        run.wait().unwrap();
        h3.sh("touch /open");
        eventually("the locks are free", || {
            hosts
                .iter()
                .all(|host| !host.try_sh("pgrep kst-agent").success())
        });

        // All that is left on h3 is a restart, and that is enough to hold the rotation.
        project
            .report(&["converge", "h3", "--only", "exec[gate]"])
            .ok();
        let refused = rotate(&project, "ca h1 h2");
        assert_eq!(
            refused.code,
            Some(1),
            "{}{}",
            refused.stdout,
            refused.stderr
        );
        assert_has(
            &refused.stderr,
            &[&format!("stage `{stage}` is not complete on h3")],
        );
        assert_has(&refused.stdout, &["service[web]"]);
        await_requests(&hosts);
        rotate(&project, &format!("ca all --until {stage}")).unwrap();
    }
    await_requests(&hosts);
    let new = h1.read("/pki/ca.crt");
    assert!(new != old && new.matches("BEGIN").count() == 1);
    assert_eq!(
        [h2.read("/pki/ca.crt"), h3.read("/pki/ca.crt")],
        [new.clone(), new]
    );
    assert_eq!(h1.read("/pki/ca.key"), h2.read("/pki/ca.key"));
    project.converge("all").idle();

    rotate(&project, "ca all --batch 1").unwrap();
    await_requests(&hosts);
    for host in &hosts {
        assert_eq!(verification_failures(host), [""; 0], "on {}", host.name());
    }

    // The servers no longer trust the old CA, and such a failure does not go unnoticed.
    h3.sh("cp /old/own.crt /pki/own.crt");
    eventually("the old certificate is turned away", || {
        !verification_failures(h1).is_empty()
    });
    for (host, mut client) in hosts.iter().zip(clients) {
        host.sh("touch /stop");
        client.wait().unwrap();
    }
}

#[test]
fn a_rollback_advises_going_on_only_while_the_rotation_is_unfinished() {
    let project = settled(pair("", ""));
    for (arguments, is_unfinished) in [("ca local --until reissue", true), ("ca local", false)] {
        rotate(&project, arguments).unwrap();
        let (before, outcome) = (snapshot(&project), project.kst(&["rollback", "local"]));
        let said = outcome.stdout + &outcome.stderr;
        assert_has(&said, &["cannot be rolled back"]);
        assert_eq!(
            (outcome.code, said.contains("kst certs rotate-ca")),
            (Some(1), is_unfinished),
            "{said}"
        );
        assert_eq!(snapshot(&project), before);
    }
}

//! `cert`: judged by what it says.

use std::process::Command;

use kst_testkit::{Outcome, Project, assert_has};

use crate::identity::openssl::{handshake, show, verify};
use crate::identity::states::*;

const BUNDLE: &str = r#"ca_cert = "${vars.root}/bundle.crt""#;

#[test]
fn keeps_the_contract() {
    let project = Project::new();
    let root = project.root();
    let declared =
        format!(r#"dns = ["localhost"], ips = ["::1"], uris = ["spiffe://a/b"], {BUNDLE}"#);
    let mut contract = contract(&project, pair("", &declared)).holds(|| {
        verify(&root, "bundle.crt", "web.crt");
        handshake(&root, "ca.crt", "web");
        assert_has(
            &show(&root, "web.crt", "-text"),
            &["URI:spiffe://a/b", "IP Address:0:0:0:0:0:0:0:1"],
        );
        assert_eq!(project.sh("stat -c %a web.key"), "600\n");
    });
    for damage in [
        "rm web.crt",
        "rm web.key",
        "echo 'Signing failed.' > web.crt",
        ": > web.key",
        // As a run leaves it that stops between the key and the certificate.
        "openssl genpkey -algorithm ed25519 > web.key",
        "chmod 644 web.key",
        "cp web.crt bundle.crt",
    ] {
        contract = contract.drift("cert[web]", || _ = project.sh(damage));
    }
    let absent = pair("", &format!("{declared}, {ABSENT}"));
    contract
        .absent(absent, || assert_eq!(project.sh("ls"), "ca.crt\nca.key\n"))
        .run();
}

#[test]
fn a_new_address_reissues_with_the_same_key_and_reordering_does_not() {
    let project = settled(pair("", r#"ips = ["10.0.0.1"]"#));
    let key = project.sh("cat web.key");
    let plan = settle(
        project.states(pair("", r#"ips = ["10.0.0.1", "10.0.0.2"]"#)),
        "local",
    );
    assert_eq!(
        plan.resource("cert[web]")["changes"][0]["reason"],
        "adds 10.0.0.2"
    );
    assert_has(
        &show(&project.root(), "web.crt", "-ext subjectAltName"),
        &["10.0.0.1, IP Address:10.0.0.2"],
    );
    assert_eq!(project.sh("cat web.key"), key);
    project
        .states(pair("", r#"ips = ["10.0.0.2", "10.0.0.1"]"#))
        .converge("local")
        .idle();
}

#[test]
fn a_ca_remade_by_hand_reissues_its_leaves() {
    let project = settled(pair("", ""));
    for key in ["-key ca.key", "-newkey ed25519 -nodes -keyout ca.key"] {
        project.sh(&format!(
            "openssl req -x509 {key} -subj /CN=remade -days 900 -addext keyUsage=keyCertSign -out ca.crt"
        ));
        assert_eq!(settle(&project, "local").attributes("cert[web]"), ["ca"]);
        verify(&project.root(), "ca.crt", "web.crt");
    }
}

#[test]
fn a_leaf_ends_with_its_ca_and_is_not_renewed_for_nothing() {
    let project = settled(pair("lifetime = 30d", "lifetime = 365d"));
    assert_eq!(
        show(&project.root(), "web.crt", "-enddate"),
        show(&project.root(), "ca.crt", "-enddate")
    );
    assert_has(
        &project.converge("local").idle().stdout,
        &["a renewal would gain no time"],
    );
}

#[test]
fn a_leaf_near_its_end_is_renewed_with_its_key() {
    let project = settled(pair("", "lifetime = 10d"));
    let key = project.sh("cat web.key");
    let plan = settle(project.states(pair("", "lifetime = 90d")), "local");
    assert_eq!(plan.resource("cert[web]")["changes"][0]["cause"], "expiry");
    show(
        &project.root(),
        "web.crt",
        &format!("-checkend {}", 89 * 86_400),
    );
    assert_eq!(project.sh("cat web.key"), key);
}

#[test]
fn organizations_are_separate_and_in_their_order() {
    let project = settled(pair(
        "",
        r#"organizations = ["zzz", "a"], common_name = "x, O=y""#,
    ));
    assert_eq!(
        project.sh("openssl x509 -in web.crt -noout -subject"),
        "subject=O = zzz, O = a, CN = \"x, O=y\"\n"
    );
}

#[test]
fn usage_and_algorithm_are_followed() {
    let project = settled(pair("", r#"usage = ["client"]"#));
    let purposes = || {
        project.sh("openssl x509 -in web.crt -noout -purpose | grep -E '^SSL (client|server) :'")
    };
    assert_eq!(purposes(), "SSL client : Yes\nSSL server : No\n");
    let plan = settle(
        project.states(pair("", r#"usage = ["server"], algorithm = "ed25519""#)),
        "local",
    );
    assert_eq!(plan.attributes("cert[web]"), ["algorithm", "usage"]);
    assert_eq!(purposes(), "SSL client : No\nSSL server : Yes\n");
    assert_has(
        &project.sh("openssl pkey -in web.key -noout -text"),
        &["ED25519"],
    );
}

#[test]
fn a_failure_to_sign_leaves_the_old_certificate() {
    let project = settled(pair("", ""));
    project.sh("echo prose > ca.key");
    let before = snapshot(&project);
    let report = project
        .states(pair("", r#"dns = ["new.example"]"#))
        .converge("local");
    assert_eq!((report.code, report.status("cert[web]")), (1, "skipped"));
    assert_eq!(snapshot(&project), before);
}

#[test]
fn a_key_with_a_passphrase_is_not_overwritten() {
    let project = settled(pair("", ""));
    project.sh("openssl pkey -in web.key -aes128 -passout pass:abcd -out k; mv k web.key");
    assert_has(&refusal(&project, "cert[web]"), &["web.key", "passphrase"]);
}

#[test]
fn keys_are_private_whatever_the_umask() {
    let project = Project::new();
    project.states(pair("", "") + &leaf("shared", r#"key_mode = "0640""#));
    let kst = project.command(&["converge", "local"]);
    let mut open = Command::new("sh");
    open.args(["-c", "umask 0; exec \"$@\"", "sh"])
        .arg(kst.get_program())
        .args(kst.get_args());
    open.current_dir(project.path("")).envs(
        kst.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    Outcome::of(&mut open, b"").unwrap();
    assert_eq!(
        project.sh("stat -c %a ca.key web.key shared.key web.crt"),
        "600\n600\n640\n644\n"
    );
}

#[test]
fn without_a_ca_it_signs_itself() {
    let project = settled(self_signed(
        "web",
        &format!(r#"dns = ["localhost"], {BUNDLE}"#),
    ));
    handshake(&project.root(), "bundle.crt", "web");
    settle(
        project.states(pair("", &format!(r#"dns = ["localhost"], {BUNDLE}"#))),
        "local",
    );
    verify(&project.root(), "ca.crt", "web.crt");
}

#[test]
fn a_shared_bundle_stays_until_its_last_user_goes() {
    let at_ca = leaf("c", r#"ca_cert = "${vars.root}/ca.crt""#);
    let states = |a: &str, b: &str| {
        ca("ca", "")
            + &leaf("a", &format!("{BUNDLE}\n{a}"))
            + &leaf("b", &format!("{BUNDLE}\n{b}"))
            + &at_ca
    };
    let project = settled(states("", ""));
    settle(project.states(states(ABSENT, "")), "local");
    verify(&project.root(), "bundle.crt", "b.crt");
    settle(project.states(states(ABSENT, ABSENT)), "local");
    assert_eq!(project.sh("ls"), "c.crt\nc.key\nca.crt\nca.key\n");
}

#[test]
fn each_sharer_of_a_bundle_changes_with_it() {
    let project = settled(ca("ca", "") + &leaf("a", BUNDLE) + &leaf("b", BUNDLE));
    project
        .sh("openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=extra >> ca.crt");
    assert_eq!(settle(&project, "local").changed(), ["cert[a]", "cert[b]"]);
}

#[test]
fn mistakes_are_refused_before_a_host_is_touched() {
    let other = ca("other", "") + &self_signed("b", &format!(r#"ca = ca["other"], {BUNDLE}"#));
    for (states, words) in [
        (
            pair("", "lifetime = 30d, renew_before = 30d"),
            "shorter than `lifetime`",
        ),
        (pair("", "renew_before = 400d"), "365d"),
        (pair("lifetime = 0s", ""), "longer `lifetime`"),
        (pair("", r#"dns = ["10.0.0.1"]"#), "`ips`"),
        (pair("", r#"uris = ["web"]"#), "scheme"),
        (pair("", "usage = []"), "without a usage"),
        (pair("", r#"common_name = """#), "empty"),
        (pair("", r#"key_mode = "0644""#), "every user"),
        (pair("", "").replace("web.key", "ca.key"), "both manage"),
        (pair("", "").replace("web.key", "web.crt"), "twice"),
        (pair("", BUNDLE) + &other, "both manage"),
        (
            r#"ca "ca" { cert = "/ca.crt" }"#.to_owned(),
            "`key` is missing",
        ),
    ] {
        assert_has(
            &Project::new().states(&states).refused(),
            &[words, "site.kst:"],
        );
    }
}

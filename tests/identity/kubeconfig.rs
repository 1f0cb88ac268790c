//! `kubeconfig`, on the files. What kubectl makes of them is in `cluster`.

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_testkit::{Project, assert_has};
use serde_json::{Value, json};

use crate::identity::states::*;

const CLIENT: &str = r#"server = "https://[fd00::1]:6443", client = cert["web"]"#;

const SHARED: &str = "
apiVersion: v1
kind: Config
current-context: old
preferences: {colors: true}
clusters:
- name: plain
  cluster: {server: 'http://127.0.0.1:8080'}
- name: secure
  cluster: {server: 'https://old', insecure-skip-tls-verify: true, proxy-url: 'http://proxy'}
users:
- name: kubelet
  user: {token: canary-old-token}
contexts:
- name: old
  context: {cluster: secure, user: kubelet, namespace: '1.10'}
";

fn kubeconfig(more: &str) -> String {
    pair("", "") + &format!("kubeconfig \"${{vars.root}}/conf\" {{ {more} }}")
}

fn read(project: &Project) -> Value {
    let document = kst_data::from_yaml(&project.sh("cat conf")).unwrap();
    kst_data::json::to_serde(&document).unwrap()
}

fn over(text: &str) -> Project {
    let project = Project::new();
    std::fs::write(project.root().join("conf"), text).unwrap();
    project
}

#[track_caller]
fn assert_embeds(project: &Project) {
    let config = read(project);
    let (cluster, user) = (
        &config["clusters"][0]["cluster"],
        &config["users"][0]["user"],
    );
    for (data, file) in [
        (&cluster["certificate-authority-data"], "ca.crt"),
        (&user["client-certificate-data"], "web.crt"),
        (&user["client-key-data"], "web.key"),
    ] {
        assert_eq!(
            *data,
            BASE64_STANDARD.encode(project.sh(&format!("cat {file}"))),
            "{file}"
        );
    }
}

#[test]
fn keeps_the_contract() {
    let project = Project::new();
    contract(&project, kubeconfig(CLIENT))
        .holds(|| {
            assert_embeds(&project);
            let config = read(&project);
            assert_eq!(
                config["clusters"][0]["cluster"]["server"],
                "https://[fd00::1]:6443"
            );
            assert_eq!(config["current-context"], "web@kubernetes");
            assert_eq!(
                config["contexts"][0]["context"],
                json!({ "cluster": "kubernetes", "user": "web" })
            );
            assert_eq!(project.sh("stat -c %a conf"), "600\n");
        })
        .drift("conf", || _ = project.sh("sed -i s/6443/1/ conf"))
        .drift("conf", || _ = project.sh("echo 'a: [' > conf"))
        .drift("conf", || _ = project.sh("chmod 644 conf"))
        .drift("conf", || _ = project.sh("rm web.crt"))
        .drift("conf", || _ = project.sh("rm web.key"))
        // A new CA: its data, the certificate and the key all follow in one run.
        .drift("conf", || _ = project.sh("rm ca.* web.key"))
        .absent(kubeconfig(ABSENT), || _ = project.sh("test ! -e conf"))
        .run();
}

#[test]
fn another_spelling_is_no_change() {
    let project = settled(kubeconfig(CLIENT));
    let json = format!("\u{feff}{:#}", read(&project)).replace('\n', "\r\n");
    std::fs::write(project.root().join("conf"), json).unwrap();
    project.converge("local").idle();
}

#[test]
fn moving_to_a_certificate_removes_the_token_and_other_entries() {
    let project = over(SHARED);
    let plan = settle(project.states(kubeconfig(CLIENT)), "local");
    assert_embeds(&project);
    let text = project.sh("cat conf");
    for gone in ["canary", "8080", "insecure"] {
        assert!(!text.contains(gone), "{text}");
    }
    assert!(!plan.stdout.contains("canary"), "{}", plan.stdout);
    let config = read(&project);
    assert_eq!(
        config["contexts"][0]["context"],
        json!({ "cluster": "secure", "user": "kubelet", "namespace": "1.10" })
    );
    assert_eq!(
        config["clusters"][0]["cluster"]["proxy-url"],
        "http://proxy"
    );
}

#[test]
fn a_token_replaces_a_certificate_and_is_not_shown() {
    let project = settled(kubeconfig(CLIENT));
    project.states(kubeconfig(
        r#"server = "https://a", token = "canary: #1\n", user = "no""#,
    ));
    assert!(!project.kst(&["plan", "local"]).unwrap().contains("canary"));
    assert!(!settle(&project, "local").stdout.contains("canary"));
    assert_eq!(
        read(&project)["users"],
        json!([{ "name": "no", "user": { "token": "canary: #1" } }])
    );
    settle(project.states(kubeconfig(r#"token = "canary-2""#)), "local");
    assert_eq!(
        read(&project)["clusters"][0]["cluster"]["server"],
        "https://a"
    );
}

#[test]
fn merging_leaves_other_entries_and_takes_only_its_own_away() {
    let project = over(SHARED);
    let before = read(&project);
    let merged = |more: &str| kubeconfig(&format!("{CLIENT}, exclusive = false, {more}"));
    settle(project.states(merged("")), "local");
    let config = read(&project);
    assert_eq!(
        (&config["current-context"], &config["users"][0]),
        (&json!("old"), &before["users"][0])
    );
    assert_eq!(config["contexts"][1]["name"], "web@kubernetes");
    settle(project.states(merged(ABSENT)), "local");
    assert_eq!(read(&project), before);
    settle(project.states(merged("current = true")), "local");
    assert_eq!(read(&project)["current-context"], "web@kubernetes");

    project.sh("echo 'token: [canary' > conf");
    let error = refusal(&project, "conf");
    assert!(
        error.contains("cannot merge") && !error.contains("canary"),
        "{error}"
    );
}

#[test]
fn one_that_names_its_files_changes_when_they_do() {
    let paths = r#"server = "https://a", ca_cert = ca["ca"].cert, client_cert = cert["web"].cert, client_key = cert["web"].key"#;
    for credentials in [CLIENT, paths] {
        let project = settled(kubeconfig(&format!("{credentials}, embed = false")));
        let key = project.root().join("web.key");
        assert_eq!(
            read(&project)["users"][0]["user"]["client-key"],
            key.to_str().unwrap()
        );
        project.sh(&format!(
            "sed -i 's|{}/||' conf; rm web.crt",
            project.root().display()
        ));
        project
            .report(&["converge", "local", "--only", "cert[web]"])
            .ok();
        assert_eq!(settle(&project, "local").attributes("conf"), ["files"]);
    }
}

#[test]
fn files_are_embedded_if_they_belong_together() {
    let paths = r#"server = "https://a", ca = ca["ca"], client_cert = "${vars.root}/web.crt", client_key = "${vars.root}/web.key""#;
    let project = settled(kubeconfig(paths));
    assert_embeds(&project);
    project.states(kubeconfig(&paths.replace("web.key", "ca.key")));
    assert_has(&refusal(&project, "conf"), &["does not belong"]);
    project.states(kubeconfig(&paths.replace("web.key", "none")));
    assert_has(
        &refusal(&project, "conf"),
        &["none does not exist", "client_key"],
    );
}

#[test]
fn without_a_server_it_holds_only_credentials() {
    let config = read(&settled(kubeconfig(r#"client = cert["web"], user = "*""#)));
    assert_eq!(
        (&config["users"][0]["name"], &config["clusters"]),
        (&json!("*"), &Value::Null)
    );
}

#[test]
fn mistakes_are_refused_before_a_host_is_touched() {
    for (attributes, words) in [
        (r#"client_cert = "/a""#, "without `client_key`"),
        (r#"client = cert["web"], token = "x""#, "token"),
        (r#"server = "ftp://a""#, "https://"),
        (r#"user = """#, "empty"),
        (r#"client = ca["ca"]"#, "client"),
    ] {
        assert_has(
            &Project::new().states(kubeconfig(attributes)).refused(),
            &[words, "site.kst:"],
        );
    }
}

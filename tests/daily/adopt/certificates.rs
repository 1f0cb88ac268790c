//! Certificates that openssl made, and kubeconfigs, on `local`.

use kst_testkit::Project;

use super::{adopt, append, at, everything, refused};

/// Shell functions: `root NAME` and `signed NAME CA SUBJECT EXTENSION…`, which write NAME.crt and NAME.key.
pub const OPENSSL: &str = r#"
new() {
    name=$1; shift
    openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -keyout "$name.key" -out "$name.crt" "$@" 2>/dev/null
}
root() { new "$1" -days 3650 -subj /CN=root -addext basicConstraints=critical,CA:TRUE; }
signed() {
    name=$1 ca=$2 subject=$3; shift 3
    for extension; do set -- "$@" -addext "$extension"; shift; done
    new "$name" -days 90 -CA "$ca.crt" -CAkey "$ca.key" -subj "$subject" "$@"
}
"#;

fn with_pki() -> Project {
    let project = Project::new();
    project.sh(&format!(
        "{OPENSSL} mkdir -p pki/web far/away; root pki/ca
        signed pki/web/ca pki/ca /CN=middle basicConstraints=critical,CA:TRUE
        signed pki/web/shop pki/web/ca /O=a/O=b/CN=shop extendedKeyUsage=serverAuth \
            'subjectAltName=DNS:*.shop.example,URI:spiffe://x/y,IP:10.0.0.1'
        cat pki/web/ca.crt >> pki/web/shop.crt; chmod 640 pki/web/shop.key
        signed far/away/admin pki/ca /CN=admin extendedKeyUsage=clientAuth
        new pki/own -days 30 -subj /CN=own -addext subjectAltName=DNS:own.example"
    ));
    project
}

#[track_caller]
fn assert_no_key(project: &Project) {
    let (saved, keys) = (
        everything(project),
        project.sh("find . -name '*.key' -exec sed -sn 3p {} +"),
    );
    assert!(keys.lines().count() > 3 && keys.lines().all(|line| !saved.contains(line)));
}

#[test]
fn a_certificate_brings_its_cas_and_can_be_issued_again() {
    let project = with_pki();
    let names = ["pki/web/shop.crt", "pki/ca.crt", "pki/own.crt"].map(|name| at(&project, name));
    adopt(
        &project,
        &["local", "cert", &names[0], &names[1], &names[2]],
    );
    adopt(&project, &["local", "ca", &names[1]]);
    let ids: Vec<_> = project.plan("local").having("unchanged");
    assert_eq!(
        ids,
        [
            "ca[pki/ca]",
            "ca[web/ca]",
            "cert[web/shop]",
            "cert[pki/own]"
        ]
    );
    assert_no_key(&project);

    let describe = "openssl x509 -in pki/web/shop.crt -noout -subject -issuer -ext subjectAltName,extendedKeyUsage | sort";
    let before = project.sh(describe);
    project.sh("rm pki/web/shop.crt");
    assert_eq!(project.converge("local").ok().changed(), ["cert[web/shop]"]);
    assert_eq!(project.sh(describe), before);
}

#[test]
fn one_that_kst_could_not_renew_is_adopted_as_files() {
    let project = with_pki();
    let [admin, ca, own] =
        ["far/away/admin.crt", "pki/ca.crt", "pki/own.crt"].map(|name| at(&project, name));
    let states = adopt(&project, &["local", "cert", &admin]);
    // Its content would undo a renewal by someone else.
    assert!(
        !states.contains("BEGIN CERTIFICATE")
            && states.contains("`--ca`")
            && !states.contains("cert \"")
    );
    assert_no_key(&project);

    project.states("").sh("mv far/away/admin.key hidden");
    assert!(adopt(&project, &["local", "cert", &admin]).contains("`--key`"));
    let key = at(&project, "hidden");
    let states = adopt(
        project.states(""),
        &["local", "cert", &admin, "--ca", &ca, "--key", &key],
    );
    assert!(states.contains("cert \"away/admin\""));
    assert!(
        refused(&project, 1, &["local", "cert", &own, "--key", &key]).contains("is not the key of")
    );
    assert!(
        refused(
            &project,
            1,
            &["local", "cert", &admin, "--key", &key, "--ca", &own]
        )
        .contains("did not sign")
    );
    assert!(refused(&project, 1, &["local", "ca", &admin]).contains("adopt it as a `cert`"));
}

#[test]
fn a_plan_that_cannot_be_empty_is_announced() {
    let project = with_pki();
    project.sh("chmod 644 pki/own.key");
    assert!(
        append(&project, &["local", "cert", &at(&project, "pki/own.crt")])
            .contains("will change `mode`")
    );
    assert_eq!(project.plan("local").attributes("own"), ["mode"]);
}

#[test]
fn kubeconfigs_keep_their_credentials() {
    let project = with_pki();
    let config = |user: &str, rest: &str| {
        format!(
            "apiVersion: v1\nkind: Config\nusers: [{{name: u, user: {{{user}}}}}]\n\
             clusters: [{{name: c, cluster: {{server: 'https://k:6443', certificate-authority: pki/ca.crt}}}}]\n\
             contexts:\n- {{name: one, context: {{cluster: c, user: u, namespace: shop}}}}\n{rest}"
        )
    };
    let files = [
        ("token", config("token: hunter2", "current-context: one")),
        (
            "embedded",
            config(
                "client-certificate-data: aHVudGVy, client-key-data: aHVudGVy",
                "",
            ),
        ),
        (
            "shared",
            config(
                "password: hunter2",
                "- {name: two, context: {cluster: c, user: u}}\ncurrent-context: two",
            ),
        ),
        (
            "paths",
            config(
                "client-certificate: far/away/admin.crt, client-key: far/away/admin.key",
                "",
            ),
        ),
        (
            "webhook",
            "apiVersion: v1\nkind: Config\nusers: [{name: u, user: {token: hunter2}}]".into(),
        ),
    ];
    for (name, text) in files {
        std::fs::write(project.root().join(name), text).unwrap();
        adopt(&project, &["local", "kubeconfig", &at(&project, name)]);
    }
    let states = everything(&project);
    assert!(!states.contains("hunter") && !states.contains("aHVudGVy"));
    assert_eq!(
        (
            states.matches("https://k:6443").count(),
            states.matches("client_key").count()
        ),
        (4, 1)
    );
    assert_no_key(&project);
}

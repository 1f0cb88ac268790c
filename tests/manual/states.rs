//! Every `kst` block passes `kst check`.

use std::path::Path;

use kst_testkit::Project;
use kst_testkit::lab::Authority;

use crate::manual::page::Page;

/// Other tests run these: they are sessions, or show mistakes too.
const RUN_ELSEWHERE: [&str; 5] = [
    "README.md",
    "docs/migrating.md",
    "docs/start/tutorial.md",
    "docs/guides/drift.md",
    "docs/reference/language.md",
];

const INVENTORY: &str = "
[masters]
m1 ansible_host=10.0.0.1
[workers]
w1 ansible_host=10.0.0.11
[nodes:children]
workers
[web]
web1
[nfs]
m1
[balancers]
lb1
[retired]
";

const DATA: &str = "
zone: a
router_image: registry.example.com/router:1
shop_password: example
mirror_password: example
version: 1.34.3
etcd_sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
";

/// What a block may leave out: how it is used, how its declaration starts, and the rest of that.
const ASSUMED: [(&str, &str, &str); 6] = [
    ("k8s.", r#"import "std/k8s""#, "as k8s"),
    (
        r#"ca["kubernetes"]"#,
        r#"ca "kubernetes""#,
        r#"{ cert = "/pki/ca.crt", key = "/pki/ca.key" }"#,
    ),
    (
        r#"cert["admin"]"#,
        r#"cert "admin""#,
        r#"{ cert = "/pki/admin.crt", key = "/pki/admin.key" }"#,
    ),
    (
        r#"git["/opt/src"]"#,
        r#"git "/opt/src""#,
        r#"{ url = "/srv/app.git" }"#,
    ),
    (
        r#"file["/etc/indexer.conf"]"#,
        r#"file "/etc/indexer.conf""#,
        "{}",
    ),
    (
        r#"file["/etc/etcd.yaml"]"#,
        r#"file "/etc/etcd.yaml""#,
        "{}",
    ),
];

/// The inventory, data and files that the examples name.
fn project() -> Project {
    let project = Project::new();
    let router = Authority::generate("example").server("DNS:example.com");
    let manifest = "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a } }";
    (project
        .file("inventory.ini", INVENTORY)
        .file("group_vars/all.yml", DATA))
    .file("keys/ann.pub", "ssh-ed25519 AAAAC3 ann")
    .file("files/vendor.asc", "-----BEGIN PGP PUBLIC KEY BLOCK-----")
    .file("files/router.crt", router.cert)
    .file("files/router.key", router.key)
    .file("shop.yaml.tera", manifest)
    .file("router.yaml.tera", manifest)
    .file("templates/peers.j2", "{{ port }}")
    .empty_programs("programs")
    .empty_programs("programs/1.34.3");
    project
}

#[test]
fn every_example_passes_check() {
    let (project, mut checked, mut refusals) = (project(), 0, String::new());
    for page in Page::all().iter().filter(|page| {
        !RUN_ELSEWHERE
            .iter()
            .any(|path| page.path == Path::new(path))
    }) {
        for block in page.blocks_in("kst") {
            let has = |text: &str| block.text.contains(text);
            let assumed = ASSUMED
                .iter()
                .filter(|(used, start, _)| has(used) && !has(start));
            let states: String = assumed
                .map(|(_, start, rest)| format!("{start} {rest}\n"))
                .collect();
            let outcome = project.states(states + &block.text).kst(&["check"]);
            if !outcome.success() {
                refusals += &format!("{}:{}\n{}", page.path.display(), block.line, outcome.stderr);
            }
            checked += 1;
        }
    }
    assert!(refusals.is_empty(), "{refusals}");
    assert!(checked >= 35, "only {checked} examples were found");
}

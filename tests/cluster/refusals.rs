//! What `kst check` says of a `k8s.cluster`.

use kst_testkit::{Project, assert_has};

/// A master and a worker, with one more line in the `cluster`, which is line 4.
fn cluster_with(attributes: &str) -> Project {
    let project = Project::new();
    let programs = if attributes.starts_with("programs") {
        ""
    } else {
        ", programs = { packages = {} }"
    };
    project
        .file(
            "inventory.ini",
            "m1 ansible_host=10.0.0.1\nw1 ansible_host=10.1.0.1\nother\n",
        )
        .states(format!(
            "import \"std/k8s\" as k8s\nk8s.cluster \"main\" {{\n  \
         masters = [\"m1\"], nodes = [\"w1\"], version = \"1.34.3\"{programs}\n  {attributes}\n}}\n"
        ));
    project
}

#[test]
fn a_wrong_parameter_is_refused_with_the_users_line() {
    for (attributes, complaint) in [
        (
            r#"cluster_cidrs = ["10.0.0.0/16"]"#,
            "contains a server's address",
        ),
        (r#"cluster_cidrs = ["10.1.0.0/16"]"#, "contains w1"),
        (
            r#"service_cidrs = ["10.0.0.0/16"]"#,
            "contains a server's address",
        ),
        (r#"cluster_cidrs = ["fd00::/56"]"#, "for IPv4 alone"),
        (
            r#"programs = { directory = "nowhere" }"#,
            "nowhere/kubelet does not exist",
        ),
        (r#"api_flags = { "--v" = 2 }"#, "without dashes"),
        (r#"etcd_flags = { "-debug" = true }"#, "without dashes"),
        (r#"absent = ["m1"]"#, "at least one master"),
        (
            r#"absent = ["other"], addresses = { other = "10.0.0.1" }"#,
            "the address of a master",
        ),
        (
            r#"registries = { "https://r.example.com" = {} }"#,
            "without a scheme",
        ),
        (
            r#"registries = { r = { username = "ann" } }"#,
            "go together",
        ),
    ] {
        assert_has(
            &cluster_with(attributes).refused(),
            &[complaint, "site.kst:"],
        );
    }
}

#[test]
fn each_part_can_be_switched_off() {
    let resources = |attributes: &str| {
        let project = cluster_with(attributes);
        let facts = r#"{"os": {"family": "debian", "id": "debian", "version": "12"}, "arch": "x86_64", "hostname": "h",
            "fqdn": "h", "addresses": [], "default_address": "10.0.0.1", "cpus": 1, "memory": 1, "init": "systemd"}"#;
        project.file("facts.json", facts);
        project
            .kst(&["graph", "all", "--facts", "facts.json", "--format", "dot"])
            .unwrap()
    };
    let all = resources("");
    for (switch, resource) in [
        ("manage_kernel = false", "kernel_module[br_netfilter]"),
        ("manage_runtime = false", "service[containerd]"),
        ("manage_network = false", "service[kube-routes]"),
        ("manage_dns = false", "object[main dns]"),
        (
            r#"url = "https://api.example.com""#,
            "service[kube-api-proxy]",
        ),
        ("encrypt_secrets = false", "keypair[main-encryption]"),
        ("snapshots = false", "service[etcd-snapshot.timer]"),
    ] {
        assert!(
            all.contains(resource) && !resources(switch).contains(resource),
            "{switch}"
        );
    }
    for other in [
        "audit = false",
        "manage_proxy = false",
        r#"ensure = "absent""#,
    ] {
        resources(other);
    }
}

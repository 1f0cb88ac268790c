//! Kubeconfigs, read as kubectl reads them.

use kst_testkit::assert_has;
use serde_json::json;

use crate::kubernetes::bench::{ADMIN_CONF, Bench, CLUSTER, create, get};

const STATES: &str = r#"label "zone" { value = "a", kubeconfig = "/kube/config" }"#;

fn kubeconfig(cluster: &str, user: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\ncurrent-context: main\n\
         contexts:\n- {{name: broken, context: {{cluster: gone}}}}\n- {{name: main, context: {{cluster: c, user: u}}}}\n\
         clusters:\n- {{name: c, cluster: {{{cluster}}}}}\nusers:\n- {{name: u, user: {{{user}}}}}\n"
    )
}

/// A host with the files `/kube/pki/{ca.crt,admin.crt,admin.key,token}`, whose node is already labelled.
fn bench(name: &'static str) -> Bench {
    let bench = Bench::new(name).with_namespace();
    create(
        "/api/v1/nodes",
        &json!({ "metadata": { "name": name, "labels": { "zone": "a" } } }),
    );
    create(
        &format!("/api/v1/namespaces/{name}/serviceaccounts"),
        &json!({ "metadata": { "name": "robot" } }),
    );
    let binding = json!({
        "metadata": { "name": name },
        "roleRef": { "kind": "ClusterRole", "name": "cluster-admin" },
        "subjects": [{ "kind": "ServiceAccount", "name": "robot", "namespace": name }],
    });
    create(
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
        &binding,
    );
    let token = CLUSTER.kubectl(&["create", "token", "robot", "--namespace", name]) + "\n";
    let admin = CLUSTER.ca().client("/O=system:masters/CN=admin");
    for (file, content) in [
        ("ca.crt", &CLUSTER.ca().cert),
        ("admin.crt", &admin.cert),
        ("admin.key", &admin.key),
        ("token", &token),
    ] {
        bench.host.write(&format!("/kube/pki/{file}"), content);
    }
    bench
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn what_works_for_kubectl_works() {
    let bench = bench("configs");
    bench.host.add_program("kubectl");
    let cluster = "server: 'https://lab:6443', certificate-authority: pki/ca.crt";
    let files = "client-certificate: ./pki/admin.crt, client-key: /kube/pki/admin.key";
    let token = format!("token: {}", bench.host.read("/kube/pki/token").trim());
    bench.host.sh("echo '10.77.0.1 alias' >>/etc/hosts.new; cat /etc/hosts >>/etc/hosts.new; mount --bind /etc/hosts.new /etc/hosts");
    for config in [
        kubeconfig(cluster, files),
        format!(
            "\u{feff}{}",
            kubeconfig(cluster, &token).replace('\n', "\r\n")
        ),
        kubeconfig(&cluster.replace("lab", "[fd77::1]"), "tokenFile: pki/token"),
        kubeconfig(
            &format!(
                "{}, tls-server-name: kubernetes",
                cluster.replace("lab", "alias")
            ),
            files,
        ),
        kubeconfig(
            "server: 'https://alias:6443', insecure-skip-tls-verify: true",
            files,
        ),
    ] {
        bench.host.write("/kube/config", &config);
        bench
            .host
            .sh("kubectl --kubeconfig /kube/config get --raw /api/v1/nodes/configs");
        bench.plan(STATES).idle();
    }
    for (config, error) in [
        (
            kubeconfig(&cluster.replace("lab", "alias"), files),
            "not valid for name \"alias\"",
        ),
        (
            kubeconfig("server: 'https://lab:6443'", files),
            "not signed by a trusted CA",
        ),
        (
            kubeconfig(cluster, "token: canary"),
            "does not accept the kubeconfig's credentials",
        ),
        (
            kubeconfig(cluster, &format!("{files}, as: guest")),
            "User \"guest\" cannot get",
        ),
        (
            kubeconfig(cluster, "tokenFile: lost"),
            "/kube/lost, which does not exist",
        ),
        (
            kubeconfig(cluster, files).replace("context: main", "context: mian"),
            "did you mean `main`",
        ),
        (
            "token: canary\n\t- [".to_owned(),
            "/kube/config is not a kubeconfig",
        ),
    ] {
        bench.host.write("/kube/config", &config);
        let plan = bench.plan(STATES);
        assert_has(plan.error("zone"), &[error]);
        assert!(!plan.stdout.contains("canary"), "{plan}");
    }
    bench.host.write(
        "/kube/config",
        kubeconfig(cluster, files).replace("context: main", "context: broken"),
    );
    bench
        .plan(&STATES.replace("value", "context = \"main\", value"))
        .idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_plugin_runs_on_the_host_once_and_again_when_its_token_is_refused() {
    let bench = bench("plugin");
    let script = r#"#!/bin/sh
        token=expired; [ ! -e /kube/runs ] || token=$(cat /kube/pki/token)
        echo "$1 $WORD $KUBERNETES_EXEC_INFO" >>/kube/runs
        echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$token'"}}'
    "#;
    bench.host.write("/kube/bin/login", script);
    bench.host.sh("chmod +x /kube/bin/login");
    let exec = "exec: {apiVersion: client.authentication.k8s.io/v1, command: bin/login, args: ['a b'], \
                env: [{name: WORD, value: c}], interactiveMode: Never, provideClusterInfo: true}";
    bench.host.write(
        "/kube/config",
        kubeconfig(
            "server: 'https://lab:6443', certificate-authority: pki/ca.crt",
            exec,
        ),
    );
    bench.converge(&STATES.replace("\"a\"", "\"b\"")).ok();
    let runs = bench.host.read("/kube/runs");
    assert_eq!(runs.lines().count(), 2);
    assert_has(&runs, &["a b c {", r#""server":"https://lab:6443""#]);
    bench.host.write(
        "/kube/bin/login",
        "#!/bin/sh\necho canary; echo 'log in first' >&2; exit 3",
    );
    let plan = bench.plan(STATES);
    assert_has(&plan.stdout, &["exited with 3", "log in first"]);
    assert!(!plan.stdout.contains("canary"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_default_is_found_as_kubectl_finds_it() {
    let bench = bench("search");
    let states = r#"label "zone" { value = "a" }"#;
    bench
        .host
        .write("/root/.kube/config", CLUSTER.kubeconfig_for("/CN=home"));
    assert_has(bench.plan(states).error("zone"), &["User \"home\""]);
    bench
        .host
        .sh(&format!("rm /root/.kube/config {ADMIN_CONF}"));
    assert_has(
        bench.plan(states).error("zone"),
        &["no kubeconfig at /root/.kube/config or /etc/kubernetes/admin.conf"],
    );

    bench.host.write(
        "/kube/pki/user",
        "users: [{name: u, user: {tokenFile: token}}]",
    );
    bench.host.write(
        "/kube/config",
        kubeconfig(
            "server: 'https://lab:6443', certificate-authority: pki/ca.crt",
            "token: loses",
        ),
    );
    bench
        .host
        .sh("sed -i '1i export KUBECONFIG=/missing:/kube/pki/user::/kube/config' /root/.bashrc");
    bench.plan(states).idle();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_kubeconfig_that_is_only_planned_makes_a_plan_unsure_and_not_wrong() {
    let bench = Bench::new("planned").with_node();
    bench.host.write("/pki/ca.crt", &CLUSTER.ca().cert);
    bench.host.write("/pki/ca.key", &CLUSTER.ca().key);
    let states = r#"
        ca "kubernetes" { cert = "/pki/ca.crt", key = "/pki/ca.key" }
        cert "admin" { ca = ca["kubernetes"], organizations = ["system:masters"], cert = "/pki/a.crt", key = "/pki/a.key" }
        kubeconfig "/pki/admin.conf" { server = "https://lab:6443", client = cert["admin"] }
        label "zone" { value = "a", kubeconfig = kubeconfig["/pki/admin.conf"] }
        wait "api" { url = "https://lab:6443/api/v1/nodes/planned", client = cert["admin"] }
    "#;
    let plan = bench.plan(states).ok();
    assert_eq!(plan.uncertain(), ["label[zone]"]);
    plan.was_true_of(&bench.converge(states).ok());
    assert_eq!(
        get("/api/v1/nodes/planned")["metadata"]["labels"]["zone"],
        "a"
    );
}

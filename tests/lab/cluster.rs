//! The lab's Kubernetes API.

use kst_testkit::lab::{Authority, Cluster, Lab, eventually};

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_cluster_with_a_given_ca_serves_hosts_signs_and_restarts() {
    let lab = Lab::new();
    let host = lab.light_host("master");
    let ca = Authority::generate("given");
    let cluster = Cluster::builder()
        .ca(&ca.cert, &ca.key)
        .signer()
        .start(&lab);
    cluster.add_node("worker");
    cluster.grant_admin(&host);
    host.add_program("kubectl");
    let kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf";
    assert_eq!(
        host.sh(&format!("{kubectl} get nodes -o name")),
        "node/worker\n"
    );

    host.write("/root/nobody.conf", cluster.kubeconfig_for("/CN=nobody"));
    let refused = host.try_sh("kubectl --kubeconfig /root/nobody.conf get nodes");
    assert!(
        refused.stderr.contains(r#"User "nobody" cannot list"#),
        "{refused:?}"
    );

    let request = host
        .sh("openssl req -new -newkey ed25519 -noenc -keyout /root/key -subj /CN=x | base64 -w0");
    cluster.apply(&format!(
        "---\n{{ apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {{ name: x }}, spec: \
         {{ request: '{request}', signerName: kubernetes.io/kube-apiserver-client, usages: [client auth] }} }}"
    ));
    cluster.kubectl(&["certificate", "approve", "x"]);
    let fetch = format!("{kubectl} get csr x -o jsonpath={{.status.certificate}} | base64 -d");
    eventually("the request is signed", || !host.sh(&fetch).is_empty());
    host.write("/root/ca.crt", &ca.cert);
    host.sh(&format!("{fetch} | openssl verify -CAfile /root/ca.crt"));

    cluster.stop();
    assert!(!cluster.try_kubectl(&["get", "--raw", "/readyz"]).success());
    cluster.start();
    assert_eq!(
        cluster.kubectl(&["get", "nodes", "-o", "name"]),
        "node/worker\n"
    );
}

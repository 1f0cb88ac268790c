//! What other tools have made is adopted without a write, and can be built on.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

use crate::identity::openssl::show;
use crate::identity::states::*;

/// `web` says the right thing already. Then it gains a name, and keeps all that is not declared.
fn adopt_and_extend(project: &Project, of_leaf: &str) {
    project.sh("chmod 600 *.key");
    let before = snapshot(project);
    project
        .states(pair(
            "generate = false",
            &format!(r#"dns = ["web.example"], {of_leaf}"#),
        ))
        .converge("local")
        .idle();
    assert_eq!(snapshot(project), before);

    let kept = || {
        project.sh("cat ca.crt ca.key web.key")
            + &show(&project.root(), "web.crt", "-subject -issuer")
    };
    let before = kept();
    settle(
        project.states(pair(
            "",
            &format!(r#"dns = ["web.example", "more.example"], {of_leaf}"#),
        )),
        "local",
    );
    assert_eq!(kept(), before);
    project.sh(
        "openssl verify -CAfile ca.crt -verify_hostname more.example -verify_ip 10.0.0.1 web.crt",
    );
}

#[test]
fn from_openssl() {
    for key in [
        "genrsa -traditional 2048",
        "ecparam -genkey -name secp384r1",
        "genpkey -algorithm ed25519",
    ] {
        let project = Project::new();
        project.sh(&format!(
            r"openssl {key} > ca.key; openssl {key} > web.key
            openssl req -x509 -key ca.key -subj /DC=org/DC=example/CN=Root -days 900 -text | sed 's/$/\r/' > ca.crt
            openssl req -x509 -CA ca.crt -CAkey ca.key -key web.key -subj /C=DE/OU=x/CN=web -days 300 -out web.crt \
              -addext subjectAltName=DNS:WEB.example,IP:10.0.0.1 -addext basicConstraints=CA:FALSE"
        ));
        adopt_and_extend(&project, "");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn from_cfssl() {
    for key in [
        r#"{"algo":"rsa","size":2048}"#,
        r#"{"algo":"ecdsa","size":256}"#,
        r#"{"algo":"ecdsa","size":521}"#,
    ] {
        let project = Project::new();
        project.sh(&format!(
            r#"echo '{{"CN":"Root","key":{key},"names":[{{"C":"US","O":"x"}}]}}' | cfssl gencert -initca - | cfssljson -bare ca
            echo '{{"CN":"web","hosts":["web.example","10.0.0.1"],"key":{key},"names":[{{"O":"zzz"}},{{"O":"a"}}]}}' |
              cfssl gencert -ca ca.pem -ca-key ca-key.pem - | cfssljson -bare web
            for name in ca web; do mv $name.pem $name.crt; mv $name-key.pem $name.key; done"#
        ));
        adopt_and_extend(&project, r#"organizations = ["zzz", "a"]"#);
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn from_kubeadm() {
    let lab = Lab::new();
    let host = lab.light_host("master");
    host.sh(
        r#"export PATH=$PATH:/opt/lab/bin
        options="--kubernetes-version $(kubeadm version -o short | cut -d- -f1)"
        kubeadm init phase certs ca $options
        kubeadm init phase certs sa
        kubeadm init phase certs apiserver $options --apiserver-advertise-address 10.77.0.11
        kubeadm init phase kubeconfig admin $options --apiserver-advertise-address 10.77.0.11
        cd /etc/kubernetes
        for part in certificate key; do sed -n "s/.*client-$part-data: //p" admin.conf | base64 -d > pki/admin.$part; done
        chmod 600 pki/admin.key"#,
    );
    let project = Project::in_lab(&lab);
    project.states(
        r#"let pki = "/etc/kubernetes/pki"
        ca "kubernetes" { cert = "${pki}/ca.crt", key = "${pki}/ca.key", algorithm = "rsa-2048" }
        keypair "sa" { key = "${pki}/sa.key", public = "${pki}/sa.pub" }
        cert "kube-apiserver" {
          ca = ca["kubernetes"], cert = "${pki}/apiserver.crt", key = "${pki}/apiserver.key", usage = ["server"]
          ips = ["10.77.0.11", "10.96.0.1"]
          dns = ["master", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"]
        }
        cert "kubernetes-admin" {
          ca = ca["kubernetes"], cert = "${pki}/admin.certificate", key = "${pki}/admin.key", usage = ["client"]
          organizations = ["kubeadm:cluster-admins"]
        }
        kubeconfig "/etc/kubernetes/admin.conf" { server = "https://10.77.0.11:6443", client = cert["kubernetes-admin"] }"#,
    );
    project.converge("master").idle();

    host.sh("rm /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/pki/admin.certificate");
    settle(&project, "master");
    // kubeadm checks what it finds against what it would have made.
    let assessment = host.sh(
        r#"export PATH=$PATH:/opt/lab/bin
        options="--kubernetes-version $(kubeadm version -o short | cut -d- -f1) --apiserver-advertise-address 10.77.0.11"
        kubeadm init phase certs apiserver $options; kubeadm init phase kubeconfig admin $options"#,
    );
    assert_has(
        &assessment,
        &[
            "Using existing apiserver certificate",
            "Using existing kubeconfig",
        ],
    );
}

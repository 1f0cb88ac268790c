//! From bare machines to a cluster that runs pods.

use kst_testkit::lab::{Authority, Credentials};
use kst_testkit::{Outcome, Project, assert_has, eventually, repository};

use super::site::{CONVERGE, ETCDCTL, On, Site};

#[test]
fn the_guide_shows_the_example_and_it_passes_check() {
    let read = |path| std::fs::read_to_string(repository().join(path)).unwrap();
    let site = read("states/cluster/site.kst");
    let states = &site[site.find("import").unwrap()..];
    assert!(site.lines().count() <= 20 && read("docs/guides/cluster.md").contains(states));

    let project = Project::new();
    project.copy("states/cluster");
    project.empty_programs("programs/1.34.3");
    project.kst(&["check"]).unwrap();
}

/// Three masters and a worker, with the Deployment `web` and the Secret `token`.
pub fn build(on: On) -> Site {
    assert!(include_str!("site.kst").lines().count() <= 20);
    let site = Site::new(on, &["m1", "m2", "m3", "w1"]);
    site.inventory("m1 m2 m3", "m2 m3 w1", "");
    let plan = site.project.plan("all").ok();
    let first = site.run(&CONVERGE);
    plan.was_true_of(&first);
    assert!(!first.stdout.contains("PRIVATE KEY") && !first.stdout.contains("s3cret"));

    site.log_in("m1");
    let web =
        include_str!("web.yaml").replace("GRACE", if site.on == On::Hosts { "4" } else { "40" });
    site.try_kubectl("create --validate=false -f -", &web)
        .unwrap();
    site.kubectl("create secret generic token --from-literal value=in-the-clear");
    site.kubectl("rollout status deployment/web --timeout 15m");
    site.run(&CONVERGE).idle();
    site
}

pub fn pods_reach_each_other(site: &Site) {
    let [pods, addresses, nodes] =
        [".metadata.name", ".status.podIP", ".spec.nodeName"].map(|path| {
            let both = site.get(
                "pods -l app=web --field-selector status.phase=Running",
                path,
            );
            <[String; 2]>::try_from(Vec::from_iter(both.split(' ').map(String::from))).unwrap()
        });
    assert_ne!(nodes[0], nodes[1]);
    assert_eq!(site.kubectl(&format!("logs {}", pods[0])), "serving\n");
    let fetch = |url: &str| site.try_kubectl(&format!("exec {} -- wget -qO- {url}", pods[0]), "");
    assert_eq!(
        fetch(&format!("http://{}:8080/", addresses[1]))
            .unwrap()
            .trim(),
        pods[1]
    );
    // Both must answer, so the pod also reaches itself through the Service.
    for pod in &pods {
        eventually("the Service answers by its name", || {
            fetch("http://web.default.svc.cluster.local/").stdout.trim() == pod
        });
    }
}

/// The benchmark's automated checks of flags and files, and what they are for.
pub fn defaults_are_secure(site: &Site) {
    let flags = |unit: &str| {
        site.sh(
            "m1",
            &format!("tr '\\0' ' ' </proc/$(systemctl show -P MainPID {unit})/cmdline"),
        )
    };
    assert_has(
        &flags("kube-apiserver"),
        &[
            "--anonymous-auth=false ",
            "--authorization-mode=Node,RBAC ",
            "NodeRestriction",
            "--profiling=false ",
            "--audit-log-maxage=30 ",
            "--audit-log-maxbackup=10 ",
            "--audit-log-maxsize=100 ",
            "--kubelet-certificate-authority=",
            "--service-account-extend-token-expiration=false ",
        ],
    );
    let local = ["--bind-address=127.0.0.1 ", "--profiling=false "];
    assert_has(&flags("kube-scheduler"), &local);
    assert_has(
        &flags("kube-controller-manager"),
        &[&local[..], &["--terminated-pod-gc-threshold="]].concat(),
    );
    assert_has(
        &flags("etcd"),
        &["--client-cert-auth=true ", "--peer-client-cert-auth=true "],
    );
    let open = "cd /etc; find kubernetes/*.conf kubernetes/*.kubeconfig kubernetes/pki/*.key kubernetes/node/*.yaml \
                cni/net.d/10-* systemd/system/kubelet.service systemd/system/kube-[cs]*.service \
                systemd/system/kube-apiserver.service systemd/system/etcd.service ! -perm 600 -o ! -user root";
    assert_eq!(site.sh("m1", open), "");
    assert_eq!(
        site.sh("m1", "stat -c '%a %U:%G' /var/lib/etcd"),
        "700 etcd:etcd\n"
    );

    let stored = site.sh(
        "m2",
        &format!("{ETCDCTL} get /registry/secrets/default/token | tr -cd '[:print:]'"),
    );
    assert!(stored.contains("k8s:enc:secretbox:v1:kst") && !stored.contains("in-the-clear"));
    site.sh("m1", r#"grep '"verb":"create"' /var/log/kubernetes/audit.log | grep -q '"resource":"secrets".*"name":"token"'"#);
    assert_eq!(
        site.get("nodes", ".spec.taints[*].key"),
        "node-role.kubernetes.io/control-plane"
    );
}

pub fn router_and_webhook_answer(site: &Site) {
    let ca = Authority::generate("routes");
    let Credentials { cert, key } = ca.server(&format!("IP:{}", site.address("w1")));
    let project = &site.project;
    project.file("applications.kst", include_str!("applications.kst"));
    project
        .file("router.crt", cert)
        .file("router.key", key)
        .file("routes.crt", &ca.cert);
    std::os::unix::fs::symlink(
        repository().join("states/addon/chart"),
        project.path("chart"),
    )
    .unwrap();
    site.run(&["converge", "m1", "-f", "applications.kst"]);
    site.kubectl("rollout status deployment/router --timeout 15m");
    site.kubectl("rollout status deployment/pinner -n pinner --timeout 15m");

    eventually("the router answers", || {
        let mut curl = site.lab.command("curl");
        curl.args(["-s", "--noproxy", "*", "--cacert"])
            .arg(project.path("routes.crt"));
        Outcome::of(curl.arg(format!("https://{}/", site.address("w1"))), b"").stdout == "routed"
    });
    eventually("the webhook answers", || {
        let refusal = site
            .try_kubectl(
                "run pinned --image images.test/web:1 --labels pinned=true",
                "",
            )
            .stderr;
        refusal.contains("denied the request: asked by pinner-webhook-client")
    });
    site.kubectl("delete deployment/router mutatingwebhookconfiguration/pinner --wait=false");
    site.kubectl("delete deployment/pinner -n pinner --wait=false");
}

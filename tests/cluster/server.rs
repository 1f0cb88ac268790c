//! `states/control-plane`: a control plane on three masters, from bare hosts to its removal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use kst_testkit::lab::{self, HOST_PROGRAMS, Host, Lab};
use kst_testkit::{Project, assert_has, eventually, repository};

const ADMIN: &str = "kubectl --kubeconfig /etc/kubernetes/admin.conf";
const PKI: &str = "/etc/kubernetes/pki";
const UNITS: &str = "etcd kube-apiserver kube-controller-manager kube-scheduler";

/// No kubelet runs, so the pods must put up with a node that is not ready.
const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 2
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      tolerations: [{ operator: Exists }]
      containers: [{ name: web, image: web }]
";

const NODE: &str = "
apiVersion: v1
kind: Node
metadata: { name: w1 }
status:
  capacity: { cpu: 2, memory: 4Gi, pods: 10 }
";

#[test]
#[ignore = "needs the lab: run tests/run"]
fn three_masters_are_built_repaired_renewed_and_removed() {
    let lab = Lab::new();
    let mut hosts = lab.hosts(["m1", "m2", "m3", "w1"]);
    let [m1, m2, m3, w1] = &hosts;
    let masters = [m1, m2, m3];
    let project = Project::in_lab(&lab)
        .with_args(&["--set", "cluster.stopped=[kubelet, kube-proxy]"])
        .with_args(&["--set", "cluster.pods=[10.244.0.0/16, 'fd00:244::/56']"])
        .with_args(&["--set", "cluster.services=[10.96.0.0/12, 'fd00:96::/112']"]);
    project.copy("states/control-plane");
    std::os::unix::fs::symlink(lab::programs(), project.path("programs")).unwrap();

    let plan = project.plan("all").ok();
    assert!(!m1.exists("/etc/kubernetes"));
    let first = project.converge("all").ok();
    plan.was_true_of(&first);
    assert!(!first.stdout.contains("PRIVATE KEY"));
    masters.into_iter().for_each(is_a_ready_server);
    assert!(!w1.exists(PKI));
    assert_eq!(
        kubelet(m3, "auth whoami -o jsonpath={.status.userInfo.username}"),
        "system:node:m3"
    );
    pods_are_bound(m1, w1);
    project.converge("all").idle();

    drift_is_repaired_and_a_request_is_signed(&project, masters, w1);
    certificates_are_renewed_while_the_api_answers(&project, masters, w1);
    let [m1, m2, m3, _] = &mut hosts;
    quorum_outlasts_wrong_flags_and_a_master_that_is_off(&project, m1, m2, m3);
    removal_keeps_what_is_not_named(&project, [m1, m2, m3]);
}

/// Runs kubectl with the credentials of the host's kubelet.
fn kubelet(host: &Host, arguments: &str) -> String {
    host.sh(&format!(
        "{HOST_PROGRAMS}/kubectl --kubeconfig /etc/kubernetes/kubelet.kubeconfig {arguments}"
    ))
}

fn is_a_ready_server(master: &Host) {
    assert_eq!(
        master.sh(&format!(
            "{ADMIN} --server https://{}:6443 get --raw /readyz",
            master.address()
        )),
        "ok"
    );
    assert_eq!(
        master.sh(&format!("systemctl is-enabled {UNITS}")),
        "enabled\n".repeat(4)
    );
    let etcd = |client: &str| {
        master.try_sh(&format!(
            "curl -fsS --cacert {PKI}/etcd-ca.crt --cert {PKI}/{client}.crt --key {PKI}/{client}.key https://{}:2379/version",
            master.address()
        ))
    };
    assert!(
        etcd("apiserver-etcd-client")
            .unwrap()
            .contains("etcdserver")
    );
    assert!(
        !etcd("admin").success(),
        "etcd accepts a certificate of the cluster's CA"
    );
}

fn pods_are_bound(master: &Host, worker: &Host) {
    worker.write("/root/node.yaml", NODE);
    kubelet(worker, "create --validate=false -f /root/node.yaml");
    master.write("/root/web.yaml", DEPLOYMENT);
    master.sh(&format!(
        "{ADMIN} create --validate=false -f /root/web.yaml"
    ));

    let get = |what: &str, path: &str| {
        master.sh(&format!(
            "{ADMIN} get {what} -o 'jsonpath={{.items[*]{path}}}'"
        ))
    };
    eventually("both pods are bound", || {
        get("pods", ".spec.nodeName") == "w1 w1"
    });
    assert_eq!(
        get("replicasets", ".metadata.ownerReferences[0].name"),
        "web"
    );
    eventually("the node has both networks", || {
        get("nodes", ".spec.podCIDRs[*]") == "10.244.0.0/24 fd00:244::/64"
    });
}

fn drift_is_repaired_and_a_request_is_signed(
    project: &Project,
    [m1, m2, m3]: [&Host; 3],
    worker: &Host,
) {
    m1.sh(&format!(
        "{ADMIN} delete clusterrolebinding kst:apiserver-to-kubelet"
    ));
    m2.sh("systemctl stop kube-scheduler");
    m3.sh("rm /etc/kubernetes/admin.conf");
    let request = worker
        .sh("openssl req -new -key /etc/kubernetes/node/kubelet-server.key -subj /O=system:nodes/CN=system:node:w1 \
         -addext subjectAltName=DNS:w1,IP:10.77.0.14 | base64 -w0");
    let manifest = format!(
        "{{ apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, metadata: {{ name: w1 }}, spec: \
         {{ signerName: kubernetes.io/kubelet-serving, usages: [digital signature, server auth], request: {request} }} }}"
    );
    worker.write("/root/request.yaml", format!("---\n{manifest}"));
    kubelet(worker, "create --validate=false -f /root/request.yaml");

    let mut repaired = project.converge("masters").ok().changed();
    repaired.sort();
    let expected = [
        "csr_approval[main] at m1",
        "kubeconfig[/etc/kubernetes/admin.conf] at m3",
        "object[main-bootstrap] at m1",
        "service[kube-scheduler] at m2",
    ];
    assert_eq!(repaired, expected);
    m2.sh("systemctl is-active kube-scheduler");
    m3.sh(&format!(
        "{ADMIN} auth can-i get nodes --subresource proxy --as kube-apiserver-kubelet-client"
    ));
    let verify = format!(
        "{ADMIN} get csr w1 -o jsonpath={{.status.certificate}} | base64 -d | openssl verify -CAfile {PKI}/ca.crt"
    );
    eventually("the request is signed", || m1.try_sh(&verify).success());
}

fn certificates_are_renewed_while_the_api_answers(
    project: &Project,
    masters: [&Host; 3],
    worker: &Host,
) {
    let read_from_any = "cd /etc/kubernetes/node; for last in 11 12 13; do \
         curl -fsS -m 20 --cacert ca.crt --cert kubelet-client.crt --key kubelet-client.key \
         https://10.77.0.$last:6443/api/v1/nodes/w1 && exit; done; exit 1";
    let reads = std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let client = scope.spawn(move || {
            let mut reads = 0;
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                worker.sh(read_from_any);
                reads += 1;
            }
            reads
        });
        // The 365 days that are left are less than a third of the new lifetime.
        project
            .report(&[
                "converge",
                "masters",
                "--batch",
                "1",
                "--set",
                "cluster.certificate_days=1500",
            ])
            .ok();
        drop(running);
        client.join().unwrap()
    });
    assert!(reads > 3, "only {reads} requests were made");

    let outlasts_the_old = format!("openssl x509 -noout -checkend {}", 400 * 24 * 3600);
    for master in masters {
        master.sh(&format!(
            "for file in $(find /etc/kubernetes /etc/etcd -name '*.crt'); do {outlasts_the_old} -in $file; done
             for port in 2379 2380 6443 10257 10259; do
                 openssl s_client -connect 127.0.0.1:$port </dev/null | {outlasts_the_old}
             done"
        ));
    }
}

fn quorum_outlasts_wrong_flags_and_a_master_that_is_off(
    project: &Project,
    m1: &Host,
    m2: &Host,
    m3: &mut Host,
) {
    let site = std::fs::read_to_string(project.path("site.kst")).unwrap();
    let converge = |attribute: &str| {
        project.states(site.replace(
            "manage_firewall = true",
            &format!("manage_firewall = true, {attribute}"),
        ));
        project.report(&[
            "converge",
            "masters",
            "--set",
            "cluster.certificate_days=1500",
        ])
    };
    // It changes with every start.
    let starts = |masters: &[&Host], unit: &str| -> Vec<String> {
        masters
            .iter()
            .map(|master| master.sh(&format!("systemctl show -p InvocationID {unit}")))
            .collect()
    };
    let restarted = |before: &[String], after: Vec<String>| {
        before.iter().zip(after).filter(|(a, b)| *a != b).count()
    };
    // A write that meets an election is sent again.
    let write = format!(
        "for try in 1 2 3; do {HOST_PROGRAMS}/etcdctl --cacert {PKI}/etcd-ca.crt --cert {PKI}/apiserver-etcd-client.crt \
         --key {PKI}/apiserver-etcd-client.key --endpoints 10.77.0.11:2379,10.77.0.12:2379,10.77.0.13:2379 \
         --command-timeout 4s put /client $try && exit; done; exit 1"
    );
    let writes = std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let client = scope.spawn(move || {
            let mut writes = 0;
            while ended.recv_timeout(Duration::from_millis(300)) == Err(RecvTimeoutError::Timeout) {
                m1.sh(&write);
                writes += 1;
            }
            writes
        });
        let masters = [m1, m2, &*m3];
        for (unit, flags, runs) in [
            ("etcd", "etcd_flags", 5),
            ("kube-apiserver", "api_flags", 3),
        ] {
            let before = starts(&masters, unit);
            for run in 0..runs {
                let report = converge(&format!("{flags} = {{ wrong{run} = 1 }}"));
                let [failed] = &report.having("failed")[..] else {
                    panic!("{report}")
                };
                assert_has(
                    &report.resource(failed).to_string(),
                    &["kept ending", &format!("-wrong{run}")],
                );
                assert_eq!(restarted(&before, starts(&masters, unit)), 1, "{report}");
            }
            for _ in 0..runs {
                project.report(&["rollback", "masters"]).ok();
            }
            assert_eq!(restarted(&before, starts(&masters, unit)), 1);
            converge("").idle();
        }

        let (change, before) = (
            r#"etcd_flags = { "snapshot-count" = 5000 }"#,
            starts(&[m1, m2], "etcd"),
        );
        m3.power_off();
        let report = converge(change);
        assert_has(
            &report.resource("service[etcd] at m1").to_string(),
            &["skipped", "m3 is unreachable"],
        );
        assert_eq!(starts(&[m1, m2], "etcd"), before);
        m3.power_on();
        converge(change).ok();
        assert_eq!(restarted(&before, starts(&[m1, m2], "etcd")), 2);
        project.report(&["rollback", "masters"]).ok();
        drop(running);
        client.join().unwrap()
    });
    assert!(writes > 20, "only {writes} writes were made");
    project.states(&site);
}

fn removal_keeps_what_is_not_named(project: &Project, masters: [&Host; 3]) {
    let remove = ["converge", "all", "--set", "cluster.ensure=absent"];
    let left = |master: &Host| {
        master.sh("find /etc/kubernetes /etc/etcd /usr/local/bin -type f -printf '%f\\n' 2>/dev/null | sort | xargs")
    };
    project.report(&remove).ok();
    for master in masters {
        assert!(
            !master
                .try_sh(&format!("systemctl is-active {UNITS}"))
                .success()
        );
        let kept = "ca.crt ca.key etcd-ca.crt etcd-ca.key front-proxy-ca.crt front-proxy-ca.key sa.key sa.pub\n";
        assert_eq!(left(master), kept);
        assert!(master.exists("/var/lib/etcd/member/snap/db"));
    }
    project.report(&remove).idle();

    project
        .report(
            &[
                &remove[..],
                &["--set", "cluster.purge=[etcd_data, ca_keys]"],
            ]
            .concat(),
        )
        .ok();
    for master in masters {
        assert_eq!(left(master), "\n");
        assert!(!master.exists("/var/lib/etcd"));
    }
}

/// One master, `m1`, with one more line in its `server`, which is line 4.
fn server_with(attributes: &str) -> Project {
    let project = Project::new();
    project.file("inventory.ini", "[masters]\nm1 ansible_host=10.0.0.1\n").states(format!(
        "import \"std/k8s\" as k8s\nk8s.server \"main\" {{\n  programs = {{ packages = {{}} }}\n  {attributes}\n}}\n"
    ));
    project
}

#[test]
fn a_wrong_parameter_is_refused_at_its_own_line() {
    for (attributes, complaint) in [
        (r#"cluster_cidrs = ["10.244.0.0/33"]"#, "10.244.0.0/33"),
        (
            r#"cluster_cidrs = ["10.244.0.0/25"]"#,
            "each node gets a /24",
        ),
        (r#"cluster_cidrs = ["10.100.0.0/16"]"#, "overlaps"),
        (
            r#"cluster_cidrs = ["10.1.0.0/16", "10.2.0.0/16"]"#,
            "one of each address family",
        ),
        (
            r#"service_cidrs = ["10.96.0.0/12", "fd00::/112"]"#,
            "same address families",
        ),
        (
            r#"dns_address = "10.3.0.10""#,
            "outside the services' network",
        ),
        (r#"dns_address = "10.96.0.1""#, "first service address"),
        (
            r#"url = "http://10.0.0.1:8080""#,
            "must start with https://",
        ),
        (r#"group = "servers""#, "not in the group"),
        ("api_port = 2379", "another part of the cluster"),
    ] {
        let errors = server_with(attributes).refused();
        assert!(
            errors.contains(complaint) && errors.contains("--> site.kst:4:"),
            "{attributes}\n{errors}"
        );
    }
}

#[test]
fn each_switch_decides_its_own_resources() {
    let declares = |attributes: &str, resource: &str| {
        let project = server_with(attributes);
        let states = std::fs::read_to_string(project.path("site.kst")).unwrap();
        project.kst(&["check"]).unwrap();
        project
            .states(format!(
                "{states}dir \"/srv\" {{ requires = [{resource}] }}\n"
            ))
            .kst(&["check"])
            .success()
    };
    for (switch, resource) in [
        ("manage_certs", r#"ca["main"]"#),
        ("manage_etcd", r#"service["etcd"]"#),
        ("manage_components", r#"service["kube-scheduler"]"#),
        ("manage_signing", r#"csr_approval["main"]"#),
        ("manage_resources", r#"object["main-bootstrap"]"#),
        ("manage_firewall", r#"firewall["etcd-peers"]"#),
        ("manage_kubeadm", r#"package["kubeadm"]"#),
        ("manage_crictl", r#"file["/etc/crictl.yaml"]"#),
        ("is_node", r#"service["kubelet"]"#),
    ] {
        for value in [true, false] {
            assert_eq!(
                declares(&format!("{switch} = {value}"), resource),
                value,
                "{switch}"
            );
        }
    }
}

#[test]
fn the_example_is_short_and_the_guide_shows_it() {
    let read = |path: &str| std::fs::read_to_string(repository().join(path)).unwrap();
    let (site, guide) = (
        read("states/control-plane/site.kst"),
        read("docs/guides/control-plane.md"),
    );
    assert!(site.lines().count() <= 40);
    assert!(guide.contains(&read("states/control-plane/inventory.ini")));

    let project = Project::new();
    project.copy("states/control-plane");
    assert_has(&project.refused(), &["programs/etcd does not exist"]);
    let both = project.kst(&["check", "--set", "cluster.programs.packages={}"]);
    assert_has(
        &both.stderr,
        &["`{ packages, version }` or `{ directory, version }`"],
    );
    project.empty_programs("programs").kst(&["check"]).unwrap();
}

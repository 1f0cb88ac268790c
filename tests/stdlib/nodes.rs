//! `states/nodes`, and the states `programs`, `node`, `network` and `labels`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Cluster, Host, Lab};
use kst_testkit::{Project, eventually};
use serde_json::Value;

/// The real kubelet needs a container runtime and other kernel settings. This registers the Node with the same
/// arguments and credentials.
const KUBELET: &str = r#"#!/bin/sh -e
for argument; do
    case $argument in
    --kubeconfig=*) kubeconfig=$argument ;;
    --hostname-override=*) name=${argument#*=} ;;
    --node-ip=*) address=${argument#*=} ;;
    esac
done
printf '{"apiVersion":"v1","kind":"Node","metadata":{"name":"%s"},"status":{"addresses":[{"type":"InternalIP","address":"%s"}]}}' \
    "$name" "$address" | /opt/lab/bin/kubectl "$kubeconfig" create --raw /api/v1/nodes -f - || true
exec sleep infinity
"#;

/// With these limits left alone, kube-proxy touches nothing outside its host's network.
const CLUSTER_DATA: &str = "
_param: { api_address: lab, plugin: calico, programs: { directory: programs } }
kubernetes:
  proxy:
    mode: nftables
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s }
";

const OLD_KUBECONFIG: &str = "
apiVersion: v1
kind: Config
current-context: old
clusters: [{ name: old, cluster: { server: 'http://lab:8080' } }]
users: [{ name: kubelet, user: { token: old-token } }]
contexts: [{ name: old, context: { cluster: old, user: kubelet } }]
";

const OLD_SCHEDULER: &str = "[Service]
EnvironmentFile=/etc/default/kube-scheduler
Environment=KUBE_MASTER=--master=http://127.0.0.1:8080
ExecStart=/opt/lab/bin/kube-scheduler $DAEMON_ARGS
";

fn edit(project: &Project, file: &str, old: &str, new: &str) {
    let text = fs::read_to_string(project.path(file)).unwrap();
    assert!(text.contains(old), "{file} lacks {old}");
    project.file(file, text.replace(old, new));
}

fn process(host: &Host, unit: &str) -> String {
    host.sh(&format!("systemctl show --property=MainPID --value {unit}"))
        .trim()
        .to_owned()
}

fn worker_labels(cluster: &Cluster) -> Value {
    let node: Value =
        serde_json::from_str(&cluster.kubectl(&["get", "--raw=/api/v1/nodes/worker1"])).unwrap();
    node["metadata"]["labels"].clone()
}

/// A master with a scheduler that listens everywhere, and a worker that logs in with a token.
fn old_cluster(lab: &Lab) -> (Cluster, [Host; 2], Project) {
    let cluster = lab.cluster();
    let [master, worker] = lab.hosts(["master1", "worker1"]);
    cluster.grant_admin(&master);
    master.write("/etc/kubernetes/pki/ca.crt", &cluster.ca().cert);
    master.write("/etc/kubernetes/pki/ca.key", &cluster.ca().key);
    master.write(
        "/etc/kubernetes/scheduler.conf",
        cluster.kubeconfig_for("/CN=system:kube-scheduler"),
    );
    master.write(
        "/etc/default/kube-scheduler",
        "DAEMON_ARGS=--kubeconfig=/etc/kubernetes/scheduler.conf\n",
    );
    master.write("/etc/systemd/system/kube-scheduler.service", OLD_SCHEDULER);
    master.sh("systemctl start kube-scheduler");
    worker.write("/etc/kubernetes/kubelet.kubeconfig", OLD_KUBECONFIG);
    worker.write("/etc/kubernetes/proxy.kubeconfig", OLD_KUBECONFIG);

    let project = Project::in_lab(lab);
    project
        .copy("states/nodes")
        .file("group_vars/cluster.yml", CLUSTER_DATA);
    project.file("programs/kubelet", KUBELET);
    project.file(
        "programs/kube-proxy",
        "#!/bin/sh\nexec /opt/lab/bin/kube-proxy \"$@\"\n",
    );
    edit(
        &project,
        "group_vars/masters.yml",
        "    kube-controller-manager:",
        "    # kube-controller-manager:",
    );
    (cluster, [master, worker], project)
}

fn logs_in_with_certificates(host: &Host) {
    let node = format!("system:node:{}", host.name());
    for (file, user) in [("kubelet", node.as_str()), ("proxy", "system:kube-proxy")] {
        let path = format!("/etc/kubernetes/{file}.kubeconfig");
        let whoami = "auth whoami --output=jsonpath={.status.userInfo.username}";
        assert_eq!(
            host.sh(&format!(
                "/opt/lab/bin/kubectl --kubeconfig={path} {whoami}"
            )),
            user
        );
        assert_eq!(host.sh(&format!("stat -c %a {path}")), "600\n");
        let text = host.read(&path);
        assert!(
            !text.contains("token") && !text.contains("http://"),
            "{path} keeps an old entry"
        );
    }
}

fn listens_on_loopback(host: &Host, port: u16) {
    let listeners = || host.sh(&format!("ss -Hltn sport = :{port} | awk '{{print $4}}'"));
    eventually("the port is open", || !listeners().is_empty());
    assert_eq!(listeners(), format!("127.0.0.1:{port}\n"));
}

fn the_real_kubelet_gets_as_far_as_the_runtime(host: &Host) {
    let arguments =
        r#"$(sed -n 's/^ExecStart=[^ ]*//p' /etc/systemd/system/kubelet.service | tr -d '"')"#;
    let log = host
        .try_sh(&format!("timeout 120 /opt/lab/bin/kubelet {arguments}"))
        .stderr;
    assert!(
        log.contains("/etc/kubernetes/node/ca.crt") && !log.contains("strict decoding"),
        "{log}"
    );
    assert!(
        log.lines()
            .last()
            .unwrap()
            .contains("/run/containerd/containerd.sock"),
        "{log}"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn nodes_move_to_certificates_and_follow_their_data() {
    let lab = Lab::new();
    let (cluster, [master, worker], project) = old_cluster(&lab);
    let processes =
        || [&master, &worker].map(|host| ["kubelet", "kube-proxy"].map(|unit| process(host, unit)));

    let plan = project.plan("all").ok();
    assert_eq!(
        worker.read("/etc/kubernetes/kubelet.kubeconfig"),
        OLD_KUBECONFIG
    );
    let first = project.converge("all").ok();
    plan.was_true_of(&first);
    for report in [plan, first] {
        assert!(!report.stdout.contains("old-token") && !report.stdout.contains("PRIVATE KEY"));
    }
    logs_in_with_certificates(&master);
    logs_in_with_certificates(&worker);
    the_real_kubelet_gets_as_far_as_the_runtime(&worker);
    eventually("kube-proxy forwards to the API's service", || {
        worker.sh("nft list ruleset").contains("10.96.0.1")
    });
    listens_on_loopback(&worker, 10249);
    listens_on_loopback(&master, 10259);
    let environment = master.read(&format!(
        "/proc/{}/environ",
        process(&master, "kube-scheduler")
    ));
    assert!(
        environment.contains("DAEMON_ARGS") && !environment.contains("KUBE_MASTER"),
        "{environment}"
    );
    assert!(
        master
            .read("/etc/kubernetes/node/kubelet.yaml")
            .contains("maxPods: 110")
    );
    assert!(
        worker
            .read("/etc/kubernetes/node/kubelet.yaml")
            .contains("maxPods: 250")
    );
    assert_eq!(
        worker.sh("jq -r '.plugins[0].nodename' /etc/cni/net.d/10-calico.conflist"),
        "worker1\n"
    );
    let mut labels = serde_json::json!({ "disk": "ssd", "topology.kubernetes.io/zone": "default" });
    assert_eq!(worker_labels(&cluster), labels);

    let before = processes();
    project.converge("all").idle();
    assert_eq!(processes(), before);

    edit(
        &project,
        "group_vars/masters.yml",
        "ssd, node: worker1, enabled: true",
        "ssd, node: worker1, enabled: false",
    );
    assert_eq!(
        project.converge("all").ok().changed(),
        ["label[main/disk] at master1"]
    );
    labels.as_object_mut().unwrap().remove("disk");
    assert_eq!(worker_labels(&cluster), labels);

    edit(
        &project,
        "host_vars/worker1.yml",
        "kubernetes:",
        "kubernetes:\n  proxy_flags: [--v=1]",
    );
    assert_eq!(
        project.converge("all").ok().changed(),
        ["service[kube-proxy] at worker1"]
    );
    let after = processes();
    assert_eq!((&after[0], &after[1][0]), (&before[0], &before[1][0]));
    assert_ne!(after[1][1], before[1][1]);

    worker.write("/etc/kubernetes/kubelet.kubeconfig", OLD_KUBECONFIG);
    let repaired = project.converge("worker1").ok().changed();
    assert_eq!(
        repaired,
        [
            "kubeconfig[/etc/kubernetes/kubelet.kubeconfig]",
            "service[kubelet]"
        ]
    );
    logs_in_with_certificates(&worker);

    project
        .report(&[
            "converge",
            "worker1",
            "--set=_param.plugin=flannel",
            "--set=kubernetes.stopped=[kubelet]",
        ])
        .ok();
    assert_eq!(
        worker.sh("find /etc/cni/net.d /etc/calico -name '*calico*' -type f"),
        ""
    );
    assert_eq!(
        worker.sh("jq -r '.plugins[0].type' /etc/cni/net.d/10-flannel.conflist"),
        "flannel\n"
    );
    assert_eq!(
        worker.sh("jq -r .Network /etc/kube-flannel/net-conf.json"),
        "10.244.0.0/16\n"
    );
    assert_eq!(process(&worker, "kubelet"), "0");

    let remove = ["converge", "all", "--set=kubernetes.ensure=absent"];
    project.report(&remove).ok();
    project.report(&remove).idle();
    assert_eq!(processes(), [["0"; 2]; 2]);
    assert_eq!(
        worker.sh("find /etc/kubernetes /etc/kube-flannel /usr/local/bin -mindepth 1"),
        ""
    );
    assert_eq!(
        worker.sh("find /etc/systemd/system /etc/cni/net.d -name 'kube*' -o -name '10-*.conflist'"),
        ""
    );
    assert_eq!(worker_labels(&cluster), Value::Null);
    assert!(master.exists("/etc/kubernetes/pki/ca.key"));
}

/// Serves the files of the project's root until the test program ends, and gives the URL.
fn serve(project: &Project) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, root) = (
        format!("http://{}", listener.local_addr().unwrap()),
        project.root(),
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let body = fs::read(root.join(head[0].split([' ', '/']).nth(2).unwrap())).unwrap();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    url
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn programs_come_from_a_url_an_archive_or_a_package() {
    let lab = Lab::new();
    let host = lab.light_host("node1");
    let project = Project::in_lab(&lab);
    project
        .sh("mkdir v3; echo 'echo etcd' >v3/etcd; chmod +x v3/etcd; tar czf etcd.tgz v3; echo 'echo kubectl' >kubectl");
    let url = lab.within(|| serve(&project));
    let [kubectl, etcd] = ["kubectl", "etcd.tgz"]
        .map(|file| project.sh(&format!("sha256sum {file}"))[..64].to_owned());
    let states = |ensure: &str| {
        format!(
            r#"import "std/k8s" as k8s
            let pinned = {{
              url = "{url}/"
              sha256 = {{ kubectl = "{kubectl}", etcd = "{etcd}" }}
              archives = {{ etcd = {{ url = "{url}/etcd.tgz", strip = 1 }} }}
            }}
            for program in ["kubectl", "etcd", "kubectl"] {{
              k8s.programs "${{program}}" {{ from = pinned, ensure = "{ensure}" }}
            }}
            k8s.programs "tree" {{ from = {{ packages = {{}}, version = "1.34.*" }}, ensure = "{ensure}" }}
            assert k8s.programs["tree"].path == "/usr/bin/tree", "a package decides the path"
            "#
        )
    };
    let snapshot = || {
        host.sh(&["/usr/local/bin", "/opt/kst", "/usr/bin/tree"]
            .map(tree_listing)
            .join("\n"))
    };
    Contract::new(&project, "node1", states("present"), snapshot)
        .holds(|| {
            assert_eq!(
                host.sh("kubectl; etcd; tree --version >/dev/null"),
                "kubectl\netcd\n"
            )
        })
        .drift("download", || {
            host.write("/usr/local/bin/kubectl", "echo other")
        })
        .absent(states("absent"), || {
            assert_eq!(host.sh("find /usr/local/bin /opt/kst ! -type d"), "");
            assert!(!host.exists("/usr/bin/tree"));
        })
        .run();
}

#[test]
fn wrong_parameters_are_refused_at_the_users_line() {
    let node = |arguments: &str| format!(r#"k8s.node "main" {{ ca = ca["c"], {arguments} }}"#);
    let valid = r#"server = "https://api", programs = { packages = {} }"#;
    for (statement, complaint) in [
        (
            node(r#"server = "http://api", programs = { packages = {} }"#),
            "must start with https://",
        ),
        (
            node(r#"server = "https://api", programs = { url = "https://a", sha256 = {} }"#),
            "no checksum for kubelet",
        ),
        (
            node(&format!(r#"{valid}, cluster_cidrs = ["10.0.0.0/33"]"#)),
            "cluster_cidrs",
        ),
        (
            node(&format!(
                r#"{valid}, cluster_cidrs = ["10.0.0.0/16", "10.1.0.0/16"]"#
            )),
            "each address family",
        ),
        (
            r#"k8s.network "main" { plugin = "weave" }"#.to_owned(),
            "flannel",
        ),
        (
            r#"k8s.labels "main" { labels = { a = { node = "n", enable = false } } }"#.to_owned(),
            "enabled",
        ),
    ] {
        let project = Project::new();
        project.file("inventory.ini", "node1\n");
        project.states(format!(
            "import \"std/k8s\" as k8s\nca \"c\" {{ cert = \"/c\", key = \"/k\" }}\n{statement}\n"
        ));
        let errors = project.refused();
        assert!(
            errors.contains(complaint) && errors.contains("site.kst:3:"),
            "{errors}"
        );
    }
}

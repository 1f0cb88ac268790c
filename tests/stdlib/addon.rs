//! `std/build`, `k8s.webhook` and `states/addon`, with a control plane that runs as systemd services of the master.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Authority, Credentials, HOST_PROGRAMS, Host, Lab};
use kst_testkit::{Project, eventually};

const ADMISSION: &str = "/etc/kubernetes/admission";
const OTHER_PLUGINS: &str = "apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: ResourceQuotaConfiguration}
";

/// etcd, the API server and the signer, with kubeadm's paths and nothing of kst's making.
fn start_control_plane(master: &Host) {
    let ca = Authority::generate("kubernetes");
    for (name, Credentials { cert, key }) in [
        ("apiserver", ca.server("IP:127.0.0.1")),
        (
            "apiserver-kubelet-client",
            ca.client("/O=system:masters/CN=admin"),
        ),
        (
            "ca",
            Credentials {
                cert: ca.cert,
                key: ca.key,
            },
        ),
    ] {
        master.write(&format!("/etc/kubernetes/pki/{name}.crt"), cert);
        master.write(&format!("/etc/kubernetes/pki/{name}.key"), key);
    }
    master.write(
        "/etc/kubernetes/admin.conf",
        "clusters: [{name: c, cluster: {server: 'https://127.0.0.1:6443', certificate-authority: pki/ca.crt}}]
users: [{name: u, user: {client-certificate: pki/apiserver-kubelet-client.crt, client-key: pki/apiserver-kubelet-client.key}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
current-context: x\n",
    );
    master.write(&format!("{ADMISSION}/config.yaml"), OTHER_PLUGINS);
    let api_server = "--etcd-servers=http://127.0.0.1:2379 --service-cluster-ip-range=10.96.0.0/16 \
        --authorization-mode=RBAC --anonymous-auth=false --client-ca-file=ca.crt --tls-cert-file=apiserver.crt \
        --tls-private-key-file=apiserver.key --service-account-issuer=https://kubernetes.default.svc \
        --service-account-key-file=apiserver.crt --service-account-signing-key-file=apiserver.key \
        --disable-admission-plugins=ServiceAccount --admission-control-config-file=../admission/config.yaml";
    let signer = "--controllers=csrsigning --kubeconfig=../admin.conf --cluster-signing-cert-file=ca.crt \
        --cluster-signing-key-file=ca.key --leader-elect=false --secure-port=0";
    let etcd = "--data-dir=/run/etcd --heartbeat-interval=20 --election-timeout=200";
    for (program, flags) in [
        ("etcd", etcd),
        ("kube-apiserver", api_server),
        ("kube-controller-manager", signer),
    ] {
        master.write(
            &format!("/etc/systemd/system/{program}.service"),
            format!(
                "[Service]\nWorkingDirectory=/etc/kubernetes/pki\nEnvironment=GOGC=400\nKillSignal=SIGKILL\n\
                 ExecStart={HOST_PROGRAMS}/{program} {flags}\n"
            ),
        );
    }
    master.sh("systemctl start etcd kube-apiserver");
    eventually("the API server is ready", || {
        master.sh(
            "systemctl is-active kube-apiserver || { journalctl -n 20 -u kube-apiserver; false; }",
        );
        api(master, "/readyz") == "ok"
    });
    master.sh("systemctl start kube-controller-manager");
    master.add_program("helm");
}

/// Asks with curl, which starts much faster than kubectl. Options may follow the path.
fn api(master: &Host, request: &str) -> String {
    let login =
        "--cacert ca.crt --cert apiserver-kubelet-client.crt --key apiserver-kubelet-client.key";
    master
        .try_sh(&format!(
            "cd /etc/kubernetes/pki; curl -s {login} https://127.0.0.1:6443{request}"
        ))
        .stdout
}

fn post(master: &Host, path: &str, object: &str) -> String {
    api(
        master,
        &format!("{path} -H 'Content-Type: application/json' -d '{object}'"),
    )
}

fn is_there(master: &Host, path: &str) -> bool {
    match api(master, &format!("{path} -o /dev/null -w '%{{http_code}}'")).as_str() {
        "200" => true,
        "404" => false,
        other => panic!("{path}: {other}"),
    }
}

fn releases(master: &Host) -> String {
    master.sh("helm --kubeconfig /etc/kubernetes/admin.conf list -n pinner -o json | jq -r '.[] | .status + \" \" + .revision'")
}

/// The add-on's repository, with the tags v1.0 and v1.1. Its makefile counts its runs in `/builds`.
fn publish_source(host: &Host) {
    host.write(
        "/tmp/source/Makefile",
        "CORES = 1\npinner:\n\techo $$(cat version) $(CORES) > $@; echo >> /builds\n",
    );
    host.write("/tmp/source/Dockerfile", "FROM scratch\nCOPY pinner /\n");
    host.sh("cd /tmp/source; git init -q -b main
        for tag in v1.0 v1.1; do
            echo $tag > version; git add .; git -c user.name=lab -c user.email=lab@example.com commit -qm $tag; git tag $tag
        done
        git clone -q --bare . /srv/repo/pinner.git; git -C /srv/repo/pinner.git update-server-info");
}

/// Gives a node podman's settings, a package index of its own, and the add-on's virtual environment: making one with
/// pip in it takes longer than all the builds.
fn prepare_node(node: &Host) {
    node.configure_podman();
    node.publish_wheel("packaging", "24.2");
    node.serve_repository();
    node.sh("python3 -m venv --without-pip /opt/pinner-tools
        unzip -q /usr/share/python-wheels/pip-*.whl -d /opt/pinner-tools/lib/*/site-packages");
}

/// No kubelet runs the webhook's pod, so socat answers at its Service's address, with the key from its Secret.
/// Gives the common name of the client certificate with which the API server calls it.
fn caller_of_the_webhook(master: &Host) -> String {
    let field = |path: &str, filter: &str| {
        api(
            master,
            &format!("/api/v1/namespaces/pinner/{path} | jq -j '{filter}'"),
        )
    };
    let address = field("services/pinner", ".spec.clusterIP");
    master.write(
        "/run/webhook.pem",
        field(
            "secrets/pinner-tls",
            r#".data["tls.crt", "tls.key"] | @base64d"#,
        ),
    );
    master.sh(&format!(
        "ip address add {address}/32 dev lo
        setsid -f socat OPENSSL-LISTEN:443,fork,cert=/run/webhook.pem,cafile=/etc/kubernetes/pki/ca.crt \
            SYSTEM:'head -n1 | grep -q POST && printenv SOCAT_OPENSSL_X509_COMMONNAME >> /run/callers' </dev/null >/dev/null 2>&1"
    ));
    let pod = r#"{"metadata": {"name": "p", "labels": {"pinned": "true"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}}"#;
    eventually("the API server calls the webhook", || {
        post(master, "/api/v1/namespaces/default/pods?dryRun=All", pod);
        master.try_sh("test -s /run/callers").success()
    });
    master.sh("head -n1 /run/callers")
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn an_addon_is_built_deployed_upgraded_and_removed() {
    const STALE: &str = "/api/v1/namespaces/pinner/configmaps/pinner-w1";
    let lab = Lab::new();
    let (master, worker) = (lab.host("m1"), lab.light_host("w1"));
    let nodes = [&master, &worker];
    start_control_plane(&master);
    nodes.into_iter().for_each(prepare_node);
    publish_source(&master);
    master.serve_registry();
    let project = Project::in_lab(&lab);
    let example = std::fs::read_to_string(project.copy("states/addon").path("site.kst")).unwrap();
    let project = project.with_args(&[
        "--set",
        "repository=http://m1:8000/pinner.git",
        "--set",
        "pip_index=http://127.0.0.1:8000",
    ]);

    let api_server = || master.sh("systemctl show -p MainPID kube-apiserver");
    let builds = || nodes.map(|node| node.read("/builds").len());
    let built = |product: &str, tag: &str| {
        for node in nodes {
            assert_eq!(node.read("/usr/src/pinner/pinner"), product);
            assert_eq!(node.image_id(&format!("m1:5000/pinner:{tag}")).len(), 64);
        }
        assert!(
            master
                .published_manifest("pinner", tag)
                .contains(&master.image_id(&format!("pinner:{tag}")))
        );
    };
    let snapshot = || {
        let files = ["/builds", "/usr/src", ADMISSION]
            .map(tree_listing)
            .join("; ");
        let secrets = api(
            &master,
            "/api/v1/namespaces/pinner/secrets | jq '.items[].metadata.resourceVersion'",
        );
        nodes.map(|node| node.sh(&files)).concat() + &api_server() + &secrets
    };

    let first_process = api_server();
    Contract::new(&project, "all", example, snapshot)
        .holds(|| {
            built("v1.0 2\n", "v1.0");
            worker.sh("/opt/pinner-tools/bin/python -B -c 'import packaging'");
            assert_eq!(releases(&master), "deployed 1\n");
            assert_eq!(api(&master, "/readyz"), "ok");
            assert_eq!(api(&master, "/apis/certificates.k8s.io/v1/certificatesigningrequests | jq .items"), "[]\n");
            let keys = master.sh(&format!(
                "grep -rls 'BEGIN [A-Z ]*PRIVATE KEY' {ADMISSION} /usr/src /tmp /root /var/lib/kst || true"
            ));
            assert_eq!(keys, format!("{ADMISSION}/pinner/client.key\n"));
        })
        .drift("Makefile ^CORES\\s*=] at w1", || {
            worker.sh("cd /usr/src/pinner; git checkout -q Makefile; rm pinner");
            master.sh("rm /usr/src/charts/pinner/Chart.yaml; rm -r /srv/registry/docker/registry/v2/repositories/*");
        })
        .run();
    assert_eq!(builds(), [1, 2]);
    assert_ne!(api_server(), first_process);
    assert_eq!(caller_of_the_webhook(&master), "pinner-webhook-client\n");

    let second_process = api_server();
    post(
        &master,
        "/api/v1/namespaces/pinner/configmaps",
        r#"{"metadata": {"name": "pinner-w1"}}"#,
    );
    project.converge("all").idle();
    assert!(is_there(&master, STALE));
    project
        .report(&["converge", "all", "--set", "revision=v1.1"])
        .ok();
    built("v1.1 2\n", "v1.1");
    assert_eq!(
        (builds(), releases(&master), api_server()),
        ([2, 3], "deployed 2\n".into(), second_process.clone())
    );
    assert!(!is_there(&master, STALE));

    // The removal goes the way of a static pod, with systemd in the place of the kubelet and its container runtime.
    master.write(
        "/usr/local/bin/crictl",
        "#!/bin/sh\ncase $* in\n'ps --quiet --name ^kube-apiserver$') echo 0a1b ;;\n\
         'stop 0a1b') systemctl restart kube-apiserver ;;\n*) exit 1 ;;\nesac\n",
    );
    master.sh("chmod +x /usr/local/bin/crictl");
    let removal = [
        "converge",
        "all",
        "--set",
        "revision=v1.1",
        "--set",
        "ensure=absent",
        "--set",
        "api_server=static-pod",
    ];
    project.report(&removal).ok();
    assert_eq!(api(&master, "/readyz"), "ok");
    assert_ne!(api_server(), second_process);
    project.report(&removal).idle();
    assert_eq!(releases(&master), "");
    assert!(!is_there(
        &master,
        "/api/v1/namespaces/pinner/secrets/pinner-tls"
    ));
    assert_eq!(
        master.sh(&format!("cd {ADMISSION}; ls; cat config.yaml")),
        format!("config.yaml\n{OTHER_PLUGINS}")
    );
    assert!(!master.exists("/usr/src/charts/pinner/Chart.yaml"));
    for node in nodes {
        assert!(!node.exists("/usr/src/pinner"));
        assert_eq!(
            node.image_id("pinner:v1.1") + &node.image_id("m1:5000/pinner:v1.1"),
            ""
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn on_red_hat_the_packages_of_its_version_come_after_epel() {
    let lab = Lab::new();
    let (host, project) = (lab.light_host("h"), Project::in_lab(&lab));
    // Only the repository that epel-release adds has the package `extra`.
    host.sh(r#"
        rm /etc/os-release; printf 'ID=rocky\nID_LIKE="rhel centos fedora"\nVERSION_ID=9.4\n' > /usr/lib/os-release
        mkdir -p /etc/dnf/vars /etc/yum.repos.d /etc/rpm; echo 9 > /etc/dnf/vars/releasever; cd /tmp
        echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros; rpm --initdb
        publish() {
            printf '[%s]\nname=%s\nbaseurl=file:///srv/%s\ngpgcheck=0\n' $1 $1 $1 > $1.repo
            printf 'Name: %s\nVersion: 1\nRelease: 1\nSummary: test\nLicense: MIT\nBuildArch: noarch\n%%description\n%%install\ninstall -Dm644 /tmp/epel.repo %%{buildroot}%s\n%%files\n%s\n' $2 $3 $3 > $2.spec
            rpmbuild --quiet -bb --define "_rpmdir /srv/$1" --define '__os_install_post %{nil}' $2.spec
            createrepo_c --quiet /srv/$1
        }
        publish epel extra /opt/extra
        publish base epel-release /etc/yum.repos.d/epel.repo
        cp base.repo /etc/yum.repos.d"#);
    let states = |arguments: &str| {
        format!("import \"std/build\" as build\nbuild.tools \"t\" {{ {arguments} }}")
    };
    let packages =
        r#"packages = { redhat = ["wrong"], "redhat 9" = ["extra"], debian = ["wrong"] }"#;
    project.states(states(packages)).converge("h").ok();
    host.sh("rpm -q extra");
    project.converge("h").idle();
    project
        .states(states(&format!("{packages}, ensure = \"absent\"")))
        .converge("h")
        .ok();
    assert!(!host.exists("/opt/extra"));
    let unlisted = project
        .states(states(r#"packages = { "redhat 8" = ["extra"] }"#))
        .kst(&["converge", "h"]);
    assert!(
        unlisted.code == Some(2) && unlisted.stderr.contains("nothing for \"redhat 9\""),
        "{}",
        unlisted.stderr
    );
}

#[test]
fn a_wrong_parameter_is_refused_at_its_line() {
    let project = Project::new();
    project.copy("states/addon").kst(&["check"]).unwrap();
    let webhook = "import \"std/k8s\" as k8s\nk8s.webhook \"a\" { chart = \"chart\"";
    let tools = "import \"std/build\" as build\nbuild.tools \"a\" { packages = { debian = [] }";
    let source = "import \"std/build\" as build\nbuild.from_git \"a\" { url = \"/a\", revision = \"v1\", product = \"a\", pusher = host";
    for (start, wrong) in [
        (webhook, "namespace = \"Kube_System\""),
        (webhook, "api_server = \"docker\""),
        (webhook, "values = { caBundle = \"mine\" }"),
        (tools, "pip = [\"six>=1\"]"),
        (source, "registry = \"http://m1:5000\""),
        (
            source,
            "edits = [{ file = \"/etc/passwd\", match = \"a\", line = \"b\" }], registry = \"m1\"",
        ),
    ] {
        let errors = project
            .states(format!("{start}\n  {wrong}\n}}\n"))
            .refused();
        assert!(errors.contains("site.kst:3:"), "{wrong}\n{errors}");
    }
}

#[test]
fn webhooks_share_a_host_with_each_other_and_with_the_server() {
    let states = r#"
        import "std/k8s" as k8s

        k8s.server "main" { programs = { packages = {} } }
        for webhook, plugin in { a = "MutatingAdmissionWebhook", b = "ValidatingAdmissionWebhook" } {
          k8s.webhook "${webhook}" {
            chart      = "chart"
            plugin     = plugin
            api_server = "service"
            requires   = [k8s.server["main"]]
          }
        }"#;
    let project = Project::new();
    project
        .copy("states/addon")
        .file("inventory.ini", "[masters]\nm1 ansible_host=10.0.0.1\n");
    project.states(states).kst(&["check"]).unwrap();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn edits_insert_and_delete_lines_and_a_build_needs_no_product() {
    let lab = Lab::new();
    let (host, project) = (lab.host("h"), Project::in_lab(&lab));
    host.configure_podman();
    publish_source(&host);
    project.file("inventory.ini", "h\nother\n").states(
        r#"import "std/build" as build
           build.from_git "pinner" {
             url = "/srv/repo/pinner.git", revision = "v1.0", registry = "h:5000", pusher = "other"
             edits = [{ file = "Makefile", match = "^CORES =" }, { file = "Makefile", line = "CORES := 7", above = "^pinner:" }]
           }"#,
    );
    project.settle("h");
    assert_eq!(
        host.sh("cd /usr/src/pinner; grep ^CORES Makefile; cat pinner"),
        "CORES := 7\nv1.0 7\n"
    );
}

//! `std/pki` and `states/certificates`, judged by openssl and systemd.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Authority, Host, Lab};
use kst_testkit::{Project, Report, assert_has};

const SSL: &str = "/etc/kubernetes/ssl";

fn is_master(host: &Host) -> bool {
    host.name().starts_with('m')
}

/// Each service keeps the certificate that it was started with in `/run`.
fn install_services(host: &Host) {
    let node = format!("node-{}", host.name());
    for (unit, cert) in [("kubelet", node.as_str()), ("kube-apiserver", "apiserver")] {
        let service = format!(
            "ExecStartPre=-/bin/cp {SSL}/{cert}.crt /run/{unit}.crt\nExecStart=/bin/sleep infinity"
        );
        host.write(
            &format!("/etc/systemd/system/{unit}.service"),
            format!("[Service]\n{service}\n"),
        );
    }
    host.sh("systemctl start kubelet kube-apiserver");
}

fn snapshot(host: &Host) -> String {
    let bundle = tree_listing("/etc/ssl/certs/ca-certificates.crt");
    host.sh(&format!(
        "{}; {bundle}; systemctl show -p MainPID kubelet kube-apiserver",
        tree_listing(SSL)
    ))
}

fn files(host: &Host) -> String {
    host.sh(&format!("ls {SSL} | xargs")).trim().to_owned()
}

fn holds_its_own(host: &Host, first: &Host) {
    let name = host.name();
    let mut pairs = vec![(format!("node-{name}"), "sslclient")];
    let mut expected = format!("ca.crt node-{name}.crt node-{name}.key");
    if is_master(host) {
        pairs.extend([
            (format!("admin-{name}"), "sslclient"),
            ("apiserver".into(), "sslserver"),
        ]);
        expected = format!(
            "admin-{name}.crt admin-{name}.key apiserver.crt apiserver.key ca.crt ca.key node-{name}.crt node-{name}.key"
        );
        for shared in
            ["ca.key", "apiserver.crt", "apiserver.key"].map(|file| format!("{SSL}/{file}"))
        {
            assert!(
                host.read(&shared) == first.read(&shared),
                "{name} has another {shared}"
            );
        }
        host.sh(&format!(
            "cmp {SSL}/apiserver.crt /run/kube-apiserver.crt; test $(stat -c %a {SSL}/ca.key) = 600"
        ));
    }
    assert_eq!(files(host), expected);
    assert_eq!(
        host.read(&format!("{SSL}/ca.crt")),
        first.read(&format!("{SSL}/ca.crt"))
    );
    for (pair, purpose) in pairs {
        host.sh(&format!(
            r#"cd {SSL}; openssl verify -x509_strict -purpose {purpose} -no-CApath -no-CAstore -CAfile ca.crt {pair}.crt
            test "$(openssl x509 -in {pair}.crt -noout -pubkey)" = "$(runuser -u kube -- openssl pkey -in {pair}.key -pubout)""#
        ));
    }
    // Without -CAfile, openssl asks the host's trust store.
    host.sh(&format!(
        "cd {SSL}; openssl verify node-{name}.crt; cmp node-{name}.crt /run/kubelet.crt"
    ));
    let subject = host.sh(&format!(
        "openssl x509 -in {SSL}/node-{name}.crt -noout -subject"
    ));
    assert!(
        subject.contains("O = system:nodes")
            && subject.contains(&format!("CN = system:node:{name}")),
        "{subject}"
    );
    assert_eq!(
        host.sh("find /etc/kubernetes -printf '%u:%g\\n' | sort -u"),
        "kube:kube-cert\n"
    );
    assert_eq!(
        host.sh(&format!("find {SSL} -perm /o=rwx ! -name '*.crt'")),
        ""
    );
    assert!(
        !host
            .try_sh(&format!("runuser -u nobody -- cat {SSL}/ca.crt"))
            .success()
    );
}

fn api_server_names(masters: &[&Host]) {
    let listed = masters[0].sh(&format!(
        "openssl x509 -in {SSL}/apiserver.crt -noout -ext subjectAltName"
    ));
    let listed: Vec<_> = listed
        .split([',', '\n'])
        .filter_map(|name| Some(name.split_once(':')?.1))
        .collect();
    let fixed = "kubernetes kubernetes.default kubernetes.default.svc kubernetes.default.svc.cluster.local \
                 localhost 127.0.0.1 10.233.0.1 api.example.com 192.0.2.10";
    let own = masters
        .iter()
        .flat_map(|master| [master.name().to_owned(), master.address().to_string()]);
    for name in fixed.split(' ').map(String::from).chain(own) {
        assert!(
            listed.contains(&name.as_str()),
            "{name} is not among {listed:?}"
        );
    }
}

fn changed_elsewhere(report: &Report, newcomer: &Host) -> Vec<String> {
    let mut changed = report.changed();
    changed.retain(|key| !key.ends_with(&format!(" at {}", newcomer.name())));
    changed.sort();
    changed
}

fn states(arguments: &str) -> String {
    format!(
        "import \"std/pki\" as pki\npki.cluster \"kubernetes\" {{\n  masters = groups.masters\n  {arguments}\n}}\n"
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_cluster_gets_its_certificates_grows_and_gives_them_up() {
    let lab = Lab::new();
    let hosts = lab.hosts(["m1", "m2", "w1", "w2", "w3", "m3"]);
    let [m1, m2, w1, w2, w3, m3] = &hosts;
    hosts.iter().for_each(install_services);
    let project = Project::in_lab(&lab);
    let example =
        std::fs::read_to_string(project.copy("states/certificates").path("site.kst")).unwrap();

    Contract::new(&project, "all", example, || {
        hosts[..4].iter().map(snapshot).collect()
    })
    .holds(|| {
        hosts[..4].iter().for_each(|host| holds_its_own(host, m1));
        api_server_names(&[m1, m2]);
    })
    .drift("cert[kubernetes node] at w1", || {
        w1.sh(&format!("rm {SSL}/node-w1.key"));
        w2.sh(&format!(
            "chown -R root {SSL}; chmod -R o+rX {SSL}; rm /usr/local/share/ca-certificates/*"
        ));
        m2.sh(&format!("rm {SSL}/ca.key {SSL}/apiserver.crt"));
    })
    .run();

    w2.sh(&format!("mkdir {SSL}/old; touch {SSL}/old/left.key"));
    assert_eq!(
        project.converge("all").ok().changed(),
        [format!("dir[{SSL}] at w2")]
    );
    assert_eq!(
        w2.sh(&format!(
            "stat -c '%U %a' {SSL}/old/left.key; rm -r {SSL}/old"
        )),
        "kube 640\n"
    );

    project.file(
        "inventory.ini",
        "[masters]\nm1\nm2\n[workers]\nw1\nw2\nw3\n",
    );
    assert_eq!(
        changed_elsewhere(&project.converge("all").ok(), w3),
        [""; 0]
    );
    holds_its_own(w3, m1);

    project.file(
        "inventory.ini",
        "[masters]\nm1\nm2\nm3\n[workers]\nw1\nw2\nw3\n",
    );
    let plan = project.kst(&["plan", "all"]).unwrap();
    let grown = project.converge("all").ok();
    let reissued = ["cert[kubernetes apiserver]", "service[kube-apiserver]"];
    assert_eq!(
        changed_elsewhere(&grown, m3),
        reissued
            .map(|id| [format!("{id} at m1"), format!("{id} at m2")])
            .concat()
    );
    [m2, m3].iter().for_each(|master| holds_its_own(master, m1));
    api_server_names(&[m1, m2, m3]);
    let output = plan + &grown.stdout + &grown.stderr;
    let keys = m3.sh(&format!("cat {SSL}/*.key"));
    assert!(
        keys.lines()
            .filter(|line| line.len() > 16)
            .all(|line| !output.contains(line)),
        "a key is in the output"
    );

    project
        .states(states("ensure = \"absent\""))
        .converge("all")
        .ok();
    project.converge("all").idle();
    for host in &hosts {
        assert_eq!(host.sh("ls /usr/local/share/ca-certificates"), "");
        assert!(
            if is_master(host) {
                files(host) == "ca.crt ca.key"
            } else {
                !host.exists(SSL)
            },
            "{}",
            host.name()
        );
    }
    assert!(!m1.try_sh(&format!("openssl verify {SSL}/ca.crt")).success());
    project
        .states(states("ensure = \"absent\", destroy_ca = true"))
        .converge("all")
        .ok();
    project.converge("all").idle();
    assert!(hosts.iter().all(|host| !host.exists(SSL)));
}

#[test]
fn a_wrong_parameter_is_refused_at_its_line() {
    let project = Project::new();
    project.copy("states/certificates").kst(&["check"]).unwrap();
    for wrong in [
        "service_cidr = \"10.233.0.0/33\"",
        "domain = \"cluster local\"",
        "load_balancer = [\"https://api.example.com\"]",
        "cert_dir = \"/etc/kubernetes\"",
        "destroy_ca = true",
    ] {
        let errors = project.states(states(wrong)).refused();
        assert!(errors.contains("site.kst:4:"), "{wrong}\n{errors}");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn kubesprays_ca_is_never_passed_over_and_signs_while_the_first_master_is_down() {
    let lab = Lab::new();
    let (mut first, second, worker) = (
        lab.light_host("m1"),
        lab.light_host("m2"),
        lab.light_host("w1"),
    );
    let (project, authority) = (Project::in_lab(&lab), Authority::generate("kubespray"));
    first.write(&format!("{SSL}/ca.pem"), &authority.cert);
    first.write(&format!("{SSL}/ca-key.pem"), &authority.key);
    project.file("inventory.ini", "w1\n[masters]\nm1\nm2\n");
    let site = |more: &str| {
        project.states(format!(
            "import \"std/pki\" as pki\npki.cluster \"k\" {{ masters = groups.masters{more} }}"
        ))
    };
    assert_has(
        site("").plan("m1").error("ca[k]"),
        &["ca-key.pem look like this CA"],
    );

    site(r#", cert_ending = ".pem", key_ending = "-key.pem""#)
        .converge("masters")
        .ok();
    let modes = second.sh(&format!(
        "cd {SSL}; stat -c %a admin-m2-key.pem apiserver-key.pem node-m2-key.pem"
    ));
    assert_eq!(modes, "600\n600\n640\n");

    first.power_off();
    let report = project.converge("all");
    assert_eq!(report.having("skipped"), [""; 0], "{report}");
    assert_eq!(worker.read(&format!("{SSL}/ca.pem")), authority.cert);
    worker.sh(&format!(
        "cd {SSL}; openssl verify -no-CApath -no-CAstore -CAfile ca.pem node-w1.pem"
    ));
}

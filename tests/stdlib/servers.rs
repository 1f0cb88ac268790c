//! The modules for nginx, HAProxy, sshd, sudo, WireGuard and containers, against the real programs.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has, eventually};

/// A use of a module's state, whose body is what follows its name.
fn states(state: &str, body: &str) -> String {
    let module = state.split('.').next().unwrap();
    format!("import \"std/{module}\" as {module}\n{state} {{\n{body}\n}}")
}

fn snapshot<'a>(host: &'a Host, directory: &str, unit: &str) -> impl Fn() -> String + use<'a> {
    let script = format!(
        "{}; systemctl show -p ActiveState,InvocationID,ExecReload {unit}",
        tree_listing(directory)
    );
    move || host.sh(&script)
}

/// A configuration that its program rejects fails, and leaves the host as it is.
#[track_caller]
fn is_rejected(project: &Project, states: String, complaint: &str, look: impl Fn() -> String) {
    let before = look();
    let report = project.states(states).converge("web1");
    assert_eq!(report.code, 1, "{report}");
    assert_has(&report.stdout, &[complaint]);
    assert_eq!(look(), before);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn nginx_and_haproxy_keep_the_contract() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    host.sh(r#"mkdir '/srv/a "b"; c'; echo page >'/srv/a "b"; c/index.html'"#);
    let serves = |port: u16| {
        eventually("the page is served", || {
            host.try_sh(&format!("curl -s 127.0.0.1:{port}")).stdout == "page\n"
        })
    };

    let nginx = |more: &str| {
        states(
            "nginx.server \"web\"",
            &format!(
                r#"sites = {{ shop = {{ root = '/srv/a "b"; c', locations = {{ "/old" = {{ redirect = "/" }} }} }} }}, {more}"#
            ),
        )
    };
    Contract::new(
        &project,
        "web1",
        nginx(""),
        snapshot(&host, "/etc/nginx", "nginx"),
    )
    .holds(|| {
        serves(80);
        assert_eq!(host.sh("curl -sL 127.0.0.1/old"), "page\n");
    })
    .drift("file[/etc/nginx/conf.d/web.conf]", || {
        _ = host.sh("echo >/etc/nginx/conf.d/web.conf; systemctl reload nginx")
    })
    .run();
    // Only the whole configuration shows this mistake.
    is_rejected(
        &project,
        nginx("config = 'sendfile on;'"),
        "is duplicate",
        || host.read("/etc/nginx/conf.d/web.conf"),
    );

    let haproxy = |more: &str| {
        states(
            "haproxy.server \"main\"",
            &format!(
                r#"listeners = {{ web = {{ port = 81, check = "/", servers = {{ own = "127.0.0.1:80" }} }} }}, {more}"#
            ),
        )
    };
    Contract::new(
        &project,
        "web1",
        haproxy(""),
        snapshot(&host, "/etc/haproxy", "haproxy"),
    )
    .holds(|| serves(81))
    .drift("service[haproxy]", || _ = host.sh("systemctl stop haproxy"))
    .absent(haproxy("ensure = \"absent\""), || {
        _ = host.sh("! pgrep haproxy")
    })
    .run();
    is_rejected(
        &project,
        haproxy("global = 'nonsense'"),
        "unknown keyword",
        snapshot(&host, "/etc/haproxy/haproxy.cfg", "haproxy"),
    );

    project.states(nginx("ensure = \"absent\"")).settle("web1");
    host.sh("! pgrep nginx; test ! -e /etc/nginx/conf.d/web.conf");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn sshd_and_sudo_keep_the_contract() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    host.sh("useradd -m ann");
    let ann_logs_in = || lab.ssh("ann@web1", "true").success();
    let sshd = |body: &str| states("sshd.server \"main\"", body);
    let present = sshd(
        "settings = { MaxAuthTries = 4 }, match = { \"User ann\" = { PubkeyAuthentication = false } }",
    );
    assert!(ann_logs_in());
    is_rejected(
        &project,
        sshd("settings = { MaxAuthTries = \"many\" }"),
        "MaxAuthTries",
        || host.sh("ls /etc/ssh/sshd_config.d"),
    );
    Contract::new(
        &project,
        "web1",
        present,
        snapshot(&host, "/etc/ssh", "ssh"),
    )
    .holds(|| assert!(!ann_logs_in() && host.sh("sshd -T").contains("maxauthtries 4")))
    .drift("file[/etc/ssh/sshd_config.d/00-kst.conf]", || {
        _ = host.sh("rm /etc/ssh/sshd_config.d/00-kst.conf")
    })
    .absent(sshd("ensure = \"absent\""), || assert!(ann_logs_in()))
    .run();

    let may = |command: &str| {
        host.try_sh(&format!("runuser -u ann -- sudo -n {command}"))
            .success()
    };
    let sudo = |more: &str| {
        let commands = r#"[["/usr/bin/id"], ["/usr/bin/echo", "a,b: c=#[*]!"], ["/usr/bin/printf", "x", "*"]]"#;
        states(
            "sudo.rule \"ann\"",
            &format!("groups = [\"ann\"], password = false, commands = {commands}, {more}"),
        )
    };
    Contract::new(
        &project,
        "web1",
        sudo(""),
        snapshot(&host, "/etc/sudoers.d", "ssh"),
    )
    .holds(|| {
        assert!(may("id") && may("echo 'a,b: c=#[*]!'") && may("printf x y z"));
        assert!(!may("id root") && !may("echo 'a,b: c=#*!'") && !may("printf y") && !may("true"));
    })
    .drift("file[/etc/sudoers.d/ann]", || {
        _ = host.sh("echo 'ann ALL=NOPASSWD: ALL' >/etc/sudoers.d/ann")
    })
    .absent(sudo("ensure = \"absent\""), || assert!(!may("id")))
    .run();
    let directory = states(
        "sudo.rule \"bad\"",
        r#"users = ["ann"], commands = [["/usr/bin/", "x"]]"#,
    );
    is_rejected(&project, directory, "syntax error", || {
        host.sh("ls /etc/sudoers.d")
    });
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_mesh_connects_its_members_and_their_keys_stay() {
    let lab = Lab::new();
    let (hosts, project) = (
        ["web1", "web2", "web3"].map(|name| lab.host(name)),
        Project::in_lab(&lab),
    );
    for host in &hosts {
        // For a kernel without WireGuard.
        host.sh("apt-get install -y -qq wireguard-go; ln -s /usr/bin/wireguard /usr/local/bin/wireguard-go
                 [ -e /dev/net/tun ] || { mkdir -p /dev/net; mknod /dev/net/tun c 10 200; }");
    }
    project.file("inventory.ini", "web1\nweb2\nweb3");
    let mesh = |more: &str| {
        states(
            "wireguard.mesh \"wg0\"",
            &format!("members = hosts, network = \"10.9.0.0/24\", {more}"),
        )
    };
    let all = || {
        String::from_iter(
            hosts
                .iter()
                .map(|host| snapshot(host, "/etc/wireguard", "wg-quick@wg0")()),
        )
    };
    Contract::new(&project, "all", mesh(""), all)
        .holds(|| {
            for (from, to) in [(0, 2), (1, 3), (2, 1)] {
                let greeting =
                    format!("socat -T2 -u TCP:10.9.0.{to}:22,connect-timeout=2,readbytes=3 -");
                eventually("the other member answers", || {
                    hosts[from].try_sh(&greeting).stdout == "SSH"
                });
            }
        })
        .drift("wireguard.key[wg0] at web2", || {
            _ = hosts[1].sh("rm /etc/wireguard/wg0.key")
        })
        .run();
    let key = hosts[0].read("/etc/wireguard/wg0.key");
    let outcome = project.kst(&["converge", "all", "-vv"]);
    assert!(
        ![
            outcome.stdout,
            outcome.stderr,
            hosts[0].read("/etc/wireguard/wg0.conf")
        ]
        .concat()
        .contains(key.trim())
    );
    is_rejected(
        &project,
        mesh("endpoints = { web2 = \"1:2\" }"),
        "1:2",
        || hosts[0].read("/etc/wireguard/wg0.conf"),
    );
    project.states(mesh("ensure = \"absent\"")).settle("all");
    hosts[0].sh("! ip link show wg0; test -z \"$(ls /etc/wireguard)\"");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_container_keeps_the_contract() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    host.configure_podman();
    host.sh("mkdir -p /image/bin /image/tmp; cp /bin/busybox /image/bin; ldd /bin/busybox | grep -o '/lib[^ ]*' | xargs cp --parents -L -t /image
             tar -C /image -c . | podman import -q - localhost/shop:1");
    let container = |options: &str, more: &str| {
        let body = format!(
            r#"image = "localhost/shop:1", network = "host", ready_port = 8080, env = {{ WORD = secret("50% 'sesame'") }}
               options = ["--cgroups=disabled", "--stop-signal=KILL", "--ulimit=host", {options}]
               command = ["/bin/busybox", "sh", "-c", 'echo "$WORD" >/tmp/index.html; exec /bin/busybox httpd -f -p 8080 -h /tmp']
               {more}"#
        );
        states("containers.container \"shop\"", &body)
    };
    let look = snapshot(&host, "/etc/containers/kst", "shop");
    Contract::new(&project, "web1", container("", ""), &look)
        .holds(|| {
            assert_eq!(
                host.sh("curl -s 127.0.0.1:8080; podman ps -a --format '{{.Names}}'"),
                "50% 'sesame'\nshop\n"
            )
        })
        .drift("service[shop]", || _ = host.sh("systemctl stop shop"))
        .run();
    is_rejected(
        &project,
        container("\"--no-such-flag\"", ""),
        "unknown flag",
        &look,
    );
    project
        .states(container("", "ensure = \"absent\""))
        .settle("web1");
    assert_eq!(host.sh("podman ps -aq; ls /etc/containers/kst"), "");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_three_tier_site_serves_a_page_from_its_database() {
    let lab = Lab::new();
    let ([balancer, _web1, _web2, database], project) = (
        ["lb1", "web1", "web2", "db1"].map(|name| lab.host(name)),
        Project::in_lab(&lab),
    );
    project.copy("states/three-tier");
    assert!(
        std::fs::read_to_string(project.path("site.kst"))
            .unwrap()
            .lines()
            .count()
            < 100
    );
    project.settle("all");
    let fetch = |name: &str| {
        balancer.try_sh(&format!(
            "curl -fsS --cacert /etc/shop/ca.crt https://{name}/"
        ))
    };
    for server in ["web1", "web2"] {
        eventually("each web server answers", || {
            fetch("lb1").stdout == format!("Hello from shop, over TLSv1.3, through {server}\n")
        });
    }
    assert_has(&fetch("web1").stderr, &["400"]);
    assert!(
        !database
            .try_sh("psql -w 'host=db1 user=shop sslmode=disable' -c ''")
            .success()
    );
}

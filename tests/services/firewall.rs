//! Firewall rules, judged by connecting from other hosts.

use kst_testkit::contract::{Contract, tree_listing};
use kst_testkit::lab::Host;
use kst_testkit::{assert_has, eventually};

use crate::services::{HOST, Server, UNITS};

/// A server with something listening on ports 8001 to 8003, and two neighbours at 10.77.0.12 and 10.77.0.13.
struct Network {
    server: Server,
    friend: Host,
    stranger: Host,
}

impl Network {
    fn new() -> Self {
        let server = Server::new();
        let [friend, stranger] =
            ["friend", "stranger"].map(|name| server.host.lab().light_host(name));
        let network = Self {
            server,
            friend,
            stranger,
        };
        network.listen();
        network
    }

    fn listen(&self) {
        self.server
            .host
            .sh("for port in 8001 8002 8003; do busybox httpd -p $port -h /srv; done");
    }

    /// The ports that the friend and the stranger can reach, by their last digits.
    fn open(&self) -> [String; 2] {
        let try_all = "for n in 1 2 3; do
                (socat /dev/null TCP:web1:800$n,connect-timeout=0.5 2>/dev/null && echo $n) &
            done | sort";
        std::thread::scope(|scope| {
            let tries = [&self.friend, &self.stranger]
                .map(|host| scope.spawn(|| host.sh(try_all).replace('\n', "")));
            tries.map(|reached| reached.join().unwrap())
        })
    }

    /// A busy machine can make an open port look closed, but never the reverse.
    #[track_caller]
    fn assert_open(&self, friend: &str, stranger: &str) {
        eventually(&format!("ports {friend} and {stranger} are open"), || {
            let open = self.open();
            let is_allowed =
                |open: &str, allowed: &str| open.chars().all(|port| allowed.contains(port));
            assert!(
                is_allowed(&open[0], friend) && is_allowed(&open[1], stranger),
                "{open:?} are open"
            );
            open == [friend, stranger]
        });
    }
}

fn rules(ensure: &str) -> String {
    format!(
        r#"firewall "the \"inner\" port" {{ ensure = "{ensure}", port = 8001, from = ["10.77.0.12", "fd00:1::7/64"] }}
           firewall "outer" {{ ensure = "{ensure}", port = ["8002", "9000-9010"] }}"#
    )
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn firewall_keeps_the_contract_in_its_own_table() {
    let network = Network::new();
    let host = &network.server.host;
    host.sh("nft add table inet theirs");
    let snapshot = || {
        host.sh(&format!(
            "nft --handle list ruleset; {}; {}",
            tree_listing("/etc/kst"),
            tree_listing(UNITS)
        ))
    };
    Contract::new(&network.server.project, HOST, rules("present"), snapshot)
        .holds(|| {
            network.assert_open("123", "23");
            host.sh("socat /dev/null TCP:localhost:8001");
        })
        .drift("outer", || drop(host.sh("nft delete table inet kst")))
        .drift("inner", || {
            drop(host.sh(
                "nft delete rule inet kst input handle $(nft -a list chain inet kst input | sed -n 's/.*drop.*handle //p')",
            ))
        })
        .drift("inner", || drop(host.sh("systemctl disable kst-firewall")))
        .absent(rules("absent"), || {
            assert_eq!(
                host.sh("nft list tables; find /etc/kst /etc/systemd -name '*firewall*'"),
                "table inet theirs\n"
            );
        })
        .run();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn own_rules_add_up_move_and_survive_a_boot() {
    let mut network = Network::new();
    network.server.settle(rules("present"));
    let states = r#"firewall "the \"inner\" port" { port = "8002-8003", from = "10.77.0.12" }
                    firewall "outer" { port = 8003, protocol = ["tcp", "udp"], from = "10.77.0.13/32" }"#;
    network.server.settle(states);
    network.assert_open("123", "13");

    // Debian's nftables.conf empties every table.
    network.server.host.sh("systemctl enable nftables");
    network.server.host.reboot();
    network.listen();
    network.assert_open("123", "13");
    for verb in ["reload", "restart", "stop", "start", "reload"] {
        network.server.host.sh(&format!(
            "systemctl {verb} nftables; nft list table inet kst"
        ));
    }
    network.assert_open("123", "13");
    network.server.converge(states).idle();

    network.server.host.sh(
        "nft add chain inet filter strict '{ type filter hook input priority 5; policy drop; }' \
         \\; add rule inet filter strict accept",
    );
    assert!(
        network
            .server
            .project
            .plan(HOST)
            .stdout
            .contains("drops by default")
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ufw_takes_over_when_it_is_active() {
    let network = Network::new();
    let (server, host) = (&network.server, &network.server.host);
    server.settle(rules("present"));
    host.sh("apt-get install -y ufw; ufw allow 22/tcp; ufw logging off; ufw --force enable");
    server.settle(rules("present"));
    network.assert_open("12", "2");
    assert!(!host.sh("nft list tables").contains("kst"));

    // One rule moves to another resource, which comes first; one is given up.
    server.settle(
        r#"firewall "new" { port = 8002 }
           firewall "outer" { port = 8003 }
           firewall "the \"inner\" port" { ensure = "absent" }"#,
    );
    assert_eq!(
        host.sh("ufw show added | tail -n +2"),
        "ufw allow 22/tcp\nufw allow 8002/tcp\nufw allow 8003/tcp\n"
    );

    // Handed to a resource that comes later, it is closed in between.
    let plan = server
        .project
        .states("firewall \"new\" { port = 8001 }\nfirewall \"last\" { port = 8002 }")
        .plan(HOST);
    assert_eq!(plan.uncertain(), ["firewall[last]"]);
    server.project.converge(HOST).ok();
    network.assert_open("123", "123");

    server.project.report(&["rollback", HOST]).ok();
    assert_eq!(
        host.sh("ufw show added | tail -n +2 | sort"),
        "ufw allow 22/tcp\nufw allow 8002/tcp\nufw allow 8003/tcp\n"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn firewalld_gets_each_rule_loaded_and_saved() {
    let network = Network::new();
    let (server, host) = (&network.server, &network.server.host);
    host.sh("apt-get install -y firewalld; systemctl stop firewalld");
    let states = |ensure: &str| {
        format!(
            r#"firewall "inner" {{ ensure = "{ensure}", port = 8001, from = "10.77.0.12" }}
               firewall "outer" {{ ensure = "{ensure}", port = 8002, provider = "firewalld" }}
               service "firewalld" {{ running = true }}"#
        )
    };
    let plan = server.project.states(states("present")).plan(HOST).ok();
    assert_eq!(plan.uncertain(), ["firewall[inner]", "firewall[outer]"]);
    let first = server.project.converge(HOST).ok();
    host.sh("firewall-cmd --reload");
    network.assert_open("12", "2");

    host.sh("firewall-cmd --permanent --remove-port=8002/tcp");
    assert_eq!(
        server.project.converge(HOST).ok().changed(),
        ["firewall[outer]"]
    );

    server.converge(states("absent")).ok();
    assert!(
        !host
            .sh("firewall-cmd --list-all; firewall-cmd --permanent --list-all")
            .contains("800")
    );

    server.project.report(&["rollback", HOST]).ok();
    network.assert_open("12", "2");
    server
        .project
        .report(&["rollback", HOST, first.host(HOST)["run"].as_str().unwrap()])
        .ok();
    assert_eq!(server.property("firewalld", "ActiveState"), "inactive");
    assert!(!host.read("/etc/firewalld/zones/public.xml").contains("800"));

    server
        .converge(r#"firewall "inner" { port = 8001, from = "10.77.0.12" }"#)
        .ok();
    network.assert_open("123", "23");
    host.sh("systemctl start firewalld; firewall-cmd --state");
    network.assert_open("1", "");
}

const ENABLE_UFW: &str = r#"exec "enable" {
    shell = "ufw logging off && ufw --force enable", unless = "ufw status | grep -w active", requires = [firewall["ssh"]]
}"#;

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_firewall_that_is_turned_on_later_has_its_rules_beforehand() {
    let network = Network::new();
    let (server, host) = (&network.server, &network.server.host);
    let can_log_in = || host.lab().ssh(HOST, "true").success();
    let ssh = r#"firewall "ssh" { port = 22 }"#;
    server
        .project
        .states(format!("{ssh}\npackage \"ufw\" {{}}\n{ENABLE_UFW}"))
        .settle(HOST);
    assert!(can_log_in() && !host.sh("nft list tables").contains("kst"));
    network.assert_open("", "");

    // ufw is there, though not by the states, and stays off for now. The rules for one port still add up.
    host.sh("ufw --force reset");
    let states = format!(
        r#"{ssh}
           firewall "all" {{ port = 8002 }}
           firewall "friend" {{ port = [8001, 8002], from = "10.77.0.12" }}"#
    );
    server.settle(&states);
    network.assert_open("123", "23");
    server.converge(format!("{states}\n{ENABLE_UFW}")).ok();
    assert!(can_log_in());
    network.assert_open("12", "2");
    server.project.settle(HOST);
    assert!(!host.sh("nft list tables").contains("kst"));
    network.assert_open("12", "2");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_port_that_docker_publishes_is_closed_like_any_other() {
    let network = Network::new();
    let (server, host) = (&network.server, &network.server.host);
    host.write(
        "/etc/docker/daemon.json",
        r#"{ "storage-driver": "vfs", "userland-proxy": false }"#,
    );
    host.sh("pkill busybox; apt-get install -y docker.io; mkdir /srv/image; cd /srv/image
             cp --parents -L /bin/busybox $(ldd /bin/busybox | grep -o '/[^ ]*') .; tar -c . | docker import - image
             docker run -d -p 8001:80 -p 8002:80 -p 8003:80 image /bin/busybox httpd -f");
    network.assert_open("123", "123");
    let friend = r#"firewall "friend" { port = [80, 8001, 8002], from = "10.77.0.12" }"#;
    let all = r#"firewall "all" { port = 8002 }"#;
    server.settle(format!("{friend}\n{all}"));
    network.assert_open("123", "23");

    // Rules as the first release saved them are not overruled by another project's.
    host.sh("sed -i /prerouting/d /etc/kst/firewall.d/*; nft -f /etc/kst/firewall.nft");
    assert!(
        server
            .settle(friend)
            .stdout
            .contains("stay open to everyone")
    );
    network.assert_open("123", "123");
    server.settle(format!("{friend}\n{all}"));
    network.assert_open("123", "23");
}

const CLOSED: &str = r#"firewall_policy "main" { default = "deny", exclusive = true }
    firewall "ssh" { port = 22, from = "10.77.0.1" }
    firewall "web" { port = [8001, 8002] }
    firewall "spam" { action = "deny", port = 8002, from = "10.77.0.13" }"#;

/// `by_hand` opens port 8003.
fn closes(installation: &str, listing: &str, by_hand: &str) -> Network {
    let network = Network::new();
    let (server, host) = (&network.server, &network.server.host);
    host.sh(installation);
    let refused = |states: String, culprit: &str| {
        let before = host.sh(listing);
        assert_has(
            server.project.states(states).plan(HOST).error(culprit),
            &["cut off kst's own connection, from 10.77.0.1"],
        );
        assert!(before == host.sh(listing));
    };
    refused(
        CLOSED.replace("port = 22, from = \"10.77.0.1\"", "port = 23"),
        "firewall_policy[",
    );
    Contract::new(&server.project, HOST, CLOSED, || host.sh(listing))
        .holds(|| network.assert_open("12", "1"))
        .drift("firewall_policy[", || {
            host.sh(by_hand);
            network.assert_open("123", "13");
        })
        .run();
    for (old, new) in [
        ("\"10.77.0.1\"", "\"10.77.0.2\""),
        ("port = 22,", "port = 23,"),
        ("port = 22,", "ensure = \"absent\","),
    ] {
        refused(CLOSED.replace(old, new), "firewall[ssh]");
    }
    refused(
        CLOSED.replace(
            "port = 8002, from = \"10.77.0.13\"",
            "from = \"10.77.0.0/24\"",
        ),
        "firewall[spam]",
    );
    // The rule may move to a resource that comes later.
    let moved = CLOSED.replace("port = 22,", "port = 23,")
        + "\nfirewall \"all\" { port = 22, from = \"10.77.0.0/24\" }";
    server.project.states(moved).plan(HOST).ok();

    server
        .project
        .states(CLOSED.replace("default = \"deny\"", "default = \"allow\""))
        .settle(HOST);
    network.assert_open("123", "13");
    server.project.report(&["rollback", HOST]).ok();
    network.assert_open("12", "1");
    network
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_own_table_closes() {
    let mut network = closes(
        "true",
        "nft -a list ruleset",
        "nft insert rule inet kst input tcp dport 8003 accept",
    );
    network.server.host.reboot();
    network.listen();
    network.assert_open("12", "1");
    network.server.settle(
        r#"firewall "ssh" { ensure = "absent" }
                   firewall_policy "main" { ensure = "absent" }"#,
    );
    network.assert_open("123", "13");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ufw_closes() {
    closes(
        "apt-get install -y ufw; ufw logging off",
        "ufw status verbose; ufw show added",
        "ufw allow 8003 comment 'by hand'",
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn firewalld_closes() {
    let start = "apt-get install -y firewalld; systemctl start firewalld; firewall-cmd --state";
    closes(
        start,
        "firewall-cmd --list-all",
        "firewall-cmd --add-port=8003/tcp",
    );
}

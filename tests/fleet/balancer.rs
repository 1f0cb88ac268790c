//! Rolling turns, on three web servers behind a real haproxy. A client of the balancer is the judge.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, assert_has, eventually};

/// It neither checks its servers nor tries another, so only the turns keep requests from failing.
const HAPROXY: &str = "
global
  stats socket /run/haproxy.sock level admin
defaults
  mode http
  retries 0
  timeout connect 10s
  timeout client 1m
  timeout server 1m
listen web
  bind :80
  balance roundrobin
  server w1 w1:8080
  server w2 w2:8080
  server w3 w3:8080
";

/// set-state SERVER STATE. It waits while `/hold` exists, and refuses a drain while `/refuse` does.
const SET_STATE: &str = r#"#!/bin/sh
ask() { echo "$1" | socat - /run/haproxy.sock; }
[ "$TOKEN" = hunter2 ] || exit 9
[ "$2" = ready ] || [ ! -e /refuse ] || { echo "not now"; exit 1; }
ask "set server web/$1 state $2"
while [ "$2" = drain ] && ! ask 'show stat' | grep -q "^web,$1,0,0,0,"; do sleep 0.05; done
echo "$1 $2" >>/log
while [ -e /hold ]; do sleep 0.05; done
"#;

/// A release named `broken` starts, and answers every request with 404.
const SITE: &str = r#"
    project "web"

    on groups.web {
      let login = { TOKEN = secret("hunter2") }
      turn "release" {
        covers = [file["/srv/release"]]
        first  = [{ hosts = ["lb"], command = ["/set-state", host.name, "drain"], env = login }]
        last   = [{ hosts = ["lb"], command = ["/set-state", host.name, "ready"], env = login }]
      }
      file "/srv/release" { content = vars.release }
      file "/srv/other" { content = vars.other ?? "" }
      service "app" {
        running = true, restart_on = [file["/srv/release"]]
        ready   = { url = "http://127.0.0.1:8080/", timeout = 3s }
        unit    = { Service = {
          RuntimeDirectory = "app"
          ExecStart = [["sh", "-c", "sleep 0.3; grep -q broken /srv/release || cp /srv/release /run/app/index.html; exec busybox httpd -f -p 8080 -h /run/app"]]
        } }
      }
    }"#;

struct Web {
    lab: Lab,
    balancer: Host,
    servers: [Host; 3],
    project: Project,
}

impl Web {
    fn new() -> Self {
        let lab = Lab::new();
        let [balancer, servers @ ..] = lab.hosts(["lb", "w1", "w2", "w3"]);
        balancer.sh("apt-get install -y haproxy");
        balancer.write("/etc/haproxy/haproxy.cfg", HAPROXY);
        balancer.write("/set-state", SET_STATE);
        balancer.sh("chmod +x /set-state; systemctl restart haproxy");
        let project = Project::in_lab(&lab);
        project
            .file("inventory.ini", "lb\n[web]\nw1\nw2\nw3\n")
            .states(SITE);
        let web = Self {
            lab,
            balancer,
            servers,
            project,
        };
        web.release("v1").converge("all").ok();
        web.log();
        web
    }

    fn release(&self, name: &str) -> &Project {
        self.project
            .file("group_vars/web.yml", format!("release: {name}"))
    }

    /// The steps since the last call.
    fn log(&self) -> Vec<String> {
        self.balancer
            .sh("cat /log; : >/log")
            .lines()
            .map(String::from)
            .collect()
    }

    fn request(&self) -> String {
        let mut stream = TcpStream::connect((self.balancer.address(), 80)).unwrap();
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    /// Does `work` under requests of which none may fail. Afterwards all three servers must be serving `release`, and
    /// each that was taken out must have come back before the next went. Gives how often that happened.
    #[track_caller]
    fn serving(&self, release: &str, work: impl FnOnce()) -> usize {
        let is_done = AtomicBool::new(false);
        let client = || {
            let mut answers = Vec::new();
            while !is_done.load(Ordering::Relaxed) {
                answers.push(self.request());
                std::thread::sleep(Duration::from_millis(20));
            }
            answers
        };
        let answers = std::thread::scope(|scope| {
            let client = scope.spawn(|| self.lab.within(client));
            let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            is_done.store(true, Ordering::Relaxed);
            worked.unwrap();
            client.join().unwrap()
        });
        let failed: Vec<_> = answers
            .iter()
            .filter(|it| !it.contains(" 200 OK"))
            .collect();
        println!("{} requests, {} failed", answers.len(), failed.len());
        assert!(!answers.is_empty() && failed.is_empty(), "{failed:?}");

        let states = "echo 'show servers state' | socat - /run/haproxy.sock | awk '$2 == \"web\" { print $7 }'";
        assert_eq!(
            self.balancer.sh(states),
            "0\n0\n0\n",
            "a server was left out"
        );
        for server in &self.servers {
            assert_eq!(server.sh("curl -fsS 127.0.0.1:8080"), release);
        }
        let mut log = self.log();
        log.dedup();
        for pair in log.chunks(2) {
            assert_eq!(pair[0].replace("drain", "ready"), pair[1], "{log:?}");
        }
        log.len() / 2
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_release_rolls_over_the_servers_and_a_broken_one_rolls_back() {
    let web = Web::new();
    let project = &web.project;
    assert_eq!(
        3,
        web.serving("v2", || {
            let (plan, done) = web.release("v2").settle("all");
            assert_eq!(
                plan.attributes("turn[release] at w2"),
                ["turn", "first", "last"]
            );
            assert!(!plan.stdout.contains("hunter2") && !done.stdout.contains("hunter2"));
        })
    );
    web.servers[0].sh("! grep -r hunter2 /var/lib/kst");

    // The balancer need not be a target, and what is not covered needs no turn.
    assert_eq!(
        3,
        web.serving("v3", || _ = web
            .release("v3")
            .report(&["converge", "web", "--batch", "1"])
            .ok())
    );
    assert_eq!(
        3,
        web.serving("v2", || _ =
            project.states("").report(&["rollback", "web"]).ok())
    );
    project.states(SITE);
    assert_eq!(
        0,
        web.serving("v2", || _ = web
            .release("v2")
            .report(&["converge", "web", "--set", "other=x"])
            .ok())
    );

    assert_eq!(
        1,
        web.serving("v2", || {
            let report =
                web.release("broken")
                    .report(&["converge", "all", "--rollback-on-failure"]);
            assert_eq!(
                (report.code, report.having("failed").len()),
                (1, 1),
                "{report}"
            );
        })
    );
    web.release("v2")
        .report(&["converge", "all", "--set", "other="])
        .ok();
    assert_eq!(web.log(), [""; 0]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn the_last_step_follows_a_failure_and_is_owed_after_a_kill() {
    let web = Web::new();
    let project = &web.project;

    // A first step that fails changes nothing, and stops the other hosts.
    web.balancer.sh("touch /refuse");
    let report = web.release("v2").converge("all");
    let [failed] = &report.having("failed")[..] else {
        panic!("{report}")
    };
    assert_has(
        &report.resource(failed).to_string(),
        &["turn[release]", "a step of `first` on lb exited with 1"],
    );
    assert_eq!((report.changed().len(), web.log().len()), (0, 1));
    web.balancer.sh("rm /refuse");
    web.release("v1").converge("all").idle();

    // Nothing is left to change after this kill, and the server comes back all the same.
    web.serving("v1", || {
        web.balancer.sh("touch /hold");
        let mut kst = web
            .release("v2")
            .command(&["converge", "all"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        eventually("a server is drained", || {
            web.balancer.read("/log").contains("drain")
        });
        kst.kill().unwrap();
        kst.wait().unwrap();
        web.balancer.sh("rm /hold");
        for host in web.servers.iter().chain([&web.balancer]) {
            host.sh("flock /var/lib/kst/lock true");
        }
        let (plan, _) = web.release("v1").settle("all");
        let [owed] = &plan.changed()[..] else {
            panic!("{plan}")
        };
        assert_has(
            &plan.resource(owed).to_string(),
            &["turn[release]", "an unfinished turn"],
        );
    });

    let report = web.release("broken").converge("all");
    assert_eq!(report.having("failed").len(), 1, "{report}");
    let log = web.log();
    assert_eq!(log, [log[0].clone(), log[0].replace("drain", "ready")]);
    project.report(&["rollback", "web"]).ok();
    web.serving("v1", || _ = web.release("v1").converge("all").idle());

    // A server that is down goes first, and one that cannot be reached holds up the others.
    web.servers[2].sh("systemctl stop app");
    web.release("v3").converge("all").ok();
    assert_eq!(web.log()[0], "w3 drain");
    let Web { mut servers, .. } = web;
    servers[0].power_off();
    let report = web
        .project
        .report(&["converge", "w2", "--set", "release=v4"]);
    assert_has(
        &report.resource("file[/srv/release]").to_string(),
        &["skipped", "w1 is unreachable"],
    );
}

#[test]
fn a_turn_is_taken_whole_and_only_when_it_is_on() {
    let project = Project::new();
    let site = |value: &str, condition: &str| {
        project.states(format!(
            r#"let root = vars.root
               file "${{root}}/a" {{ content = "{value}" }}
               exec "b" {{ shell = "echo b >>log", cwd = root, run_on = [file["${{root}}/a"]] }}
               read "${{root}}/switch" {{ default = "on" }}
               file "${{root}}/c" {{ content = "{value}" }}
               turn "t" {{
                 covers = [file["${{root}}/a"], file["${{root}}/c"]], when = read["${{root}}/switch"].content == "{condition}"
                 first = [{{ shell = "echo first $(cat a c) >>log", cwd = root }}]
                 last  = [{{ shell = "echo last $(cat a c) >>log", cwd = root }}]
               }}"#
        ))
    };
    site("1", "off").settle("local");
    site("1", "on").converge("local").idle();
    let only = format!("file[{}/c]", project.root().display());
    site("2", "on")
        .report(&["converge", "local", "--only", &only])
        .ok();
    assert_eq!(project.sh("cat log"), "b\nfirst 11\nb\nlast 22\n");
}

#[test]
fn a_wrong_turn_is_refused() {
    let project = Project::new();
    project.file("inventory.ini", "a\nb\n");
    for (attributes, complaint) in [
        (r#"covers = [dir["/d"] at "b"]"#, "is on another host"),
        (
            r#"covers = [], first = [{ hosts = ["c"], shell = "true" }]"#,
            "no host has this name",
        ),
        (
            r#"covers = [], first = [{ hosts = ["b"] }]"#,
            "nothing to run",
        ),
        (
            r#"covers = [], last = [{ shell = "true", command = ["true"] }]"#,
            "not both",
        ),
        (
            r#"covers = [], last = [{ command = ["echo", secret("x")] }]"#,
            "process list",
        ),
    ] {
        project.states(format!("dir \"/d\" {{}}\nturn \"t\" {{ {attributes} }}"));
        assert_has(&project.refused(), &[complaint, "site.kst:2"]);
    }
}

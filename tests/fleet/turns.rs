//! `at_once` across runs and commands, on three members of a small cluster. Their own logs are the judge.

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, Report, assert_has, eventually};

/// It is ready while it and some other member hear each other. Its configuration is a word and the name of the file
/// that says so: with `crash` it exits at once, and with `deaf` it hears nobody.
const MEMBER: &str = r#"#!/bin/sh
read word ready </etc/app.conf
case $word in crash*) echo "unknown flag: $word"; exit 1;; esac
echo $word >/run/app/word
busybox httpd -p 8080 -h /run/app
hears() {
    for peer in a b c; do
        [ $peer != $(hostname) ] && [ $word != deaf ] &&
            curl -fsm 1 $peer:8080/word | grep -qv deaf && return
    done
}
while sleep 0.3; do
    if ! hears; then rm -f /run/app/$ready
    elif [ ! -e /run/app/$ready ]; then echo "$(date +%s%N) up" >>/srv/log; touch /run/app/$ready
    fi
done
"#;

struct Cluster {
    hosts: [Host; 3],
    project: Project,
}

impl Cluster {
    fn new() -> Self {
        let lab = Lab::new();
        let (hosts, project) = (lab.hosts(["a", "b", "c"]), Project::in_lab(&lab));
        hosts
            .iter()
            .for_each(|host| host.write("/srv/member.sh", MEMBER));
        project.file("inventory.ini", "a\nb\nc\n");
        Self { hosts, project }
    }

    fn configure(&self, word: &str, ready: &str) -> &Project {
        self.project.states(format!(
            r#"project "app"
               file "/etc/app.conf" {{ content = "{word} {ready}\n" }}
               service "app" {{
                 unit = {{
                   Unit    = {{ StartLimitIntervalSec = 0 }}
                   Service = {{
                     ExecStart = "sh /srv/member.sh", RuntimeDirectory = "app", Restart = "always", RestartSec = 1
                     ExecStop  = [["sh", "-c", "echo $(date +%s%N) down >>/srv/log; sleep 0.3; echo $(date +%s%N) gone >>/srv/log"]]
                   }}
                 }}
                 running = true, restart_on = [file["/etc/app.conf"]], at_once = 1
                 ready = {{ path = "/run/app/{ready}", timeout = 30s }}, crash_timeout = 1s
               }}"#
        ))
    }

    fn run(&self, word: &str, arguments: &[&str]) -> Report {
        self.configure(word, "ready").report(arguments)
    }

    /// What each member runs with, or `-`.
    fn words(&self) -> Vec<String> {
        let word = |host: &Host| {
            host.sh("cat /run/app/word 2>/dev/null || echo -")
                .trim()
                .to_owned()
        };
        self.hosts.iter().map(word).collect()
    }

    /// The events of all members while `work` runs, in order.
    fn log_of(&self, work: impl FnOnce()) -> String {
        self.hosts
            .iter()
            .for_each(|host| host.write("/srv/log", ""));
        work();
        let logs = self
            .hosts
            .each_ref()
            .map(|host| host.read("/srv/log"))
            .concat();
        let mut events: Vec<_> = logs
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        events.sort();
        events
            .into_iter()
            .map(|(_, event)| event)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    fn restarts_in_turn(&self, work: impl FnOnce() -> Report) {
        assert_eq!(
            self.log_of(|| _ = work().ok()),
            ["down gone up"; 3].join(" ")
        );
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_host_that_is_down_holds_the_turn_in_every_later_run() {
    let mut cluster = Cluster::new();
    cluster.run("1", &["converge", "all", "--jobs", "1"]).ok();

    assert_has(
        &cluster.run("crash1", &["converge", "c"]).stdout,
        &["kept ending", "unknown flag: crash1"],
    );
    for (word, arguments) in [
        ("crash2", &["all"][..]),
        ("crash3", &["all", "--batch", "1"]),
        ("2", &["a", "b"]),
    ] {
        let report = cluster.run(word, &[&["converge"], arguments].concat());
        assert_eq!(
            (report.code, cluster.words()),
            (1, ["1", "1", "-"].map(String::from).into()),
            "{report}"
        );
    }
    // The last host of the inventory is repaired first, and the others make the restart that they owe.
    cluster.run("2", &["converge", "all", "--batch", "1"]).ok();
    assert_eq!(cluster.words(), ["2"; 3]);

    // Running is not enough.
    cluster.hosts[2].sh("echo deaf ready >/etc/app.conf; systemctl restart app");
    let log = cluster.log_of(|| _ = cluster.run("3", &["converge", "all", "--jobs", "1"]).ok());
    assert_eq!(log, ["down gone up"; 3].join(" "));

    // No member is ready without another, so they cannot take turns.
    cluster
        .hosts
        .iter()
        .for_each(|host| _ = host.sh("echo deaf ready >/etc/app.conf; systemctl restart app"));
    cluster.run("4", &["converge", "all"]).ok();
    assert_eq!(cluster.words(), ["4"; 3]);

    // A host that has never had a service holds no turn, but one that has lost it does.
    for seconds in [1000, 2000] {
        let unit = format!(r#"unit = {{ Service = {{ ExecStart = "sleep {seconds}" }} }}"#);
        cluster
            .project
            .states(format!(
                r#"service "new" {{ running = true, at_once = 1, {unit} }}"#
            ))
            .converge("a")
            .ok();
    }
    cluster.hosts[2]
        .sh("systemctl stop app; rm /etc/systemd/system/app.service; systemctl daemon-reload");
    assert_has(
        &cluster.run("5", &["converge", "a"]).stdout,
        &["c no longer has it"],
    );

    cluster.hosts[2].power_off();
    let [a, b, _] = &cluster.hosts;
    let words = || [a, b].map(|host| host.read("/run/app/word"));
    let report = cluster.run("5", &["converge", "a", "b"]);
    assert_eq!(
        (report.code, report.status("service[app] at a")),
        (1, "skipped"),
        "{report}"
    );
    assert_has(&report.stdout, &["c is unreachable", "--ignore-down"]);
    assert_eq!(words(), ["4\n"; 2]);
    cluster
        .run("5", &["converge", "a", "b", "--ignore-down"])
        .ok();
    assert_eq!(words(), ["5\n"; 2]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn rollbacks_prunes_and_runs_side_by_side_take_turns() {
    let cluster = Cluster::new();
    let project = &cluster.project;
    cluster.run("1", &["converge", "all"]).ok();

    // The new check fails on every host that has not restarted yet, and the old one on every host that has.
    cluster.restarts_in_turn(|| cluster.configure("2", "elsewhere").converge("all"));
    cluster.restarts_in_turn(|| project.report(&["rollback", "all", "--jobs", "1"]));
    assert_eq!(cluster.words(), ["1"; 3]);

    // The same for hosts that an earlier release has converged, which have no check on record.
    cluster
        .hosts
        .iter()
        .for_each(|host| _ = host.sh("rm -r /var/lib/kst/turns"));
    cluster.restarts_in_turn(|| cluster.configure("2", "elsewhere").converge("all"));

    cluster.configure("3", "ready");
    let side_by_side = cluster.log_of(|| {
        std::thread::scope(|scope| {
            for host in ["a", "b", "c"] {
                scope.spawn(move || project.converge(host).ok());
            }
        })
    });
    assert_eq!(side_by_side, ["down gone up"; 3].join(" "));

    // The first host is put right, and the change is tried on no other.
    let report = cluster.run("crash", &["converge", "all", "--rollback-on-failure"]);
    assert_eq!(
        (report.having("failed").len(), cluster.words()),
        (1, vec!["3".to_owned(); 3]),
        "{report}"
    );
    cluster.run("3", &["converge", "all"]).ok();

    // The later run goes back to a member that crashes, which must not keep the earlier one from being undone.
    for word in ["crash1", "crash2"] {
        assert_eq!(cluster.run(word, &["converge", "all"]).code, 1);
    }
    project.report(&["rollback", "all"]).ok();
    project.report(&["rollback", "all", "--batch", "1"]).ok();
    assert_eq!(cluster.words(), ["3"; 3]);

    let [a, _, c] = &cluster.hosts;
    c.sh("systemctl stop app");
    project.states(r#"project "app""#);
    let refused = project.report(&["converge", "a", "--prune"]);
    assert_has(refused.error("service[app]"), &["c is not running it"]);
    a.sh("systemctl is-active app && test -e /etc/app.conf");
    c.sh("systemctl start app");
    eventually("c is ready", || c.exists("/run/app/ready"));
    assert_eq!(
        cluster.log_of(|| _ = project.report(&["converge", "all", "--prune"]).ok()),
        ["down gone"; 3].join(" ")
    );
    assert!(
        cluster
            .hosts
            .iter()
            .all(|host| !host.exists("/etc/app.conf"))
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_command_that_failed_on_one_host_is_tried_there_again_before_any_other() {
    let (_lab, project, hosts) = crate::fleet::fleet([("web", "a"), ("web", "b"), ("web", "c")]);
    project.states(
        r#"exec "upgrade" { shell = "touch /tried; test -e /fixed && touch /done", creates = "/done", at_once = 1 }"#,
    );
    assert_eq!(project.converge("c").code, 1);
    assert_eq!(project.converge("all").code, 1);
    assert_eq!(
        hosts.each_ref().map(|host| host.exists("/tried")),
        [false, false, true]
    );
    hosts.iter().for_each(|host| host.write("/fixed", ""));
    assert_eq!(project.converge("all").ok().changed().len(), 3);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_repair_that_waits_for_the_host_that_waits_for_it_ends_the_wait() {
    let (_lab, project, [a, b]) = crate::fleet::fleet([("web", "a"), ("web", "b")]);
    let states = |requires: &str| {
        format!(
            r#"exec "upgrade" {{
                 shell = "test -e /fixed && touch /done", creates = "/done", at_once = 1
                 requires = if host.name == "b" {{ [{requires}] }} else {{ [] }}
               }}"#
        )
    };
    assert_eq!(project.states(states("")).converge("b").code, 1);
    [&a, &b].iter().for_each(|host| host.write("/fixed", ""));
    let report = project
        .states(states(r#"exec["upgrade"] at "a""#))
        .converge("all");
    assert_eq!(
        (
            report.code,
            report.having("skipped").len(),
            a.exists("/done")
        ),
        (1, 2, false),
        "{report}"
    );
    project.report(&["converge", "all", "--ignore-down"]).ok();
    assert!(a.exists("/done") && b.exists("/done"));
}

#[test]
fn a_rollback_that_can_undo_nothing_says_so_and_names_the_run_before() {
    let project = Project::new();
    let path = project.root().join("motd");
    let first = project
        .states(format!("file {path:?} {{ }}"))
        .converge("local")
        .ok();
    project
        .states(r#"exec "ad hoc" { command = ["true"], always = true }"#)
        .converge("local")
        .ok();
    let before = first.host("local")["run"].as_str().unwrap();
    assert_has(
        &project.kst(&["rollback", "local"]).stdout,
        &["undoes nothing", &format!("kst rollback local {before}")],
    );
    assert!(path.exists());
    project.report(&["rollback", "local", before]).ok();
    assert!(!path.exists());
}

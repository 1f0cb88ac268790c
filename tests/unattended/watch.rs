//! `kst watch` and `kst pause`. No interval passes unless a test sets one, so only events explain a repair.

use std::net::TcpListener;

use kst_testkit::lab::Lab;
use kst_testkit::{Project, Watching, assert_has, eventually};
use serde_json::Value;

const NEVER: [&str; 2] = ["--interval", "1d"];

fn watch(project: &Project, arguments: &[&str]) -> Watching {
    Watching::start(project, &[arguments, &NEVER].concat())
}

fn names(event: &Value) -> Vec<&str> {
    let resources = event["resources"].as_array().unwrap().iter();
    Vec::from_iter(resources.map(|it| it["name"].as_str().unwrap().rsplit('/').next().unwrap()))
}

const FILES: &str = r#"
file "${vars.root}/etc/app/config" { content = "declared\n", mode = "0640" }
file "${vars.root}/other" { content = "other\n" }
exec "reload" { shell = "echo >>${vars.root}/reloads", run_on = [file["${vars.root}/etc/app/config"]] }
"#;

#[test]
fn every_way_of_changing_a_file_is_repaired_once_and_goes_into_the_history() {
    for damage in [
        [
            "echo x >etc/app/config",
            "chmod 666 etc/app/config",
            "rm etc/app/config",
        ],
        [
            "echo x >new; mv new etc/app/config",
            "mv etc gone",
            "rm -r etc/app",
        ],
    ] {
        let project = Project::new();
        let watching = watch(project.states(FILES), &["local"]);
        for script in damage {
            project.sh(script);
            let event = watching.expect("repaired");
            assert_eq!(
                (names(&event), &event["cause"]),
                (vec!["config", "reload"], &"event".into()),
                "{script}"
            );
            assert_eq!(
                project.sh("cat etc/app/config; stat -c %a etc/app/config"),
                "declared\n640\n"
            );
        }
        // If kst's own writes caused a repair, that would come first.
        project.sh("rm other");
        assert_eq!(names(&watching.expect("repaired")), ["other"]);
        assert_eq!(project.sh("wc -l <reloads"), "4\n");
        assert_eq!(watching.stop(), Some(130));
        let history = project.kst(&["history", "local"]).unwrap();
        assert_eq!(
            (
                history.matches("cause event").count(),
                history.matches("cause start").count()
            ),
            (4, 1),
            "{history}"
        );
    }
}

#[test]
fn a_command_that_always_runs_is_no_loop_and_a_tree_is_watched_throughout() {
    let project = Project::new();
    project.file("site/deep/page", "page").states(
        r#"exec "always" { shell = "echo >>${vars.root}/runs", always = true }
        tree "${vars.root}/site" { source = "site", purge = true, requires = [exec["always"]] }
        file "${vars.root}/other" { content = "" }"#,
    );
    let watching = watch(&project, &["local"]);
    project.sh("touch site/deep/stray");
    assert_eq!(names(&watching.expect("repaired")), ["always", "site"]);
    project.sh("rm other");
    assert_eq!(names(&watching.expect("repaired")), ["other"]);
    assert_eq!(project.sh("ls site/deep; wc -l <runs"), "page\n2\n");

    project.file("notes", "").file("site/deep/new", "");
    let event = watching.expect("repaired");
    assert_eq!(
        (names(&event), &event["cause"]),
        (vec!["always", "site"], &"reload".into())
    );
}

#[test]
fn a_plan_only_tells_and_the_interval_finds_what_no_event_reports() {
    let project = Project::new();
    project.states(FILES).converge("local").ok();
    let watching = watch(&project, &["local", "--plan"]);
    project.sh("echo x >new; mv new other");
    assert_eq!(names(&watching.expect("drifted")), ["other"]);
    assert_eq!(
        project.sh("cat other; echo other >new; mv new other"),
        "x\n"
    );
    watching.expect("converged");
    drop(watching);

    project.states(r#"exec "mark" { shell = "touch ${vars.root}/mark", unless = "test -e ${vars.root}/mark" }"#);
    let watching = Watching::start(&project, &["local", "--interval", "1s"]);
    project.sh("rm mark");
    assert_eq!(watching.expect("repaired")["cause"], "interval");
}

#[test]
fn edited_states_are_loaded_and_invalid_ones_are_not() {
    let project = Project::new();
    let save = |text: &str| {
        std::fs::write(project.scratch().join("new"), text).unwrap();
        std::fs::rename(project.scratch().join("new"), project.path("site.kst")).unwrap();
    };
    let watching = watch(project.states(FILES), &["local"]);
    save(&FILES.replace("other\\n", "edited\\n"));
    watching.expect("reloaded");
    assert_eq!(watching.expect("repaired")["cause"], "reload");
    save("file {");
    assert_eq!(
        watching.expect("invalid")["diagnostics"][0]["places"][0]["line"],
        1
    );
    project.sh("rm other");
    watching.expect("repaired");
    assert_eq!(project.sh("cat other"), "edited\n");
}

#[test]
fn what_keeps_changing_is_left_alone_and_the_rest_is_not() {
    let project = Project::new();
    let hook = format!("cat >>{}/events", project.root().display());
    let watching = watch(project.states(FILES), &["local", "--on-change", &hook]);
    for _ in 0..5 {
        project.sh("rm other");
        watching.expect("repaired");
    }
    assert_eq!(watching.expect("backed_off")["seconds"], 60);
    project.sh("rm other; rm etc/app/config");
    assert_eq!(names(&watching.expect("repaired")), ["config", "reload"]);
    assert!(!project.root().join("other").exists());
    eventually("the command has had each event", || {
        project.sh("cat events").matches("\"repaired\"").count() == 7
    });
}

#[test]
fn a_pause_and_another_run_keep_it_waiting() {
    let project = Project::new();
    let watching = watch(project.states(FILES), &["local"]);
    project.converge("local").idle();
    project
        .kst(&["pause", "local", "--for", "1h", "--reason", "an incident"])
        .unwrap();
    assert_eq!(watching.expect("paused")["reason"], "an incident");
    project.sh("echo by hand >other");
    project.kst(&["history", "local"]).unwrap();
    assert_eq!(project.sh("cat other"), "by hand\n");

    let lock = std::fs::File::open(project.state_dir().join("lock")).unwrap();
    lock.lock().unwrap();
    project.kst(&["resume", "local"]).unwrap();
    watching.expect("resumed");
    watching.expect("locked");
    drop(lock);
    assert_eq!(names(&watching.expect("repaired")), ["other"]);

    project.kst(&["pause", "local", "--for", "3s"]).unwrap();
    project.sh("rm other");
    assert_eq!(watching.until("repaired")["cause"], "resume");
}

#[test]
fn a_failure_stands_until_it_is_looked_at_again() {
    let project = Project::new();
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .to_string();
    let arguments = ["local", "--interval", "1d", "--metrics", &address];
    let still_fails_after_repairs = || {
        // The metrics of one repair are set before the next begins.
        for _ in 0..2 {
            project.sh("rm page");
            eventually("it is repaired", || project.root().join("page").exists());
        }
        let metrics = project.sh(&format!("curl -fsS --noproxy '*' {address}/metrics"));
        assert_has(
            &metrics,
            &[r#"kst_host_state{host="local",state="failed"} 1"#],
        );
    };
    let page = r#"file "${vars.root}/page" { source = "page" }"#;

    project.file("page", "first").states(format!(
        "{page}\nexec \"always\" {{ shell = \"false\", always = true }}"
    ));
    let watching = Watching::spawn(&project, &arguments);
    watching.expect("failed");
    watching.expect("watching");
    project.file("page", "second");
    assert_eq!(watching.until("repaired")["cause"], "reload");
    still_fails_after_repairs();
    drop(watching);

    // A lock that cannot be taken is not one that another run has.
    let watching = Watching::start(project.states(format!("{page}{FILES}")), &arguments);
    let lock = project.state_dir().join("lock");
    project.sh(&format!("rm '{0}'; mkdir '{0}'; rm other", lock.display()));
    assert_has(
        watching.expect("failed")["message"].as_str().unwrap(),
        &["lock"],
    );
    std::fs::remove_dir(lock).unwrap();
    still_fails_after_repairs();
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn services_an_overflow_and_a_reboot_are_seen_to() {
    let lab = Lab::new();
    let (mut host, project) = (lab.host("web"), Project::in_lab(&lab));
    project.states(
        r#"file "/srv/config" { content = "${facts.hostname}\n" }
        file "/run/volatile" { content = "" }
        cert "web" { cert = "/pki/web.crt", key = "/pki/web.key" }
        service "app" {
          running = true, enabled = true
          unit = { Service = { ExecStart = "/bin/sleep infinity" }, Install = { WantedBy = "multi-user.target" } }
        }"#,
    );
    let watching = watch(
        &project,
        &["web", "--metrics", &format!("{}:9470", lab.address())],
    );
    for script in [
        "systemctl stop app",
        "systemctl kill -s KILL app",
        "systemctl disable app",
    ] {
        host.sh(script);
        assert_eq!(names(&watching.expect("repaired")), ["app"], "{script}");
        host.sh("systemctl is-active app; systemctl is-enabled app");
    }

    // While the agent is stopped, its queue fills up before the file changes.
    host.sh("pkill -STOP -f '[a]gent-[0-9a-f]'; cd /srv
        seq $(($(cat /proc/sys/fs/inotify/max_queued_events) + 1)) | xargs touch; echo x >config; pkill -CONT -f '[a]gent-[0-9a-f]'");
    assert_eq!(names(&watching.expect("repaired")), ["config"]);

    let end =
        host.sh(r#"date +%s -d "$(openssl x509 -in /pki/web.crt -noout -enddate | cut -d= -f2)""#);
    assert_has(
        &host.sh("curl -fsS lab:9470/metrics"),
        &[
            r#"kst_host_state{host="web",state="converged"} 1"#,
            r#"kst_repairs_total{host="web"} 8"#,
            r#"kst_failures_total{host="web"} 0"#,
            r#"kst_host_last_success_timestamp_seconds{host="web"} 1"#,
            &format!(
                r#"kst_certificate_expiry_timestamp_seconds{{host="web",id="cert[web]"}} {end}"#
            ),
        ],
    );

    host.reboot();
    watching.expect("unreachable");
    watching.expect("connected");
    assert_has(&names(&watching.until("repaired")).join(" "), &["volatile"]);
    host.sh("rm /srv/config");
    eventually("it watches again", || host.exists("/srv/config"));
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_repair_reaches_the_hosts_that_depend_on_it_and_the_shell_back_end_goes_by_the_interval() {
    let lab = Lab::new();
    let ([a, b], project) = (
        ["a", "b"].map(|name| lab.light_host(name)),
        Project::in_lab(&lab),
    );
    project.file("inventory.ini", "a\nb\n").states(
        r#"on hosts[0] { keypair "k" { key = "/srv/key", public = "/srv/public" } }
        on hosts[1] { file "/srv/copy" { content = (keypair["k"] at hosts[0]).pem } }"#,
    );
    let watching = watch(&project, &["all"]);
    a.sh(
        "openssl genpkey -algorithm ed25519 >/root/new; chmod 600 /root/new; mv /root/new /srv/key",
    );
    assert_eq!(
        [(); 2].map(|()| watching.expect("repaired")["host"].clone()),
        ["a", "b"]
    );
    assert_eq!(
        b.read("/srv/copy"),
        a.sh("openssl pkey -in /srv/key -pubout")
    );
    drop(watching);

    let watching = Watching::spawn(&project, &["b", "--back-end", "shell", "--interval", "1s"]);
    watching.expect("unwatched");
    watching.expect("watching");
    b.sh("rm /srv/copy");
    assert_eq!(watching.expect("repaired")["cause"], "interval");
    project.converge("b").idle();
}

#[test]
fn an_inventory_outside_the_project_is_watched_with_its_variables() {
    let project = Project::new();
    project.sh("mkdir -p elsewhere/group_vars; echo 'text: first' >elsewhere/group_vars/all.yml; echo 'here ansible_connection=local' >elsewhere/hosts");
    project.states(r#"file "${vars.root}/text" { content = vars.text }"#);
    let watching = watch(
        &project,
        &[
            "all",
            "-i",
            project.root().join("elsewhere/hosts").to_str().unwrap(),
        ],
    );
    for (script, text) in [
        (
            "echo 'text: second' >new; mv new elsewhere/group_vars/all.yml",
            "second",
        ),
        (
            "echo 'here ansible_connection=local text=third' >new; mv new elsewhere/hosts",
            "third",
        ),
    ] {
        project.sh(script);
        watching.until("repaired");
        assert_eq!(project.sh("cat text"), text);
    }
}

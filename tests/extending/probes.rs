//! Probes, and the code that waits for them.

use kst_testkit::lab::Lab;
use kst_testkit::{Project, assert_has};

use super::{key, local, sh, write};

#[test]
fn a_probe_sees_what_other_programs_see() {
    let project = local(
        r#"
        probe "file" { path = "@/a.conf" }
        probe "link" { path = "@/dangling" }
        probe "none" { path = "@/none" }
        probe "glob" { glob = "@/*/[a-c]*.conf" }
        probe "run" { shell = 'cat; echo "$A $PWD" >&2; exit 3', stdin = "in", env = { A = 1 }, cwd = "/" }
        probe "missing" { command = ["no-such-program"] }
        probe "root" { user = "root" }
        probe "nobody" { group = "no-such-group" }
        let it = probe["file"]
        file "@/seen" { content = "${it.type} ${it.mode} ${it.owner} ${it.group} ${it.size} ${it.sha256}\n" }
        assert probe["link"].exists && probe["link"].type == "link" && probe["link"].target == "gone", "link"
        assert !probe["none"].exists && probe["none"].mode == null, "none"
        assert probe["glob"].paths == ["@/x/a.conf", "@/x/b.conf", "@/y/c.conf"], to_json(probe["glob"].paths)
        assert [probe["run"].code, probe["run"].stdout, probe["run"].stderr] == [3, "in", "1 /\n"], "run"
        assert probe["missing"].code == 127 && probe["root"].uid == 0 && !probe["nobody"].exists, "others"
        "#,
    );
    sh(
        &project,
        "echo hello >a.conf; chmod 640 a.conf; ln -s gone dangling; mkdir x y .z; touch x/b.conf x/a.conf x/d.conf y/c.conf .z/a.conf",
    );
    let (_, converge) = project.settle("local");
    assert_eq!(converge.changed(), [key(&project, "file[@/seen]")]);
    let expected = sh(
        &project,
        r#"echo "file $(stat -c '%04a %U %G %s' a.conf) $(sha256sum <a.conf | cut -c-64)""#,
    );
    assert_eq!(sh(&project, "cat seen"), expected);
}

#[test]
fn answers_decide_blocks_and_names_and_each_is_asked_once() {
    let project = local(
        r#"
        probe "old" { path = "@/old" }
        probe "sites" { glob = "@/sites/*" }
        probe "version" { shell = "echo >>@/asked; echo 1.2" }
        if probe["old"].exists { file "@/migrate" {} } else { file "@/fresh" {} }
        for site in probe["sites"].paths { dir "${site}/logs" {} }
        file "@/${trim(probe["version"].stdout)}.conf" {}
        exec "any change" { shell = "touch @/ran", creates = "@/ran" }
        file "@/late" { content = "${probe["version"].code}" }
        "#,
    );
    sh(&project, "mkdir -p sites/a sites/b; touch old");
    let plan = project.plan("local").ok();
    assert!(!plan.stdout.contains("waiting"), "{plan}");
    sh(&project, "rm asked");
    plan.was_true_of(&project.converge("local").ok());
    assert_eq!(
        sh(
            &project,
            "wc -l <asked; ls -d 1.2.conf migrate sites/*/*; test ! -e fresh"
        ),
        "1\n1.2.conf\nmigrate\nsites/a/logs\nsites/b/logs\n"
    );
    project.converge("local").idle();
}

const AFTER_A_CHANGE: &str = r#"
    project "p"
    exec "install" { shell = "echo run >>@/log; cp @/wanted @/version", unless = "cmp @/wanted @/version" }
    probe "version" { command = ["cat", "@/version"], requires = [exec["install"]] }
    if trim(probe["version"].stdout) != "0" {
      file "@/app-${trim(probe["version"].stdout)}.conf" { content = "" }
      file "@/inner" { content = "" }
      exec "react" { shell = "echo react >>@/log", run_on = [exec["install"]] }
    }
    exec "start" { shell = "test -e @/inner && echo start >>@/log", run_on = [file["@/inner"]] }
    "#;

#[test]
fn a_block_waits_for_a_change_and_joins_the_same_run() {
    let project = local(AFTER_A_CHANGE);
    sh(&project, "echo 1 >wanted");
    let text = project.kst(&["plan", "local"]).unwrap();
    assert_has(
        &text,
        &[
            "waiting[site.kst:6 for probe[version].stdout]",
            "depending on exec[install]",
        ],
    );
    let plan = project.plan("local").ok();
    assert_eq!(
        plan.resource("probe[version]")["reason"],
        "it waits for exec[install]"
    );
    assert!(
        plan.uncertain().contains(&"exec[start]".to_owned()),
        "{plan}"
    );

    let converge = project.converge("local").ok();
    plan.was_true_of(&converge);
    assert_eq!(converge.status("probe[version]"), "unchanged");
    assert_eq!(
        sh(&project, "cat log; ls app-*"),
        "run\nreact\nstart\napp-1.conf\n"
    );
    project.converge("local").idle();

    project.kst(&["rollback", "local"]).unwrap();
    assert_eq!(sh(&project, "ls"), "log\nversion\nwanted\n");
}

#[test]
fn a_prune_spares_what_a_waiting_block_has_made() {
    let project = local(&format!("{AFTER_A_CHANGE}\nfile \"@/unrelated\" {{}}"));
    sh(&project, "echo 1 >wanted");
    project.converge("local").ok();
    write(&project, AFTER_A_CHANGE);
    sh(&project, "echo 2 >wanted");
    for command in ["plan", "converge"] {
        let report = project.report(&[command, "local", "--prune"]).ok();
        assert_eq!(
            report.status(&key(&project, "file[@/unrelated]")),
            "changed"
        );
        assert!(!report.stdout.contains("app-1.conf"), "{report}");
    }
    assert_eq!(sh(&project, "ls app-*"), "app-1.conf\napp-2.conf\n");
    project.report(&["converge", "local", "--prune"]).ok();
    assert_eq!(sh(&project, "ls app-* inner"), "app-2.conf\ninner\n");
}

#[test]
fn a_reaction_in_a_block_is_owed_although_the_block_was_not_reached() {
    let project = local(AFTER_A_CHANGE);
    sh(&project, "echo 1 >wanted");
    project
        .report(&["converge", "local", "--only", "exec[install]"])
        .ok();
    let only = project
        .report(&["converge", "local", "--only", "exec[react]"])
        .ok();
    assert_eq!(only.changed(), ["exec[react]"]);
    let rest = project
        .report(&[
            "converge",
            "local",
            "--skip",
            &key(&project, "file[@/app-1.conf]"),
        ])
        .ok();
    assert_eq!(
        rest.changed(),
        [&key(&project, "file[@/inner]"), "exec[start]"]
    );
}

#[test]
fn a_failed_dependency_holds_up_only_what_waits() {
    let project = local(&format!("{AFTER_A_CHANGE}\nfile \"@/independent\" {{}}"));
    let converge = project.converge("local");
    assert_eq!(
        (converge.code, converge.status("exec[start]")),
        (1, "skipped"),
        "{converge}"
    );
    assert_eq!(sh(&project, "ls"), "independent\nlog\n");
}

#[test]
fn blocks_nest_and_keep_their_order() {
    let project = local(
        r#"
        state step() { exec "${name}" { shell = "echo ${name} >>@/log; touch @/${name}", creates = "@/${name}" } }
        step "first" {}
        step "second" {}
        probe "outer" { path = "@/second" }
        if probe["outer"].exists {
          step "third" { before = [step["fifth"]] }
          probe "inner" { path = "@/third" }
          if probe["inner"].exists { step "fourth" {} }
        }
        step "fifth" {}
        "#,
    );
    project.converge("local").ok();
    assert_eq!(
        sh(&project, "cat log"),
        "first\nsecond\nthird\nfourth\nfifth\n"
    );
    project.converge("local").idle();
}

#[test]
fn an_assertion_about_a_probe_stops_its_host_before_any_change() {
    let project = local(
        r#"
        file "@/made" {}
        probe "lock" { path = "@/lock" }
        assert !probe["lock"].exists, "someone is at work"
        "#,
    );
    sh(&project, "touch lock");
    for arguments in [
        &["plan", "local"][..],
        &["converge", "local"],
        &[
            "converge",
            "local",
            "--only",
            &key(&project, "file[@/made]"),
        ],
    ] {
        let report = project.report(arguments);
        assert_eq!(report.code, 1, "{report}");
        assert_has(
            report.host("local")["error"].as_str().unwrap(),
            &["site.kst:5", "someone is at work"],
        );
    }
    assert_eq!(sh(&project, "ls"), "lock\n");
}

#[test]
fn mistakes_are_found_without_a_host() {
    let probe = "probe \"p\" { path = \"/x\" }\n";
    for (states, expected) in [
        (
            r#"if probe["p"].exists { file "/a" { contents = "" } }"#,
            "no attribute `contents`",
        ),
        (
            r#"if probe["p"].exists { file "/a" {} }
            file "/b" { requires = [file["/c"]] }"#,
            "file[/c] is not declared",
        ),
        (
            r#"if probe["q"].exists { file "/a" {} }"#,
            "probe[q] is not declared",
        ),
        (
            r#"if probe["p"].stdout == "" { file "/a" {} }"#,
            "probe[p] has no field `stdout`",
        ),
        (r#"probe "q" { path = "/x", glob = "/y" }"#, "not both"),
        (r#"probe "q" {}"#, "nothing to look at"),
        (
            r#"probe "q" { path = "/x", stdin = "" }"#,
            "does not go with `path`",
        ),
        (r#"probe "q" { glob = "/x/**" }"#, "for each level"),
        (
            r#"probe "q" { command = ["echo", secret("s")] }"#,
            "process list",
        ),
        (
            r#"probe "q" { path = "/y", requires = [file["/a"]] }
            if probe["q"].exists { file "/a" {} }"#,
            "cycle",
        ),
    ] {
        assert_has(&local(&format!("{probe}{states}")).refused(), &[expected]);
    }
}

#[test]
fn a_resource_may_name_one_in_a_branch_on_a_fact() {
    let project = local(
        r#"if facts.cpus > 0 { file "@/a" {} }
           file "@/b" { requires = [file["@/a"]] }"#,
    );
    project.kst(&["check"]).unwrap();
    project.settle("local");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_bare_host_gets_a_package_and_a_file_named_after_its_version() {
    let lab = Lab::new();
    let (host, project) = (lab.host("web1"), Project::in_lab(&lab));
    project.states(
        r#"
        package "hello" {}
        probe "hello" { package = "hello" }
        probe "sshd" { service = "ssh" }
        file "/etc/hello/${probe["hello"].version}.conf" { content = "${probe["sshd"].running}" }
        "#,
    );
    assert_has(
        &project.kst(&["plan", "web1"]).unwrap(),
        &[
            "waiting[site.kst:5 for probe[hello].version]",
            "depending on package[hello]",
        ],
    );
    project.settle("web1");
    assert_eq!(
        host.sh("cat /etc/hello/$(dpkg-query -W -f '${Version}' hello).conf"),
        "true"
    );
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn hosts_read_each_others_probes_and_keep_their_batches() {
    let lab = Lab::new();
    let (hosts, project) = (
        ["a", "b", "c"].map(|name| lab.light_host(name)),
        Project::in_lab(&lab),
    );
    project.file("inventory.ini", "a\nb\nc").states(
        r#"
        exec "start" { shell = "date +%s%N >/started", creates = "/started" }
        probe "start" { command = ["cat", "/started"], requires = [exec["start"]] }
        if probe["start"].code == 0 { exec "end" { shell = "date +%s%N >/ended", creates = "/ended" } }
        file "/a-${trim((probe["start"] at "a").stdout)}" {}
        assert probe["start"].code == 0 && host != "c", "not this one"
        "#,
    );
    let report = project.report(&["converge", "all", "--batch", "1"]);
    let statuses = ["a", "b", "c"].map(|name| report.host(name)["status"].as_str().unwrap());
    assert_eq!(statuses, ["changed", "changed", "failed"], "{report}");
    assert!(hosts[0].read("/ended") < hosts[1].read("/started"));
    assert!(
        hosts[1].exists(&format!("/a-{}", hosts[0].read("/started").trim()))
            && !hosts[2].exists("/ended")
    );
    project.converge("b").idle();
}

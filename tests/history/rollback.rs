//! Taking back changes to files.

use kst_testkit::Project;

use crate::history::{converge, history, names, restate, roll_back, run_of, tree};

fn everything_is_put_back(project: &Project) {
    project.sh(r#"printf 'a = 1\n' >conf; echo old >secret; chmod 640 secret; echo doomed >doomed; echo x >was-file
         mkdir -p cache/deep purged private was-dir; ln -s conf current; echo x >moded
         echo kept >cache/deep/it; chmod 750 cache/deep; ln -s it cache/deep/link
         echo stray >"purged/it's -a \$(b)"; echo stray >"purged/$(printf '\377')""#);
    project
        .file("site/index.html", "hello")
        .file("site/css/main.css", "body {}");
    let start = tree(project);
    converge(
        project,
        r#"line "b" { path = "${root}/conf", line = "b = 2" }
           block "c" { path = "${root}/conf", content = "c = 3" }
           file "${root}/conf" { mode = "0600" }
           file "${root}/secret" { content = "new", mode = "0600" }
           file "${root}/moded" { mode = "0700" }
           file "${root}/doomed" { ensure = "absent" }
           file "${root}/new/with/parents" { content = "x" }
           dir "${root}/cache" { ensure = "absent", force = true }
           dir "${root}/purged" { purge = true }
           dir "${root}/private" { mode = "0700" }
           link "${root}/current" { target = "secret" }
           link "${root}/was-file" { target = "conf", force = true }
           link "${root}/was-dir" { target = "private", force = true }
           link "${root}/alias" { target = "private" }
           file "${root}/alias/through" { content = "x" }
           tree "${root}/www" { source = "site" }
           cert "web" { cert = "${root}/tls/web.crt", key = "${root}/tls/web.key" }"#,
    );
    let converged = tree(project);
    let undone = roll_back(project, "local");
    assert_eq!(tree(project), start);

    project
        .report(&["rollback", "local", &run_of(&undone)])
        .ok();
    assert_eq!(tree(project), converged, "a rollback can be rolled back");
    roll_back(project, "local");
    assert_eq!(tree(project), start);
}

#[test]
fn files_modes_links_and_directories_are_put_back() {
    everything_is_put_back(&Project::new());
}

#[test]
fn the_shell_back_end_puts_them_back_too() {
    everything_is_put_back(&Project::new().with_args(&["--back-end", "shell"]));
}

#[test]
fn each_rollback_goes_one_run_further_and_needs_no_states() {
    let project = Project::new();
    for content in ["1", "2", "3"] {
        converge(
            &project,
            &format!(r#"file "${{root}}/a" {{ content = "{content}\n" }}"#),
        );
    }
    project.states("this does { not parse");
    let plan = project.kst(&["rollback", "local", "--plan"]).unwrap();
    assert!(
        plan.starts_with("undoing run ") && plan.contains("-3\n        +2\n"),
        "{plan}"
    );
    for left in ["2\n", "1\n", ""] {
        roll_back(&project, "local");
        assert_eq!(project.sh("cat a 2>/dev/null || true"), left);
    }
    let nothing = project.kst(&["rollback", "local"]);
    assert!(
        nothing.code == Some(2) && nothing.stderr.contains("left to undo"),
        "{}",
        nothing.stderr
    );
    let runs = history(&project, "local");
    let statuses: Vec<_> = runs
        .iter()
        .map(|run| run["status"].as_str().unwrap())
        .collect();
    assert_eq!(
        statuses,
        [
            "done",
            "done",
            "done",
            "rolled_back",
            "rolled_back",
            "rolled_back"
        ]
    );
    assert_eq!(runs[0]["undoes"], runs[5]["id"]);
}

#[test]
fn what_has_changed_since_stops_the_whole_rollback_unless_it_is_forced() {
    for later in ["echo mine >b", "chmod 600 b", "rm b", "rm b; ln -s a b"] {
        let project = Project::new();
        project.sh("echo old | tee a >b");
        converge(
            &project,
            r#"for name in ["a", "b"] { file "${root}/${name}" { content = "new\n" } }"#,
        );
        project.sh(later);
        let before = tree(&project);
        let refused = project.report(&["rollback", "local"]);
        assert!(
            refused.code == 1 && refused.error("/b]").contains("has changed since that run"),
            "{refused}"
        );
        assert_eq!(tree(&project), before, "{later}");

        let forced = project.report(&["rollback", "local", "--force"]).ok();
        assert_eq!(
            project.sh("cat a b; stat -c %a b"),
            "old\nold\n644\n",
            "{later}"
        );
        project
            .report(&["rollback", "local", &run_of(&forced)])
            .ok();
        assert_eq!(
            tree(&project),
            before,
            "what was overwritten is not lost: {later}"
        );
    }
}

#[test]
fn not_even_force_follows_a_link_that_has_taken_a_parents_place() {
    let project = Project::new();
    project.sh("mkdir home vital; echo vital >vital/conf");
    converge(&project, r#"file "${root}/home/conf" {}"#);
    project.sh("rm -r home; ln -s vital home");
    assert!(
        project
            .report(&["rollback", "local", "--force"])
            .error("conf]")
            .contains("through a symlink")
    );
    assert_eq!(project.sh("cat vital/conf"), "vital\n");
}

#[test]
fn a_mode_goes_back_whatever_became_of_the_content() {
    let project = Project::new();
    project.sh("echo one >log");
    converge(&project, r#"file "${root}/log" { mode = "0600" }"#);
    project.sh("echo two >>log");
    roll_back(&project, "local");
    assert_eq!(project.sh("stat -c %a log; cat log"), "644\none\ntwo\n");
}

#[test]
fn it_says_what_it_cannot_undo() {
    let project = Project::new();
    converge(
        &project,
        r#"dir "${root}/data" {}
           exec "fill" { command = ["touch", "${root}/data/rows"], creates = "${root}/data/rows" }
           ca "main" { cert = "${root}/ca.crt", key = "${root}/ca.key" }
           cert "web" { ca = ca["main"], cert = "${root}/web.crt", key = "${root}/web.key" }"#,
    );
    let undone = roll_back(&project, "local");
    assert_eq!(names(&project), "ca.crt ca.key data data/rows");
    for (id, reason) in [
        ("exec[fill]", "no way back"),
        ("ca[main]", "rotation"),
        ("/data]", "other things"),
    ] {
        assert!(
            undone.resource(id)["reason"]
                .as_str()
                .unwrap()
                .contains(reason),
            "{undone}"
        );
    }
}

#[test]
fn text_that_the_run_did_not_show_stays_hidden() {
    let project = Project::new().with_env("TOKEN", "hunter2-new");
    project.sh("echo hunter2-gone >gone; echo hunter2-old >token");
    converge(
        &project,
        r#"file "${root}/gone" { ensure = "absent" }
        file "${root}/token" { content = secret(env("TOKEN")) }"#,
    );
    converge(&project, r#"file "${root}/token" { content = "public" }"#);
    let mut said = project
        .kst(&["history", "local", "--format", "json"])
        .unwrap();
    said += &project.kst(&["rollback", "local"]).unwrap();
    said += &restate(&project, r#"file "${root}/token" { content = "other" }"#)
        .kst(&["plan", "local"])
        .unwrap();
    said += &project.kst(&["rollback", "local"]).unwrap();
    assert!(!said.contains("hunter2"), "{said}");
    assert_eq!(project.sh("cat gone token"), "hunter2-gone\nhunter2-old\n");
}

#[test]
fn a_secret_path_is_put_back_without_being_named() {
    let project = Project::new();
    converge(
        &project,
        r#"keypair "k" { key = secret("${root}/hunter2/key"), public = "${root}/k.pub" }"#,
    );
    let mut said = restate(&project, "")
        .kst(&["plan", "local", "--prune"])
        .unwrap();
    project.sh("chmod 400 hunter2/key");
    said += &project.kst(&["rollback", "local"]).stdout;
    said += &project
        .kst(&["rollback", "local", "--force", "--format", "jsonl"])
        .unwrap();
    assert_eq!(names(&project), "");
    let rollback = history(&project, "local")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    said += &project.kst(&["rollback", "local", &rollback]).unwrap();
    said += &project.kst(&["history", "local"]).unwrap();
    assert!(
        said.contains("(secret) has changed since") && !said.contains("hunter2"),
        "{said}"
    );
    assert_eq!(names(&project), "hunter2 hunter2/key k.pub");
}

#[test]
fn a_failed_run_is_taken_back_on_request() {
    let project = Project::new();
    project.sh("echo old >conf");
    let start = tree(&project);
    restate(
        &project,
        r#"file "${root}/conf" { content = "new" }
        exec "check" { command = ["false"], run_on = [file["${root}/conf"]] }"#,
    );
    let failed = project.report(&["converge", "local", "--rollback-on-failure"]);
    assert_eq!((failed.code, tree(&project)), (1, start));
    assert_eq!(
        failed.hosts()[0]["rollback"][0]["changes"][0]["attribute"],
        "content"
    );
    let text = project
        .kst(&["converge", "local", "--rollback-on-failure"])
        .stdout;
    assert!(
        text.contains("local, rolling back\n") && text.ends_with("1 failed; rolled back\n"),
        "{text}"
    );
}

#[test]
fn without_a_run_only_the_latest_one_of_all_targets_is_undone() {
    let project = Project::new();
    let states =
        |content: &str| format!(r#"file "${{root}}/${{host}}" {{ content = "{content}" }}"#);
    project.file(
        "inventory.ini",
        "a ansible_connection=local\nb ansible_connection=local\n",
    );
    restate(&project, &states("1")).converge("a").ok();
    let run = run_of(&restate(&project, &states("2")).converge("b").ok());
    let plan = project.kst(&["rollback", "all", "--plan"]).unwrap();
    assert!(
        plan.starts_with(&format!("undoing run {run}")) && !plan.contains("/a]"),
        "{plan}"
    );
}

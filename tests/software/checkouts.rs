//! `git`, on `local` with the real git.

use kst_testkit::Project;
use kst_testkit::contract::{Contract, tree_listing};

const WORK: &str = "-a 'b' $c %d é";

/// `origin` has the tag v1, and one more commit on main.
fn project() -> Project {
    let project = Project::new();
    project.sh("git init -q -b main origin");
    commit(&project, "1");
    project.sh("git -C origin -c user.name=lab -c user.email=lab@example.com tag -a -m first v1");
    commit(&project, "2");
    project
}

fn commit(project: &Project, text: &str) {
    project.sh(&format!(
        "cd origin; echo {text} > file; git add .; git -c user.name=lab -c user.email=lab@example.com commit -qm {text}"
    ));
}

fn states(attributes: &str) -> String {
    format!(r#"git "${{vars.root}}/{WORK}" {{ url = "${{vars.root}}/origin", {attributes} }}"#)
}

fn content(project: &Project) -> String {
    std::fs::read_to_string(project.root().join(WORK).join("file")).unwrap()
}

#[test]
fn git_keeps_the_contract() {
    let project = project();
    Contract::new(&project, "local", states(r#"revision = "v1""#), || {
        project.sh(&tree_listing("."))
    })
    .holds(|| assert_eq!(content(&project), "1\n"))
    .drift("git[", || {
        _ = project.sh("cd ./-a*; git checkout -q origin/main")
    })
    .absent(states(r#"ensure = "absent""#), || {
        assert_eq!(project.sh("ls"), "origin\n")
    })
    .run();
}

#[test]
fn edits_are_no_drift_and_are_given_up_only_by_force() {
    let project = project();
    project
        .states(states(r#"revision = "main""#))
        .converge("local")
        .ok();
    project.sh("cd ./-a*; echo edited > file");
    project.converge("local").idle();
    commit(&project, "3");
    assert!(
        project
            .converge("local")
            .error("git[")
            .contains("force = true")
    );
    assert!(
        project
            .states(states(r#"ensure = "absent""#))
            .converge("local")
            .error("git[")
            .contains("force = true")
    );
    assert_eq!(content(&project), "edited\n");
    project
        .states(states("force = true"))
        .converge("local")
        .ok();
    assert_eq!(content(&project), "3\n");
}

#[test]
fn a_commit_may_be_short_and_its_field_is_whole() {
    let project = project();
    let first = project
        .sh("git -C origin rev-parse main~1")
        .trim()
        .to_owned();
    let record = format!(
        r#"file "${{vars.root}}/commit" {{ content = git["${{vars.root}}/{WORK}"].commit }}"#
    );
    project.states(format!(
        "{}\n{record}",
        states(&format!("revision = \"{}\"", &first[..9]))
    ));
    project.settle("local");
    assert_eq!(project.sh("cat commit"), first);
    assert!(
        project
            .states(states(r#"revision = "nowhere""#))
            .plan("local")
            .error("git[")
            .contains("no branch or tag")
    );
}

#[test]
fn a_directory_with_other_files_is_left_alone() {
    let project = project();
    std::fs::create_dir(project.root().join(WORK)).unwrap();
    project.sh("cd ./-a*; echo mine > file");
    assert!(
        project
            .states(states(""))
            .converge("local")
            .error("git[")
            .contains("is no checkout")
    );
    project
        .states(states(r#"ensure = "absent""#))
        .converge("local")
        .idle();
    assert_eq!(content(&project), "mine\n");
}

#[test]
fn a_repository_without_a_commit_keeps_its_files_unless_it_is_a_checkout_that_was_cut_off() {
    let project = project();
    std::fs::create_dir(project.root().join(WORK)).unwrap();
    project.sh("cd ./-a*; git init -q; echo mine > file");
    for attributes in ["", r#"ensure = "absent""#] {
        assert!(
            project
                .states(states(attributes))
                .converge("local")
                .error("git[")
                .contains("force = true")
        );
        assert_eq!(content(&project), "mine\n");
    }
    project.sh("cd ./-a*; git fetch -q ../origin");
    project.states(states("")).converge("local").ok();
    assert_eq!(content(&project), "2\n");
}

const GIT: &str = "git() { command git -c user.name=lab -c user.email=lab@example.com -c protocol.file.allow=always \"$@\"; }";

#[test]
fn work_that_exists_nowhere_else_is_removed_only_by_force() {
    let project = project();
    project.sh(&format!(
        "{GIT}; git clone -q origin library; cd origin
         git submodule add -q \"$PWD/../library\" lib; echo build > .gitignore; git add .; git commit -qm library
         git checkout -q --detach; git commit -q --allow-empty -m aside; git tag on-no-branch; git checkout -q main"
    ));
    project.states(states("")).converge("local").ok();
    project.sh(&format!(
        "{GIT}; cd ./-a*; git submodule -q update --init; cp -a . ../clean"
    ));
    let commit = "git commit -q --allow-empty -m mine";
    let cases = [
        ("echo x > 'my notes'", "my notes\" is untracked"),
        (
            "git config status.showUntrackedFiles no; mkdir new; touch new/x",
            "new/ is untracked",
        ),
        ("echo x > file; git add file", "file is edited"),
        (
            "git update-index --skip-worktree file; echo x > file",
            "file is edited",
        ),
        (commit, "is not pushed"),
        (
            &format!("git checkout -qb topic; {commit}; git checkout -q origin/main"),
            "is not pushed",
        ),
        (
            &format!("{commit}; git tag mine; git checkout -q origin/main"),
            "is not pushed",
        ),
        (
            &format!("{commit}; git branch b; git checkout -q --orphan o; git rm -qrf ."),
            "is not pushed",
        ),
        ("echo x > file; git stash -q", "there is a stash"),
        ("git worktree add -q ../linked", "linked is linked to it"),
        ("touch lib/x", "lib/x is untracked"),
        ("cd lib; echo x > file; git stash -q", "lib has a stash"),
        (
            &format!(
                "(cd lib; git checkout -qb b; {commit}; git checkout -q -); git submodule -q deinit lib"
            ),
            "of lib is not",
        ),
    ];
    let restore = "rm -rf ./-a* linked; cp -a clean \"./$1\"";
    let restore = format!("set -- \"{}\"; {restore}", WORK.replace('$', "\\$"));
    project.states(states(r#"ensure = "absent""#));
    for (work, named) in cases {
        project.sh(&format!("{GIT}; {restore}; cd ./-a*; {work}"));
        let before = project.sh(&tree_listing("."));
        let report = project.converge("local");
        assert!(
            report.error("git[").contains(named) && report.error("git[").contains("force"),
            "{work}\n{report}"
        );
        assert_eq!(project.sh(&tree_listing(".")), before, "{work}");
    }
    project
        .states(states(r#"ensure = "absent", force = true"#))
        .converge("local")
        .ok();
    assert!(!project.root().join(WORK).exists());

    // Neither what is pushed nor what is ignored stands in the way, even if the checkout was made by hand.
    project.sh(&format!(
        "{GIT}; {restore}; cd ./-a*; rm .git/FETCH_HEAD; git checkout -qb topic; {commit}; git push -q origin topic; touch build"
    ));
    let report = project
        .states(states(r#"ensure = "absent""#))
        .converge("local")
        .ok();
    assert!(
        report.resource("git[")["warnings"][0]
            .as_str()
            .unwrap()
            .ends_with(": build"),
        "{report}"
    );
    assert!(!project.root().join(WORK).exists());
}

#[test]
fn a_move_loses_no_commit_and_no_ignored_file_but_follows_a_forced_push() {
    let project = project();
    project
        .states(states(r#"revision = "main""#))
        .converge("local")
        .ok();
    project.sh(&format!(
        "{GIT}; git -C origin commit -q --amend -m again; cd ./-a*; git fetch -q"
    ));
    project.settle("local");

    project.sh(&format!(
        "{GIT}; cd ./-a*; git commit -q --allow-empty -m mine"
    ));
    assert!(
        project
            .converge("local")
            .error("git[")
            .contains("is not pushed")
    );
    project.sh("cd ./-a*; git branch mine; echo env >> .git/info/exclude; echo mine > env");
    project.settle("local");

    project.sh("echo theirs > origin/env");
    commit(&project, "3");
    assert!(
        project
            .converge("local")
            .error("git[")
            .contains("would be overwritten")
    );
    assert_eq!(project.sh("cat ./-a*/env"), "mine\n");
}

#[test]
fn a_new_url_or_tag_is_taken_up_at_the_same_commit() {
    let project = project();
    project
        .states(states(r#"revision = "v1""#))
        .converge("local")
        .ok();
    project.sh(&format!(
        "{GIT}; mv origin moved; git -C moved tag -a -m final v2 v1^0; cd ./-a*; echo edited > file"
    ));
    let moved =
        |revision: &str| states(&format!("revision = \"{revision}\"")).replace("/origin", "/moved");
    assert_eq!(
        project
            .states(moved("v1"))
            .settle("local")
            .1
            .attributes("git["),
        ["url"]
    );
    project.sh("cd ./-a*; git fetch -q origin");

    project.sh("git -C moved tag v3 v1^0");
    assert_eq!(
        project
            .states(moved("v3"))
            .settle("local")
            .1
            .attributes("git["),
        ["revision"]
    );
    assert_eq!(
        project.sh("cd ./-a*; git tag --points-at HEAD; cat file"),
        "v1\nv2\nv3\nedited\n"
    );

    // A full commit is never looked up, so only the fetch can find that a URL is dead.
    project
        .states(moved(project.sh("git -C moved rev-parse v3").trim()).replace("/moved", "/dead"));
    assert_eq!(
        [
            project.converge("local").code,
            project.converge("local").code
        ],
        [1, 1]
    );
}

#[test]
fn submodules_follow_the_checkout() {
    let allowed = "'protocol.file.allow'='always'";
    let project = project().with_env("GIT_CONFIG_PARAMETERS", allowed);
    project.sh("git clone -q origin part; cd origin; git -c protocol.file.allow=always submodule -q add ../part 'a part'");
    commit(&project, "3");
    let part = || project.sh("cat ./-a*/'a part'/file");
    Contract::new(&project, "local", states("submodules = true"), || {
        project.sh(&tree_listing("."))
    })
    .holds(|| assert_eq!(part(), "2\n"))
    .drift("git[", || {
        _ = project.sh("cd ./-a*; git submodule -q deinit --all")
    })
    .run();
    project.sh("cd ./-a*/'a part'; git checkout -q v1");
    assert!(project.plan("local").error("git[").contains("force = true"));
    project
        .states(states("submodules = true, force = true"))
        .settle("local");
    assert_eq!(part(), "2\n");
}

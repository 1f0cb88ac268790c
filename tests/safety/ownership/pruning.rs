//! `--prune` takes only what kst made, where it made it, and as it left it.

use super::{Site, assert_warns};

#[test]
fn a_file_that_a_tree_or_an_archive_now_brings_stays() {
    let site = Site::local();
    site.project.file("source/f", "text");
    site.sh("tar -cf ../project/a.tar -C ../project/source f; mkdir t; ln -s t alias");
    for successor in [
        r#"tree "${r}/t" { source = "source" }"#,
        r#"archive "${r}/alias" { source = "a.tar" }"#,
    ] {
        site.sh("rm -f t/f");
        site.settle(r#"file "${r}/t/f" { content = "text" }"#);
        site.prune(successor).idle();
        assert_eq!(site.files(), "alias t/f");
    }
}

#[test]
fn only_the_file_that_kst_made_goes_when_a_link_has_been_pointed_elsewhere() {
    for converges_between in [false, true] {
        let site = Site::local();
        site.project.file("source/page", "text");
        site.sh(
            "mkdir r1 r2 r2/t; ln -s r1 cur; touch r1/conf; printf x >r2/f; echo x >r2/conf; printf text >r2/t/page",
        );
        let states = r#"file "${r}/cur/f" { content = "x" }
            line "x" { path = "${r}/cur/conf", line = "x" }"#;
        site.settle(&format!(
            "{states}\ntree \"${{r}}/cur/t\" {{ source = \"source\" }}"
        ));
        site.sh("ln -sfn r2 cur");
        if converges_between {
            site.settle(states);
        }
        site.prune("");
        assert_eq!(site.files(), "cur r1/conf r1/t/page r2/conf r2/f r2/t/page");
        assert_eq!(site.sh("cat r2/conf"), "x\n");
        site.settle(r#"tree "${r}/cur/t" { ensure = "absent" }"#);
        site.sh("test -e r2/t/page");
    }
}

#[test]
fn what_has_changed_since_kst_made_it_stays_with_the_reason() {
    let site = Site::local();
    site.project
        .file("source/edited", "text")
        .file("source/same", "text");
    site.settle(
        r#"file "${r}/db" { content = "", replace = false }
           file "${r}/untouched" { content = "", replace = false }
           file "${r}/edited" { content = "x" }
           link "${r}/link" { target = "one" }
           dir "${r}/now-a-file" {}
           tree "${r}/t" { source = "source" }"#,
    );
    site.sh("echo rows | tee -a db edited t/edited; ln -sfn two link; rmdir now-a-file; touch now-a-file");
    site.settle(r#"file "${r}/db" { content = "", replace = false }"#);
    let pruned = site.prune("");
    for key in ["/db]", "/edited]", "/link]", "/now-a-file]"] {
        assert_eq!(
            pruned.resource(key)["reason"],
            "it has changed since kst made it",
            "{pruned}"
        );
    }
    assert_warns(&pruned, "tree", "t/edited stays");
    assert_eq!(site.files(), "db edited link now-a-file t/edited");
}

#[test]
fn what_kst_itself_has_rewritten_or_rolled_back_still_goes() {
    let site = Site::local();
    let file = |content| {
        format!(
            r#"for name in ["a", "b"] {{ file "${{r}}/${{name}}" {{ content = "{content}" }} }}"#
        )
    };
    site.settle(&file("one"));
    site.settle(&file("two"));
    site.prune(r#"file "${r}/b" { content = "three" }"#);
    assert_eq!(site.files(), "b");
    site.settle(r#"file "${r}/b" { content = "four" }"#);
    site.project.report(&["rollback", "local"]).ok();
    site.prune("");
    assert_eq!(site.files(), "");
}

#[test]
fn an_edit_that_is_declared_by_another_path_stays() {
    let site = Site::local();
    site.sh("touch conf; ln -s conf alias");
    site.settle(r#"line "x" { path = "${r}/conf", line = "x" }"#);
    site.run(
        "two",
        r#"line "y" { path = "${r}/alias", line = "x" }"#,
        &[],
    )
    .idle();
    site.prune("").idle();
    assert_eq!(site.sh("cat conf"), "x\n");
}

#[test]
fn a_new_version_of_an_archive_leaves_old_files_that_have_changed_or_have_another_owner() {
    let site = Site::local();
    site.sh("cd ../project; touch new old edited taken; tar -cf 1.tar old edited taken; tar -cf 2.tar new");
    site.settle(r#"archive "${r}/a" { source = "1.tar" }"#);
    site.run("two", r#"file "${r}/a/taken" {}"#, &[]).ok();
    site.sh("echo mine >a/edited");
    assert_warns(
        &site.settle(r#"archive "${r}/a" { source = "2.tar" }"#),
        "archive",
        "a/edited stays",
    );
    assert_eq!(site.files(), "a/edited a/new a/taken");
}

/// A ledger without `real`, `written` and `uses` is what the first release wrote.
#[test]
fn an_early_ledger_learns_from_the_journal_what_kst_wrote() {
    let site = Site::local();
    site.sh("mkdir r1 r2; ln -s r1 cur; printf x >r2/f");
    site.settle(
        r#"for name in ["db", "untouched"] { file "${r}/${name}" { content = "", replace = false } }
           file "${r}/cur/f" { content = "x" }"#,
    );
    let ledger = site.sh("ls -d $PWD/../state/ledger/*/things.json");
    let mut contents: serde_json::Value =
        serde_json::from_slice(&std::fs::read(ledger.trim()).unwrap()).unwrap();
    contents.as_object_mut().unwrap().remove("uses").unwrap();
    for held in contents["held"].as_array_mut().unwrap() {
        held.as_object_mut()
            .unwrap()
            .retain(|field, _| field != "real" && field != "written");
    }
    std::fs::write(ledger.trim(), contents.to_string()).unwrap();
    site.sh("echo rows >db; ln -sfn r2 cur");
    site.prune("");
    assert_eq!(site.files(), "cur db r2/f");
}

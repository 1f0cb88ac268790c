//! `on_failure`, `run_on`, and the fields `failed` and `changed`.

use kst_testkit::assert_has;

use super::{key, local, sh};

#[test]
fn a_failure_that_may_continue_is_a_warning_and_can_be_rescued() {
    let project = local(
        r#"
        exec "try" { shell = "echo no luck; test -e @/luck", always = true, on_failure = "continue" }
        file "@/dependent" { requires = [exec["try"]] }
        if exec["try"].failed { file "@/rescue" {} } else { file "@/done" {} }
        file "@/outcome" { content = "${exec["try"].failed} ${exec["try"].changed}" }
        "#,
    );
    let plan = project.plan("local").ok();
    assert_has(&plan.stdout, &["for exec[try].failed"]);
    let converge = project.converge("local").ok();
    assert_has(
        &converge.resource("exec[try]")["warnings"].to_string(),
        &["site.kst:3", "exited with 1", "no luck"],
    );
    assert_eq!(
        sh(&project, "ls; cat outcome"),
        "dependent\noutcome\nrescue\ntrue false"
    );
    sh(&project, "touch luck");
    project.converge("local").ok();
    assert_eq!(sh(&project, "ls done; cat outcome"), "done\nfalse true");
}

#[test]
fn any_kind_acts_only_after_what_run_on_names_and_owes_that_until_it_has() {
    let project = local(
        r#"
        file "@/source" { content = "1" }
        exec "obstacle" { shell = "kill -9 $PPID", only_if = "test -e @/kill", requires = [file["@/source"]] }
        file "@/copy" { content = "new", run_on = [file["@/source"]], requires = [exec["obstacle"]] }
        file "@/cache" { ensure = "absent", run_on = [file["@/source"]], requires = [exec["obstacle"]] }
        "#,
    );
    sh(&project, "printf 1 >source; printf old >copy; touch cache");
    project.converge("local").idle();

    sh(&project, "rm source; touch kill");
    assert!(!project.kst(&["converge", "local"]).success());
    assert_eq!(sh(&project, "rm kill; cat source copy"), "1old");
    let (_, converge) = project.settle("local");
    assert_eq!(
        converge.changed(),
        ["file[@/copy]", "file[@/cache]"].map(|id| key(&project, id))
    );

    sh(&project, "printf drift >copy");
    project.converge("local").idle();
}

#[test]
fn the_resources_of_a_state_inherit_both() {
    let project = local(
        r#"
        state pair() {
          file "@/${name}" {}
          check "${name}" { that = false, message = "never" }
        }
        file "@/source" {}
        pair "held" { run_on = [] }
        pair "free" { on_failure = "continue", run_on = [file["@/source"]] }
        "#,
    );
    let converge = project.converge("local").ok();
    assert_eq!(
        (
            converge.status("check[held]"),
            converge.status("check[free]")
        ),
        ("unchanged", "skipped")
    );
    assert_eq!(sh(&project, "ls"), "free\nsource\n");
}

//! Declarations, their edges, and what is checked of them.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_testkit::assert_has;

use crate::language::site::Site;

#[test]
fn a_declaration_holds_what_was_given() {
    let run = Site::new(
        r#"project "shop"
        file "/a" { content = "x", mode = null, when = 1 > 2, at_once = 2, timeout = 5m }
        dir "/b" { ensure = "absent" }"#,
    )
    .ok();
    let file = run.get("file[/a]");
    assert_eq!(
        file.attributes.iter().map(|it| it.name).collect::<Vec<_>>(),
        ["content"]
    );
    assert_eq!(
        (&file.when, file.at_once, file.timeout),
        (&Value::Bool(false), Some(2), Some(Duration::from_secs(300)))
    );
    assert_eq!(
        (file.ensure, run.get("dir[/b]").ensure),
        (Ensure::Present, Ensure::Absent)
    );
    assert_eq!(
        (run.catalog.project.as_deref(), run.catalog.incomplete),
        (Some("shop"), false)
    );
}

#[test]
fn paths_have_one_spelling() {
    let run = Site::new(
        r#"dir "/etc//app/./conf/" {}
        line "x" { path = "/etc/app/../hosts", line = "x", requires = [dir["/etc/app/conf//"]] }"#,
    )
    .ok();
    assert_eq!(run.ids(), ["dir[/etc/app/conf]", "line[x]"]);
    assert_eq!(run.edges("line[x]"), ["Requires dir[/etc/app/conf]"]);
    assert_eq!(
        run.attribute("line[x]", "path").as_str(),
        Some("/etc/hosts")
    );
}

#[test]
fn a_source_is_relative_to_the_file_that_names_it() {
    let site = Site::new("import 'lib/a.kst'\ncopy 'c' { from = 'mine' }").file(
        "lib/a.kst",
        "file '/a' { source = 'files/x' }\nstate copy(from: SourcePath) {\n  file '/b' { source = from }\n}",
    );
    let run = site.ok();
    assert_eq!(
        run.attribute("file[/a]", "source").as_str(),
        site.project.path("lib/files/x").to_str()
    );
    assert_eq!(
        run.attribute("file[/b]", "source").as_str(),
        site.project.path("mine").to_str()
    );
}

#[test]
fn the_working_directory_can_be_a_source() {
    let checked = kst_testkit::Project::new()
        .states("tree '/srv' { source = '.' }")
        .kst(&["check"]);
    assert_has(&checked.unwrap(), &["ok: 1 resource"]);
}

#[test]
fn every_reference_is_an_edge() {
    let run = Site::new(
        r#"ca "k" { cert = "/k.crt", key = "/k.key" }
        let path = "${ca["k"].cert}.old"
        file "/through-a-binding" { content = upper(path) }
        file "${path}" { content = "" }
        for p in [path] { file "/through-a-loop" { content = p } }
        if path != "" { file "/only-in-a-condition" { content = "" } }
        cert "c" { ca = ca["k"], cert = "/c.crt", key = "${cert["c"].cert}.key" }
        dir "/d" {
          requires   = [ca["k"] at groups.workers, null, ca["k"], ca["k"] at "m1"]
          before     = [cert["c"]]
          run_before = [file[path]]
          when       = query["q"].count > 0
        }"#,
    )
    .ok();
    for id in [
        "file[/through-a-binding]",
        "file[/k.crt.old]",
        "file[/through-a-loop]",
        "cert[c]",
    ] {
        assert_eq!(run.edges(id), ["Reference ca[k]"], "{id}");
    }
    assert!(run.edges("file[/only-in-a-condition]").is_empty());
    assert_eq!(
        run.edges("dir[/d]"),
        [
            "Before cert[c]",
            "Reference query[q]",
            "Requires ca[k]",
            "Requires ca[k] at w1",
            "Requires ca[k] at w2",
            "RunBefore file[/k.crt.old]"
        ]
    );
}

#[test]
fn fields_that_are_attributes_are_known_whatever_the_order() {
    let run = Site::new(
        r#"if ends_with(cert["a"].cert, ".a") { file "${cert["a"].cert}.bak" { content = cert["a"].ca_cert ?? "none" } }
        cert "a" { cert = "${cert["b"].cert}.a", key = "/a.key" }
        cert "b" { cert = "${cert["c"].cert}.b", key = "/b.key" }
        cert "c" { cert = "/c", key = "/c.key" }"#,
    )
    .ok();
    assert_eq!(run.content("/c.b.a.bak"), "none");
    assert!(!run.catalog.incomplete);
}

#[test]
fn fields_that_depend_on_each_other_are_left_to_the_graph() {
    let run =
        Site::new("cert 'a' { cert = cert['b'].cert, key = '/a' }\ncert 'b' { cert = cert['a'].cert, key = '/b' }")
            .ok();
    assert_eq!(run.edges("cert[a]"), ["Reference cert[b]"]);
    assert_eq!(
        run.edges("cert[b]"),
        ["Reference cert[a]", "Reference cert[b]"]
    );
}

#[test]
fn declarations_that_agree_are_one_with_the_edges_of_both() {
    let run = Site::new(
        r#"file "/a" { content = "${ca["k"].pem}!", mode = "0644", requires = [dir["/x"]] }
        file "//a" { mode = "0644", content = "${ca["k"].pem}!", ensure = "present", requires = [dir["/y"]] }"#,
    )
    .ok();
    assert_eq!(run.ids(), ["file[/a]"]);
    assert_eq!(
        run.edges("file[/a]"),
        ["Reference ca[k]", "Requires dir[/x]", "Requires dir[/y]"]
    );
}

#[test]
fn any_difference_is_a_conflict() {
    for (second, attribute) in [
        ("content = ca['other'].pem", "content"),
        ("content = ca['k'].pem, mode = '0600'", "mode"),
        ("content = ca['k'].pem, ensure = 'absent'", "ensure"),
        ("content = ca['k'].pem, when = false", "when"),
        ("content = ca['k'].pem, timeout = 1s", "timeout"),
    ] {
        let error = Site::new(format!(
            "file '/a' {{ content = ca['k'].pem }}\nfile '/a' {{ {second} }}"
        ))
        .error();
        assert_has(
            &error,
            &[&format!("disagree on `{attribute}`"), "\n1 |", "\n2 |"],
        );
    }
}

#[test]
fn an_absent_resource_needs_only_what_finds_it() {
    Site::new("link '/a' { ensure = 'absent' }").ok();
    assert_has(&Site::new("link '/a' {}").error(), &["needs `target`"]);
    assert_has(
        &Site::new("link '/a' { target = vars.none ?? null }").error(),
        &["needs `target`"],
    );
    assert_has(
        &Site::new("line 'a' { ensure = 'absent', line = 'x' }").error(),
        &["needs `path`"],
    );
}

#[test]
fn independent_errors_come_in_one_run_and_none_causes_another() {
    let run = Site::new(
        r#"let a = vars.missing
        let b = "${a}/x" + nope
        file "/${a}" { content = b, requires = [file[b]] }
        for x in a { fiel "/x" { content = x } }
        if a.b.c { dir "/y" { mode = 755 } }
        for n in range(0, 50) { dir "/z${n}" { mode = "9${n}" } }
        dir "/broken" { mode = = }
        assert length(a) > 1, "unknown is not false""#,
    )
    .run();
    assert_eq!(run.errors().len(), 6, "{}", run.output);
    assert_has(
        &run.output,
        &[
            "no key `missing`",
            "unknown name `nope`",
            "unknown kind `fiel`",
            "\"0755\"",
            "\"90\"",
        ],
    );
    assert!(run.catalog.incomplete);
}

#[test]
fn a_name_that_a_broken_statement_may_define_is_not_reported() {
    let run = Site::new("let port 80\nfile '/a' { content = \"${port}\" }").run();
    assert_eq!(run.diagnostics.len(), 1, "{}", run.output);
}

#[test]
fn what_no_host_takes_is_checked_without_one() {
    let site = Site::new(
        r#"if false { fiel "/a" {} }
        on "w1" { file "/a" { contnet = "" } }
        for x in [] { file "/a" { content = y } }
        state unused(port: Port) { dir "/a" { mode = 644, recurse = port } }"#,
    );
    assert_eq!(site.load().diagnostics.len(), 5);
    assert_eq!(
        site.run().errors().len(),
        5,
        "evaluation repeats none of them"
    );
}

#[test]
fn code_behind_a_test_may_rely_on_it() {
    Site::new(
        r#"let nothing = null
        let empty = []
        if nothing != null { file "/a" { content = "${nothing}" } }
        if length(empty) > 0 { file "/b" { content = empty[0] } }
        if "x" in vars { file "/c" { content = read(vars.x) } }
        if false { assert false, "not reached" }"#,
    )
    .ok();
}

#[test]
fn every_failed_assertion_is_reported_and_nothing_that_follows_from_it() {
    let run =
        Site::new("assert 'a' in vars, 'set a'\nassert 1 > 2, \"${1} is small\"\nfile '/a' { content = vars.a }").run();
    assert_eq!(
        run.errors(),
        ["assertion failed: set a", "assertion failed: 1 is small"]
    );
}

#[test]
fn unused_bindings_and_imports_are_warnings() {
    let site =
        Site::new("import 'a.kst'\nimport 'b.kst'\nlet x = 1\nlet _y = 2\nif true { let z = 3 }")
            .file("a.kst", "let exported = 1")
            .file("b.kst", "dir '/b' {}");
    let warnings: Vec<_> = site
        .run()
        .diagnostics
        .iter()
        .map(|it| (it.is_error(), it.message.clone()))
        .collect();
    let expected = [
        "nothing of \"a.kst\" is used",
        "`x` is never used",
        "`z` is never used",
    ];
    assert_eq!(
        warnings,
        expected.map(|message| (false, message.to_owned()))
    );
}

#[test]
fn a_kind_that_came_after_the_first_release_yields_its_name() {
    let site = Site::new(
        r#"state turn(to: Path) {
             dir "${to}" {}
             output path = to
           }
           turn "left" { to = "/left" }
           for mount in [{ path = "/mnt" }] {
             let check = [turn["left"].path]
             dir "${mount["path"]}${check[0]}" {}
           }
           reboot "r" {}
           dir "/last" { requires = [reboot["r"]] }"#,
    );
    assert_eq!(
        site.on("m1").ok().ids(),
        ["dir[/left]", "dir[/mnt/left]", "reboot[r]", "dir[/last]"]
    );
}

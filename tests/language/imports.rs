//! Files that import each other, and the standard library.

use kst_eval::{Program, Unsaved, standard_modules};
use kst_testkit::assert_has;

use crate::language::site::Site;

const WEB: &str = "let port = 80\ntype Name = Pattern('[a-z]+')\n## A site.\nstate site(title: Name = 'x') { dir \"/srv/${name}\" {} }";

#[test]
fn an_alias_qualifies_states_types_and_bindings() {
    let run = Site::new(
        r#"import "lib/web.kst" as w
        state mine(title: w.Name, site: Ref(w.site)) { file "/a" { content = "${title}${w.port}", requires = [site] } }
        w.site "s" {}
        mine "m" { title = "t", site = w.site["s"] }"#,
    )
    .file("lib/web.kst", WEB)
    .ok();
    assert_eq!(run.content("/a"), "t80");
    assert_eq!(run.edges("file[/a]"), ["Requires w.site[s]"]);
}

#[test]
fn without_an_alias_the_names_are_in_scope() {
    let run = Site::new("import 'web.kst'\nsite \"${port}\" {}\nweb.site 'b' {}")
        .file("web.kst", WEB)
        .ok();
    assert_eq!(run.ids(), ["dir[/srv/80]", "dir[/srv/b]"]);
}

#[test]
fn an_index_offers_what_its_parts_define_and_another_file_does_not() {
    let site = |index: &str| {
        Site::new("import 'all.kst' as all\nall.site \"${all.port}\" {}\ndir '/last' { requires = [all.site['80']] }")
            .file("all.kst", index)
            .file("parts/web.kst", WEB)
    };
    assert_eq!(
        site("import 'parts/web.kst'").ok().edges("dir[/last]"),
        ["Requires all.site[80]"]
    );
    let project = kst_testkit::Project::new();
    project
        .file("all.kst", "import 'web.kst'\nlet own = port")
        .file("web.kst", WEB);
    assert_has(
        &project
            .states("import 'all.kst' as all\nall.site 'x' {}")
            .refused(),
        &["has no state `site`"],
    );
}

#[test]
fn hints_see_through_an_index() {
    for (states, hint) in [
        ("import 'all.kst' as all\nsite 's' {}", "write `all.site`"),
        ("import 'all.kst'\nsiet 's' {}", "did you mean `site`?"),
        (
            "import 'all.kst' as all\nlet _x = all.prot",
            "did you mean `port`?",
        ),
        (
            "import 'all.kst' as all\nlet _x = all.site",
            "it is a state",
        ),
        (
            "import 'all.kst' as all\ntype T = all.Nmae",
            "did you mean `Name`?",
        ),
    ] {
        assert_has(
            &Site::new(states)
                .file("all.kst", "import 'web.kst'")
                .file("web.kst", WEB)
                .error(),
            &[hint],
        );
    }
}

#[test]
fn a_file_is_evaluated_once_and_its_states_have_one_kind() {
    let run =
        Site::new("import 'a/a.kst'\nimport './a/../web.kst' as second\ndir '/last' { requires = [second.site['s']] }")
            .file("a/a.kst", "import '../web.kst' as first\nfirst.site 's' {}")
            .file("web.kst", format!("{WEB}\ndir '/once' {{}}"))
            .ok();
    assert_eq!(run.ids(), ["dir[/once]", "dir[/srv/s]", "dir[/last]"]);
    assert_eq!(run.edges("dir[/last]"), ["Requires first.site[s]"]);
}

#[test]
fn states_of_one_name_in_two_files_stay_apart() {
    let run = Site::new("import 'a.kst'\nstate s() { dir '/mine' {} }\ns 'x' {}")
        .file("a.kst", "state s() { dir '/theirs' {} }\ns 'x' {}")
        .ok();
    assert_eq!((run.ids().len(), run.catalog.instances.len()), (2, 2));
}

#[test]
fn a_name_from_two_imports_must_be_qualified() {
    let site = Site::new("import 'a.kst'\nimport 'b.kst'\nsite 's' {}")
        .file("a.kst", WEB)
        .file("b.kst", WEB);
    assert_has(&site.error(), &["two imports define `site`", "`b.site`"]);
}

#[test]
fn a_failed_import_is_one_error() {
    Site::new("import 'gone.kst' as g\nimport 'web.kst'\ng.site 's' { a = g.port }\nsite 'b' { title = g.x['y'].z }")
        .file("web.kst", WEB)
        .error();
    Site::new("import 'gone.kst'\nstate s(a: Name) {}\nsite 's' { a = port }").error();
}

#[test]
fn a_missing_entry_file_is_an_error_and_an_incomplete_catalog() {
    let site = Site::new("");
    std::fs::remove_file(site.project.path("site.kst")).unwrap();
    assert_has(&site.error(), &["cannot read site.kst"]);
    assert!(site.run().catalog.incomplete);
}

#[test]
fn unsaved_text_stands_in_for_a_file() {
    let site = Site::new("import 'web.kst' as w\nw.site 's' {}").file("web.kst", "broken {");
    let unsaved = Unsaved::from([(site.project.path("web.kst"), WEB.to_owned())]);
    let (program, diagnostics) =
        Program::load_with(&site.project.path("site.kst"), site.context(), &unsaved);
    assert_eq!(diagnostics, []);
    assert_eq!(
        program.state("w.site").unwrap().definition.doc.as_deref(),
        Some("A site.")
    );
}

#[test]
fn the_standard_library_is_built_in_whole_and_checks_cleanly() {
    let files = std::fs::read_dir(kst_testkit::repository().join("stdlib")).unwrap();
    let names = files
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .filter(|name| !name.ends_with("_test.kst"));
    for name in names.filter_map(|name| Some(format!("std/{}", name.strip_suffix(".kst")?))) {
        assert!(standard_modules().any(|module| module == name), "{name}");
        assert_eq!(
            Site::new(format!("import '{name}'")).load().diagnostics,
            [],
            "{name}"
        );
    }
    assert_has(
        &Site::new("import 'std/none'").error(),
        &["the standard library has no such file"],
    );
}

//! `kst test`.

use kst_testkit::{Project, assert_has};

use super::{key, sh};

const WEB: &str = r#"
state site(port: Port = 80) {
  file "/etc/${facts.os.family}/${name}.conf" { content = "listen ${port} ${vars.domain ?? host}" }
}"#;

#[test]
fn each_test_has_its_own_catalog_and_verdict() {
    let project = Project::new();
    project.file("lib/web.kst", WEB).file(".hidden/a_test.kst", "broken").file(
        "lib/web_test.kst",
        r#"import "web.kst" as web
        test "given data" {
          given { vars = { domain = "example.com" }, facts = { os = { family = "redhat" } } }
          web.site "shop" { port = 8443 }
          assert file["/etc/redhat/shop.conf"].content == "listen 8443 example.com", "as given"
        }
        test "given hosts & <probes>" {
          given { groups = { web = ["w1", "w2"] }, host = "w2", probes = { old = { exists = true } } }
          probe "old" { path = "/old" }
          on groups.web { if probe["old"].exists { web.site "shop" {} } }
          assert file["/etc/debian/shop.conf"].content == "listen 80 w2", "its own catalog"
        }
        test "an expected mistake" {
          given { fails = "must be" }
          web.site "shop" { port = "x" }
        }
        test "a probe" {
          probe "p" { path = "/x" }
          assert probe["p"].exists, "unknown"
        }
        test "no mistake" { given { fails = "must be" } }
        test "another mistake" {
          given { fails = "must be" }
          web.site "shop" { prot = 1 }
        }
        test "a false assertion" { assert 1 == 2, "one is not \u{7}two" }
        test "a mistyped argument" { web.site "shop" { port = "x" } }
        test "a missing resource" { assert file["/none"].content == null, "no" }
        test "a mistake of the graph" { file "/a" { requires = [file["/b"]] } }
        "#,
    );
    let outcome = project.kst(&["test", "--junit", "out.xml"]);
    assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
    assert_has(
        &outcome.stdout,
        &[
            "ok    lib/web_test.kst: given data",
            "no error says `must be`",
            "web_test.kst:26",
            "3 passed, 6 failed, 1 skipped",
        ],
    );
    let read = format!(
        r#"python3 -c "import xml.etree.ElementTree as E
for case in E.parse('{}').iter('testcase'): print(case.get('name'), *[it.tag for it in case], sep=':')""#,
        project.path("out.xml").display()
    );
    assert_eq!(
        project.sh(&read),
        "given data\ngiven hosts & <probes>\nan expected mistake\na probe:skipped\nno mistake:failure\nanother mistake:failure\n\
         a false assertion:failure\na mistyped argument:failure\na missing resource:failure\na mistake of the graph:failure\n"
    );
    assert_has(
        &project.kst(&["test", "--filter", "given"]).unwrap(),
        &["2 passed, 0 failed"],
    );
}

#[test]
fn no_tests_and_a_broken_file_do_not_pass() {
    let project = Project::new();
    assert_eq!(project.kst(&["test"]).code, Some(2));
    project.file(
        "a_test.kst",
        "import \"none.kst\"\ntest \"t\" { given { fails = \"none\" } }",
    );
    let outcome = project.kst(&["test"]);
    assert_eq!(outcome.code, Some(1));
    assert_has(
        &outcome.stdout,
        &["FAIL  a_test.kst: (the file)", "cannot read none.kst"],
    );
}

#[test]
fn on_a_host_a_test_is_converged_twice_and_checked() {
    let project = Project::new();
    let tests = r#"
        test "good" {
          given { vars = { word = "hello" } }
          file "@/a" { content = vars.word }
          probe "a" { command = ["cat", "@/a"], requires = [file["@/a"]] }
          assert probe["a"].stdout == "hello", "it is there"
        }
        test "untrue" {
          probe "b" { path = "@/b" }
          assert probe["b"].exists, "b is missing"
        }
        test "restless" { exec "e" { shell = "echo >>@/runs", always = true } }
        test "elsewhere" {
          given { facts = { os = { family = "plan9" } } }
          file "@/never" {}
        }"#;
    let outcome = project
        .file("a_test.kst", key(&project, tests))
        .kst(&["test", "--on", "local"]);
    assert_has(
        &outcome.stdout,
        &[
            "ok    a_test.kst: good",
            "b is missing",
            "a second converge was not idle",
            "1 passed, 2 failed, 1 skipped",
        ],
    );
    assert_eq!(
        (outcome.code, sh(&project, "ls; wc -l <runs")),
        (Some(1), "a\nruns\n2\n".into())
    );
}

#[test]
fn the_tests_of_the_standard_library_pass() {
    let project = Project::new();
    let library = kst_testkit::repository().join("stdlib");
    assert_has(
        &project.kst(&["test", library.to_str().unwrap()]).unwrap(),
        &["0 failed, 0 skipped"],
    );
}

#[test]
fn a_test_may_import_a_whole_site() {
    let project = Project::new();
    project.states("project 'shop'\nfile '/a' { content = vars.word }").file(
        "site_test.kst",
        "import 'site.kst'\ntest 'it' {\n given { vars = { word = 'b' } }\n assert file['/a'].content == 'b', 'no' }",
    );
    assert_has(&project.kst(&["test"]).unwrap(), &["1 passed"]);
}

//! The tree, DOT and Mermaid, and when kst connects.

use std::process::Command;

use kst_testkit::{Outcome, Project};
use regex::{Captures, Regex};
use serde_json::Value;

use super::{NAMES, SHOP, offline, with_odd_names};

const CROSSING: &str = r#"
on "web1" { file "/one" { requires = [dir["/two"] at "web2"] } }
on "web2" {
  dir "/two" {}
  file "/two/unrelated" {}
}
"#;

/// What Graphviz makes of the DOT.
fn graphviz(project: &Project, target: &str) -> Value {
    let dot = project.kst(&["graph", target, "--format", "dot"]).unwrap();
    let outcome = Outcome::of(Command::new("dot").arg("-Tjson"), dot.as_bytes());
    assert_eq!(outcome.stderr, "");
    serde_json::from_str(&outcome.unwrap()).unwrap()
}

/// The lines that are drawn in a cluster or a node.
fn drawn_text(object: &Value) -> Vec<&str> {
    object["_ldraw_"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|operation| operation["text"].as_str())
        .collect()
}

#[test]
#[ignore = "needs Graphviz: run tests/run"]
fn graphviz_draws_names_as_text_and_edges_between_hosts() {
    let drawing = graphviz(&with_odd_names(), "web1");
    let drawn: Vec<_> = drawing["objects"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(drawn_text)
        .collect();
    let ids = ["odd", "exec"]
        .iter()
        .flat_map(|kind| NAMES.map(|name| format!("{kind}[{name}]")));
    assert_eq!(
        drawn,
        ["web1".to_owned()]
            .into_iter()
            .chain(ids)
            .collect::<Vec<_>>()
    );
    assert_eq!(drawing["edges"].as_array().unwrap().len(), 1);

    let drawing = graphviz(&offline(CROSSING), "web1");
    let end = |end: &str| {
        drawn_text(&drawing["objects"][drawing["edges"][0][end].as_u64().unwrap() as usize])
    };
    assert_eq!([end("tail"), end("head")], [["dir[/two]"], ["file[/one]"]]);
    graphviz(
        &offline(&format!(
            "exec '{}' {{ shell = 'true', always = true }}",
            "x".repeat(20_000)
        )),
        "web1",
    );
}

#[test]
fn mermaid_gets_no_markup_from_a_name() {
    let chart = with_odd_names()
        .kst(&["graph", "web1", "--format", "mermaid"])
        .unwrap();
    let node = Regex::new(r#"(?m)^ +r\d+\("((?:[\w /.,\[\]-]|#\d+;)*)"\)$"#).unwrap();
    let letter = |code: &Captures| {
        char::from_u32(code[1].parse().unwrap())
            .unwrap()
            .to_string()
    };
    let entity = Regex::new(r"#(\d+);").unwrap();
    let labels: Vec<_> = node
        .captures_iter(&chart)
        .map(|found| entity.replace_all(&found[1], letter).to_string())
        .collect();
    assert_eq!(labels, NAMES.map(|name| format!("exec[{name}]")));
}

#[test]
fn the_tree_keeps_each_name_on_its_line() {
    let tree = with_odd_names().kst(&["graph", "web1"]).unwrap();
    assert!(
        NAMES
            .iter()
            .all(|name| tree.contains(&format!("└─ exec[{name}]\n"))),
        "{tree}"
    );
}

#[test]
fn another_host_shows_only_what_shares_an_edge() {
    let project = offline(CROSSING);
    let tree = project.kst(&["graph", "web1"]).unwrap();
    assert_eq!(
        tree,
        "web1\n└─ file[/one]\n     after dir[/two] at web2\nweb2\n└─ dir[/two]\n"
    );
    let chart = project.kst(&["graph", "--format", "mermaid"]).unwrap();
    assert!(chart.ends_with("  r1 ==> r0\n  r1 -.-> r2\n"), "{chart}");
}

#[test]
fn facts_come_from_a_file_or_from_the_host() {
    let project = offline("dir '/always' {}\nif facts.cpus > 0 { dir '/sometimes' {} }");
    assert!(
        project
            .kst(&["graph", "local"])
            .unwrap()
            .contains("/sometimes")
    );
    let facts = project.kst(&["facts", "local"]).unwrap();
    project
        .file("one.json", &facts)
        .file("some.json", format!("{{\"web2\": {facts}}}"));
    assert!(
        project
            .kst(&["graph", "web1", "--facts", "one.json"])
            .unwrap()
            .contains("/sometimes")
    );
    assert_eq!(
        project.kst(&["graph", "web1", "--facts", "some.json"]).code,
        Some(2)
    );

    let unreachable = project.kst(&["graph", "web1"]);
    assert_eq!(
        (unreachable.code, unreachable.stdout.as_str()),
        (Some(1), "web1\n└─ dir[/always]\n")
    );
    assert!(
        unreachable.stderr.contains("the graph of web1 lacks"),
        "{}",
        unreachable.stderr
    );
}

#[test]
fn a_plan_marks_the_resources_and_changes_nothing() {
    let project = Project::new();
    project.sh("touch same old");
    project.states(
        r#"for name in ["same", "new"] { file "${vars.root}/${name}" {} }
        file "${vars.root}/old" { ensure = "absent" }"#,
    );
    let tree = project
        .kst(&["graph", "--plan"])
        .unwrap()
        .replace(project.root().to_str().unwrap(), "");
    assert_eq!(
        tree,
        "local\n├─ file[/same]\n├─ + file[/new]\n└─ - file[/old]\n"
    );
    assert!(
        project
            .kst(&["graph", "--plan", "--format", "mermaid"])
            .unwrap()
            .contains("/new]\"):::Created")
    );
    assert_eq!(project.sh("ls"), "old\nsame\n");

    let unreachable = offline(SHOP).kst(&["graph", "web1", "--plan"]);
    assert!(
        unreachable.code == Some(1) && unreachable.stderr.contains("web1: unreachable"),
        "{unreachable:?}"
    );
}

#[test]
fn no_format_shows_a_secret() {
    let project = Project::new();
    project.sh("echo old-hunter2 > env");
    project.states(
        r#"file "${vars.root}/env" { content = secret("hunter2") }
        keypair "k" { key = secret("${vars.root}/hunter2"), public = "${vars.root}/public" }
        link "${vars.root}/link" { target = secret("${vars.root}/hunter2") }"#,
    );
    let why = format!("link[{}/link]", project.root().display());
    for format in ["tree", "dot", "mermaid", "html"] {
        let said = project
            .kst(&["graph", "--plan", "--format", format])
            .unwrap()
            + &project
                .kst(&["graph", "--why", &why, "--format", format])
                .unwrap();
        assert!(
            said.contains("keypair") && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[test]
fn invalid_states_draw_nothing() {
    let outcome =
        offline("dir '/a' { requires = [dir['/a']] }").kst(&["graph", "--format", "html"]);
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(2), ""));
}

//! `kst doc`.

use kst::reference::{self, Class};
use kst_testkit::{Project, repository};

fn doc(arguments: &[&str]) -> String {
    Project::new().kst(&[&["doc"], arguments].concat()).unwrap()
}

#[test]
fn the_reference_page_is_current() {
    let (path, wanted) = (
        repository().join("docs/reference/kinds.md"),
        reference::manual(&reference::chapters()),
    );
    if std::env::var_os("KST_UPDATE").is_some() {
        std::fs::write(&path, &wanted).unwrap();
    }
    let page = std::fs::read_to_string(path).unwrap();
    assert!(
        page == wanted,
        "docs/reference/kinds.md is out of date: run `KST_UPDATE=1 cargo test editor::reference`"
    );
    assert_eq!(doc(&["--markdown"]).trim_end(), page.trim_end());
}

#[test]
fn everything_built_in_is_documented_and_listed() {
    let index = doc(&[]);
    for topic in reference::chapters()
        .iter()
        .flat_map(|chapter| &chapter.topics)
    {
        assert!(!topic.doc.is_empty(), "{} has no documentation", topic.name);
        assert!(
            index.contains(&format!("\n  {} ", topic.name)),
            "{} is not listed",
            topic.name
        );
        if topic.class != Class::Kind {
            continue;
        }
        let parts = topic.attributes.iter().chain(&topic.fields);
        parts.for_each(|part| {
            assert!(
                !part.doc.is_empty(),
                "{}.{} has no documentation",
                topic.name,
                part.name
            )
        });
    }
}

#[test]
fn the_parts_of_standard_states_are_neither_offered_nor_listed() {
    let index = doc(&[]);
    let listed = index
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix("k8s.")?.split(' ').next());
    let mut listed: Vec<_> = listed.collect();
    listed.sort_unstable();
    let public = [
        "cluster",
        "containerd",
        "exports",
        "inventory_labels",
        "labels",
        "network",
        "node",
        "programs",
        "router",
        "server",
        "volumes",
        "webhook",
    ];
    assert_eq!(listed, public);

    let errors = Project::new()
        .states("import \"std/k8s\" as k8s\nk8s.daemon \"a\" {}")
        .refused();
    assert!(errors.contains("no state `daemon`"), "{errors}");
}

#[test]
fn the_documented_facts_are_those_that_a_host_reports() {
    fn assert_same(topic: &reference::Topic, value: &serde_json::Value) {
        let reported = value.as_object().cloned().unwrap_or_default();
        assert_eq!(
            topic
                .fields
                .iter()
                .map(|field| &field.name)
                .collect::<Vec<_>>(),
            reported.keys().collect::<Vec<_>>()
        );
        topic
            .fields
            .iter()
            .for_each(|field| assert_same(field, &reported[&field.name]));
    }
    let details = kst_system::facts::DETAILS
        .iter()
        .map(|detail| (detail.name.into(), "null".into()));
    let facts = kst_core::Facts {
        details: details.collect(),
        ..Default::default()
    };
    let documented = reference::values()
        .find(|topic| topic.name == "facts")
        .unwrap();
    assert_same(&documented, &kst_eval::facts_to_json(&facts));
}

#[test]
fn the_documented_types_are_those_of_the_language() {
    assert_eq!(
        reference::types()
            .map(|topic| topic.name)
            .collect::<Vec<_>>(),
        kst_eval::TYPE_NAMES
    );
}

#[test]
fn a_kind_is_shown_with_its_attributes_and_their_rules() {
    let page = doc(&["file"]);
    assert!(page.starts_with("file \"/path\" { … }\n"), "{page}");
    for part in [
        "\n  mode  Mode\n",
        "Not with `source`.",
        "`kst doc resource`",
    ] {
        assert!(page.contains(part), "{part} in\n{page}");
    }
    assert!(doc(&["resource"]).contains("\n  requires  "));
}

#[test]
fn a_name_with_two_meanings_shows_both() {
    let page = doc(&["read"]);
    assert!(
        page.contains("read \"/path\" { … }") && page.contains("read(path)"),
        "{page}"
    );
}

#[test]
fn an_unknown_name_is_refused_with_the_nearest() {
    let outcome = Project::new().kst(&["doc", "kubconfig"]);
    assert_eq!(outcome.code, Some(2));
    assert!(
        outcome.stderr.contains("did you mean `kubeconfig`?"),
        "{}",
        outcome.stderr
    );
}

//! docs/safety.md names real tests.

use std::fs;

use kst_testkit::repository;
use regex::Regex;

#[test]
fn each_test_that_the_page_names_exists() {
    let page = fs::read_to_string(repository().join("docs/safety.md")).unwrap();
    let link = Regex::new(r"\[`(\w+)`\]\(\.\./(tests/[\w/]+\.rs)\)").unwrap();
    let named: Vec<_> = link
        .captures_iter(&page)
        .map(|found| found.extract().1)
        .collect();
    assert!(named.len() > 15, "{named:?}");
    for [test, file] in named {
        let source = fs::read_to_string(repository().join(file)).unwrap();
        assert!(
            source.contains(&format!("fn {test}(")),
            "{file} has no {test}"
        );
    }
}

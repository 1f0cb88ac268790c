//! Links between pages, and to files of the repository.

use std::fs;
use std::path::PathBuf;

use kst_testkit::repository;
use regex::Regex;

use crate::manual::page::Page;

/// The file that a link on this page leads to, if it exists.
fn target(page: &Page, link: &str) -> Option<PathBuf> {
    let path = match link.split_once('#').map_or(link, |(file, _)| file) {
        "" => page.path.clone(),
        file => page.path.with_file_name(file),
    };
    repository().join(path).canonicalize().ok()
}

fn resolves(page: &Page, link: &str) -> bool {
    let Some(target) = target(page, link) else {
        return false;
    };
    match link.split_once('#') {
        Some((_, anchor)) => Page::read(target).has_anchor(anchor),
        None => true,
    }
}

#[test]
fn every_link_resolves() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in &page.links {
            if !link.contains("://") && !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_links_to_every_page() {
    let index = Page::read("docs/README.md");
    let listed: Vec<_> = index
        .links
        .iter()
        .filter_map(|link| target(&index, link))
        .collect();
    let mut unlisted = Vec::new();
    for Page { path, .. } in Page::all() {
        let file = repository().join(&path).canonicalize().unwrap();
        if !path.ends_with("README.md") && !listed.contains(&file) {
            unlisted.push(path);
        }
    }
    assert!(unlisted.is_empty(), "{unlisted:?}");
}

#[test]
fn every_safety_test_that_is_named_exists() {
    let read = |path: &str| fs::read_to_string(repository().join(path)).unwrap();
    let page = read("docs/contributing/safety-tests.md");
    let link = Regex::new(r"\[`(\w+)`\]\(\.\./\.\./(tests/[\w/]+\.rs)\)").unwrap();
    let named: Vec<_> = link
        .captures_iter(&page)
        .map(|found| found.extract().1)
        .collect();
    assert!(named.len() > 15, "{named:?}");
    for [test, file] in named {
        assert!(
            read(file).contains(&format!("fn {test}(")),
            "{file} has no {test}"
        );
    }
}

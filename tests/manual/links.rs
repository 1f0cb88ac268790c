//! Links between pages, and to files of the repository.

use kst_testkit::repository;

use crate::page::Page;

fn resolves(page: &Page, link: &str) -> bool {
    let (file, anchor) = link
        .split_once('#')
        .map_or((link, None), |(file, anchor)| (file, Some(anchor)));
    let target = if file.is_empty() {
        page.path.clone()
    } else {
        page.path.with_file_name(file)
    };
    repository().join(&target).exists()
        && anchor.is_none_or(|anchor| Page::read(target).has_anchor(anchor))
}

#[test]
fn every_link_resolves() {
    let mut broken = Vec::new();
    for page in Page::all() {
        let own = page.links.iter().filter(|link| !link.contains("://"));
        broken.extend(
            own.filter(|link| !resolves(&page, link))
                .map(|link| format!("{}: {link}", page.path.display())),
        );
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = Page::read("README.md");
    let paths = Page::all()
        .into_iter()
        .map(|page| page.path.display().to_string());
    let unlisted: Vec<_> = paths
        .filter(|path| path != "README.md" && !readme.links.contains(path))
        .collect();
    assert!(unlisted.is_empty(), "{unlisted:?}");
}

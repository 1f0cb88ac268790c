//! Which of the costly facts to gather.

use kst_core::SourceMap;
use kst_system::facts::{DETAILS, Detail};

/// Jinja can reach any fact under many names, so with it all are gathered.
pub fn details_wanted(sources: &SourceMap) -> Vec<&'static Detail> {
    let has_jinja = |text: &str| {
        ["jinja(", "jinja_value(", "lazy("]
            .iter()
            .any(|call| text.contains(call))
            || text.contains("{{") && text.contains("ansible_")
    };
    if sources.all().iter().any(|source| has_jinja(&source.text)) {
        return DETAILS.iter().collect();
    }
    details_read(sources)
}

/// Those that a loaded file names as a field or a key. Going by the text needs no second evaluation.
fn details_read(sources: &SourceMap) -> Vec<&'static Detail> {
    let mut sources = sources.all();
    sources.retain(|source| source.text.contains("facts"));
    let is_named = |name: &str, text: &str| {
        text.match_indices(name).any(|(start, _)| {
            let is_whole = !text[start + name.len()..]
                .starts_with(|next: char| next.is_alphanumeric() || next == '_');
            is_whole
                && [".", "[\"", "['"]
                    .iter()
                    .any(|opening| text[..start].ends_with(opening))
        })
    };
    DETAILS
        .iter()
        .filter(|detail| {
            sources
                .iter()
                .any(|source| is_named(detail.name, &source.text))
        })
        .collect()
}

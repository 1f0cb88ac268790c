//! Completion, hover, definition and formatting.

use std::collections::HashSet;

use kst_core::SourceMap;
use kst_syntax::CursorContext;
use serde_json::{Value, json};

use super::cursor::{Cursor, PLACEHOLDER, word_around};
use super::documents::{Documents, file_uri};
use super::imports::Loader;
use super::protocol::{DocumentParams, Location, PositionParams, Range};
use super::scope::Scope;
use super::{imports, position};
use crate::reference::{Class, Module, Topic};

pub fn complete(documents: &Documents, at: &PositionParams) -> Option<Value> {
    let loader = Loader::new(documents);
    let typed = documents
        .get(&at.text_document.uri)?
        .add_to(&loader.sources)?;
    let offset = position::offset(&typed, at.position);
    let filler = if word_around(&typed.text, offset).is_empty() {
        PLACEHOLDER
    } else {
        ""
    };
    let module = Module::new(loader.sources.add(
        &typed.path,
        [&typed.text[..offset], filler, &typed.text[offset..]].concat(),
    ));
    let cursor = Cursor::new(&module.source, offset);
    if cursor.context == CursorContext::NewName {
        return None;
    }
    let scope = Scope::new(&loader, &module, offset);
    let names_attribute = matches!(
        cursor.context,
        CursorContext::Attribute | CursorContext::Key
    );
    let lacks_equals = names_attribute
        && !module.source.text[cursor.range.end..]
            .trim_start_matches(' ')
            .starts_with('=');
    // Names that are hidden by a nearer one, or already given, are not offered.
    let mut taken = HashSet::new();
    if cursor.context == CursorContext::Attribute {
        taken.extend(
            scope
                .given()
                .map(|it| (it.name.text.to_string(), Class::Attribute)),
        );
    }
    let candidates = scope
        .candidates(&cursor)
        .into_iter()
        .filter(|topic| taken.insert((topic.name.clone(), topic.class)));
    let range = position::range(&typed, cursor.range.start.min(offset)..offset);
    let suffix = if lacks_equals { " = " } else { "" };
    let mut items = Vec::new();
    for (rank, topic) in candidates.enumerate() {
        let mut item = json!({
            "label": topic.name,
            "kind": completion_kind(topic.class),
            "detail": topic.form,
            "sortText": format!("{rank:07}"),
            "textEdit": text_edit(range, format!("{}{suffix}", topic.name)),
        });
        if !topic.doc.is_empty() {
            item["documentation"] = markdown(&topic.doc);
        }
        items.push(item);
    }
    Some(items.into())
}

pub fn hover(documents: &Documents, at: &PositionParams) -> Option<Value> {
    let (topic, range) =
        topic_at(&Loader::new(documents), at).filter(|(it, _)| it.class != Class::Choice)?;
    Some(json!({ "contents": markdown(&topic.markdown()), "range": range }))
}

pub fn definition(documents: &Documents, at: &PositionParams) -> Option<Value> {
    let loader = Loader::new(documents);
    let place = topic_at(&loader, at)?.0.place?;
    let source = loader.sources.get(place.file);
    let uri = if imports::is_standard_copy(&source.path) {
        imports::write_standard_copy(&source.path, &source.text)
            .ok()
            .and_then(|()| file_uri(&source.path))?
    } else {
        documents.uri_of(&source.path)?
    };
    let range = position::range(&source, place.range());
    Some(json!(Location { uri, range }))
}

/// Nothing for a file with syntax errors: they are marked already, and editors format on every save.
pub fn format(documents: &Documents, of: &DocumentParams) -> Option<Value> {
    let source = documents
        .get(&of.text_document.uri)?
        .add_to(&SourceMap::default())?;
    let formatted = kst_syntax::format(&source).ok()?;
    // An editor keeps the line endings that its buffer has, and expects edits in them.
    let crlf = source
        .text
        .split_once('\n')
        .is_some_and(|(first, _)| first.ends_with('\r'));
    let formatted = if crlf {
        formatted.replace('\n', "\r\n")
    } else {
        formatted
    };
    let (old, new): (Vec<_>, Vec<_>) = (
        source.text.split_inclusive('\n').collect(),
        formatted.split_inclusive('\n').collect(),
    );
    let offset = |line: usize| {
        source
            .line_starts()
            .get(line)
            .copied()
            .unwrap_or(source.text.len())
    };
    let edit = |old: std::ops::Range<usize>, lines: &[&str]| {
        text_edit(
            position::range(&source, offset(old.start)..offset(old.end)),
            lines.concat(),
        )
    };
    // Only the lines that differ are replaced, so that the cursor, marks and folds stay where they are.
    let deadline = std::time::Instant::now() + std::time::Duration::from_millis(200);
    let changes = similar::capture_diff_slices_deadline(
        similar::Algorithm::Myers,
        &old,
        &new,
        Some(deadline),
    );
    let changes = changes
        .iter()
        .filter(|change| change.tag() != similar::DiffTag::Equal);
    Some(
        changes
            .map(|change| edit(change.old_range(), &new[change.new_range()]))
            .collect(),
    )
}

fn topic_at(loader: &Loader, at: &PositionParams) -> Option<(Topic, Range)> {
    let module = Module::new(
        loader
            .documents
            .get(&at.text_document.uri)?
            .add_to(&loader.sources)?,
    );
    let (text, offset) = (
        &module.source.text,
        position::offset(&module.source, at.position),
    );
    let cursor = Cursor::new(&module.source, offset);
    let mut namesakes = Scope::new(loader, &module, offset).candidates(&cursor);
    namesakes.retain(|topic| topic.name == text[cursor.range.clone()]);
    let meant: &[Class] = match text[cursor.range.end..].chars().next() {
        Some('(') => &[Class::Function],
        Some('[') => &[Class::Kind, Class::State],
        _ => &[],
    };
    let topic = namesakes
        .iter()
        .find(|topic| meant.contains(&topic.class))
        .or(namesakes.first())?;
    Some((topic.clone(), position::range(&module.source, cursor.range)))
}

fn text_edit(range: Range, new_text: String) -> Value {
    json!({ "range": range, "newText": new_text })
}

fn markdown(text: &str) -> Value {
    json!({ "kind": "markdown", "value": text })
}

/// The protocol's `CompletionItemKind`, which chooses the icon.
fn completion_kind(class: Class) -> u8 {
    match class {
        Class::Function => 3,
        Class::Field => 5,
        Class::Value => 6,
        Class::Kind | Class::State => 7,
        Class::Module => 9,
        Class::Attribute => 10,
        Class::Keyword => 14,
        Class::Resource => 18,
        Class::Choice => 20,
        Class::Type => 22,
    }
}

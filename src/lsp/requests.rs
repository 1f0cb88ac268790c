//! Completion, hover, definition and formatting.

use std::collections::HashSet;
use std::ops::Range;

use kst_core::SourceMap;
use kst_syntax::Surroundings;
use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionResponse, CompletionTextEdit, Documentation,
    GotoDefinitionResponse, Hover, HoverContents, Location, MarkupContent, MarkupKind,
    TextDocumentPositionParams, TextEdit, Uri,
};

use super::cursor::{Cursor, PLACEHOLDER, word_around};
use super::documents::{Documents, file_uri};
use super::imports::Loader;
use super::scope::Scope;
use super::{imports, position};
use crate::reference::{Class, Module, Topic};

pub fn complete(
    documents: &Documents,
    at: &TextDocumentPositionParams,
) -> Option<CompletionResponse> {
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
    if cursor.surroundings == Surroundings::NewName {
        return None;
    }
    let scope = Scope::new(&loader, &module, offset);
    let names_attribute = matches!(
        cursor.surroundings,
        Surroundings::Attribute | Surroundings::Key
    );
    let lacks_equals = names_attribute
        && !module.source.text[cursor.range.end..]
            .trim_start_matches(' ')
            .starts_with('=');
    // Names that are hidden by a nearer one, or already given, are not offered.
    let given = scope
        .given()
        .filter(|_| cursor.surroundings == Surroundings::Attribute);
    let mut taken: HashSet<_> = given
        .map(|it| (it.name.text.to_string(), Class::Attribute))
        .collect();
    let candidates = scope
        .candidates(&cursor)
        .into_iter()
        .filter(|topic| taken.insert((topic.name.clone(), topic.class)));
    let range = position::range(&typed, cursor.range.start.min(offset)..offset);
    let item = |(rank, topic): (usize, Topic)| CompletionItem {
        kind: Some(icon(topic.class)),
        sort_text: Some(format!("{rank:07}")),
        documentation: (!topic.doc.is_empty())
            .then(|| Documentation::MarkupContent(markdown(topic.doc.clone()))),
        text_edit: Some(CompletionTextEdit::Edit(TextEdit {
            range,
            new_text: format!("{}{}", topic.name, if lacks_equals { " = " } else { "" }),
        })),
        ..CompletionItem::new_simple(topic.name, topic.form)
    };
    Some(CompletionResponse::Array(
        candidates.enumerate().map(item).collect(),
    ))
}

pub fn hover(documents: &Documents, at: &TextDocumentPositionParams) -> Option<Hover> {
    let (topic, range) =
        topic_at(&Loader::new(documents), at).filter(|(it, _)| it.class != Class::Choice)?;
    Some(Hover {
        contents: HoverContents::Markup(markdown(topic.markdown())),
        range: Some(range),
    })
}

pub fn definition(
    documents: &Documents,
    at: &TextDocumentPositionParams,
) -> Option<GotoDefinitionResponse> {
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
    Some(Location::new(uri, position::range(&source, place.range())).into())
}

/// Nothing for a file with syntax errors: they are marked already, and editors format on every save.
pub fn format(documents: &Documents, uri: &Uri) -> Option<Vec<TextEdit>> {
    let source = documents.get(uri)?.add_to(&SourceMap::default())?;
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
    let edit = |old: Range<usize>, lines: &[&str]| TextEdit {
        range: position::range(&source, offset(old.start)..offset(old.end)),
        new_text: lines.concat(),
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

fn topic_at(loader: &Loader, at: &TextDocumentPositionParams) -> Option<(Topic, lsp_types::Range)> {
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

fn markdown(value: String) -> MarkupContent {
    MarkupContent {
        kind: MarkupKind::Markdown,
        value,
    }
}

fn icon(class: Class) -> CompletionItemKind {
    match class {
        Class::Kind | Class::State => CompletionItemKind::CLASS,
        Class::Function => CompletionItemKind::FUNCTION,
        Class::Module => CompletionItemKind::MODULE,
        Class::Type => CompletionItemKind::STRUCT,
        Class::Keyword => CompletionItemKind::KEYWORD,
        Class::Value => CompletionItemKind::VARIABLE,
        Class::Attribute => CompletionItemKind::PROPERTY,
        Class::Field => CompletionItemKind::FIELD,
        Class::Resource => CompletionItemKind::REFERENCE,
        Class::Choice => CompletionItemKind::ENUM_MEMBER,
    }
}

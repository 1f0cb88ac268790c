//! The parameters of the protocol's messages, as far as kst reads them.

use serde::{Deserialize, Serialize};

/// In the editor's own spelling.
pub type Uri = String;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    /// In UTF-16 units.
    pub character: u32,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

#[derive(Serialize)]
pub struct Location {
    pub uri: Uri,
    pub range: Range,
}

/// Of every message about one document.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentParams {
    pub text_document: TextDocument,
    /// Of a change. Each has the whole text.
    #[serde(default)]
    pub content_changes: Vec<ContentChange>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PositionParams {
    pub text_document: TextDocument,
    pub position: Position,
}

#[derive(Deserialize)]
pub struct TextDocument {
    pub uri: Uri,
    /// Once it is opened or changed.
    pub version: Option<i32>,
    /// When it is opened.
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct ContentChange {
    pub text: String,
}

//! The files that are open in the editor, as they are there rather than on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kst_core::{Source, SourceMap, limits, real_path, without_bom};
use kst_eval::Unsaved;
use url::Url;

use super::protocol::Uri;

#[derive(Debug, Clone)]
pub struct Document {
    pub uri: Uri,
    /// Without links. A document that has never been saved has none.
    pub path: Option<PathBuf>,
    pub version: i32,
    pub text: Arc<str>,
}

/// Cheap to copy, so that a check can work on the text as it was when it began.
#[derive(Debug, Clone, Default)]
pub struct Documents(Vec<Document>);

impl Documents {
    pub fn set(&mut self, uri: Uri, version: i32, text: &str) {
        self.close(&uri);
        let url = Url::parse(uri.as_str())
            .ok()
            .filter(|url| url.scheme() == "file");
        let path = url
            .and_then(|url| url.to_file_path().ok())
            .map(|path| real_path(&path));
        self.0.push(Document {
            uri,
            path,
            version,
            text: without_bom(text).into(),
        });
    }

    pub fn close(&mut self, uri: &str) {
        self.0.retain(|document| document.uri != uri);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Document> {
        self.0.iter()
    }

    pub fn get(&self, uri: &str) -> Option<&Document> {
        self.iter().find(|document| document.uri == uri)
    }

    pub fn unsaved(&self) -> Unsaved {
        self.iter()
            .filter_map(|document| Some((document.path.clone()?, document.text.to_string())))
            .collect()
    }

    /// The file as the editor has it, or else as it is on disk.
    pub fn load(&self, path: &Path, sources: &SourceMap) -> Option<Arc<Source>> {
        let real = real_path(path);
        match self
            .iter()
            .find(|document| document.path.as_ref() == Some(&real))
        {
            Some(document) => document.add_to(sources),
            // Not a pipe, which could never be read to its end.
            None => real
                .is_file()
                .then(|| sources.load(&real, limits::SOURCE_BYTES).ok())?,
        }
    }

    /// The editor's own spelling for a file that it has open. `None` for what is no file, such as the output of `--set`.
    pub fn uri_of(&self, path: &Path) -> Option<Uri> {
        let real = real_path(path);
        match self.iter().find(|document| {
            document.source_path() == path || document.path.as_ref() == Some(&real)
        }) {
            Some(document) => Some(document.uri.clone()),
            None if real.is_file() => file_uri(&real),
            None => None,
        }
    }
}

impl Document {
    fn source_path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(self.uri.as_str()))
    }

    /// `None` past the limit of a source.
    pub fn add_to(&self, sources: &SourceMap) -> Option<Arc<Source>> {
        (self.text.len() <= limits::SOURCE_BYTES)
            .then(|| sources.add(self.source_path(), self.text.to_string()))
    }
}

pub fn file_uri(path: &Path) -> Option<Uri> {
    // `Url` leaves these as they are, but a strict reader of URIs refuses them in a path.
    let escaped = |text: String, sign: char| text.replace(sign, &format!("%{:02X}", sign as u8));
    let url = Url::from_file_path(path).ok()?;
    Some(['[', ']', '|', '^'].into_iter().fold(url.into(), escaped))
}

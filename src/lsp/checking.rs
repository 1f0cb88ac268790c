//! Errors as the user types.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use kst_core::{Diagnostic, Label, SourceMap, real_path};
use kst_eval::Unsaved;
use lsp_server::Notification;
use serde_json::{Value, json};

use super::documents::{Document, Documents};
use super::protocol::{Location, Range, Uri};
use super::{imports, position};

/// A check starts once the user has paused for this long.
const PAUSE: Duration = Duration::from_millis(120);
/// More marks than this help nobody, and slow the editor down.
const MOST_IN_A_FILE: usize = 200;
const SEVERITY_ERROR: u8 = 1;
const SEVERITY_WARNING: u8 = 2;

/// What `kst check` does.
pub trait Checker: Send + 'static {
    /// The entry file of the project around `file`, if there is one.
    fn entry_for(&self, file: &Path) -> Option<PathBuf>;

    /// Checks `file` as the entry file, with the hosts and data of the project whose entry file is `project`.
    fn check(&self, file: &Path, project: &Path, unsaved: &Unsaved) -> Checked;
}

#[derive(Default)]
pub struct Checked {
    pub diagnostics: Vec<Diagnostic>,
    pub sources: Arc<SourceMap>,
    /// The file and all that it imports.
    pub modules: Vec<PathBuf>,
}

/// The protocol's diagnostics for each file.
type Findings = BTreeMap<Uri, Vec<Value>>;

pub fn keep_checking(
    checker: &impl Checker,
    edits: &Receiver<Documents>,
    publish: impl Fn(Notification),
) {
    let mut marked = Vec::new();
    while let Ok(mut documents) = edits.recv() {
        while let Ok(newer) = edits.recv_timeout(PAUSE) {
            documents = newer;
        }
        let mut findings = check_all(checker, &documents);
        // An empty list takes earlier marks away.
        let unmarked = marked
            .drain(..)
            .chain(documents.iter().map(|document| document.uri.clone()));
        unmarked.for_each(|uri| _ = findings.entry(uri).or_default());
        for (uri, diagnostics) in findings {
            let mut params = json!({ "uri": uri, "diagnostics": diagnostics });
            if let Some(document) = documents.get(&uri) {
                params["version"] = document.version.into();
            }
            publish(Notification {
                method: "textDocument/publishDiagnostics".into(),
                params,
            });
            if !diagnostics.is_empty() {
                marked.push(uri);
            }
        }
    }
}

/// Checks each open file as a part of its project, or by itself if the project does not import it.
fn check_all(checker: &impl Checker, documents: &Documents) -> Findings {
    let mut findings = Findings::new();
    let (mut covered, unsaved) = (HashSet::new(), documents.unsaved());
    for document in documents.iter() {
        let Some(path) = document
            .path
            .as_deref()
            .filter(|path| !imports::is_standard_copy(path))
        else {
            let sources = SourceMap::default();
            let errors = document
                .add_to(&sources)
                .map(|source| kst_syntax::parse(&source).1)
                .unwrap_or_default();
            Report {
                documents,
                sources: &sources,
                document,
            }
            .add(&errors, &mut findings);
            continue;
        };
        let project = checker
            .entry_for(path)
            .map_or_else(|| path.to_owned(), |entry| real_path(&entry));
        for entry in [&project, path] {
            if covered.contains(path) || !covered.insert(entry.to_owned()) {
                continue;
            }
            let Checked {
                diagnostics,
                sources,
                modules,
            } = checker.check(entry, &project, &unsaved);
            covered.extend(modules.iter().map(|module| real_path(module)));
            Report {
                documents,
                sources: &sources,
                document,
            }
            .add(&diagnostics, &mut findings);
        }
    }
    findings
}

struct Report<'a> {
    documents: &'a Documents,
    sources: &'a SourceMap,
    /// Gets what has no place in any file.
    document: &'a Document,
}

impl Report<'_> {
    fn add(&self, diagnostics: &[Diagnostic], findings: &mut Findings) {
        for (uri, converted) in diagnostics.iter().map(|it| self.convert(it)) {
            let known = findings.entry(uri).or_default();
            if known.len() < MOST_IN_A_FILE && !known.contains(&converted) {
                known.push(converted);
            }
        }
    }

    fn convert(&self, diagnostic: &Diagnostic) -> (Uri, Value) {
        let mut places = diagnostic
            .labels
            .iter()
            .filter_map(|label| Some((self.locate(label)?, &label.text)));
        let (Location { uri, range }, label) = match places.next() {
            Some((location, label)) => (location, label.as_str()),
            None => (
                Location {
                    uri: self.document.uri.clone(),
                    range: Range::default(),
                },
                "",
            ),
        };
        let mut message = diagnostic.message.clone();
        if !message.contains(label) {
            message += &format!("\n{label}");
        }
        diagnostic
            .help
            .iter()
            .for_each(|help| message += &format!("\nhelp: {help}"));
        let related =
            places.map(|(location, text)| json!({ "location": location, "message": text }));
        let converted = json!({
            "range": range,
            "severity": if diagnostic.is_error() { SEVERITY_ERROR } else { SEVERITY_WARNING },
            "source": "kst",
            "message": message,
            "relatedInformation": Value::from_iter(related),
        });
        (uri, converted)
    }

    fn locate(&self, label: &Label) -> Option<Location> {
        let source = self.sources.get(label.span.file);
        Some(Location {
            uri: self.documents.uri_of(&source.path)?,
            range: position::range(&source, label.span.range()),
        })
    }
}

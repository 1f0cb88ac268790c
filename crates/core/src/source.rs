//! The text that users wrote, and places in it.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use super::{LoadError, decode, locked, read_at_most};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// A range of bytes in a source's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, range: Range<usize>) -> Self {
        let narrow = |offset: usize| u32::try_from(offset).unwrap_or(u32::MAX);
        Self {
            file,
            start: narrow(range.start),
            end: narrow(range.end),
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// From the start of this span to the end of a later one.
    pub fn to(self, later: Span) -> Span {
        Span {
            end: later.end,
            ..self
        }
    }
}

/// One file's text, without a byte-order mark.
#[derive(Debug)]
pub struct Source {
    pub id: FileId,
    /// As shown in errors. Paths named in the file are relative to it.
    pub path: PathBuf,
    pub text: String,
    concealed: Mutex<Vec<Range<usize>>>,
    line_starts: OnceLock<Vec<usize>>,
    printable: OnceLock<Arc<str>>,
    masked: Mutex<Option<Arc<str>>>,
}

impl Source {
    pub fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.id, range)
    }

    /// Marks text as secret: errors show stars in its place.
    pub fn conceal(&self, range: Range<usize>) {
        locked(&self.concealed).push(range);
        locked(&self.masked).take();
    }

    /// The offset at which each line starts.
    pub fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            std::iter::once(0)
                .chain(self.text.match_indices('\n').map(|(at, _)| at + 1))
                .collect()
        })
    }

    /// The line that holds `offset`, counted from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= offset)
    }

    pub fn is_concealed(&self, offset: usize) -> bool {
        locked(&self.concealed)
            .iter()
            .any(|part| part.contains(&offset))
    }

    /// [`Self::masked`] as it was at the first call, for a parser to borrow.
    pub fn printable(&self) -> &str {
        self.printable.get_or_init(|| self.masked())
    }

    /// The text without control characters and the secrets known so far, at the same offsets.
    pub fn masked(&self) -> Arc<str> {
        let mask = || {
            let mut concealed = locked(&self.concealed);
            concealed.extend(super::credentials::in_urls(&self.text));
            concealed.sort_by_key(|part| part.start);
            let mut ahead = concealed.iter().peekable();
            let mut printable = String::with_capacity(self.text.len());
            for (at, character) in self.text.char_indices() {
                while ahead.next_if(|part| part.end <= at).is_some() {}
                let stand_in = match character {
                    '\n' | '\r' => None,
                    _ if ahead.peek().is_some_and(|part| part.start <= at) => Some('*'),
                    _ => (character.is_control() && character != '\t').then_some('?'),
                };
                match stand_in {
                    Some(stand_in) => {
                        printable.extend(std::iter::repeat_n(stand_in, character.len_utf8()))
                    }
                    None => printable.push(character),
                }
            }
            printable.into()
        };
        let mut masked = locked(&self.masked);
        masked.get_or_insert_with(mask).clone()
    }
}

/// Every file read so far. Shared by all hosts' evaluations.
#[derive(Debug, Default)]
pub struct SourceMap(RwLock<Vec<Arc<Source>>>);

impl SourceMap {
    pub fn add(&self, path: impl Into<PathBuf>, mut text: String) -> Arc<Source> {
        // Where lines end in CR alone, the first comment would otherwise swallow the file.
        if !text.contains('\n') && text.contains('\r') {
            text = text.replace('\r', "\n");
        }
        let mut sources = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let id = FileId(u32::try_from(sources.len()).unwrap_or(u32::MAX));
        let source = Arc::new(Source {
            id,
            path: path.into(),
            text,
            concealed: Mutex::default(),
            line_starts: OnceLock::new(),
            printable: OnceLock::new(),
            masked: Mutex::default(),
        });
        sources.push(source.clone());
        source
    }

    /// Reads a text file of at most `limit` bytes.
    pub fn load(&self, path: &Path, limit: usize) -> Result<Arc<Source>, LoadError> {
        Ok(self.add(path, decode(read_at_most(File::open(path)?, limit)?)?))
    }

    /// The source behind an id that this map gave out.
    pub fn all(&self) -> Vec<Arc<Source>> {
        self.0
            .read()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
            .clone()
    }

    pub fn get(&self, id: FileId) -> Arc<Source> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)[id.0 as usize].clone()
    }

    /// `path:line`.
    pub fn locate(&self, span: Span) -> String {
        let source = self.get(span.file);
        format!(
            "{}:{}",
            source.path.display(),
            source.line(span.start as usize)
        )
    }
}

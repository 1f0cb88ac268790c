//! One version of a file, read once for any number of edits.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use kst_core::locked;

use super::buffer::{Buffer, Step};
use super::encoding::Encoding;
use super::outcome::Edited;
use super::setting::{self, Parsed};
use super::{
    BlockEdit, Datum, EditError, Finding, Format, Hunk, LineEdit, ReplaceEdit, SettingEdit,
};

/// Each setting that is made alone parses the file again. More than this many are made at the turn of the first.
const MOST_SETTINGS_IN_TURN: usize = 16;

#[derive(Debug, Clone)]
pub enum Edit {
    Line(LineEdit),
    Block(BlockEdit),
    Replace(ReplaceEdit),
    Setting(SettingEdit),
}

impl Edit {
    /// The file after the edit, or None if it is already as wanted.
    pub fn apply(&self, file: &[u8]) -> Result<Option<Vec<u8>>, EditError> {
        let document = Document::decode(file)?;
        let revision = document.revise(&[self]);
        let changes = matches!(
            revision.results.into_iter().next().transpose()?,
            Some(Some(_))
        );
        changes.then(|| revision.document.encode()).transpose()
    }
}

pub struct Document {
    encoding: Encoding,
    text: Arc<str>,
    buffer: Mutex<Option<Buffer>>,
    parsed: Mutex<HashMap<Format, Result<Arc<Parsed>, EditError>>>,
}

pub struct Revision {
    pub document: Document,
    /// For each edit. One that fails changes nothing.
    pub results: Vec<Edited>,
}

impl Document {
    pub fn decode(file: &[u8]) -> Result<Self, EditError> {
        let (encoding, text) = Encoding::decode(file)?;
        Ok(Self::new(encoding, text.into()))
    }

    fn new(encoding: Encoding, text: Arc<str>) -> Self {
        Self {
            encoding,
            text,
            buffer: Mutex::default(),
            parsed: Mutex::default(),
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>, EditError> {
        self.encoding.encode(&self.text)
    }

    /// As UTF-8, without a byte order mark.
    pub fn text(&self) -> Arc<[u8]> {
        self.text.clone().into()
    }

    pub fn check(&self, edit: &Edit) -> Result<Finding, EditError> {
        match edit {
            Edit::Line(edit) => self.with_buffer(|buffer| edit.check(buffer)),
            Edit::Block(edit) => self.with_buffer(|buffer| edit.check(buffer)),
            Edit::Replace(edit) => self.with_buffer(|buffer| edit.check(buffer)),
            Edit::Setting(edit) => self.parsed(edit.format)?.check(&self.text, edit),
        }
    }

    /// What the file holds each time that it has the edit's line, block or key.
    pub fn occurrences(&self, edit: &Edit) -> Result<Vec<Datum>, EditError> {
        match edit {
            Edit::Line(edit) => Ok(self.with_buffer(|buffer| edit.occurrences(buffer))),
            Edit::Block(edit) => self.with_buffer(|buffer| edit.occurrences(buffer)),
            Edit::Replace(_) => Ok(Vec::new()),
            Edit::Setting(edit) => self.parsed(edit.format)?.occurrences(&self.text, edit),
        }
    }

    fn with_buffer<T>(&self, work: impl FnOnce(&mut Buffer) -> T) -> T {
        work(locked(&self.buffer).get_or_insert_with(|| Buffer::new(&self.text)))
    }

    fn parsed(&self, format: Format) -> Result<Arc<Parsed>, EditError> {
        let parse = || Parsed::new(format, &self.text).map(Arc::new);
        locked(&self.parsed)
            .entry(format)
            .or_insert_with(parse)
            .clone()
    }

    /// Makes the edits in their order.
    pub fn revise(&self, edits: &[&Edit]) -> Revision {
        let mut settings: HashMap<Format, Vec<(usize, &SettingEdit)>> = HashMap::default();
        for (place, edit) in edits.iter().enumerate() {
            if let Edit::Setting(setting) = edit {
                settings
                    .entry(setting.format)
                    .or_default()
                    .push((place, setting));
            }
        }
        let (mut text, mut buffer) = (self.text.to_string(), None);
        let mut results = vec![Ok(None); edits.len()];
        for (place, edit) in edits.iter().enumerate() {
            match edit {
                Edit::Line(edit) => {
                    let buffer = buffer.get_or_insert_with(|| Buffer::new(&text));
                    results[place] = edit.steps(buffer).map(|steps| perform(buffer, steps));
                }
                Edit::Block(edit) => {
                    let buffer = buffer.get_or_insert_with(|| Buffer::new(&text));
                    results[place] = edit.steps(buffer).map(|steps| perform(buffer, steps));
                }
                Edit::Replace(edit) => {
                    let buffer = buffer.get_or_insert_with(|| Buffer::new(&text));
                    results[place] = edit.steps(buffer).map(|steps| perform(buffer, steps));
                }
                Edit::Setting(edit) => {
                    let due = match settings.get(&edit.format) {
                        Some(all) if all.len() <= MOST_SETTINGS_IN_TURN => vec![(place, edit)],
                        Some(_) => settings.remove(&edit.format).unwrap_or_default(),
                        None => continue,
                    };
                    let (places, due): (Vec<_>, Vec<_>) = due.into_iter().unzip();
                    text = current(text, buffer.take());
                    for (place, result) in
                        places
                            .into_iter()
                            .zip(setting::apply(edit.format, &mut text, &due))
                    {
                        results[place] = result;
                    }
                }
            }
        }
        Revision {
            document: Self::new(self.encoding.clone(), current(text, buffer).into()),
            results,
        }
    }
}

fn perform(buffer: &mut Buffer, steps: Vec<Step>) -> Option<Vec<Hunk>> {
    let mut hunks: Vec<_> = steps.into_iter().map(|step| buffer.perform(step)).collect();
    hunks.reverse();
    let (mut added, mut removed) = (0, 0);
    for hunk in &mut hunks {
        hunk.new_start = hunk.old_start + added - removed;
        added += hunk.new.lines().count();
        removed += hunk.old.lines().count();
    }
    (!hunks.is_empty()).then_some(hunks)
}

fn current(text: String, buffer: Option<Buffer>) -> String {
    buffer.map_or(text, |buffer| buffer.text(0..buffer.len()))
}

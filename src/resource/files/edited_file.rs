//! What `line`, `block` and `setting` have in common: one edit of a file that is not theirs.

use std::sync::Arc;

use regex::Regex;

use super::validate;
use crate::base::AbsPath;
use crate::catalog::Ensure;
use crate::edit::{Edit, Encoding, Placement};
use crate::host::Content;
use crate::resource::managed_file::ManagedFile;
use crate::resource::ownership::Ownership;
use crate::resource::{Attributes, Change, Claim, Decision, Diff, Invalid, Links, Resource};
use crate::schema::Schema;
use crate::value::{Type, Value};
use crate::world::{Halt, View};

const LARGEST_DIFFED: usize = 1 << 20;

pub fn path_attribute(schema: Schema) -> Schema {
    schema.required("path", Type::Path, "The file to edit. Through a symlink, the target is edited and the link stays.")
}

/// For the kinds that insert lines.
pub fn placement_attributes(schema: Schema) -> Schema {
    schema
        .optional("after", Type::String, "A regular expression: new text goes below the last line that fits.")
        .optional("above", Type::String, "A regular expression: new text goes above the first line that fits.")
        .optional("create", Type::Bool, "Creates the file if it is missing, which is otherwise an error.")
}

pub fn links(attributes: &Attributes, links: &mut Links) {
    links.by_attribute("path", Claim::Contributes, attributes.known::<AbsPath>("path"));
}

pub fn pattern(attributes: &Attributes, name: &str) -> Result<Option<Regex>, Invalid> {
    let invalid = |error: regex::Error| {
        // The last line has the reason; those before it quote the pattern, which may be a secret.
        let text = error.to_string();
        let reason = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let error = attributes.invalid(name, format!("`{name}` is not a regular expression: {reason}"));
        error.help("write it in single quotes, with a backslash before each sign that stands for itself").into()
    };
    attributes.get::<String>(name)?.map(|pattern| Regex::new(&pattern).map_err(invalid)).transpose()
}

pub fn placement(attributes: &Attributes) -> Result<Placement, Invalid> {
    Ok(Placement { after: pattern(attributes, "after")?, above: pattern(attributes, "above")? })
}

/// What becomes of a missing file when `create` is not given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Fail,
    Create,
    /// There is nothing to remove from it.
    Ignore,
}

pub struct EditedFile {
    file: ManagedFile,
    edit: Edit,
    if_missing: IfMissing,
    change: Change,
    secret: bool,
}

impl EditedFile {
    /// `subject` is the attribute that holds the text to be put in.
    pub fn build(
        attributes: &Attributes,
        edit: Edit,
        subject: &'static str,
        by_default: IfMissing,
    ) -> Result<Box<dyn Resource>, Invalid> {
        let wanted = || Change::new(subject, Value::Null, attributes.raw(subject).cloned().unwrap_or(Value::Null));
        let (if_missing, change) = match (attributes.ensure(), attributes.get("create")?) {
            (Ensure::Absent, _) => (IfMissing::Ignore, Change::removed()),
            (Ensure::Present, Some(true)) => (IfMissing::Create, wanted()),
            (Ensure::Present, Some(false)) => (IfMissing::Fail, wanted()),
            (Ensure::Present, None) => (by_default, wanted()),
        };
        let (path, validate) = (attributes.require("path")?, validate::read(attributes)?);
        let file = ManagedFile { path, ownership: Ownership::default(), validate };
        Ok(Box::new(Self { file, edit, if_missing, change, secret: attributes.is_secret(subject) }))
    }

    fn diff(&self, old: &[u8], new: &[u8]) -> Option<Diff> {
        let text = |bytes| Encoding::decode(bytes).ok().map(|(_, text)| Arc::from(text.into_bytes()));
        if old.len().max(new.len()) > LARGEST_DIFFED {
            return None;
        }
        Some(Diff { path: Some(self.file.path.clone()), old: text(old)?, new: text(new)? })
    }
}

impl Resource for EditedFile {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (path, old, mut decision) = (&self.file.path, self.file.read(view)?, Decision::default());
        if old.is_none() && self.if_missing == IfMissing::Fail {
            return Err(Halt::failed(format!("{path} does not exist; add `create = true` to make it")));
        }
        let text = old.as_deref().unwrap_or_default();
        let edited = self.edit.apply(text).map_err(|error| Halt::failed(format!("cannot edit {path}: {error}")))?;
        let Some(new) = edited else { return Ok(decision) };
        decision.change(self.change.clone().with_diff(self.diff(text, &new)));
        decision.made = self.edit.displaces_nothing(text).then(|| vec![0]);
        let mut file = self.file.clone();
        match view.resolve(path)?.target.stat {
            None if self.secret => file.ownership = Ownership::default().with_mode(0o600),
            // Changing the mode of someone else's file could lock out the program that reads it.
            Some(stat) if self.secret && stat.mode & 0o004 != 0 && self.if_missing != IfMissing::Ignore => {
                decision.warn(format!("{path} gets a secret but everyone may read it; give it a `mode` with a `file`"));
            }
            _ => {}
        }
        file.write(view, old.as_deref(), Content::bytes(new), &mut decision)?;
        Ok(decision)
    }

    fn batch_key(&self) -> Option<String> {
        Some(format!("edit {:?} {:?}", self.file.path, self.file.validate))
    }
}

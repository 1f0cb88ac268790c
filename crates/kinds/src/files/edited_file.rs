//! What `line`, `block`, `replace` and `setting` have in common: one edit of a file that is not theirs.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_edit::{Datum, Edit, Format, Placement};
use kst_host::{Command, Content, Expect, Op, Permissions};
use kst_resource::managed_file::follow;
use kst_resource::{
    Attributes, Change, Claim, Decision, FileEdit, Invalid, Links, Resource, WasDeclared,
};
use kst_world::{Failure, Halt, View};
use regex::Regex;

use super::validate;

const SECRET_MODE: u32 = 0o600;

pub fn path_attribute(schema: Schema) -> Schema {
    schema
        .required(
            "path",
            Type::Path,
            "The file to edit. Through a symlink, the target is edited and the link stays.",
        )
        .recordable()
}

/// For the kinds that insert lines.
pub fn placement_attributes(schema: Schema) -> Schema {
    schema
        .optional(
            "after",
            Type::String,
            "A regular expression: new text goes below the last line that fits.",
        )
        .optional(
            "above",
            Type::String,
            "A regular expression: new text goes above the first line that fits.",
        )
        .optional(
            "create",
            Type::Bool,
            "Creates the file if it is missing, which is otherwise an error.",
        )
}

pub fn links(attributes: &Attributes, links: &mut Links) {
    links.by_attribute(
        "path",
        Claim::Contributes,
        attributes.known::<AbsPath>("path"),
    );
}

pub fn pattern(attributes: &Attributes, name: &str) -> Result<Option<Regex>, Invalid> {
    let invalid = |error: regex::Error| {
        // The last line has the reason; those before it quote the pattern, which may be a secret.
        let text = error.to_string();
        let reason = text
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        let error = attributes.invalid(
            name,
            format!("`{name}` is not a regular expression: {reason}"),
        );
        error.help("write it in single quotes, with a backslash before each sign that stands for itself").into()
    };
    attributes
        .get::<String>(name)?
        .map(|pattern| Regex::new(&pattern).map_err(invalid))
        .transpose()
}

pub fn placement(attributes: &Attributes) -> Result<Placement, Invalid> {
    Ok(Placement {
        after: pattern(attributes, "after")?,
        above: pattern(attributes, "above")?,
    })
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
    edit: FileEdit,
    validate: Option<Command>,
    if_missing: IfMissing,
    change: Change,
    secret: bool,
    /// Of a leftover.
    was_declared: Option<WasDeclared>,
}

impl EditedFile {
    /// `subject` is the attribute that holds the text to be put in.
    pub fn build(
        attributes: &Attributes,
        edit: Edit,
        subject: &'static str,
        by_default: IfMissing,
    ) -> Result<Box<dyn Resource>, Invalid> {
        let wanted = || {
            Change::new(
                subject,
                Value::Null,
                attributes.raw(subject).cloned().unwrap_or(Value::Null),
            )
        };
        let (if_missing, change) = match (attributes.ensure(), attributes.get("create")?) {
            (Ensure::Absent, _) => (IfMissing::Ignore, Change::removed()),
            (Ensure::Present, Some(true)) => (IfMissing::Create, wanted()),
            (Ensure::Present, Some(false)) => (IfMissing::Fail, wanted()),
            (Ensure::Present, None) => (by_default, wanted()),
        };
        let edit = FileEdit {
            path: attributes.require("path")?,
            edit: Arc::new(edit),
            is_leftover: false,
        };
        let (validate, secret) = (validate::read(attributes)?, attributes.is_secret(subject));
        Ok(Box::new(Self {
            edit,
            validate,
            if_missing,
            change,
            secret,
            was_declared: None,
        }))
    }

    /// Why a prune must leave what it finds in the file.
    fn reason_to_stay(&self, found: &[Datum]) -> Option<&'static str> {
        match (&*self.edit.edit, found, &self.was_declared) {
            (_, [_, _, ..], _) => {
                Some("the file has it more than once, and kst cannot tell which one it made")
            }
            (Edit::Line(_), ..) | (_, [], _) => None,
            (_, _, None) => Some("there is no record of what kst wrote; declare it absent"),
            (edit, [found], Some(was_declared)) => {
                let is_unchanged = declarations(edit, found)
                    .iter()
                    .any(|(name, value)| was_declared(name, value));
                (!is_unchanged).then_some("it has changed since kst made it")
            }
        }
    }
}

/// The attributes with which a block or a setting would have written this.
fn declarations(edit: &Edit, found: &Datum) -> Vec<(&'static str, Value)> {
    let is_ini = matches!(edit, Edit::Setting(setting) if matches!(setting.format, Format::Ini(_)));
    match (edit, found) {
        (Edit::Block(_), Datum::Text(body)) => {
            let texts = [body.as_str(), body.strip_suffix('\n').unwrap_or(body)];
            texts.map(|text| ("content", text.into())).into()
        }
        (_, Datum::Null) => vec![("bare", Value::Bool(true))],
        (_, Datum::Text(text)) if is_ini => {
            let values = [
                Some(found.to_value()),
                text.parse().ok().map(Value::Int),
                text.parse().ok().map(Value::Bool),
            ];
            values
                .into_iter()
                .flatten()
                .map(|value| ("value", value))
                .collect()
        }
        _ => vec![("value", found.to_value())],
    }
}

impl Resource for EditedFile {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let FileEdit {
            path,
            edit,
            is_leftover,
        } = &self.edit;
        let (read, target) = (view.document(path), follow(view, path));
        let (target, (document, digest)) = (target?, read?);
        if target.stat.is_none() && self.if_missing == IfMissing::Fail {
            return Err(Failure::missing(format!(
                "{path} does not exist; add `create = true` to make it"
            ))
            .into());
        }
        let mut decision = Decision::default();
        let finding = document
            .check(edit)
            .map_err(|error| self.edit.refusal(error))?;
        decision.warnings.extend(
            finding
                .warning
                .map(|warning| format!("in {path}, {warning}")),
        );
        if !finding.changes {
            return Ok(decision);
        }
        if *is_leftover {
            let found = document
                .occurrences(edit)
                .map_err(|error| self.edit.refusal(error))?;
            decision.passed_over = self.reason_to_stay(&found);
            if decision.passed_over.is_some() {
                return Ok(decision);
            }
        }
        decision.change(
            self.change
                .clone()
                .with_diff(self.edit.diff(&document, &document)),
        );
        decision.made = finding.is_new.then(|| vec![0]);
        let mut permissions = Permissions::default();
        match &target.stat {
            None if self.secret => {
                permissions.mode = Some(SECRET_MODE);
                decision.change(Change::new(
                    "mode",
                    Value::Null,
                    format!("{SECRET_MODE:04o}"),
                ));
            }
            // Changing the mode of someone else's file could lock out the program that reads it.
            Some(stat)
                if self.secret
                    && stat.mode & 0o004 != 0
                    && self.if_missing != IfMissing::Ignore =>
            {
                decision.warn(format!(
                    "{path} gets a secret but everyone may read it; give it a `mode` with a `file`"
                ));
            }
            _ => {}
        }
        let expect = if target.stat.is_some() {
            Expect::Digest(digest)
        } else {
            Expect::Nothing
        };
        let validate = self.validate.clone();
        decision.op(Op::Write {
            path: target.path,
            content: Content::Unknown,
            permissions,
            expect,
            validate,
        });
        Ok(decision)
    }

    fn batch_key(&self) -> Option<String> {
        Some(format!("edit {:?} {:?}", self.edit.path, self.validate))
    }

    fn as_edit(&self) -> Option<&FileEdit> {
        Some(&self.edit)
    }

    fn for_pruning(&self, was_declared: Option<WasDeclared>) -> Option<Box<dyn Resource>> {
        let edit = FileEdit {
            is_leftover: true,
            ..self.edit.clone()
        };
        let (validate, change) = (self.validate.clone(), self.change.clone());
        Some(Box::new(Self {
            edit,
            validate,
            change,
            was_declared,
            ..*self
        }))
    }
}

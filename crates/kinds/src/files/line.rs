//! `line`: one line of a file.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_edit::{Edit, LineEdit, Placement};
use kst_resource::{
    Attributes, Claim, Footprint, Invalid, Kind, Links, Resource, StoredDeclaration, Thing,
};
use regex::Regex;

use super::edited_file::{self, EditedFile, IfMissing, pattern, placement};
use super::validate;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("line", "One line of a text file. Absent, it removes every line that equals `line` or fits `match`.")
        .including(edited_file::path_attribute)
        .needed("line", Type::String, "The whole line, without its ending.").recordable()
        .optional("match", Type::String, "A regular expression: `line`, if missing, replaces the last line that fits.")
        .optional(
            "only",
            Type::Bool,
            "True makes it the only line that fits `match` between `after` and `above`: others go, comments stay.",
        )
        .including(edited_file::placement_attributes)
        .including(validate::attribute)
}

/// Lines that would undo each other on every run conflict: one text both present and absent, or two for one `match`.
fn links(attributes: &Attributes, links: &mut Links) {
    edited_file::links(attributes, links);
    let public = |name| {
        if attributes.is_secret(name) {
            None
        } else {
            attributes.known::<String>(name)
        }
    };
    let (Some(path), Some(line)) = (attributes.known::<AbsPath>("path"), public("line")) else {
        return;
    };
    let ensure = attributes.ensure();
    let text = Thing::Named("line", format!("`{line}` of {path}"));
    links.holds_part(
        Some(text.clone()),
        vec![path.clone().into()],
        StoredDeclaration::removal(attributes, &["path", "line"]),
    );
    links.by_attribute("line", Claim::Shares(format!("{ensure:?}")), Some(text));
    // With `only`, one `match` may serve several regions. The plan finds those that overlap.
    let has_region = attributes.known("only") == Some(true)
        && (attributes.has("after") || attributes.has("above"));
    let pattern = if ensure == Ensure::Present && !has_region {
        public("match")
    } else {
        None
    };
    let fitting =
        pattern.map(|pattern| Thing::Named("line", format!("that fits `{pattern}` in {path}")));
    links.by_attribute("match", Claim::Shares(line), fitting);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let (pattern, placement) = (pattern(attributes, "match")?, placement(attributes)?);
    let line = attributes.get::<String>("line")?;
    if line
        .as_ref()
        .is_some_and(|line| line.contains(['\n', '\r']))
    {
        let error = attributes.invalid("line", "`line` holds a line break");
        return Err(error
            .help("use a `block` for several lines, or `trim(…)` to drop a final newline")
            .into());
    }
    let edit = match attributes.ensure() {
        Ensure::Present if attributes.get("only")? == Some(true) => {
            only(attributes, pattern, placement)?
        }
        Ensure::Present => LineEdit::Present {
            line: attributes.require("line")?,
            replaces: pattern,
            placement,
        },
        Ensure::Absent if line.is_none() && pattern.is_none() => {
            return Err(attributes
                .invalid_name("nothing says which lines to remove")
                .help("add `line` or `match`")
                .into());
        }
        Ensure::Absent => LineEdit::Absent { line, pattern },
    };
    EditedFile::build(attributes, Edit::Line(edit), "line", IfMissing::Fail)
}

fn only(
    attributes: &Attributes,
    pattern: Option<Regex>,
    placement: Placement,
) -> Result<LineEdit, Invalid> {
    let line: String = attributes.require("line")?;
    let Some(replaces) = pattern else {
        let error = attributes.invalid("only", "nothing says which lines this one is to replace");
        return Err(error.help("add `match`").into());
    };
    for (name, anchor) in [("after", &placement.after), ("above", &placement.above)] {
        if anchor.as_ref().is_some_and(|anchor| anchor.is_match(&line)) {
            let error = attributes.invalid(
                name,
                format!("`line` fits `{name}`, so it would end its own region"),
            );
            return Err(error
                .help("give a pattern that fits only the line that bounds the region")
                .into());
        }
    }
    Ok(LineEdit::Only {
        line,
        replaces,
        placement,
    })
}

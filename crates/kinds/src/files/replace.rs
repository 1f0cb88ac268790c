//! `replace`: every match of a pattern in a file.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_edit::{Edit, ReplaceEdit};
use kst_resource::{Attributes, Footprint, Invalid, Kind, Resource};
use regex::RegexBuilder;

use super::edited_file::{self, EditedFile, IfMissing, links, pattern};
use super::validate;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("replace", "Replaces every match of a pattern in a text file. It fails if a second run would change the result again.")
        .including(edited_file::path_attribute)
        .required("match", Type::String, "A regular expression. `^` and `$` fit at each line, and after `(?s)` a dot fits a line break.")
        .required("with", Type::String, "The new text. In single quotes, `${1}` stands for the first group and `$$` for a dollar sign.")
        .including(validate::attribute)
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    if attributes.ensure() == Ensure::Absent {
        let error = attributes.invalid_name("a replacement cannot be absent");
        return Err(error
            .help("to delete what matches, write `with = \"\"`")
            .into());
    }
    pattern(attributes, "match")?;
    let by_line = RegexBuilder::new(&attributes.require::<String>("match")?)
        .multi_line(true)
        .build();
    let edit = ReplaceEdit {
        pattern: by_line.map_err(|_| attributes.invalid("match", "`match` is too large"))?,
        replacement: attributes.require("with")?,
    };
    EditedFile::build(attributes, Edit::Replace(edit), "with", IfMissing::Fail)
}

//! `setting`: one key of a JSON, YAML, TOML or INI file.

use super::edited_file::{self, EditedFile, IfMissing};
use super::validate;
use crate::base::AbsPath;
use crate::catalog::Ensure;
use crate::edit::{Datum, Edit, Format, KeyPath, Segment, SettingEdit};
use crate::resource::{Attributes, Claim, Footprint, FromValue, Invalid, Kind, Links, Resource, Restatement, Thing};
use crate::schema::Schema;
use crate::value::{Type, Value};

pub const KIND: Kind = Kind { schema, links, build, footprint: Footprint::Bounded };

fn schema() -> Schema {
    let segment = Type::union([Type::String, Type::Int { min: 0, max: i64::MAX }]);
    Schema::new("setting", "One key of a file that others own. Comments, order and layout of the rest survive.")
        .including(edited_file::path_attribute)
        .optional(
            "format",
            Type::one_of(["json", "yaml", "toml", "ini"]),
            "By default, what the file's extension says.",
        )
        .required("key", Type::list(segment), "The keys that lead to it, outermost first; a number picks from a list.")
        .needed("value", Type::Any, "The value, compared by meaning. A map replaces the whole map that is there.")
        .optional("create", Type::Bool, "False makes a missing file an error. By default it is created.")
        .including(validate::attribute)
}

impl FromValue for Segment {
    fn from_value(value: &Value) -> Result<Self, String> {
        if value.as_int().is_some() {
            usize::from_value(value).map(Self::Index)
        } else {
            String::from_value(value).map(Self::Key)
        }
    }
}

impl FromValue for Datum {
    fn from_value(value: &Value) -> Result<Self, String> {
        Self::of(value).ok_or_else(|| "give strings, numbers, bools, lists and maps; put a duration in quotes".into())
    }
}

fn links(attributes: &Attributes, links: &mut Links) {
    edited_file::links(attributes, links);
    let place = attributes.known::<AbsPath>("path").zip(attributes.known("key").map(KeyPath));
    let Some((path, key)) = place.filter(|_| !attributes.is_secret("key")) else { return };
    let thing = |length| {
        Some(Thing::Named("setting", format!("`{}` of {path}", KeyPath(key.iter().take(length).cloned().collect()))))
    };
    links.by_attribute("key", Claim::Owns, thing(key.len()));
    // An item of a list cannot be absent.
    if matches!(key.last(), Some(Segment::Key(_))) {
        let above = (1..key.len().min(crate::base::limits::NESTING)).filter_map(thing).chain([path.clone().into()]);
        links.holds_part(
            thing(key.len()),
            above.collect(),
            Restatement::removal(attributes, &["path", "format", "key"]),
        );
    }
    // Whoever sets a whole map would undo this key in it.
    if attributes.ensure() == Ensure::Present {
        (1..key.len().min(crate::base::limits::NESTING))
            .for_each(|length| links.by_attribute("key", Claim::Shares(String::new()), thing(length)));
    }
}

fn format(attributes: &Attributes) -> Result<Format, Invalid> {
    let path: AbsPath = attributes.require("path")?;
    let extension = || path.as_path().extension().map(|extension| extension.to_string_lossy().to_lowercase());
    match attributes.get::<String>("format")?.or_else(extension).as_deref() {
        Some("json" | "jsonc") => Ok(Format::Json),
        Some("yaml" | "yml") => Ok(Format::Yaml),
        Some("toml") => Ok(Format::Toml),
        Some("ini") => Ok(Format::Ini),
        _ => {
            let error = attributes.invalid("path", "the file's name does not say its format");
            Err(error.help("add `format` with \"json\", \"yaml\", \"toml\" or \"ini\"").into())
        }
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let (format, key) = (format(attributes)?, KeyPath(attributes.require("key")?));
    let unfit = |name, rule: &str| attributes.invalid(name, format!("{format} cannot hold this `{name}`")).help(rule);
    format.check_key(&key).map_err(|rule| unfit("key", rule))?;
    let value = match attributes.ensure() {
        Ensure::Present => Some(attributes.require::<Datum>("value")?),
        Ensure::Absent if matches!(key.last(), Some(Segment::Index(_))) => {
            let error = attributes.invalid("key", "an item of a list cannot be absent: the next would take its place");
            return Err(error.help("set the whole list instead").into());
        }
        Ensure::Absent => None,
    };
    value.iter().try_for_each(|value| format.check_value(value)).map_err(|rule| unfit("value", rule))?;
    EditedFile::build(attributes, Edit::Setting(SettingEdit { format, key, value }), "value", IfMissing::Create)
}

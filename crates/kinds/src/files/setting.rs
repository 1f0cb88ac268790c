//! `setting`: one key of a JSON, YAML, TOML or INI file.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_edit::{Datum, Dialect, Edit, Format, KeyPath, Segment, SettingEdit};
use kst_resource::{
    Attributes, Claim, Footprint, Invalid, Kind, Links, Resource, StoredDeclaration, Thing,
};

use super::edited_file::{self, EditedFile, IfMissing};
use super::validate;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    let segment = Type::union([
        Type::String,
        Type::Int {
            min: 0,
            max: i64::MAX,
        },
    ]);
    Schema::new("setting", "One key of a file that others own. Comments, order and layout of the rest survive.")
        .including(edited_file::path_attribute)
        .optional(
            "format",
            Type::one_of(["json", "yaml", "toml", "ini"]),
            "By default, what the file's extension says.",
        ).recordable()
        .optional(
            "dialect",
            Type::one_of(Dialect::NAMED.map(|(name, _)| name)),
            "The program that reads an INI file. By default, what the file's name or the section's says.",
        ).recordable()
        .required("key", Type::list(segment), "The keys that lead to it, outermost first; a number picks from a list.").identifying().recordable()
        .optional(
            "value",
            Type::Any,
            "The value, compared by meaning; needed unless `bare`. A map replaces the whole map that is there.",
        )
        .optional("bare", Type::Bool, "True writes an INI name alone, with no `=`, in place of a `value`.")
        .optional("create", Type::Bool, "False makes a missing file an error. By default it is created.")
        .including(validate::attribute)
}

fn links(attributes: &Attributes, links: &mut Links) {
    edited_file::links(attributes, links);
    let place = attributes
        .known::<AbsPath>("path")
        .zip(attributes.known("key").map(KeyPath));
    let Some((path, key)) = place else { return };
    if attributes.is_secret("key") {
        return;
    }
    let thing = |length| {
        Some(Thing::Named(
            "setting",
            format!(
                "`{}` of {path}",
                KeyPath(key.iter().take(length).cloned().collect())
            ),
        ))
    };
    links.by_attribute("key", Claim::Owns, thing(key.len()));
    // An item of a list cannot be absent.
    if matches!(key.last(), Some(Segment::Key(_))) {
        let above = (1..key.len().min(kst_core::limits::NESTING))
            .filter_map(thing)
            .chain([path.clone().into()]);
        links.holds_part(
            thing(key.len()),
            above.collect(),
            StoredDeclaration::removal(attributes, &["path", "format", "dialect", "key"]),
        );
    }
    // Whoever sets a whole map would undo this key in it.
    if attributes.ensure() == Ensure::Present {
        (1..key.len().min(kst_core::limits::NESTING)).for_each(|length| {
            links.by_attribute("key", Claim::Shares(String::new()), thing(length))
        });
    }
}

fn format(attributes: &Attributes, key: &[Segment]) -> Result<Format, Invalid> {
    let path: AbsPath = attributes.require("path")?;
    let extension = || {
        path.as_path()
            .extension()
            .map(|extension| extension.to_string_lossy().to_lowercase())
    };
    let (format, named) = (
        attributes.get::<String>("format")?,
        attributes.get::<String>("dialect")?,
    );
    let named = Dialect::NAMED
        .into_iter()
        .find(|(name, _)| Some(*name) == named.as_deref())
        .map(|(_, named)| named);
    if named.is_some() && format.as_ref().is_some_and(|format| format != "ini") {
        let error = attributes.invalid("dialect", "only INI has dialects");
        return Err(error.help("remove `dialect` or `format`").into());
    }
    let of_section = if let [Segment::Key(section), _] = key {
        Dialect::of_section(section)
    } else {
        None
    };
    let of_file = Dialect::of_file(path.as_path());
    let ini = Format::Ini(named.or(of_file).or(of_section).unwrap_or(Dialect::Generic));
    match format.or_else(extension).as_deref() {
        _ if named.is_some() => Ok(ini),
        Some("json" | "jsonc") => Ok(Format::Json),
        Some("yaml" | "yml") => Ok(Format::Yaml),
        Some("toml") => Ok(Format::Toml),
        Some("ini") => Ok(ini),
        _ if of_file.is_some() => Ok(ini),
        _ => {
            let error = attributes.invalid("path", "the file's name does not say its format");
            Err(error
                .help("add `format` with \"json\", \"yaml\", \"toml\" or \"ini\"")
                .into())
        }
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let key = KeyPath(attributes.require("key")?);
    let (format, is_bare) = (
        format(attributes, &key)?,
        attributes.get("bare")? == Some(true),
    );
    let subject = if is_bare { "bare" } else { "value" };
    let unfit = |name, rule: &str| {
        attributes
            .invalid(name, format!("{format} cannot hold this `{name}`"))
            .help(rule)
    };
    format.check_key(&key).map_err(|rule| unfit("key", rule))?;
    let value = match attributes.ensure() {
        Ensure::Present if is_bare && attributes.has("value") => {
            return Err(attributes
                .invalid("bare", "a bare name has no `value`")
                .help("remove one of them")
                .into());
        }
        Ensure::Present if is_bare && !matches!(format, Format::Ini(_)) => {
            return Err(unfit("bare", "only INI has names without a value; give a `value`").into());
        }
        Ensure::Present if is_bare => Some(Datum::Null),
        Ensure::Present if !attributes.has("value") => {
            let error = attributes.invalid_name("this `setting` needs `value`");
            return Err(error
                .help("add `value = …`, or `bare = true` for an INI name that stands alone")
                .into());
        }
        Ensure::Present => Some(attributes.require::<Datum>("value")?),
        Ensure::Absent if matches!(key.last(), Some(Segment::Index(_))) => {
            let error = attributes.invalid(
                "key",
                "an item of a list cannot be absent: the next would take its place",
            );
            return Err(error.help("set the whole list instead").into());
        }
        Ensure::Absent => None,
    };
    value
        .iter()
        .try_for_each(|value| format.check_value(value))
        .map_err(|rule| unfit(subject, rule))?;
    EditedFile::build(
        attributes,
        Edit::Setting(SettingEdit { format, key, value }),
        subject,
        IfMissing::Create,
    )
}

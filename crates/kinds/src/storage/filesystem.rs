//! `filesystem`: a file system on a device or in a file. It never replaces data without `force`.

use std::time::Duration;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, Thing, Undo,
};
use kst_system::storage::{ChangeContents, Contents, ContentsOf, Format, Recipe};
use kst_world::{Failure, Halt, View};

use super::public::refuse_secrets;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("filesystem", "A file system or a swap area. kst makes it only on a blank device, unless you give `force`.")
        .named(Type::Path, "The block device or the image file.")
        .required("type", Type::one_of(Format::ALL.iter().map(|format| format.name)), "The type of file system.")
        .optional("label", Type::String, "Its label, by which a `mount` can name it.")
        .optional("options", Type::list(Type::String), "More arguments for `mkfs`. They apply only when it is made.")
        .optional("size", Type::String, "Creates a missing file with this size, such as `\"2G\"`. An existing one keeps its size.")
        .optional("force", Type::Bool, "True lets kst destroy data: other contents, or with `ensure = \"absent\"` the file system.")
        .field("uuid", Type::String, FieldOrigin::Host, "Its UUID.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    let device = Thing::Named("device", attributes.name().into());
    links.by_name(Claim::Owns, Some(device.clone()));
    links.by_name(Claim::Makes, attributes.path().ok());
    links.holds_for_good(Some(device), "it holds data");
    if !attributes.is_secret("label") {
        let label = attributes.known::<String>("label");
        let tag = label.map(|label| Thing::Named("device", format!("LABEL={label}")));
        links.by_attribute("label", Claim::Makes, tag);
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    refuse_secrets(attributes, &["type", "label", "options", "size"])?;
    let name: String = attributes.require("type")?;
    let format = Format::ALL.iter().find(|format| format.name == name);
    let format = format.ok_or_else(|| attributes.invalid("type", "kst cannot make this type"))?;
    let options: Vec<String> = attributes.get("options")?.unwrap_or_default();
    if options.iter().any(|option| option.contains('\0')) {
        let error = attributes.invalid("options", "an option has a NUL character");
        return Err(error.help("remove it").into());
    }
    Ok(Box::new(Filesystem {
        device: attributes.path()?,
        ensure: attributes.ensure(),
        recipe: Recipe {
            format,
            label: label(attributes, format)?,
            options,
        },
        size: size(attributes)?,
        force: attributes.get("force")?.unwrap_or(false),
        timeout: attributes.timeout(),
    }))
}

fn label(attributes: &Attributes, format: &Format) -> Result<Option<String>, Invalid> {
    let Some(label) = attributes.get::<String>("label")? else {
        return Ok(None);
    };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    let (name, longest) = (format.name, format.longest_label);
    if (1..=longest).contains(&label.len())
        && label.chars().all(is_plain)
        && !label.starts_with('-')
    {
        return Ok(Some(label));
    }
    let error = attributes.invalid("label", format!("{label:?} cannot be a label of {name}"));
    let help = format!("use up to {longest} letters, digits, `_`, `.` and `-`");
    Err(error.help(help).into())
}

fn size(attributes: &Attributes) -> Result<Option<String>, Invalid> {
    let Some(size) = attributes.get::<String>("size")? else {
        return Ok(None);
    };
    let number = size.strip_suffix(['M', 'G', 'T']).unwrap_or_default();
    // A leading zero would make it octal.
    if number.starts_with(['0', '+']) || number.parse::<u32>().is_err() {
        let error = attributes.invalid("size", format!("{size:?} is not a size"));
        let help = "write a whole number followed by `M`, `G` or `T`, such as \"512M\"";
        return Err(error.help(help).into());
    }
    if attributes.path()?.starts_with(&AbsPath::fixed("/dev")) {
        let error = attributes.invalid("size", "`size` is for a file, and this is a device");
        return Err(error.help("remove `size`").into());
    }
    Ok(Some(size))
}

struct Filesystem {
    device: AbsPath,
    ensure: Ensure,
    recipe: Recipe,
    size: Option<String>,
    force: bool,
    timeout: Option<Duration>,
}

impl Resource for Filesystem {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let contents = view.observe(ContentsOf(self.device.clone()))?;
        let mut decision = Decision::default();
        let task = match (self.ensure, contents) {
            (_, Contents::Signed { format, label, .. }) if format == self.recipe.format.name => {
                match self.ensure {
                    Ensure::Present => self.relabel(label.as_deref(), &mut decision),
                    Ensure::Absent => Some(self.remove(&mut decision)?),
                }
            }
            (Ensure::Present, contents) => Some(self.make(contents, &mut decision)?),
            (Ensure::Absent, _) => None,
        };
        if let Some(task) = task {
            decision.task(task.within(self.timeout));
        }
        Ok(decision)
    }

    fn field(&self, _uuid: &str, view: &View) -> Result<Value, Halt> {
        match view.observe(ContentsOf(self.device.clone()))? {
            Contents::Signed {
                uuid: Some(uuid), ..
            } => Ok(uuid.as_str().into()),
            _ => Err(Halt::failed(format!("{} has no UUID", self.device))),
        }
    }
}

impl Filesystem {
    fn make(&self, contents: &Contents, decision: &mut Decision) -> Result<ChangeContents, Halt> {
        let Self { device, recipe, .. } = self;
        let found = match (contents, &self.size) {
            (Contents::Missing, None) => {
                let message =
                    format!("there is no {device} on this host; to create a file, give its `size`");
                return Err(Failure::missing(message).into());
            }
            (Contents::Missing, Some(size)) => {
                self.report_creation(decision);
                return Ok(ChangeContents::make_image(device, size, recipe));
            }
            (Contents::Blank, _) => {
                self.report_creation(decision);
                return Ok(ChangeContents::make(device, recipe));
            }
            (Contents::Signed { format, .. }, _) => format.as_str(),
            (Contents::PartitionTable, _) => "a partition table",
            (Contents::UnknownData, _) => "unknown data",
        };
        if !self.force {
            return Err(Halt::failed(format!(
                "{device} holds {found}; check the device, and add `force = true` to destroy what is on it"
            )));
        }
        let change = Change::new("type", found, recipe.format.name);
        decision.change(change.because("all data on it is destroyed"));
        Ok(ChangeContents::replace(device, recipe))
    }

    fn report_creation(&self, decision: &mut Decision) {
        decision.change(Change::created());
        decision.change(Change::new("type", Value::Null, self.recipe.format.name));
    }

    fn relabel(&self, current: Option<&str>, decision: &mut Decision) -> Option<ChangeContents> {
        let (device, format) = (&self.device, self.recipe.format);
        let wanted = self.recipe.label.as_deref()?;
        if current == Some(wanted) {
            return None;
        }
        let from = current.map_or(Value::Null, Value::from);
        decision.change(Change::new("label", from, wanted));
        if let Some(current) = current {
            let undo = ChangeContents::relabel(device, format, current).command;
            let purpose = format!("give {device} its label back");
            decision.undo.push(Undo::command(purpose, undo));
        }
        Some(ChangeContents::relabel(device, format, wanted))
    }

    fn remove(&self, decision: &mut Decision) -> Result<ChangeContents, Halt> {
        let (device, format) = (&self.device, self.recipe.format);
        if !self.force {
            return Err(Halt::failed(format!(
                "{device} holds {}; add `force = true` to destroy it",
                format.name
            )));
        }
        decision.change(Change::removed().because("all data on it is destroyed"));
        Ok(match self.size {
            Some(_) => ChangeContents::remove_image(device, format),
            None => ChangeContents::erase(device, format),
        })
    }
}

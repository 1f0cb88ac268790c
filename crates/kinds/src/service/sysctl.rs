//! `sysctl`: one kernel setting, now and at every boot.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_host::Command;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, Thing, Undo,
};
use kst_system::kernel::{self, SetValue};
use kst_world::{Halt, View};

use super::kernel_module;
use super::own_file::OwnFile;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const LONGEST_KEY: usize = 200;

fn schema() -> Schema {
    Schema::new(
        "sysctl",
        "A kernel setting, made now and saved in /etc/sysctl.d. An absent one is no longer saved; the kernel keeps its \
         value until the next boot.",
    )
    .named(Type::String, "The key, such as `net.ipv4.ip_forward`; with slashes if a part of it has a dot.")
    .needed(
        "value",
        Type::union([Type::String, Type::INT]),
        "The value, as the kernel prints it. Spacing does not count.",
    )
}

/// The path of a setting below /proc/sys.
#[derive(PartialEq)]
struct Key(String);

impl Key {
    /// As in sysctl.d, the first separator decides which of `.` and `/` separates.
    fn parse(name: &str) -> Option<Self> {
        let is_dotted = name.chars().find(|letter| "./".contains(*letter))? == '.';
        let path = if is_dotted {
            swap_separators(name)
        } else {
            name.to_owned()
        };
        let is_plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "_-.:@+".contains(letter))
        };
        (name.len() <= LONGEST_KEY && !name.starts_with('-') && path.split('/').all(is_plain))
            .then_some(Self(path))
    }

    fn dotted(&self) -> String {
        swap_separators(&self.0)
    }

    fn live_path(&self) -> AbsPath {
        AbsPath::fixed(kernel::SETTINGS).join(&self.0)
    }

    /// Sorts after the numbered files of packages, so that it wins.
    fn saved_path(&self) -> AbsPath {
        AbsPath::fixed("/etc/sysctl.d")
            .join(format!("zz-kst-{}.conf", self.dotted().replace('/', ",")))
    }
}

fn swap_separators(key: &str) -> String {
    key.split('.')
        .map(|part| part.replace('/', "."))
        .collect::<Vec<_>>()
        .join("/")
}

fn links(attributes: &Attributes, links: &mut Links) {
    let key = Key::parse(attributes.name());
    links.by_name(
        Claim::Owns,
        key.as_ref()
            .map(|key| Thing::Named("kernel setting", key.dotted())),
    );
    links.by_name(Claim::Owns, key.map(|key| key.saved_path()));
    links.by_name(Claim::Uses, kernel_module::all_modules());
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let key = Key::parse(attributes.name()).ok_or_else(|| {
        let error = attributes.invalid_name(format!(
            "{:?} is not the key of a kernel setting",
            attributes.name()
        ));
        error.help("give one whole key, such as `net.ipv4.ip_forward`, without wildcards")
    })?;
    let saved = OwnFile::new("saved", key.saved_path()).private_if(attributes.is_secret("value"));
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(Sysctl {
            key,
            value: None,
            saved,
        }));
    }
    let value = match attributes.require("value")? {
        Value::Int(number) => number.to_string(),
        _ => attributes.require::<String>("value")?.trim().to_owned(),
    };
    if value.contains(['\n', '\r', '\0']) {
        let error = attributes.invalid("value", "`value` has several lines");
        return Err(error.help("separate its fields by spaces").into());
    }
    Ok(Box::new(Sysctl {
        key,
        value: Some(value),
        saved,
    }))
}

struct Sysctl {
    key: Key,
    /// None to remove it.
    value: Option<String>,
    saved: OwnFile,
}

impl Resource for Sysctl {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (mut decision, mut saving) = (Decision::default(), Decision::default());
        let Some(value) = &self.value else {
            if self.saved.file.remove(view, &mut decision)? {
                decision.change(Change::removed());
            }
            return Ok(decision);
        };
        let (key, path) = (self.key.dotted(), self.key.live_path());
        let saved = self
            .saved
            .set(view, Some(&format!("{key} = {value}\n")), &mut saving);
        let (live, was_saved, overriding_value) = (
            view.read(&path),
            view.exists(&self.saved.file.path),
            self.overriding_value(view),
        );
        saved?;
        let Some(live) = live? else {
            return Err(
                match view.expects(|planned| planned.topic(kernel::MODULES)) {
                    true => Halt::Unknown(format!(
                        "{key} may come with a module that is loaded earlier in this run"
                    )),
                    false => Halt::failed(format!(
                        "this kernel has no setting {key}; if a module brings it, declare that `kernel_module`"
                    )),
                },
            );
        };
        if !was_saved? {
            decision.change(Change::created());
        }
        let live = kernel::spaced(&String::from_utf8_lossy(&live));
        // The kernel has its say first, so that a value which it refuses is never saved.
        if live != kernel::spaced(value) {
            decision.undo.push(Undo::command(
                format!("set {key} back"),
                write_back(&path, &live),
            ));
            decision.change(Change::new("value", live, value.as_str()));
            decision.task(SetValue {
                path,
                value: value.clone(),
            });
        }
        decision.changes.extend(saving.changes);
        decision.actions.extend(saving.actions);
        if overriding_value?
            .is_some_and(|overriding_value| overriding_value != kernel::spaced(value))
        {
            decision.warn(format!(
                "/etc/sysctl.conf gives {key} another value, which `sysctl --system` would prefer"
            ));
        }
        Ok(decision)
    }
}

/// The value may be a key, so it is in no argument.
fn write_back(path: &AbsPath, value: &str) -> Command {
    let script = r#"printf '%s\n' "$KST_VALUE" >"$1""#;
    Command::tool(["sh", "-c", script, "sh", &path.to_string()]).env("KST_VALUE", value)
}

impl Sysctl {
    /// The value in /etc/sysctl.conf, which procps reads after all of /etc/sysctl.d.
    fn overriding_value(&self, view: &View) -> Result<Option<String>, Halt> {
        let bytes = view
            .read(&AbsPath::fixed("/etc/sysctl.conf"))?
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let mut settings = text.lines().rev().filter_map(|line| line.split_once('='));
        let found = settings.find(|(key, _)| {
            Key::parse(key.trim().trim_start_matches('-')).as_ref() == Some(&self.key)
        });
        Ok(found.map(|(_, value)| kernel::spaced(value)))
    }
}

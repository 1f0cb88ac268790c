//! `kernel_module`: a module that is loaded now and at every boot, with its parameters.

use std::time::Duration;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource, Thing,
};
use kst_system::kernel::{self, Direction, Modprobe, Module, ModuleOf, SetValue};
use kst_world::{Halt, View};

use super::own_file::OwnFile;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const LONGEST_NAME: usize = 55;

fn schema() -> Schema {
    let parameter = Type::union([Type::String, Type::INT, Type::Bool]);
    Schema::new(
        "kernel_module",
        "A kernel module, loaded now and listed in /etc/modules-load.d. An absent one is unloaded and unlisted.",
    )
    .named(Type::String, "The module, such as `br_netfilter`. Dashes and underscores are the same.")
    .optional(
        "value",
        Type::union([Type::String, Type::map(parameter)]),
        "Its parameters, as `\"name=value …\"` or a map: saved in /etc/modprobe.d, and set now where the kernel allows.",
    )
}

/// What every kernel setting waits for, since it may come with a module.
pub fn all_modules() -> Option<Thing> {
    Some(Thing::Named("the kernel's", "modules".into()))
}

fn is_name(name: &str) -> bool {
    let is_plain = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    is_plain && (1..=LONGEST_NAME).contains(&name.len()) && !name.starts_with('-')
}

fn module_name(attributes: &Attributes) -> Option<String> {
    is_name(attributes.name()).then(|| attributes.name().replace('-', "_"))
}

/// The file that lists it for loading, and the one with its parameters.
fn paths(name: &str) -> [AbsPath; 2] {
    ["/etc/modules-load.d", "/etc/modprobe.d"]
        .map(|directory| AbsPath::fixed(directory).join(format!("kst-{name}.conf")))
}

fn links(attributes: &Attributes, links: &mut Links) {
    let Some(name) = module_name(attributes) else {
        return;
    };
    links.by_name(Claim::Contributes, all_modules());
    paths(&name)
        .into_iter()
        .for_each(|path| links.by_name(Claim::Owns, Some(path)));
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let name = module_name(attributes).ok_or_else(|| {
        let error = attributes.invalid_name(format!(
            "{:?} is not the name of a kernel module",
            attributes.name()
        ));
        error.help(
            "give it as `lsmod` shows it: letters, digits, `_` and `-`, with no path and no `.ko`",
        )
    })?;
    let parameters = attributes.get::<Value>("value")?.map(|value| {
        parameters(&value).ok_or_else(|| {
            let error = attributes.invalid("value", "`value` is not a list of module parameters");
            error.help("write `\"name=value other=value\"` or a map; a value has no quotes, backslash or line break")
        })
    });
    let (ensure, timeout) = (attributes.ensure(), attributes.timeout());
    let [listing, options] = paths(&name);
    let listing = OwnFile::new("saved", listing);
    let options = OwnFile::new("value", options).private_if(attributes.is_secret("value"));
    Ok(Box::new(KernelModule {
        name,
        ensure,
        parameters: parameters.transpose()?,
        listing,
        options,
        timeout,
    }))
}

struct Parameter {
    name: String,
    value: String,
}

fn parameters(given: &Value) -> Option<Vec<Parameter>> {
    let parameter = |name: &str, value: String| {
        let is_plain =
            !value.contains(|letter: char| letter.is_control() || "\"\\".contains(letter));
        (is_name(name) && is_plain).then(|| Parameter {
            name: name.replace('-', "_"),
            value,
        })
    };
    let text = |value: &Value| match value.exposed() {
        Value::Int(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(u8::from(*truth).to_string()),
        other => other.as_str().map(String::from),
    };
    match given.as_map() {
        Some(entries) => entries
            .iter()
            .map(|(name, value)| parameter(name, text(value)?))
            .collect(),
        None => {
            let pairs = given
                .as_str()?
                .split_whitespace()
                .map(|word| word.split_once('='));
            pairs
                .map(|pair| pair.and_then(|(name, value)| parameter(name, value.to_owned())))
                .collect()
        }
    }
}

impl Parameter {
    /// The kernel prints numbers in decimal and switches as `Y` and `N`, however they were given.
    fn is(&self, live: &str) -> bool {
        let meaning = |text: &str| match text {
            "Y" | "y" => Some(1),
            "N" | "n" => Some(0),
            _ => text.strip_prefix("0x").map_or_else(
                || text.parse().ok(),
                |hex| i128::from_str_radix(hex, 16).ok(),
            ),
        };
        live == self.value || meaning(live).is_some_and(|live| Some(live) == meaning(&self.value))
    }

    fn option(&self) -> String {
        let Self { name, value } = self;
        if value.contains(' ') {
            format!("{name}=\"{value}\"")
        } else {
            format!("{name}={value}")
        }
    }
}

struct KernelModule {
    name: String,
    ensure: Ensure,
    parameters: Option<Vec<Parameter>>,
    listing: OwnFile,
    options: OwnFile,
    timeout: Option<Duration>,
}

/// How the module stands in the running kernel. A loaded one has a directory in /sys/module.
enum Presence {
    Loaded(AbsPath),
    BuiltIn(AbsPath),
    Loadable,
    Unknown,
}

impl Resource for KernelModule {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        match self.ensure {
            Ensure::Present => self.load(view),
            Ensure::Absent => self.unload(view),
        }
    }
}

impl KernelModule {
    fn presence(&self, view: &View) -> Result<Presence, Halt> {
        let seen = |name: &str| -> Result<_, Halt> {
            let directory = kernel::module_directory(name);
            let (exists, was_loaded) = (
                view.exists(&directory),
                view.exists(&directory.join("initstate")),
            );
            Ok(match (exists?, was_loaded?) {
                (_, true) => Some(Presence::Loaded(directory)),
                (true, false) => Some(Presence::BuiltIn(directory)),
                (false, false) => None,
            })
        };
        if let Some(presence) = seen(&self.name)? {
            return Ok(presence);
        }
        Ok(match view.observe(ModuleOf(self.name.clone()))? {
            Module::BuiltIn => Presence::BuiltIn(kernel::module_directory(&self.name)),
            // The name may be an alias.
            Module::Loadable { name, .. } => seen(name)?.unwrap_or(Presence::Loadable),
            Module::Unknown => Presence::Unknown,
        })
    }

    fn load(&self, view: &View) -> Result<Decision, Halt> {
        let Self {
            name,
            listing,
            options,
            ..
        } = self;
        let (mut decision, mut saving) = (Decision::default(), Decision::default());
        let listed = listing.set(view, Some(&format!("{name}\n")), &mut saving);
        let configured = self.parameters.as_ref().map(|parameters| {
            let words: Vec<_> = parameters.iter().map(Parameter::option).collect();
            let line = (!words.is_empty()).then(|| format!("options {name} {}\n", words.join(" ")));
            options.set(view, line.as_deref(), &mut decision)
        });
        let (presence, was_listed) = (self.presence(view), view.exists(&listing.file.path));
        listed?;
        configured.transpose()?;
        if !was_listed? {
            decision.changes.insert(0, Change::created());
        }
        match presence? {
            Presence::Loaded(directory) | Presence::BuiltIn(directory) => {
                self.set_parameters(view, &directory, &mut decision)?
            }
            Presence::Loadable => {
                if view.expects(|planned| planned.thing(kernel::MODULES, name)) {
                    view.doubt();
                }
                let brings = match view.observe(ModuleOf(name.clone()))? {
                    Module::Loadable { needs, .. } => needs.clone(),
                    _ => Vec::new(),
                };
                decision.change(Change::new("loaded", false, true));
                decision.task(Modprobe {
                    name: name.clone(),
                    direction: Direction::Load,
                    brings,
                    timeout: self.timeout,
                });
            }
            Presence::Unknown => {
                return Err(Halt::failed(format!(
                    "the running kernel has no module {name}; require the package that has it"
                )));
            }
        }
        // Listed last, so that a module which does not load cannot trouble the next boot.
        decision.changes.extend(saving.changes);
        decision.actions.extend(saving.actions);
        Ok(decision)
    }

    fn set_parameters(
        &self,
        view: &View,
        directory: &AbsPath,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let look = |parameter: &Parameter| {
            let path = directory.join("parameters").join(&parameter.name);
            (view.read(&path), view.entry(&path), path)
        };
        let seen: Vec<_> = self
            .parameters
            .iter()
            .flatten()
            .map(|parameter| (parameter, look(parameter)))
            .collect();
        for (parameter, (live, entry, path)) in seen {
            // The kernel does not show every parameter.
            let Some(mode) = entry?
                .stat
                .map(|stat| stat.mode)
                .filter(|mode| mode & 0o400 != 0)
            else {
                continue;
            };
            let live = kernel::spaced(&String::from_utf8_lossy(&live?.unwrap_or_default()));
            if parameter.is(&live) {
                continue;
            }
            if mode & 0o200 == 0 {
                decision.warn(format!(
                    "`{}` keeps its old value until {} is loaded again",
                    parameter.name, self.name
                ));
                continue;
            }
            let now = Parameter {
                name: parameter.name.clone(),
                value: live,
            };
            decision.change(Change::new("value", now.option(), parameter.option()));
            decision.task(SetValue {
                path,
                value: parameter.value.clone(),
            });
        }
        Ok(())
    }

    fn unload(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let removed =
            [&self.listing, &self.options].map(|own| own.file.remove(view, &mut decision));
        let presence = self.presence(view);
        let mut was_there = removed
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?
            .contains(&true);
        match presence? {
            Presence::Loaded(_) => {
                let (name, timeout) = (self.name.clone(), self.timeout);
                decision.task(Modprobe {
                    name,
                    direction: Direction::Unload,
                    brings: Vec::new(),
                    timeout,
                });
                was_there = true;
            }
            Presence::BuiltIn(_) => decision.warn(format!(
                "{} is built into the kernel, so it stays",
                self.name
            )),
            Presence::Loadable | Presence::Unknown => {}
        }
        decision.changes.extend(was_there.then(Change::removed));
        Ok(decision)
    }
}

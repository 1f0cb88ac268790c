//! The kinds that are defined in the language: observe, compare, and then apply or remove.

mod definition;
mod undo;

use kst_core::catalog::Ensure;
use kst_core::schema::{Role, Schema};
use kst_core::value::{Map, Type, Value};
use kst_core::{AbsPath, Diagnostic};
use kst_host::Command;
use kst_resource::{
    Attributes, Change, DEFINED, Decision, Footprint, Invalid, Kind, Links, Resource, Thing,
};
use kst_system::commands::{PrintedBy, RunPart};
use kst_world::{Halt, Touched, View};

use crate::software::command;
use definition::Definition;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

/// Of what a host has on record. A use in the states has the schema of its own kind.
fn schema() -> Schema {
    Schema::new(DEFINED, "A use of a kind that is defined in the language.")
        .in_role(Role::Defined)
        .required("definition", Type::Any, "The kind's parts.")
        .recordable()
        .required("arguments", Type::Any, "Those of this use.")
        .recordable()
        .optional(
            "compared",
            Type::list(Type::String),
            "The parameters to compare, even if they are null.",
        )
        .recordable()
}

fn links(attributes: &Attributes, links: &mut Links) {
    let Ok(definition) = Definition::read(attributes) else {
        return;
    };
    _ = definition.with_part("observe", &[], |observe| {
        command::links(observe, links);
        Ok(())
    });
    // Without the alias of its import, which can change while the thing stays declared.
    let kind = attributes.id().kind.rsplit('.').next().unwrap_or_default();
    let thing = Some(Thing::Named(
        "use of",
        format!("{kind} {}", attributes.name()),
    ));
    match definition.stored_removal() {
        Some(removal) if !removal.holds_secret => links.holds(thing, Some(removal.declaration)),
        Some(_) => links.holds_for_good(thing, "its removal takes a secret"),
        None => links.holds_for_good(thing, "its removal cannot be put on record"),
    }
}

fn action(ensure: Ensure) -> &'static str {
    if ensure == Ensure::Present {
        "apply"
    } else {
        "remove"
    }
}

fn touches(part: &Attributes) -> Result<Option<Vec<AbsPath>>, Invalid> {
    part.get("touches")
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let definition = Definition::read(attributes)?;
    let observe = definition.with_part("observe", &[], command::read_look);
    // As much of it as needs no observation is checked before any host is touched.
    for part in [
        definition
            .with_part(action(attributes.ensure()), &[], command::read)
            .map(drop),
        definition.with_part("touches", &[], touches).map(drop),
    ] {
        if let Err(Invalid::Error(error)) = part {
            return Err(error.into());
        }
    }
    let observe = observe?;
    if definition.arguments.values().any(Value::holds_unknown) {
        return Err(Invalid::Later);
    }
    let is_stored = attributes.declaration().schema.parts.is_none();
    Ok(Box::new(Defined {
        observe,
        compared: if is_stored {
            attributes.get("compared")?
        } else {
            None
        },
        definition,
    }))
}

struct Defined {
    definition: Definition,
    observe: Command,
    /// None compares every argument that is given.
    compared: Option<Vec<String>>,
}

fn mistake(part: &str, error: &Diagnostic) -> Halt {
    let help = error
        .help
        .as_ref()
        .map(|help| format!("; {help}"))
        .unwrap_or_default();
    Halt::failed(format!(
        "`{part}` cannot be computed from what `observe` printed: {}{help}",
        error.message
    ))
}

impl Defined {
    /// `stdout` and `current`.
    fn observe(&self, view: &View) -> Result<(Value, Value), Halt> {
        let observed = view
            .observe(PrintedBy(self.observe.clone()))
            .and_then(|stdout| {
                let stdout = Value::String(stdout.clone());
                let current = self
                    .definition
                    .compute("current", &[("stdout", &stdout)])
                    .map_err(|error| mistake("current", &error))?;
                match current.exposed() {
                    Value::Null | Value::Map(_) => Ok((stdout, current)),
                    other => Err(Halt::failed(format!(
                        "`current` must be a map or null, and is {}",
                        other.shapes()
                    ))),
                }
            });
        // Any change may be what it is missing.
        if matches!(observed, Err(Halt::Failed(_))) && view.expects(Touched::anything) {
            view.doubt();
        }
        observed
    }

    /// Each parameter that differs, with what it is and what it should be.
    fn differences<'a>(&'a self, current: &'a Map) -> Vec<(&'a str, &'a Value, &'a Value)> {
        let arguments = &self.definition.arguments;
        let names: Vec<&str> = match &self.compared {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => arguments.keys().map(|name| &**name).collect(),
        };
        let sides = names.into_iter().filter_map(|name| {
            Some((
                name,
                current.get(name)?,
                arguments.get(name).unwrap_or(&Value::Null),
            ))
        });
        sides
            .filter(|(_, is, should)| !kst_eval::equal(is, should))
            .collect()
    }
}

impl Resource for Defined {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (definition, mut decision) = (&self.definition, Decision::default());
        let (stdout, current) = self.observe(view)?;
        let ensure = definition.declaration.ensure;
        match (ensure, current.as_map()) {
            (Ensure::Absent, None) => return Ok(decision),
            (Ensure::Absent, Some(current)) => {
                decision.change(Change::removed());
                decision.undo = undo::of_removal(definition, &stdout, current);
            }
            (Ensure::Present, None) => {
                // Not certain, since `current` may be null for want of something that a pending change brings.
                decision.change(Change::created());
                let given = definition.arguments.iter();
                decision.changes.extend(
                    given.map(|(name, value)| Change::new(&**name, Value::Null, value.clone())),
                );
                decision.undo = undo::of_creation(definition);
            }
            (Ensure::Present, Some(found)) => {
                let differences = self.differences(found);
                if differences.is_empty() {
                    return Ok(decision);
                }
                for &(name, is, should) in &differences {
                    decision.change(Change::new(
                        name,
                        is.clone().with_secrecy_of(&current),
                        should.clone(),
                    ));
                }
                let names: Vec<_> = differences.iter().map(|(name, ..)| *name).collect();
                decision.undo = undo::of_update(definition, &stdout, found, &names);
            }
        }
        let name = action(ensure);
        let observed = [("stdout", &stdout), ("current", &current)];
        let halt = |part, invalid| match invalid {
            Invalid::Error(error) => mistake(part, &error),
            Invalid::Later => Halt::Unknown(format!("`{part}` is known after converge")),
        };
        decision.task(RunPart {
            name,
            command: definition
                .with_part(name, &observed, command::read)
                .map_err(|it| halt(name, it))?,
            touches: definition
                .with_part("touches", &observed, touches)
                .map_err(|it| halt("touches", it))?,
        });
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        let id = &self.definition.declaration.id;
        let (_, current) = self.observe(view)?;
        let Some(found) = current
            .as_map()
            .filter(|found| self.differences(found).is_empty())
        else {
            return Err(Halt::Unknown(format!("{id} is known after converge")));
        };
        match found.get(name) {
            Some(value) => Ok(value.clone().with_secrecy_of(&current)),
            None => {
                let known: Vec<_> = found.keys().map(|key| &**key).collect();
                Err(Halt::failed(format!(
                    "{id} has no field `{name}`; its fields are {}",
                    known.join(", ")
                )))
            }
        }
    }
}

//! A kind's parts with the arguments of one use, from the states or from a host's records.

use std::sync::Arc;

use kst_core::catalog::{Attribute, Declaration, Ensure};
use kst_core::value::{FieldRef, Map, Type, Value};
use kst_core::{Diagnostic, HostName, intern};
use kst_data::json;
use kst_eval::stored;
use kst_resource::{Attributes, Invalid, StoredDeclaration};

/// What it takes to find a thing and to remove it.
const REMOVAL: &[&str] = &["observe", "current", "remove", "touches"];
const APPLICATION: &[&str] = &["observe", "current", "apply", "touches"];

#[derive(Clone)]
pub struct Definition {
    /// Without attributes.
    pub declaration: Declaration,
    host: HostName,
    parts: Map,
    /// None is null.
    pub arguments: Map,
}

/// A form for a host's records.
pub struct Stored {
    pub declaration: StoredDeclaration,
    pub holds_secret: bool,
}

impl Definition {
    /// Arguments may be unknown.
    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let given = attributes.declaration();
        let decoded = |name| {
            let value = attributes
                .raw(name)
                .and_then(|value| stored::decode(value, given.span));
            let damaged = || attributes.invalid_name("its record is damaged");
            value
                .as_ref()
                .and_then(Value::as_map)
                .cloned()
                .ok_or_else(damaged)
        };
        let (parts, arguments) = match &given.schema.parts {
            Some(parts) => {
                let own = given
                    .attributes
                    .iter()
                    .filter(|it| !matches!(it.name, "run_on" | "(secrets)"));
                (
                    parts.clone(),
                    own.map(|it| (it.name.into(), it.value.clone())).collect(),
                )
            }
            None => (decoded("definition")?, decoded("arguments")?),
        };
        let declaration = Declaration {
            id: given.id.clone(),
            ensure: given.ensure,
            timeout: given.timeout,
            ..Declaration::bare(&given.schema, "", given.span)
        };
        Ok(Self {
            declaration,
            host: attributes.host().clone(),
            parts,
            arguments,
        })
    }

    /// A part that is left out is null. `observed` has `stdout` and `current`, as far as they are known.
    pub fn compute(&self, part: &str, observed: &[(&str, &Value)]) -> Result<Value, Diagnostic> {
        let input = |wanted: &FieldRef| match &*wanted.field {
            "name" => Value::String(self.declaration.id.name.clone()),
            "ensure" => self.declaration.ensure.as_str().into(),
            name @ ("stdout" | "current") => {
                let found = observed.iter().find(|(own, _)| *own == name);
                found.map_or_else(|| Value::unknown(Type::Any), |(_, value)| (*value).clone())
            }
            name => self.arguments.get(name).cloned().unwrap_or(Value::Null),
        };
        self.parts
            .get(part)
            .map_or(Ok(Value::Null), |part| part.resolve(&input))
    }

    /// Has `read` take the entries of a part, such as `command` and `stdin`, as attributes.
    pub fn with_part<T>(
        &self,
        part: &str,
        observed: &[(&str, &Value)],
        read: impl FnOnce(&Attributes) -> Result<T, Invalid>,
    ) -> Result<T, Invalid> {
        let value = self.compute(part, observed)?;
        let entries = match value.exposed() {
            Value::Unknown(_) => return Err(Invalid::Later),
            Value::Map(entries) => entries
                .iter()
                .map(|(name, it)| (intern(name), it.clone().with_secrecy_of(&value)))
                .collect(),
            _ => vec![(intern(part), value.clone())],
        };
        let span = self.declaration.span;
        let given = entries
            .into_iter()
            .filter(|(_, value)| *value.exposed() != Value::Null);
        let attributes = given
            .map(|(name, value)| Attribute { name, value, span })
            .collect();
        read(&Attributes::new(
            &Declaration {
                attributes,
                ..self.declaration.clone()
            },
            &self.host,
        ))
    }

    /// The names that these parts read.
    pub fn inputs(&self, parts: &[&str]) -> Vec<Arc<str>> {
        let values = parts.iter().filter_map(|part| self.parts.get(*part));
        values
            .flat_map(Value::awaited_fields)
            .map(|it| it.field)
            .collect()
    }

    /// The same use, less the secret arguments that none of these parts reads.
    pub fn without_secrets(&self, except_for: &[&str]) -> Self {
        let (mut other, needed) = (self.clone(), self.inputs(except_for));
        other
            .arguments
            .retain(|name, value| !value.holds_secret() || needed.contains(name));
        other
    }

    /// With no more arguments than its removal reads. None if the kind has no `remove`, or as for [`Self::stored`].
    pub fn stored_removal(&self) -> Option<Stored> {
        self.parts.get("remove")?;
        let (mut other, needed) = (
            self.without_secrets(&["observe", "remove"]),
            self.inputs(REMOVAL),
        );
        other.arguments.retain(|name, _| needed.contains(name));
        other.stored(Ensure::Absent)
    }

    /// None if a part or an argument has no stored form.
    pub fn stored(&self, ensure: Ensure) -> Option<Stored> {
        let absent = ensure == Ensure::Absent;
        let mut parts = self.parts.clone();
        parts.retain(|name, _| if absent { REMOVAL } else { APPLICATION }.contains(&&**name));
        let (parts, arguments) = (
            stored::encode(&parts.into())?,
            stored::encode(&self.arguments.clone().into())?,
        );
        let id = &self.declaration.id;
        let declaration = StoredDeclaration {
            absent,
            ..StoredDeclaration::present(&id.kind, &id.name)
        }
        .with("definition", json::to_serde(&parts).ok()?)
        .with("arguments", json::to_serde(&arguments).ok()?);
        Some(Stored {
            declaration,
            holds_secret: parts.holds_secret() || arguments.holds_secret(),
        })
    }
}

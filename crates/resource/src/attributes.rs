//! Typed access to a declaration's attributes.

use std::time::Duration;

use kst_core::catalog::{Declaration, Ensure, Relation};
use kst_core::value::{Map, Value};
use kst_core::{AbsPath, Diagnostic, HostName, ResourceId, Span};

use crate::FromValue;

/// Why a resource cannot be built.
#[derive(Debug)]
pub enum Invalid {
    /// An attribute is not known yet. Building is tried again when it is, so read such attributes last.
    Later,
    Error(Diagnostic),
}

impl From<Diagnostic> for Invalid {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Error(diagnostic)
    }
}

/// An attribute that a kind can plan with although it is not known yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Later<T> {
    Known(T),
    Unknown,
}

/// The values have passed the schema's types. Secrets read as plain values: the engine keeps them out of output.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    declaration: &'a Declaration,
    host: &'a HostName,
    /// The attribute whose entries stand in for the attributes.
    within: Option<(&'a str, &'a Map)>,
}

impl<'a> Attributes<'a> {
    pub fn new(declaration: &'a Declaration, host: &'a HostName) -> Self {
        Self {
            declaration,
            host,
            within: None,
        }
    }

    pub fn id(&self) -> &'a ResourceId {
        &self.declaration.id
    }

    pub fn declaration(&self) -> &'a Declaration {
        self.declaration
    }

    pub fn name(&self) -> &'a str {
        &self.declaration.id.name
    }

    /// The name of a kind that is named by a path.
    pub fn path(&self) -> Result<AbsPath, Invalid> {
        AbsPath::new(self.name()).map_err(|error| self.invalid_name(error.to_string()).into())
    }

    pub fn host(&self) -> &'a HostName {
        self.host
    }

    pub fn ensure(&self) -> Ensure {
        self.declaration.ensure
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.declaration.timeout
    }

    /// Whether `run_before` limits when the resource acts.
    pub fn runs_before(&self) -> bool {
        self.declaration
            .edges
            .iter()
            .any(|edge| edge.relation == Relation::RunBefore)
    }

    /// As given, with secrets and unknown values in it.
    pub fn raw(&self, name: &str) -> Option<&'a Value> {
        match self.within {
            Some((_, entries)) => entries
                .get(name)
                .filter(|value| !matches!(value, Value::Null)),
            None => self
                .declaration
                .attribute(name)
                .map(|attribute| &attribute.value),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.raw(name).is_some()
    }

    pub fn is_secret(&self, name: &str) -> bool {
        self.raw(name).is_some_and(Value::holds_secret)
    }

    /// Whether any attribute does.
    pub fn holds_secret(&self) -> bool {
        self.declaration.holds_secret()
    }

    pub fn get<T: FromValue>(&self, name: &str) -> Result<Option<T>, Invalid> {
        match self.later(name)? {
            Some(Later::Known(value)) => Ok(Some(value)),
            Some(Later::Unknown) => Err(Invalid::Later),
            None => Ok(None),
        }
    }

    pub fn require<T: FromValue>(&self, name: &str) -> Result<T, Invalid> {
        let missing = || {
            self.invalid(name, format!("`{name}` is missing"))
                .help(format!("add `{name} = …`"))
                .into()
        };
        self.get(name)?.ok_or_else(missing)
    }

    pub fn later<T: FromValue>(&self, name: &str) -> Result<Option<Later<T>>, Invalid> {
        let Some(value) = self.raw(name) else {
            return Ok(None);
        };
        if value.holds_unknown() {
            return Ok(Some(Later::Unknown));
        }
        match T::from_value(value.exposed()) {
            Ok(value) => Ok(Some(Later::Known(value))),
            Err(fix) => Err(self
                .invalid(name, format!("`{name}` has a value that it cannot take"))
                .help(fix)
                .into()),
        }
    }

    /// The value if it is given, known and valid: for [`super::Kind::links`], which reports nothing.
    pub fn known<T: FromValue>(&self, name: &str) -> Option<T> {
        self.get(name).ok().flatten()
    }

    /// The entries of a map, read as if they were attributes.
    pub fn nested(&self, name: &'a str) -> Result<Option<Attributes<'a>>, Invalid> {
        match self.raw(name).map(Value::exposed) {
            Some(Value::Map(entries)) => Ok(Some(Self {
                within: Some((self.within.map_or(name, |(outer, _)| outer), entries)),
                ..*self
            })),
            Some(Value::Unknown(_)) => Err(Invalid::Later),
            Some(_) => Err(self
                .invalid(name, format!("`{name}` must be a map"))
                .help("write it as `{ key = value }`")
                .into()),
            None => Ok(None),
        }
    }

    /// The same for each map in a list.
    pub fn nested_list(&self, name: &'a str) -> Result<Vec<Attributes<'a>>, Invalid> {
        let Some(given) = self.raw(name) else {
            return Ok(Vec::new());
        };
        let nested = |item: &'a Value| {
            Ok(Self {
                within: Some((name, item.exposed().as_map().ok_or(Invalid::Later)?)),
                ..*self
            })
        };
        let items = given.exposed().as_list().ok_or(Invalid::Later)?;
        items.iter().map(nested).collect()
    }

    /// Where an attribute was given, else where the resource was declared.
    pub fn span(&self, name: &str) -> Span {
        let attribute = self
            .declaration
            .attribute(self.within.map_or(name, |(outer, _)| outer));
        attribute.map_or(self.declaration.span, |attribute| attribute.span)
    }

    /// An error at an attribute. The message may quote its value, which is taken out again if it is secret.
    /// Add the fix with [`Diagnostic::help`].
    pub fn invalid(&self, name: &str, message: impl Into<String>) -> Diagnostic {
        let mut message = message.into();
        if let Some(value) = self.raw(name).filter(|value| value.holds_secret()) {
            value.any(&mut |part| {
                if let Some(text) = part.as_str() {
                    message = message.replace(&format!("{text:?}"), Value::HIDDEN);
                }
                false
            });
        }
        Diagnostic::error(message).label(self.span(name), format!("in {}", self.id()))
    }

    /// An error at the resource's name, or about the resource as a whole.
    pub fn invalid_name(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).label(self.declaration.span, "declared here")
    }
}

/// Whether a secret says which thing a resource is about, and not only what that thing holds.
pub fn has_secret_names(declaration: &Declaration) -> bool {
    declaration.attributes.iter().any(|attribute| {
        let is_identifying = match declaration.schema.attribute(attribute.name) {
            Some(schema) => schema.is_identifying,
            // A rollback gives a file whose path is secret this attribute, which its kind lacks.
            None => attribute.name == "path",
        };
        is_identifying && attribute.value.holds_secret()
    })
}

//! The description of a kind of resource, which drives checking, the reference manual and completion.
//! Knows no particular kind.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::value::{Map, Type};

#[derive(Debug, Clone)]
pub struct Schema {
    pub kind: &'static str,
    pub doc: &'static str,
    /// [`Type::Path`] where the name is a path: it is then normalised, in references too.
    pub name: Type,
    pub name_doc: &'static str,
    /// Without those that every kind takes.
    pub attributes: Vec<AttributeSchema>,
    pub fields: Vec<FieldSchema>,
    /// Sets of attributes of which at most one may be given.
    pub exclusive: Vec<&'static [&'static str]>,
    /// Whether a resource keeps a record of what it has put into the directory that it is named after.
    pub records_members: bool,
    /// Whether what a prune removes of it is in a cluster, where other hosts may declare it too.
    pub lives_in_cluster: bool,
    /// Whether a change reboots the host.
    pub reboots: bool,
    /// Whether it is a rolling turn, whose `at_once` is 1 unless it is given.
    pub is_turn: bool,
    /// Whether the resources of the same name on other hosts count as its copies.
    pub has_namesakes: bool,
    pub role: Role,
    /// Of a kind that is defined in the language: its parts, which wait for its parameters as for fields.
    pub parts: Option<Map>,
}

/// Sets apart the kinds that the evaluator and the engine know of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// Its fields are answered once in a run, and may decide what is declared.
    Probe,
    /// It stands for code that is evaluated when a probe has answered.
    Waiting,
    /// It is defined in the language, with `kind`.
    Defined,
}

/// The kind of [`Role::Waiting`].
pub const WAITING: &str = "waiting";

/// The fields of every resource. They say how it fared in this run, and are read like those of a probe.
pub const OUTCOMES: [&str; 2] = ["changed", "failed"];

#[derive(Debug, Clone)]
pub struct AttributeSchema {
    pub name: &'static str,
    pub ty: Type,
    pub presence: Presence,
    pub doc: &'static str,
    /// Whether it says which thing is meant, so that a secret in it hides the thing's name. Every path does.
    pub is_identifying: bool,
    /// Whether a host's record may hand it back, for a rollback or a prune.
    pub is_recordable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Optional,
    /// Needed unless the resource is absent.
    Needed,
    /// Needed even to remove the resource.
    Required,
}

#[derive(Debug, Clone)]
pub struct FieldSchema {
    pub name: &'static str,
    pub ty: Type,
    pub origin: FieldOrigin,
    pub doc: &'static str,
    /// The resource has this field only if it is given one of these attributes. Empty if it always has it.
    pub needs: &'static [&'static str],
    /// Whether a probe leaves it out of its answer unless something reads it.
    pub is_costly: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldOrigin {
    /// The attribute of the same name, or null: known without a host.
    Attribute,
    /// Known once the resource has converged.
    Host,
}

impl Schema {
    /// A kind whose name is any string.
    pub fn new(kind: &'static str, doc: &'static str) -> Self {
        let name_doc = "Any name that is unique on the host.";
        Self {
            kind,
            doc,
            name: Type::String,
            name_doc,
            attributes: Vec::new(),
            fields: Vec::new(),
            exclusive: Vec::new(),
            records_members: false,
            lives_in_cluster: false,
            reboots: false,
            is_turn: false,
            has_namesakes: false,
            role: Role::Ordinary,
            parts: None,
        }
    }

    pub fn waiting() -> Self {
        Self::new(WAITING, "Code that waits for a probe.")
            .required(
                "answers",
                Type::list(Type::Any),
                "The fields that it reads.",
            )
            .optional(
                "is_assertion",
                Type::Bool,
                "Whether the host's other resources rely on it.",
            )
            .in_role(Role::Waiting)
    }

    pub fn in_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn named(self, name: Type, name_doc: &'static str) -> Self {
        Self {
            name,
            name_doc,
            ..self
        }
    }

    pub fn optional(self, name: &'static str, ty: Type, doc: &'static str) -> Self {
        self.with(name, ty, Presence::Optional, doc)
    }

    pub fn needed(self, name: &'static str, ty: Type, doc: &'static str) -> Self {
        self.with(name, ty, Presence::Needed, doc)
    }

    pub fn required(self, name: &'static str, ty: Type, doc: &'static str) -> Self {
        self.with(name, ty, Presence::Required, doc)
    }

    fn with(mut self, name: &'static str, ty: Type, presence: Presence, doc: &'static str) -> Self {
        self.attributes.push(AttributeSchema {
            name,
            is_identifying: ty == Type::Path,
            is_recordable: false,
            ty,
            presence,
            doc,
        });
        self
    }

    /// Sets [`AttributeSchema::is_identifying`] of the attribute before.
    pub fn identifying(mut self) -> Self {
        if let Some(last) = self.attributes.last_mut() {
            last.is_identifying = true;
        }
        self
    }

    /// Sets [`AttributeSchema::is_recordable`] of the attribute before, which must not make the controller read a file
    /// or fetch a URL.
    pub fn recordable(mut self) -> Self {
        if let Some(last) = self.attributes.last_mut() {
            last.is_recordable = true;
        }
        self
    }

    pub fn recording_members(self) -> Self {
        Self {
            records_members: true,
            ..self
        }
    }

    pub fn in_cluster(self) -> Self {
        Self {
            lives_in_cluster: true,
            ..self
        }
    }

    pub fn rebooting(self) -> Self {
        Self {
            reboots: true,
            ..self
        }
    }

    pub fn rolling(self) -> Self {
        Self {
            is_turn: true,
            ..self
        }
    }

    pub fn with_namesakes(self) -> Self {
        Self {
            has_namesakes: true,
            ..self
        }
    }

    /// Adds attributes that several kinds share.
    pub fn including(self, attributes: fn(Schema) -> Schema) -> Self {
        attributes(self)
    }

    pub fn exclusive(mut self, attributes: &'static [&'static str]) -> Self {
        self.exclusive.push(attributes);
        self
    }

    pub fn field(
        mut self,
        name: &'static str,
        ty: Type,
        origin: FieldOrigin,
        doc: &'static str,
    ) -> Self {
        self.fields.push(FieldSchema {
            name,
            ty,
            origin,
            doc,
            needs: &[],
            is_costly: false,
        });
        self
    }

    /// A field that is known from the host, of those resources that are given one of the attributes in `needs`.
    pub fn field_for(
        mut self,
        needs: &'static [&'static str],
        name: &'static str,
        ty: Type,
        doc: &'static str,
    ) -> Self {
        self.fields.push(FieldSchema {
            name,
            ty,
            origin: FieldOrigin::Host,
            doc,
            needs,
            is_costly: false,
        });
        self
    }

    /// Sets [`FieldSchema::is_costly`] of the field before.
    pub fn costly(mut self) -> Self {
        if let Some(last) = self.fields.last_mut() {
            last.is_costly = true;
        }
        self
    }

    pub fn attribute(&self, name: &str) -> Option<&AttributeSchema> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }

    pub fn field_named(&self, name: &str) -> Option<&FieldSchema> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The attributes that every resource and every use of a state takes.
    pub fn common() -> Self {
        let references = || Type::list(Type::Ref(None));
        Self::new("", "Attributes of every resource.")
            .optional(
                "ensure",
                Type::one_of(["present", "absent"]),
                "Whether the thing should exist. The default is `\"present\"`.",
            )
            .optional("requires", references(), "Resources that converge first. If one fails, this one is skipped.")
            .optional("before", references(), "Resources that converge after this one.")
            .optional(
                "when",
                Type::Bool,
                "False leaves the thing as it is. Dependents still run, unless they read its fields.",
            )
            .optional("run_before", references(), "Act only when one of these is about to change, and ahead of it.")
            .optional(
                "at_once",
                Type::Int { min: 1, max: 1_000_000 },
                "The most hosts on which this resource may be out of service at one time. Starts need no turn.",
            )
            .optional("timeout", Type::Duration, "How long the resource may wait or work before it fails.")
            .optional("run_on", references(), "Act only after one of these has changed, in this run or a failed one.")
            .optional(
                "on_failure",
                Type::one_of(["stop", "continue"]),
                "With `\"continue\"`, a failure is only a warning, and dependents still run. The default is `\"stop\"`.",
            )
            .optional("tags", Type::list(Type::String), "Words by which `tagged` finds it.")
            .optional("in_order", Type::Bool, "For a state: true makes each of its statements wait for the one before.")
    }
}

/// Every built-in kind, by name.
pub type Schemas = IndexMap<&'static str, Arc<Schema>>;

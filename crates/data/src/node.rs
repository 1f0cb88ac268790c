//! A value that remembers where its parts were written.

use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Span, limits};

/// Cheap to clone, so aliases and hosts share their data. No node is past the limits.
#[derive(Debug, Clone)]
pub struct Node {
    pub span: Span,
    /// With references still as written.
    pub value: Value,
    pub shape: Shape,
    size: Size,
    has_references: bool,
}

#[derive(Debug, Clone)]
pub enum Shape {
    Scalar,
    /// A string that may refer to other data.
    Template,
    /// Only the items that hold references, by index: a list is set as a whole, so the others need no place.
    /// A playbook keeps them all.
    List(Arc<[(usize, Node)]>),
    Map(Arc<Entries>),
}

pub type Entries = IndexMap<Arc<str>, Entry>;

#[derive(Debug, Clone)]
pub struct Entry {
    pub key: Span,
    pub node: Node,
}

/// The size of a value with everything shared written out.
#[derive(Debug, Clone, Copy, Default)]
struct Size {
    items: u32,
    bytes: u32,
    depth: u8,
}

impl Size {
    fn text(text: &str) -> Self {
        Self {
            bytes: u32::try_from(text.len()).unwrap_or(u32::MAX),
            ..Self::default()
        }
    }

    fn of(value: &Value) -> Self {
        match value.exposed() {
            Value::String(text) | Value::Decimal(text) => Self::text(text),
            Value::List(items) => items
                .iter()
                .map(Self::of)
                .fold(Self::default(), Self::holding),
            Value::Map(entries) => entries
                .iter()
                .map(|(key, value)| Self::of(value).keyed(key))
                .fold(Self::default(), Self::holding),
            _ => Self::default(),
        }
    }

    fn keyed(self, key: &str) -> Self {
        Self {
            bytes: self.bytes.saturating_add(Self::text(key).bytes),
            ..self
        }
    }

    fn holding(self, part: Self) -> Self {
        Self {
            items: self.items.saturating_add(part.items).saturating_add(1),
            bytes: self.bytes.saturating_add(part.bytes),
            depth: self.depth.max(part.depth.saturating_add(1)),
        }
    }

    fn checked(self, span: Span) -> Result<Self, Diagnostic> {
        let limit = if self.items as usize > limits::ITEMS {
            format!("{} items", limits::ITEMS)
        } else if self.bytes as usize > limits::STRING_BYTES {
            format!("{} MiB of text", limits::STRING_BYTES >> 20)
        } else if usize::from(self.depth) > limits::NESTING {
            return Err(Node::too_deep(span));
        } else {
            return Ok(self);
        };
        Err(Diagnostic::error(format!(
            "this data expands to more than the limit of {limit}"
        ))
        .label(span, "past the limit here")
        .help("every use of an alias or a reference counts as a copy"))
    }
}

impl Node {
    /// A value that is taken as a whole.
    pub fn scalar(span: Span, value: Value) -> Self {
        Self {
            span,
            size: Size::of(&value),
            value,
            shape: Shape::Scalar,
            has_references: false,
        }
    }

    pub(super) fn template(span: Span, text: Value) -> Self {
        Self {
            shape: Shape::Template,
            has_references: true,
            ..Self::scalar(span, text)
        }
    }

    pub fn map(span: Span, entries: Entries) -> Result<Self, Diagnostic> {
        let sizes = entries
            .iter()
            .map(|(key, entry)| entry.node.size.keyed(key));
        Ok(Self {
            span,
            size: sizes.fold(Size::default(), Size::holding).checked(span)?,
            value: entries
                .iter()
                .map(|(key, entry)| (key.clone(), entry.node.value.clone()))
                .collect::<Map>()
                .into(),
            has_references: entries.values().any(|entry| entry.node.has_references),
            shape: Shape::Map(Arc::new(entries)),
        })
    }

    pub fn entries(&self) -> Option<&Entries> {
        if let Shape::Map(entries) = &self.shape {
            Some(entries)
        } else {
            None
        }
    }

    /// Of a list that was read as Ansible reads it.
    pub fn items(&self) -> impl Iterator<Item = &Node> {
        let items = if let Shape::List(items) = &self.shape {
            &items[..]
        } else {
            &[]
        };
        items.iter().map(|(_, item)| item)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value.exposed(), Value::Null)
    }

    pub fn has_references(&self) -> bool {
        self.has_references
    }

    /// Refuses nodes that are each within the limits but together past them.
    pub(super) fn check_together(nodes: &[Node]) -> Result<(), Diagnostic> {
        let add = |sum: Size, node: &Node| {
            Size {
                depth: 0,
                ..sum.holding(node.size)
            }
            .checked(node.span)
        };
        nodes.iter().try_fold(Size::default(), add).map(drop)
    }

    pub fn too_deep(span: Span) -> Diagnostic {
        Diagnostic::error(format!(
            "this data is nested deeper than the limit of {}",
            limits::NESTING
        ))
        .label(span, "past the limit here")
    }
}

#[derive(Debug, Default)]
pub struct ListBuilder {
    values: Vec<Value>,
    referring: Vec<(usize, Node)>,
    size: Size,
    keeps_places: bool,
}

impl ListBuilder {
    /// One whose list has [`Node::items`].
    pub fn keeping_places() -> Self {
        Self {
            keeps_places: true,
            ..Self::default()
        }
    }

    pub fn push(&mut self, item: Node) -> Result<(), Diagnostic> {
        self.size = self.size.holding(item.size).checked(item.span)?;
        self.values.push(item.value.clone());
        if item.has_references || self.keeps_places {
            self.referring.push((self.values.len() - 1, item));
        }
        Ok(())
    }

    pub fn finish(self, span: Span) -> Node {
        Node {
            span,
            value: Value::List(Arc::new(self.values)),
            size: self.size,
            has_references: self.referring.iter().any(|(_, it)| it.has_references),
            shape: Shape::List(self.referring.into()),
        }
    }
}

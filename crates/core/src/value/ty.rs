//! Short ways to write a type.

use std::sync::Arc;

use super::{RecordField, Type};

impl Type {
    pub const INT: Self = Self::Int {
        min: i64::MIN,
        max: i64::MAX,
    };

    pub fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Enum(words.into_iter().map(Arc::from).collect())
    }

    pub fn list(item: Type) -> Self {
        Self::List(Arc::new(item))
    }

    pub fn map(value: Type) -> Self {
        Self::Map(Arc::new(value))
    }

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Type)>) -> Self {
        Self::Record(
            fields
                .into_iter()
                .map(|(name, ty)| RecordField {
                    name: name.into(),
                    ty,
                    default: None,
                })
                .collect(),
        )
    }

    pub fn reference(kind: &str) -> Self {
        Self::Ref(Some(kind.into()))
    }

    pub fn union(types: impl IntoIterator<Item = Type>) -> Self {
        Self::Union(types.into_iter().collect())
    }

    pub fn optional(self) -> Self {
        Self::Optional(Arc::new(self))
    }
}

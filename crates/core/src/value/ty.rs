//! The types of attributes, fields and state parameters.

use std::sync::Arc;

use super::Value;

#[derive(Debug, Clone, PartialEq)]
pub enum Type {
    Any,
    String,
    Bool,
    Duration,
    /// An absolute path on a host.
    Path,
    /// A path on the controller, relative to the file that names it. Whoever takes it gets it resolved.
    SourcePath,
    Url,
    Ip,
    Cidr,
    Port,
    Mode,
    /// A string that is secret from here on.
    Secret,
    /// A host of the inventory.
    Host,
    /// Both bounds are included.
    Int {
        min: i64,
        max: i64,
    },
    Enum(Arc<[Arc<str>]>),
    /// A string that the whole regular expression fits.
    Pattern(Arc<str>),
    List(Arc<Type>),
    Map(Arc<Type>),
    Record(Arc<[RecordField]>),
    /// A reference to a resource of this kind, or of any.
    Ref(Option<Arc<str>>),
    Optional(Arc<Type>),
    Union(Arc<[Type]>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct RecordField {
    pub name: Arc<str>,
    pub ty: Type,
    /// A field may be left out if it has a default or an optional type.
    pub default: Option<Value>,
}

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

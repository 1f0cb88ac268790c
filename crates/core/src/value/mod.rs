//! The values of the language and their types. Knows neither syntax nor any kind of resource.
//!
//! A value can hold a type and a type a value, so both are defined here. The other files add methods to them.

pub mod conform;
mod describe;
mod pattern;
mod shape;
mod ty;
mod unknown;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;

pub use pattern::{regex, whole_regex};
pub use shape::Shapes;

use crate::{Diagnostic, HostName, ResourceRef, Span};

/// Keeps its written order.
pub type Map = IndexMap<Arc<str>, Value>;

/// Immutable and cheap to clone.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// A number with a fraction, from a data file or an API, kept as written: `1.10` is not `1.1`.
    Decimal(Arc<str>),
    String(Arc<str>),
    Duration(Duration),
    List(Arc<Vec<Value>>),
    Map(Arc<Map>),
    Ref(Arc<ResourceRef>),
    Host(HostName),
    Secret(Secret),
    Unknown(Arc<Unknown>),
    Unusable(Arc<Unusable>),
}

/// Data that has no value as it stands. Using it raises the error.
#[derive(Debug, Clone, PartialEq)]
pub struct Unusable {
    pub error: Arc<Diagnostic>,
    pub reason: Reason,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    /// It cannot be read truthfully, or its evaluation has failed.
    Wrong,
    /// Its Jinja reads something that is not set, so a default may stand in.
    Undefined,
    /// Jinja that is yet to be evaluated. No other text ever is.
    Jinja(Arc<str>, Span),
}

/// A value that is never printed.
#[derive(Clone, PartialEq)]
pub struct Secret(Arc<Value>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Value::HIDDEN)
    }
}

/// The type of an attribute, a field or a parameter of a state.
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

#[derive(Debug)]
pub struct Unknown {
    pub ty: Type,
    /// How to compute it once other resources have converged. There is no way for a fact that nobody gathered,
    /// for the result of a mistake, or for what a plan cannot know.
    pub later: Option<Arc<dyn Deferred>>,
}

/// Nothing can be said about whether two unknown values are equal, unless they are the same computation.
impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// `reference.field`: a field of a resource, or an output of a state.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FieldRef {
    pub resource: ResourceRef,
    pub field: Arc<str>,
}

/// An expression that waits for fields of other resources.
pub trait Deferred: std::any::Any + fmt::Debug + Send + Sync {
    /// Every field that [`Self::compute`] may ask for.
    fn fields(&self) -> &[FieldRef];

    /// Of the values that the expression holds, which count towards the limits.
    fn size(&self) -> Size;

    /// The result holds an unknown value only where a field that it needs is unknown. It has been checked against
    /// the type of the attribute that it was given to, and its paths are resolved. It may be null where the attribute
    /// is optional, which means "not given".
    fn compute(&self, field: &dyn Fn(&FieldRef) -> Value) -> Result<Value, Diagnostic>;
}

/// The measure of a value as if it were written out in full, its shared parts repeated.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub items: usize,
    pub bytes: usize,
    pub depth: usize,
}

impl Value {
    /// What stands in output for a secret.
    pub const HIDDEN: &str = "(secret)";
    /// What stands in a plan for a value that is not known yet.
    pub const LATER: &str = "(known after converge)";

    pub fn unusable(error: Diagnostic, reason: Reason) -> Self {
        let error = Arc::new(error);
        Self::Unusable(Arc::new(Unusable { error, reason }))
    }

    /// Jinja that was written at `span`.
    pub fn jinja(text: &str, span: Span) -> Self {
        let error = Diagnostic::error("this Jinja has not been evaluated")
            .label(span, "written here")
            .help("read it from its map by its key, or pass that map to `jinja`");
        Self::unusable(error, Reason::Jinja(text.into(), span))
    }

    /// The text of Jinja that is yet to be evaluated, and its place.
    pub fn as_jinja(&self) -> Option<(&Arc<str>, Span)> {
        match self.exposed() {
            Self::Unusable(unusable) => match &unusable.reason {
                Reason::Jinja(text, span) => Some((text, *span)),
                Reason::Wrong | Reason::Undefined => None,
            },
            _ => None,
        }
    }

    pub fn holds_jinja(&self) -> bool {
        self.any(&mut |value| value.as_jinja().is_some())
    }

    pub fn into_secret(self) -> Self {
        if matches!(self, Self::Secret(_)) {
            self
        } else {
            Self::Secret(Secret(Arc::new(self)))
        }
    }

    /// The value behind a secret, or this value. Whatever is made from the result must be kept secret in turn.
    pub fn exposed(&self) -> &Self {
        match self {
            Self::Secret(Secret(inner)) => inner,
            _ => self,
        }
    }

    /// Calls `visit` on this value and on everything inside it, secrets included, until it returns true.
    pub fn any(&self, visit: &mut impl FnMut(&Value) -> bool) -> bool {
        visit(self)
            || match self {
                Self::List(items) => items.iter().any(|item| item.any(visit)),
                Self::Map(entries) => entries.values().any(|value| value.any(visit)),
                Self::Secret(Secret(inner)) => inner.any(visit),
                _ => false,
            }
    }

    /// Whether this value is secret as a whole, rather than in a part.
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_))
    }

    /// This value, made secret if the one it was taken from is.
    pub fn with_secrecy_of(self, source: &Value) -> Self {
        if source.is_secret() {
            self.into_secret()
        } else {
            self
        }
    }

    pub fn holds_secret(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Secret(_)))
    }

    pub fn holds_unknown(&self) -> bool {
        self.any(&mut |value| matches!(value, Self::Unknown(_)))
    }

    /// Looks through a secret, as the other `as_` methods do.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.exposed() {
            Some(text)
        } else {
            None
        }
    }

    /// A string, or what stands for one: a decimal as it was written, or a host's name.
    pub fn as_text(&self) -> Option<&str> {
        match self.exposed() {
            Self::String(text) | Self::Decimal(text) => Some(text),
            Self::Host(host) => Some(host.as_str()),
            _ => None,
        }
    }

    pub fn as_unknown(&self) -> Option<&Unknown> {
        if let Self::Unknown(unknown) = self.exposed() {
            Some(unknown)
        } else {
            None
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self.exposed() {
            Some(*value)
        } else {
            None
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self.exposed() {
            Some(*value)
        } else {
            None
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self.exposed() {
            Some(items)
        } else {
            None
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(entries) = self.exposed() {
            Some(entries)
        } else {
            None
        }
    }

    /// The identity of a list or a map, which its clones share. Another value may get it once they are all gone.
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::List(items) => Some(Arc::as_ptr(items).addr()),
            Self::Map(entries) => Some(Arc::as_ptr(entries).addr()),
            _ => None,
        }
    }

    pub fn as_reference(&self) -> Option<&ResourceRef> {
        if let Self::Ref(reference) = self.exposed() {
            Some(reference)
        } else {
            None
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<Map> for Value {
    fn from(entries: Map) -> Self {
        Self::Map(Arc::new(entries))
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}

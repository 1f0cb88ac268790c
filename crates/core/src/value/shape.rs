//! The outermost form of a value, which is all that can be checked of one that is not known yet.

use std::fmt;

use super::{Type, Value};

/// A set of the forms that a value may have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shapes(u16);

impl Shapes {
    pub const NULL: Self = Self(1);
    pub const BOOL: Self = Self(1 << 1);
    pub const INT: Self = Self(1 << 2);
    pub const STRING: Self = Self(1 << 3);
    pub const DECIMAL: Self = Self(1 << 4);
    pub const DURATION: Self = Self(1 << 5);
    pub const LIST: Self = Self(1 << 6);
    pub const MAP: Self = Self(1 << 7);
    pub const REF: Self = Self(1 << 8);
    pub const HOST: Self = Self(1 << 9);
    pub const ANY: Self = Self((1 << 10) - 1);
    /// What is accepted where a string is.
    pub const TEXT: Self = Self::STRING.or(Self::DECIMAL).or(Self::HOST);
    /// What can stand inside `${…}`.
    pub const PRINTABLE: Self = Self::TEXT.or(Self::INT).or(Self::BOOL).or(Self::DURATION);

    const NAMES: [(Self, &str); 10] = [
        (Self::STRING, "a string"),
        (Self::INT, "an int"),
        (Self::BOOL, "a bool"),
        (Self::DECIMAL, "a decimal"),
        (Self::DURATION, "a duration"),
        (Self::LIST, "a list"),
        (Self::MAP, "a map"),
        (Self::REF, "a reference"),
        (Self::HOST, "a host"),
        (Self::NULL, "null"),
    ];

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }
}

/// `a string, a list or a map`.
impl fmt::Display for Shapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ANY {
            return f.write_str("any value");
        }
        let implied = if Self::TEXT.within(*self) {
            Self::DECIMAL.or(Self::HOST)
        } else {
            Self(0)
        };
        let listed = Self::NAMES
            .iter()
            .filter(|(shape, _)| self.meets(*shape) && !implied.meets(*shape));
        f.write_str(&alternatives(
            listed.map(|(_, name)| (*name).to_owned()).collect(),
        ))
    }
}

impl Type {
    pub fn shapes(&self) -> Shapes {
        match self {
            Self::Any => Shapes::ANY,
            Self::Bool => Shapes::BOOL,
            Self::Duration => Shapes::DURATION,
            Self::Host => Shapes::HOST,
            Self::Port | Self::Int { .. } => Shapes::INT,
            Self::String
            | Self::Path
            | Self::SourcePath
            | Self::Url
            | Self::Ip
            | Self::Cidr
            | Self::Mode => Shapes::STRING,
            Self::Secret | Self::Enum(_) | Self::Pattern(_) => Shapes::STRING,
            Self::List(_) => Shapes::LIST,
            Self::Map(_) | Self::Record(_) => Shapes::MAP,
            Self::Ref(_) => Shapes::REF,
            Self::Optional(inner) => inner.shapes().or(Shapes::NULL),
            Self::Union(members) => members
                .iter()
                .fold(Shapes(0), |shapes, member| shapes.or(member.shapes())),
        }
    }

    /// This type where the value is not null.
    pub fn required(&self) -> &Self {
        if let Self::Optional(inner) = self {
            inner.required()
        } else {
            self
        }
    }
}

impl Value {
    /// One shape for a known value; those of its type for an unknown one.
    pub fn shapes(&self) -> Shapes {
        match self {
            Self::Null => Shapes::NULL,
            Self::Bool(_) => Shapes::BOOL,
            Self::Int(_) => Shapes::INT,
            Self::Decimal(_) => Shapes::DECIMAL,
            Self::String(_) => Shapes::STRING,
            Self::Duration(_) => Shapes::DURATION,
            Self::List(_) => Shapes::LIST,
            Self::Map(_) => Shapes::MAP,
            Self::Ref(_) => Shapes::REF,
            Self::Host(_) => Shapes::HOST,
            Self::Secret(_) => self.exposed().shapes(),
            Self::Unknown(unknown) => unknown.ty.shapes(),
            Self::Unusable(_) => Shapes::ANY,
        }
    }

    /// A type that this value has, found without looking inside it.
    pub fn outline(&self) -> Type {
        match self {
            Self::Null | Self::Decimal(_) | Self::Unusable(_) => Type::Any,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::INT,
            Self::String(_) => Type::String,
            Self::Duration(_) => Type::Duration,
            Self::List(_) => Type::list(Type::Any),
            Self::Map(_) => Type::map(Type::Any),
            Self::Ref(reference) => Type::Ref(Some(reference.id.kind.clone())),
            Self::Host(_) => Type::Host,
            Self::Secret(_) => self.exposed().outline(),
            Self::Unknown(unknown) => unknown.ty.clone(),
        }
    }
}

/// `a, b or c`.
pub(super) fn alternatives(mut choices: Vec<String>) -> String {
    let last = choices.pop().unwrap_or_default();
    if choices.is_empty() {
        last
    } else {
        format!("{} or {last}", choices.join(", "))
    }
}

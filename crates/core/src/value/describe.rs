//! Types and values in the words of error messages. Never shows a secret.

use std::fmt;

use super::shape::alternatives;
use super::{Shapes, Type, Value};
use crate::{duration, without_credentials};

const LONGEST_QUOTE: usize = 60;
/// How much of a string is searched for a URL's credentials that start inside the quote.
const LONGEST_SEARCH: usize = 8192;

/// Credentials go first: once the `@` is cut off, they can no longer be recognised.
fn quoted(text: &str) -> String {
    let head = without_credentials(text[..text.floor_char_boundary(LONGEST_SEARCH)].to_owned());
    match head.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{:?}…", &head[..end]),
        None => format!("{head:?}"),
    }
}

fn separated<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

/// As the language writes it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("Any"),
            Self::String => f.write_str("String"),
            Self::Bool => f.write_str("Bool"),
            Self::Duration => f.write_str("Duration"),
            Self::Path => f.write_str("Path"),
            Self::SourcePath => f.write_str("SourcePath"),
            Self::Url => f.write_str("Url"),
            Self::Ip => f.write_str("Ip"),
            Self::Cidr => f.write_str("Cidr"),
            Self::Port => f.write_str("Port"),
            Self::Mode => f.write_str("Mode"),
            Self::Secret => f.write_str("Secret"),
            Self::Host => f.write_str("Host"),
            Self::Int {
                min: i64::MIN,
                max: i64::MAX,
            } => f.write_str("Int"),
            Self::Int { min, max } => write!(f, "Int({min}, {max})"),
            Self::Enum(words) => write!(
                f,
                "Enum({})",
                separated(words, ", ", |word| format!("{word:?}"))
            ),
            Self::Pattern(pattern) => write!(f, "Pattern('{pattern}')"),
            Self::List(item) => write!(f, "List({item})"),
            Self::Map(value) => write!(f, "Map({value})"),
            Self::Record(fields) => {
                write!(
                    f,
                    "{{ {} }}",
                    separated(fields, ", ", |field| format!(
                        "{}: {}",
                        field.name, field.ty
                    ))
                )
            }
            Self::Ref(None) => f.write_str("Ref"),
            Self::Ref(Some(kind)) => write!(f, "Ref({kind})"),
            Self::Optional(inner) if matches!(**inner, Self::Union(_)) => write!(f, "({inner})?"),
            Self::Optional(inner) => write!(f, "{inner}?"),
            Self::Union(members) => f.write_str(&separated(members, " | ", Type::to_string)),
        }
    }
}

impl Type {
    /// Completes "must be …".
    pub fn describe(&self) -> String {
        match self {
            Self::Path => "an absolute path".into(),
            Self::SourcePath => "a path on the controller".into(),
            Self::Url => "a URL".into(),
            Self::Ip => "an IP address".into(),
            Self::Cidr => "a network in CIDR notation".into(),
            Self::Port => "a port, from 1 to 65535".into(),
            Self::Mode => "a file mode in quotes".into(),
            Self::Int { min, max: i64::MAX } if *min > i64::MIN => {
                format!("an int of at least {min}")
            }
            Self::Int { min, max } if *self != Self::INT => format!("an int from {min} to {max}"),
            Self::Enum(words) => {
                alternatives(words.iter().map(|word| format!("{word:?}")).collect())
            }
            Self::Pattern(pattern) => format!("a string that fits '{pattern}'"),
            Self::List(item) if **item == Self::Ref(None) => "a list of references".into(),
            Self::Ref(Some(kind)) if kind.starts_with(['a', 'e', 'i', 'o']) => {
                format!("a reference to an `{kind}`")
            }
            Self::Ref(Some(kind)) => format!("a reference to a `{kind}`"),
            Self::Optional(inner) => inner.describe(),
            Self::Union(members) => {
                let is_map = |member: &&Self| member.shapes() == Shapes::MAP;
                let has_several_maps = members.iter().filter(is_map).count() > 1;
                let describe = |member: &Self| match member {
                    Self::Record(fields) if has_several_maps => {
                        let keys = separated(fields, ", ", |field| field.name.to_string());
                        format!("`{{ {keys} }}`")
                    }
                    _ => member.describe(),
                };
                alternatives(members.iter().map(describe).collect())
            }
            _ => self.shapes().to_string(),
        }
    }
}

impl Value {
    /// Completes "this is …".
    pub fn describe(&self) -> String {
        match self {
            Self::Bool(value) => format!("the bool {value}"),
            Self::Int(value) => format!("the int {value}"),
            Self::Decimal(text) => format!("the decimal {text:.LONGEST_QUOTE$}"),
            Self::String(text) => format!("the string {}", quoted(text)),
            Self::Duration(value) => format!("the duration {}", duration::format(*value)),
            Self::List(items) if items.is_empty() => "an empty list".into(),
            Self::Ref(reference) => format!("a reference to {}", reference.id),
            Self::Host(host) => format!("the host {host}"),
            Self::Secret(_) => format!("{} {}", self.shapes(), Self::HIDDEN),
            Self::Unknown(unknown) if matches!(unknown.ty, Type::Ref(_)) => unknown.ty.describe(),
            _ => self.shapes().to_string(),
        }
    }
}

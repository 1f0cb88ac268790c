//! How to turn a value into one of the wanted type.

use crate::value::{Shapes, Type, Value};
use crate::{InvalidMode, duration, nearest};

pub(super) fn towards(found: &Value, wanted: &Type) -> Option<String> {
    Some(match (found, wanted) {
        (_, Type::Optional(inner)) => return towards(found, inner),
        (_, Type::Union(members)) => {
            return members.iter().find_map(|member| towards(found, member));
        }
        (Value::Null, _) => "give it a value, or a default with `??`".into(),
        (Value::String(text), _) => return from_string(text, wanted),
        (Value::Int(mode @ 0..=7777), Type::Mode) if !mode.to_string().contains(['8', '9']) => {
            format!("write it as a string: \"{mode:04}\"")
        }
        (_, Type::Mode) => InvalidMode.to_string(),
        (Value::Int(seconds), Type::Duration) => {
            format!("add a unit, as in `{seconds}s`; the others are ms, m, h and d")
        }
        (Value::Int(number), Type::String | Type::Secret) => {
            format!(
                "nothing converts by itself: write \"{number}\", or `string(…)` around a computed value"
            )
        }
        (Value::Bool(value), Type::String) => {
            format!(
                "nothing converts by itself: write \"{value}\", or `string(…)` around a computed value"
            )
        }
        (Value::Int(_), Type::Bool) => "write `true` or `false`, or compare it: `… != 0`".into(),
        (Value::List(_), Type::String) => "make one string of it with `join(…, \",\")`".into(),
        (Value::Map(_), Type::String) => {
            "make text of it with `to_json(…)`, `to_yaml(…)` or `to_ini(…)`".into()
        }
        (Value::List(_), Type::Ref(_)) => "give one reference, without brackets around it".into(),
        (Value::Ref(_), Type::Path | Type::String) => {
            "give the text itself, or a field of the resource".into()
        }
        (_, Type::List(item)) if item.shapes().meets(found.shapes()) => {
            "put it in brackets: `[…]`".into()
        }
        _ => return None,
    })
}

fn from_string(text: &str, wanted: &Type) -> Option<String> {
    Some(match wanted {
        Type::Bool => match text.to_lowercase().as_str() {
            "yes" | "true" | "on" => "write `true`, without quotes".into(),
            "no" | "false" | "off" => "write `false`, without quotes".into(),
            _ => "write `true`, `false` or a comparison, without quotes".into(),
        },
        Type::Int { .. } | Type::Port => {
            format!(
                "write `{}` without quotes, or `int(…)` around a computed value",
                text.parse::<i64>().ok()?
            )
        }
        Type::Duration => {
            let example = if duration::parse(text).is_some() {
                text
            } else {
                "30s"
            };
            format!("write it without quotes, as in `{example}`")
        }
        Type::Mode => InvalidMode.to_string(),
        Type::Path if text.starts_with('~') => {
            "`~` is not expanded: write the path from `/`".into()
        }
        Type::Path => "a path on a host starts with `/`".into(),
        Type::Url => {
            "a URL starts with its scheme, as in \"https://example.com:6443\", and has no spaces"
                .into()
        }
        Type::Ip if text.contains('/') => "leave out the prefix length".into(),
        Type::Ip => "write it as in \"10.0.0.1\" or \"fd00::1\"".into(),
        Type::Cidr => {
            "write an address and a prefix length, as in \"10.96.0.0/12\" or \"fd00::/108\"".into()
        }
        Type::Enum(words) => format!(
            "did you mean \"{}\"?",
            nearest(text, words.iter().map(|word| &**word))?
        ),
        Type::Ref(kind) => {
            format!(
                "a reference is a kind and a name, as in `{}[{text:?}]`",
                kind.as_deref().unwrap_or("file")
            )
        }
        Type::List(item) if item.shapes() == Shapes::REF => {
            format!("write a list of references, as in `[file[{text:?}]]`")
        }
        Type::List(item) if item.shapes().meets(Shapes::TEXT) => {
            format!(
                "write a list: `{:?}`",
                text.split_whitespace().take(8).collect::<Vec<_>>()
            )
        }
        _ => return None,
    })
}

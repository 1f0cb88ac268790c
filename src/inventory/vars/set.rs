//! `--set KEY=VALUE`.

use crate::base::{Diagnostic, limits};
use crate::data::{Dialect, Entries, Entry, Node};
use crate::inventory::files::Files;
use crate::value::Value;

/// The layer that the argument stands for.
pub fn parse(argument: &str, files: &Files) -> Result<Node, Diagnostic> {
    let text = files.add("--set", argument.to_owned());
    let span = text.source.span(0..argument.len());
    let is_key = |key: &str| key.split('.').all(|part| !part.is_empty() && !part.contains(char::is_whitespace));
    let Some((key, value)) = argument.split_once('=').filter(|(key, _)| is_key(key)) else {
        let error = Diagnostic::error("--set takes KEY=VALUE").label(span, "here");
        return Err(error.help("for example --set port=8080, or --set app.debug=true for a key inside a map"));
    };
    if key.split('.').count() > limits::NESTING {
        return Err(Node::too_deep(span));
    }
    let node = if value.starts_with(['[', '{', '"', '\'']) {
        let value = files.add("--set", value.to_owned());
        files.parse(&value, Dialect::Standard, |reader| reader.yaml()).map_err(|error| {
            let help = "a value that starts with a bracket or a quote is YAML; for a string, write 'KEY=\"…\"'";
            Diagnostic::error(format!("--set {key}: {}", error.message)).help(help)
        })?
    } else {
        Node::scalar(span, scalar(value))
    };
    key.rsplit('.')
        .try_fold(node, |node, name| Node::map(span, Entries::from([(name.into(), Entry { key: span, node })])))
}

/// Only what prints back exactly as it was typed gets a type, so nothing is lost where a string was meant.
fn scalar(text: &str) -> Value {
    let int = |text: &str| text.parse::<i64>().ok().filter(|number| number.to_string() == text);
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match (text, text.split_once('.')) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Some((whole, fraction))) if (whole == "-0" || int(whole).is_some()) && is_digits(fraction) => {
            Value::Decimal(text.into())
        }
        _ => int(text).map_or_else(|| text.into(), Value::Int),
    }
}

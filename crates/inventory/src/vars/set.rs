//! `--set KEY=VALUE`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kst_core::value::Value;
use kst_core::{Diagnostic, limits, nearest};
use kst_data::{Dialect, Entries, Entry, Node, portable_decimal};
use kst_eval::VariablesRead;

use crate::files::Files;

/// One value that `--set` gives: anything but a map with entries.
#[derive(Debug)]
pub struct Override {
    path: Vec<Arc<str>>,
    is_referred_to: AtomicBool,
}

impl Override {
    pub fn all_in(layer: &Node, path: &[Arc<str>]) -> Vec<Self> {
        match layer.entries() {
            Some(entries) if !entries.is_empty() => {
                let below = |(key, entry): (&Arc<str>, &Entry)| {
                    Self::all_in(&entry.node, &[path, std::slice::from_ref(key)].concat())
                };
                entries.iter().flat_map(below).collect()
            }
            _ => vec![Self {
                path: path.to_vec(),
                is_referred_to: AtomicBool::new(false),
            }],
        }
    }

    /// `keys` is the path of a `${a:b}` in data.
    pub fn note_reference<'k>(&self, keys: impl Iterator<Item = &'k str>) {
        if keys.zip(&self.path).all(|(key, own)| *key == **own) {
            self.is_referred_to.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_read(&self, read: &VariablesRead) -> bool {
        self.is_referred_to.load(Ordering::Relaxed) || read.covers(&self.keys())
    }

    /// Does not quote the value, which may be a password. `vars` are those of some host.
    pub fn unread(&self, read: &VariablesRead, vars: Option<&Node>) -> Diagnostic {
        let keys = self.keys();
        let warning = Diagnostic::warning(format!(
            "nothing reads `vars.{}`, which --set gives",
            keys.join(".")
        ));
        // The slip is in the first key that no read has.
        let wrong = (0..keys.len())
            .find(|last| !read.covers(&keys[..=*last]))
            .unwrap_or(0);
        let parent = &keys[..wrong];
        let map = vars.and_then(|vars| {
            parent
                .iter()
                .try_fold(vars, |map, key| Some(&map.entries()?.get(*key)?.node))
        });
        let in_data = map
            .and_then(Node::entries)
            .into_iter()
            .flatten()
            .map(|(key, _)| &**key);
        let near = nearest(keys[wrong], read.keys_in(parent))
            .or_else(|| nearest(keys[wrong], in_data.filter(|key| *key != keys[wrong])));
        match near {
            Some(near) => warning.help(format!(
                "did you mean `{}`?",
                [parent, &[near], &keys[wrong + 1..]].concat().join(".")
            )),
            None => warning
                .help("no state, template or data file makes use of it, so it changes nothing"),
        }
    }

    fn keys(&self) -> Vec<&str> {
        self.path.iter().map(|key| &**key).collect()
    }
}

/// The layer that the argument stands for.
pub fn parse(argument: &str, files: &Files) -> Result<Node, Diagnostic> {
    let text = files.add("--set", argument.to_owned());
    let span = text.source.span(0..argument.len());
    let is_key = |key: &str| {
        key.split('.')
            .all(|part| !part.is_empty() && !part.contains(char::is_whitespace))
    };
    let Some((key, value)) = argument.split_once('=').filter(|(key, _)| is_key(key)) else {
        let error = Diagnostic::error("--set takes KEY=VALUE").label(span, "here");
        return Err(error
            .help("for example --set port=8080, or --set app.debug=true for a key inside a map"));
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
    key.rsplit('.').try_fold(node, |node, name| {
        Node::map(
            span,
            Entries::from([(name.into(), Entry { key: span, node })]),
        )
    })
}

/// Only what prints back exactly as it was typed gets a type, so nothing is lost where a string was meant.
fn scalar(text: &str) -> Value {
    match text {
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        _ if text.contains('.')
            && portable_decimal(text).is_some_and(|written| written == text) =>
        {
            Value::Decimal(text.into())
        }
        _ => match text.parse::<i64>() {
            Ok(number) if number.to_string() == text => Value::Int(number),
            _ => text.into(),
        },
    }
}

//! `${a:b}` in data: the value of `b` in the map `a`, after all layers are merged.

use std::collections::HashMap;

use kst_core::value::{Reason, Value};
use kst_core::{Diagnostic, Span, limits};
use kst_data::{Entry, ListBuilder, Node, Shape};

use super::set::Override;

/// A cycle or an excess is an error. A reference that is merely wrong makes its value unusable.
pub fn resolve(root: &Node, overrides: &[Override]) -> Result<Node, Diagnostic> {
    Resolver {
        root,
        overrides,
        done: HashMap::new(),
        active: Vec::new(),
        bytes_left: limits::STRING_BYTES,
    }
    .node(root)
}

struct Resolver<'a> {
    root: &'a Node,
    overrides: &'a [Override],
    /// By identity, so that what aliases share is resolved once.
    done: HashMap<*const Node, Node>,
    active: Vec<&'a Node>,
    bytes_left: usize,
}

enum Failure {
    Fatal(Diagnostic),
    Unusable(Diagnostic),
}

enum Piece<'t> {
    Text(&'t str),
    /// What is between the braces.
    Reference(&'t str),
}

impl<'a> Resolver<'a> {
    fn node(&mut self, node: &'a Node) -> Result<Node, Diagnostic> {
        if !node.has_references() {
            return Ok(node.clone());
        }
        if let Some(done) = self.done.get(&std::ptr::from_ref(node)) {
            return Ok(done.clone());
        }
        if let Some(start) = self
            .active
            .iter()
            .position(|active| std::ptr::eq(*active, node))
        {
            let steps = self
                .active
                .iter()
                .skip(start)
                .filter(|step| matches!(step.shape, Shape::Template));
            let error = Diagnostic::error("these references form a cycle")
                .help("give one of them a value of its own");
            return Err(steps.take(8).fold(error, |error, step| {
                error.label(step.span, "part of the cycle")
            }));
        }
        if self.active.len() > limits::NESTING {
            return Err(too_deep(node.span));
        }
        self.active.push(node);
        let resolved = self.contents(node)?;
        self.active.pop();
        self.done.insert(node, resolved.clone());
        Ok(resolved)
    }

    fn contents(&mut self, node: &'a Node) -> Result<Node, Diagnostic> {
        match &node.shape {
            Shape::Scalar => Ok(node.clone()),
            Shape::Template => match self.template(node) {
                Ok(resolved) => Ok(resolved),
                Err(Failure::Unusable(error)) => Ok(Node::scalar(
                    node.span,
                    Value::unusable(error, Reason::Wrong),
                )),
                Err(Failure::Fatal(error)) => Err(error),
            },
            Shape::List(referring) => {
                let (mut list, mut referring) =
                    (ListBuilder::default(), referring.iter().peekable());
                for (index, value) in node.value.as_list().into_iter().flatten().enumerate() {
                    list.push(match referring.next_if(|(at, _)| *at == index) {
                        Some((_, item)) => self.node(item)?,
                        None => Node::scalar(node.span, value.clone()),
                    })?;
                }
                Ok(list.finish(node.span))
            }
            Shape::Map(entries) => {
                let entries = entries.iter().map(|(name, entry)| {
                    Ok((
                        name.clone(),
                        Entry {
                            key: entry.key,
                            node: self.node(&entry.node)?,
                        },
                    ))
                });
                Node::map(node.span, entries.collect::<Result<_, Diagnostic>>()?)
            }
        }
    }

    fn template(&mut self, node: &Node) -> Result<Node, Failure> {
        let pieces = self.split(node.value.as_str().unwrap_or_default());
        let mut resolved = match pieces[..] {
            [Piece::Reference(path)] => self.follow(path, node, 0)?,
            _ => Node::scalar(node.span, self.join(&pieces, node, 0)?),
        };
        if is_secret(&node.value) && !matches!(resolved.value, Value::Unusable(_)) {
            resolved = Node::scalar(node.span, resolved.value.into_secret());
        }
        resolved.span = node.span;
        Ok(resolved)
    }

    fn split<'t>(&self, mut rest: &'t str) -> Vec<Piece<'t>> {
        let mut pieces = Vec::new();
        while let Some((before, after)) = rest.split_once("${") {
            let escaped = before.strip_suffix('\\');
            if let Some(before) = escaped.filter(|before| !before.ends_with('\\')) {
                pieces.extend([Piece::Text(before), Piece::Text("${")]);
                rest = after;
                continue;
            }
            let Some((inner, after)) = until_closing_brace(after) else {
                break;
            };
            if self.is_reference(inner) {
                pieces.extend([
                    Piece::Text(escaped.unwrap_or(before)),
                    Piece::Reference(inner),
                ]);
            } else {
                pieces.extend([before, "${", inner, "}"].map(Piece::Text));
            }
            rest = after;
        }
        pieces.push(Piece::Text(rest));
        pieces.retain(|piece| !matches!(piece, Piece::Text("")));
        pieces
    }

    /// `${HOME}` and `${HOME:-/root}` are for a shell.
    fn is_reference(&self, inner: &str) -> bool {
        let is_variable = |name| {
            self.root
                .entries()
                .is_some_and(|entries| entries.contains_key(name))
        };
        inner.split_once(':').is_some_and(|(first, rest)| {
            !rest.starts_with(['-', '=', '?', '+']) || is_variable(first)
        })
    }

    fn join(&mut self, pieces: &[Piece], from: &Node, depth: usize) -> Result<Value, Failure> {
        let (mut text, mut holds_secret) = (String::new(), false);
        for piece in pieces {
            let value = match piece {
                Piece::Text(text) => Value::from(*text),
                Piece::Reference(path) => self.follow(path, from, depth)?.value,
            };
            holds_secret |= is_secret(&value);
            let part = match value.exposed() {
                Value::String(part) | Value::Decimal(part) => part.clone(),
                Value::Int(number) => number.to_string().into(),
                Value::Bool(value) => value.to_string().into(),
                Value::Unusable(it) => return Err(Failure::Unusable((*it.error).clone())),
                _ => {
                    let error =
                        Diagnostic::error("a null, a list or a map cannot be part of a string");
                    let error = error.label(from.span, "referred to here");
                    return Err(Failure::Unusable(
                        error.help("a reference keeps its type when it is the whole value"),
                    ));
                }
            };
            self.bytes_left = self.bytes_left.checked_sub(part.len()).ok_or_else(|| {
                let message = format!(
                    "references expand to more than the limit of {} MiB",
                    limits::STRING_BYTES >> 20
                );
                Failure::Fatal(Diagnostic::error(message).label(from.span, "past the limit here"))
            })?;
            text.push_str(&part);
        }
        Ok(if holds_secret {
            Value::from(text).into_secret()
        } else {
            text.into()
        })
    }

    fn follow(&mut self, path: &str, from: &Node, depth: usize) -> Result<Node, Failure> {
        // Each reference on the way to this one may be nested too, and all of them share the stack.
        const DEEPEST_NESTING: usize = 4;
        if depth > DEEPEST_NESTING {
            let message = format!(
                "references are nested in each other deeper than the limit of {DEEPEST_NESTING}"
            );
            return Err(Failure::Fatal(
                Diagnostic::error(message).label(from.span, "here"),
            ));
        }
        let path = self.join(&self.split(path), from, depth + 1)?;
        let text = path.as_str().unwrap_or_default();
        let mut keys = text.strip_prefix(':').unwrap_or(text).split(':').peekable();
        self.overrides
            .iter()
            .for_each(|set| set.note_reference(keys.clone()));

        // A map on the way may hold this very reference, so it is entered without being resolved.
        let mut written = self.root;
        while let Some(inner) = keys.peek().and_then(|key| written.entries()?.get(*key)) {
            written = &inner.node;
            keys.next();
        }
        let is_dead_end = keys.peek().is_some() && written.entries().is_some();
        let mut found = if is_dead_end {
            written.clone()
        } else {
            self.node(written).map_err(Failure::Fatal)?
        };
        for key in keys {
            found = step(&found, key).ok_or_else(|| {
                let is_hidden = is_secret(&from.value) || is_secret(&path);
                Failure::Unusable(missing(
                    &found,
                    from.span,
                    (!is_hidden).then_some((text, key)),
                ))
            })?;
        }
        Ok(if is_secret(&path) {
            Node::scalar(found.span, found.value.into_secret())
        } else {
            found
        })
    }
}

fn step(node: &Node, key: &str) -> Option<Node> {
    if let Some(entries) = node.entries() {
        return Some(entries.get(key)?.node.clone());
    }
    let inner = match node.value.exposed() {
        Value::Unusable(_) => return Some(node.clone()),
        Value::Map(entries) => entries.get(key)?.clone(),
        Value::List(items) => items.get(key.parse::<usize>().ok()?)?.clone(),
        _ => return None,
    };
    Some(Node::scalar(
        node.span,
        if is_secret(&node.value) {
            inner.into_secret()
        } else {
            inner
        },
    ))
}

/// `names` are the whole path and the key that is not there, unless they are secret.
fn missing(parent: &Node, span: Span, names: Option<(&str, &str)>) -> Diagnostic {
    let error = |message| {
        Diagnostic::error(message)
            .label(span, "here")
            .help("to keep it as text, write \\${…}")
    };
    match names {
        Some((path, key)) => error(format!("`${{{path}}}` refers to `{key}`, which is not set"))
            .suggest(
                key,
                parent
                    .entries()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| &**name),
            ),
        None => error("this value refers to data that is not set".to_owned()),
    }
}

fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(format!(
        "references lead deeper than the limit of {}",
        limits::NESTING
    ))
    .label(span, "past the limit here")
}

fn is_secret(value: &Value) -> bool {
    matches!(value, Value::Secret(_))
}

fn until_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut open = 1_usize;
    text.split_once(|c| {
        open = open + usize::from(c == '{') - usize::from(c == '}');
        open == 0
    })
}

//! What the formats share while one file is read: how its text becomes nodes.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use kst_core::value::{Reason, Value};
use kst_core::{Diagnostic, Source, Span, decode};

use super::{Entries, Entry, Keyring, Node, sops};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// YAML 1.2, except that a number with a leading zero is a string.
    Standard,
    /// As kubectl reads YAML: `0644` is octal, and `yes`, `on` and `y` are bools.
    Kubernetes,
    /// A data file: Ansible's bools and tags, and strings may hold Jinja or refer to other data.
    Variables,
    /// As `Variables`, but `${…}` is always text.
    VariablesWithoutReferences,
    /// A data file exactly as Ansible reads it: YAML 1.1, in which the last of two equal keys counts.
    Ansible,
}

impl Dialect {
    pub(super) fn is_variables(self) -> bool {
        !matches!(self, Self::Standard | Self::Kubernetes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrecy {
    Plain,
    Decrypted,
}

pub struct Reader<'a> {
    pub source: &'a Source,
    pub(super) dialect: Dialect,
    secrecy: Secrecy,
    keyring: Option<&'a Keyring>,
    pub(super) worded_bools: RefCell<Vec<Span>>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, dialect: Dialect) -> Self {
        Self {
            source,
            dialect,
            secrecy: Secrecy::Plain,
            keyring: None,
            worded_bools: RefCell::default(),
        }
    }

    /// Lets it decrypt `!vault` values, and makes all of a decrypted file secret.
    pub fn with_secrets(self, keyring: &'a Keyring, secrecy: Secrecy) -> Self {
        if secrecy == Secrecy::Decrypted {
            self.source.conceal(0..self.source.text.len());
        }
        Self {
            keyring: Some(keyring),
            secrecy,
            ..self
        }
    }

    /// Where `yes`, `no`, `on` or `off` was taken for a bool.
    pub fn into_worded_bools(self) -> Vec<Span> {
        self.worded_bools.into_inner()
    }

    pub fn error(&self, range: Range<usize>, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).label(self.source.span(range), "here")
    }

    /// A value that means nothing but itself.
    pub fn literal(&self, span: Span, value: Value) -> Node {
        Node::scalar(span, self.with_secrecy(value))
    }

    /// A string, which in a data file may hold Jinja or references.
    pub fn text(&self, span: Span, text: &str) -> Node {
        if self.dialect.is_variables() && holds_jinja(text) {
            self.literal(span, Value::jinja(text, span))
        } else if self.dialect == Dialect::Variables && text.contains("${") {
            Node::template(span, self.with_secrecy(text.into()))
        } else {
            self.literal(span, text.into())
        }
    }

    /// A whole document, decrypted if it is a data file of SOPS.
    pub(super) fn document(&self, node: Node) -> Result<Node, Diagnostic> {
        match self.keyring {
            Some(keyring) if self.dialect.is_variables() => sops::open(node, keyring),
            _ => Ok(node),
        }
    }

    /// An inline Ansible Vault value. One that cannot be decrypted is an error only where it is used.
    pub(super) fn vault(&self, span: Span, envelope: &str) -> Node {
        let opened = self
            .keyring
            .map_or(Ok(None), |keyring| keyring.open(envelope.as_bytes()));
        let error = match opened.map(|plain| plain.map(decode)) {
            Ok(Some(Ok(text))) => return Node::scalar(span, Value::from(text).into_secret()),
            Ok(Some(Err(_))) => {
                Diagnostic::error("this encrypted value is not text").help("encrypt it as base64")
            }
            Ok(None) => Diagnostic::error("this value is marked as encrypted, but is not")
                .help("its first line must start with $ANSIBLE_VAULT;"),
            Err(error) => error.diagnostic("cannot decrypt this value"),
        };
        unusable(span, error.label(span, "written here"))
    }

    fn with_secrecy(&self, value: Value) -> Value {
        match self.secrecy {
            Secrecy::Decrypted if value != Value::Null => value.into_secret(),
            _ => value,
        }
    }
}

pub(super) fn unusable(span: Span, error: Diagnostic) -> Node {
    Node::scalar(span, Value::unusable(error, Reason::Wrong))
}

pub fn holds_jinja(text: &str) -> bool {
    let encloses = |open, close| {
        text.split_once(open)
            .is_some_and(|(_, rest)| rest.contains(close))
    };
    text.contains('{') && (encloses("{{", "}}") || encloses("{%", "%}"))
}

/// Adds an entry. A key may be repeated only with the same value, since programs disagree on which one counts.
pub(super) fn insert_once(
    entries: &mut Entries,
    key: Arc<str>,
    entry: Entry,
) -> Result<(), Diagnostic> {
    match entries.get(&key) {
        Some(first) if first.node.value != entry.node.value => Err(Diagnostic::error(
            "duplicate key: it is set twice in one map, to different values",
        )
        .label(entry.key, "set again here")
        .label(first.key, "first set here")
        .help("remove or rename one of them")),
        Some(_) => Ok(()),
        None => {
            entries.insert(key, entry);
            Ok(())
        }
    }
}

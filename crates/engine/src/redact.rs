//! The one place where secrets are taken out of what a run shows.

use std::time::Duration;

use aho_corasick::{AhoCorasick, MatchKind};
use kst_core::catalog::Declaration;
use kst_core::value::Value;
use kst_core::{AbsPath, duration};
use kst_data::holds_private_key;
use kst_resource::{Change, Claim, Diff, Thing};
use kst_system::secret_files;
use kst_world::Failure;
use kst_world::{Halt, View};
use similar::TextDiff;

use super::{ShownChange, Status};
use crate::graph::{Graph, HostGraph, Node, NodeId};

/// Replacing every occurrence of a shorter text would make messages unreadable and hide nothing.
const SHORTEST_SCRUBBED: usize = 4;
const WITHHELD_DIFF: &str = "(secret: the diff is not shown)";
const WITHHELD_OUTPUT: &str = "(secret: the output is not shown)";

/// Whether an attribute's value says nothing of a file's content.
pub fn is_metadata(attribute: &str) -> bool {
    matches!(attribute, "ensure" | "entry" | "owner" | "group" | "mode")
}

/// The files that a resource writes or edits, with its claim on each.
pub fn written(node: &Node) -> impl Iterator<Item = (&AbsPath, &Claim)> {
    let claims = node
        .links
        .things
        .iter()
        .filter(|link| link.claim != Claim::Uses);
    claims.filter_map(|link| {
        if let Thing::Path(path) = &link.thing {
            Some((path, &link.claim))
        } else {
            None
        }
    })
}

/// Whether a file holds or held a secret, by the states or by an earlier run. In doubt, it does.
pub fn is_secret_file(
    view: &View,
    graph: &Graph,
    node: NodeId,
    path: &AbsPath,
) -> Result<bool, Halt> {
    let host = &graph.hosts[&graph[node].host];
    let is_declared = |path: &AbsPath| host.is_given_secret(path);
    if is_declared(path) {
        return Ok(true);
    }
    match secret_files::is_marked(view, path) {
        Err(Halt::Need) => Err(Halt::Need),
        Ok(false) => {
            Ok(secret_files::real_path(view, path)?.is_some_and(|real| is_declared(&real)))
        }
        Ok(true) | Err(_) => Ok(true),
    }
}

/// How much of a resource's changes may be shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    Open,
    /// It has a secret, or changes a file that has one: no old content, no diff and no program's output.
    Guarded,
}

/// Finds the secrets of one host's catalog in free text.
pub struct Scrubber(Option<AhoCorasick>);

impl Scrubber {
    /// A failure at `place`, as it may be shown.
    pub fn failed(&self, failure: &Failure, exposure: Exposure, place: String) -> Status {
        let output = match exposure {
            Exposure::Guarded if !failure.output.is_empty() => WITHHELD_OUTPUT.into(),
            _ => self.scrub(&failure.output),
        };
        Status::Failed {
            message: self.scrub(&failure.message),
            output,
            place,
        }
    }

    /// `decrypted` are the texts of the encrypted files that the host gets.
    pub fn of_host(host: &HostGraph, decrypted: &[String]) -> Self {
        Self::new(
            host.catalog.declarations.iter().map(AsRef::as_ref),
            decrypted,
        )
    }

    pub fn of<'a>(declarations: impl IntoIterator<Item = &'a Declaration>) -> Self {
        Self::new(declarations, &[])
    }

    fn new<'a>(
        declarations: impl IntoIterator<Item = &'a Declaration>,
        decrypted: &[String],
    ) -> Self {
        let mut secrets = Vec::new();
        let mut add = |text: &str| {
            let lines = text.lines().map(str::trim);
            secrets.extend(
                lines
                    .filter(|line| line.len() >= SHORTEST_SCRUBBED)
                    .map(String::from),
            );
        };
        decrypted.iter().for_each(|text| add(text));
        for attribute in declarations
            .into_iter()
            .flat_map(|declaration| &declaration.attributes)
        {
            attribute.value.any(&mut |value| {
                if matches!(value, Value::Secret(_)) {
                    value.any(&mut |inner| {
                        inner.as_str().into_iter().for_each(&mut add);
                        false
                    });
                }
                false
            });
        }
        let mut builder = AhoCorasick::builder();
        Self(
            (!secrets.is_empty())
                .then(|| {
                    builder
                        .match_kind(MatchKind::LeftmostLongest)
                        .build(secrets)
                        .ok()
                })
                .flatten(),
        )
    }

    pub fn scrub(&self, text: &str) -> String {
        if holds_private_key(text.as_bytes()) {
            return Value::HIDDEN.into();
        }
        let Some(secrets) = &self.0 else {
            return text.into();
        };
        let mut scrubbed = String::new();
        secrets.replace_all_with(text, &mut scrubbed, |_, _, scrubbed| {
            scrubbed.push_str(Value::HIDDEN);
            true
        });
        scrubbed
    }

    pub fn show(
        &self,
        change: Change,
        declaration: &Declaration,
        exposure: Exposure,
    ) -> ShownChange {
        let Change {
            attribute,
            from,
            to,
            reason,
            diff,
            cause,
        } = change;
        let given_secret = declaration
            .attribute(&attribute)
            .is_some_and(|given| given.value.holds_secret());
        let has_key = diff
            .as_ref()
            .is_some_and(|diff| holds_private_key(&diff.old) || holds_private_key(&diff.new));
        let guarded = has_key || exposure == Exposure::Guarded;
        let hide = |value: Value| {
            if value == Value::Null {
                value
            } else {
                value.into_secret()
            }
        };
        let from = if given_secret || guarded && !is_metadata(&attribute) {
            hide(from)
        } else {
            from
        };
        // The digest of a file tells as much as the file to someone who can guess it.
        let to = if given_secret || guarded && attribute == "content" {
            hide(to)
        } else {
            to
        };
        ShownChange {
            from: self.plain(&from),
            to: self.plain(&to),
            reason: reason.map(|reason| self.scrub(&reason)),
            diff: diff.and_then(|diff| {
                if guarded {
                    Some(WITHHELD_DIFF.into())
                } else {
                    unified(&diff).map(|diff| self.scrub(&diff))
                }
            }),
            attribute,
            cause,
        }
    }

    fn plain(&self, value: &Value) -> serde_json::Value {
        match value {
            Value::Null => serde_json::Value::Null,
            Value::Bool(value) => (*value).into(),
            Value::Int(value) => (*value).into(),
            Value::String(text) | Value::Decimal(text) => self.scrub(text).into(),
            Value::Duration(length) => duration::format(*length).into(),
            Value::List(items) => items.iter().map(|item| self.plain(item)).collect(),
            Value::Map(entries) => entries
                .iter()
                .map(|(key, value)| (self.scrub(key), self.plain(value)))
                .collect(),
            Value::Ref(reference) => reference.id.to_string().into(),
            Value::Host(host) => host.as_str().into(),
            Value::Secret(_) => Value::HIDDEN.into(),
            Value::Unknown(_) | Value::Unusable(_) => Value::LATER.into(),
        }
    }
}

/// None where either side is not text.
fn unified(diff: &Diff) -> Option<String> {
    let text = |bytes| {
        str::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
    };
    let compared = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_lines(text(&diff.old)?, text(&diff.new)?);
    Some(compared.unified_diff().context_radius(3).to_string()).filter(|diff| !diff.is_empty())
}

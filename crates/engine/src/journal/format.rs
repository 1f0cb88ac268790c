//! The journal's records. These are stored formats: a later kst must go on reading them.

use std::fmt;
use std::str::FromStr;

use kst_core::{AbsPath, ResourceId};
use kst_host::{Digest, FileKind, Permissions, Stat};
use kst_resource::{ContentId, Undo};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// The [`Entry::lasting`] of a change to files that the journal has missed.
pub(super) const UNSEEN: &str = "one of its files could not be looked at";

/// Eight hexadecimal digits, the same on every host of a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RunId([u8; 4]);

impl RunId {
    /// Of a text that is unique to the run.
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        let [a, b, c, d, ..] = Digest::of(text).0;
        Self([a, b, c, d])
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for RunId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 4];
        hex::decode_to_slice(text, &mut bytes)
            .map_err(|_| "a run is eight hexadecimal digits, as `kst history` shows")?;
        Ok(Self(bytes))
    }
}

impl TryFrom<String> for RunId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Moment(pub OffsetDateTime);

impl TryFrom<String> for Moment {
    type Error = time::error::Parse;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        OffsetDateTime::parse(&text, &Rfc3339).map(Self)
    }
}

impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        moment.0.format(&Rfc3339).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Begin {
    /// By the controller's clock.
    pub started: Moment,
    /// `user@controller`.
    pub by: String,
    /// Such as `converge`, `rollback` or `watch`.
    pub command: String,
    /// Why an unattended run was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    pub project: Option<String>,
    pub commit: Option<String>,
    /// Whether the states differed from that commit.
    pub modified: bool,
    pub undoes: Option<RunId>,
}

/// One batch of changes, in order.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    pub entries: Vec<Entry>,
}

/// The change of one resource, or of several that change as one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub resources: Vec<ChangedResource>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undo: Vec<Undo>,
    /// Why it cannot be undone, or not wholly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lasting: Option<String>,
    pub exposure: Showing,
    /// Whether its paths, and the names in its `undo`, came from a secret.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret_names: bool,
}

/// What a rollback may show of an entry's files. The more guarded is the greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Showing {
    /// The run showed their text, so its rollback may.
    Diffs,
    Digests,
    #[default]
    Secret,
}

/// As the run reported it, so with no secret in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangedResource {
    pub kind: String,
    pub name: String,
    pub changes: Vec<NotedChange>,
}

impl ChangedResource {
    pub fn id(&self) -> ResourceId {
        ResourceId::new(&*self.kind, &*self.name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NotedChange {
    pub attribute: String,
    pub from: Json,
    pub to: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PathChange {
    /// With the links in its parents resolved.
    pub path: AbsPath,
    pub before: Snapshot,
    pub after: Snapshot,
    /// Whether the run has a copy of the content of `before`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub saved: bool,
    /// Whether it was replaced together with the next, and so must go back together with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub joins_next: bool,
}

impl PathChange {
    pub fn creates(&self) -> bool {
        self.before.shape == Shape::Nothing
    }

    pub fn content_left(&self) -> Option<ContentId> {
        match &self.after.shape {
            Shape::File { sha256 } => sha256.map(|sha256| ContentId::file(sha256.0)),
            Shape::Directory => Some(ContentId::directory()),
            Shape::Link { target } => Some(ContentId::link(target)),
            Shape::Nothing | Shape::Special => None,
        }
    }
}

/// What is at a path. A part that is left out is of no concern.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(flatten)]
    pub shape: Shape,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gid: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Shape {
    #[default]
    Nothing,
    File {
        sha256: Option<Sha256>,
    },
    Directory,
    Link {
        target: String,
    },
    Special,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sha256(pub Digest);

impl TryFrom<String> for Sha256 {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(|bytes| Self(Digest(bytes)))
    }
}

impl From<Sha256> for String {
    fn from(sha256: Sha256) -> Self {
        sha256.0.to_string()
    }
}

impl Snapshot {
    pub(super) fn of(stat: Option<&Stat>, digest: Option<Digest>) -> Self {
        let Some(Stat {
            kind,
            mode,
            uid,
            gid,
            ..
        }) = stat
        else {
            return Self::default();
        };
        let shape = match kind {
            FileKind::File => Shape::File {
                sha256: digest.map(Sha256),
            },
            FileKind::Directory => Shape::Directory,
            FileKind::Symlink { target } => Shape::Link {
                target: target.clone(),
            },
            FileKind::Special => Shape::Special,
        };
        let mode = if matches!(shape, Shape::Link { .. }) {
            None
        } else {
            Some(*mode)
        };
        Self {
            shape,
            uid: Some(*uid),
            gid: Some(*gid),
            mode,
        }
    }

    pub(super) fn content(&self) -> Option<Digest> {
        if let Shape::File { sha256 } = self.shape {
            sha256.map(|sha256| sha256.0)
        } else {
            None
        }
    }

    pub(super) fn permissions(&self) -> Permissions {
        Permissions {
            uid: self.uid,
            gid: self.gid,
            mode: self.mode,
        }
    }

    pub(super) fn has_shape_of(&self, actual: &Self) -> bool {
        matches!(
            (&self.shape, &actual.shape),
            (Shape::File { sha256: None }, Shape::File { .. })
        ) || self.shape == actual.shape
    }

    pub(super) fn describes(&self, actual: &Self) -> bool {
        let numbers = [
            (self.uid, actual.uid),
            (self.gid, actual.gid),
            (self.mode, actual.mode),
        ];
        self.has_shape_of(actual)
            && numbers
                .iter()
                .all(|(own, actual)| own.is_none() || own == actual)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct End {
    /// The ids of the resources that failed.
    pub failed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Undone {
    /// None if the host's watchdog did it.
    pub by: Option<RunId>,
}

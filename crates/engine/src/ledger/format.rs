//! The ledger's records. These are stored formats: a later kst must go on reading them.

use std::collections::{BTreeMap, BTreeSet};

use kst_core::AbsPath;
use kst_resource::cluster::ClusterRoute;
use kst_resource::{ContentId, StoredDeclaration};
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    pub project: Option<String>,
    /// Keeps the fingerprint of a secret from being looked up in a table.
    pub salt: String,
    /// By id, each resource as it was when it last converged.
    pub declared: BTreeMap<String, Fingerprint>,
    /// Every thing that the project manages or relies on. No project prunes one of them.
    pub claimed: BTreeSet<String>,
    /// The claimed paths that are not simply managed. Early ledgers do not tell them apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uses: Option<BTreeMap<String, PathUse>>,
    /// What comes later may rest on what comes earlier.
    pub held: Vec<Held>,
    /// The clusters in which this ledger has a record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<ClusterRoute>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum PathUse {
    /// The project only reads or refers to it.
    Read,
    /// It may bring the path about, and does not insist on it.
    Kept,
    /// It only keeps the path from a purge.
    Data,
    /// It manages the symlink, not what that leads to.
    Link,
    /// It manages each file whose path starts with this.
    Prefix,
}

/// A thing that the project has created, or a CA's file, however that came about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// A path, or words such as `user ann`.
    pub(super) thing: String,
    /// The kind and name of the resource that declared it last.
    pub(super) by: (String, String),
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) part_of: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) removal: Option<StoredDeclaration>,
    /// Why it is never pruned. With neither this nor a `removal`, it is a path that is simply removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stays: Option<String>,
    /// Whether it was given a secret, which its removal must not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) secret: bool,
    /// How its resource was declared last. Set once it is no longer declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stated: Option<Fingerprint>,
    /// Where its path, or that of the file which it is a part of, led when it was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) real: Option<AbsPath>,
    /// What kst has put at its path, latest last. A rollback can bring an earlier one back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) written: Vec<ContentId>,
}

/// Says that states with this digest have nothing to add to the contents, and leave nothing to prune.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub salt: String,
    pub digest: String,
}

/// What a run is about to create, and to write over what the project has created before.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Intent {
    pub made: Vec<Held>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewritten: Vec<(AbsPath, ContentId)>,
}

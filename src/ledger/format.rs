//! The ledger's records. These are stored formats: a later kst must go on reading them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Fingerprint;
use crate::resource::Restatement;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    pub project: Option<String>,
    /// Keeps the fingerprint of a secret from being looked up in a table.
    pub salt: String,
    /// By id, each resource as it was when it last converged.
    pub declared: BTreeMap<String, Fingerprint>,
    /// Every thing that the project manages or relies on. No project prunes one of them.
    pub claimed: BTreeSet<String>,
    /// What comes later may rest on what comes earlier.
    pub held: Vec<Held>,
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
    pub(super) removal: Option<Restatement>,
    /// Why it is never pruned. With neither this nor a `removal`, it is a path that is simply removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stays: Option<String>,
    /// Whether it was given a secret, which its removal must not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) secret: bool,
    /// How its resource was declared last. Set once it is no longer declared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stated: Option<Fingerprint>,
}

/// Says that states with this digest have nothing to add to the contents, and leave nothing to prune.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub salt: String,
    pub digest: String,
}

/// What a run is about to create.
#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    pub made: Vec<Held>,
}

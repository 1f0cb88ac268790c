//! What a plan says of a resource, as a sign and a colour.

use kst_engine::{Outcome, Status};
use serde::Serialize;

use crate::report::becomes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Failed,
    Removed,
    Created,
    Changed,
    Uncertain,
    Skipped,
    Unchanged,
}

#[derive(Serialize)]
pub struct Appearance {
    pub word: &'static str,
    /// As in a plan.
    pub sign: char,
    pub fill: &'static str,
    pub stroke: &'static str,
}

impl Mark {
    /// The most notable first.
    pub const ALL: [Self; 7] = [
        Self::Failed,
        Self::Removed,
        Self::Created,
        Self::Changed,
        Self::Uncertain,
        Self::Skipped,
        Self::Unchanged,
    ];

    pub fn of(outcome: &Outcome) -> Self {
        match outcome.status {
            Status::Failed { .. } => Self::Failed,
            Status::Skipped(_) => Self::Skipped,
            _ if outcome.doubt.is_some() => Self::Uncertain,
            Status::Unchanged => Self::Unchanged,
            Status::Changed if becomes(outcome, "present") => Self::Created,
            Status::Changed if becomes(outcome, "absent") => Self::Removed,
            Status::Changed => Self::Changed,
        }
    }

    pub fn appearance(self) -> Appearance {
        let (word, sign, fill, stroke) = match self {
            Self::Failed => ("failed", '!', "#ffc9c9", "#e03131"),
            Self::Removed => ("to remove", '-', "#ffe3ec", "#d6336c"),
            Self::Created => ("to create", '+', "#d9f7df", "#2f9e44"),
            Self::Changed => ("to change", '~', "#fff1c2", "#e08e00"),
            Self::Uncertain => ("may change", '?', "#e9e2ff", "#7950f2"),
            Self::Skipped => ("skipped", '·', "#e9ecef", "#868e96"),
            Self::Unchanged => ("unchanged", '=', "#ffffff", "#adb5bd"),
        };
        Appearance {
            word,
            sign,
            fill,
            stroke,
        }
    }
}

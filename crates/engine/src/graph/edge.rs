//! Why one resource converges before another.

use kst_core::catalog::Relation;
use kst_core::{ResourceId, Span};
use kst_resource::Thing;

pub type NodeId = petgraph::graph::NodeIndex;

/// Points from what converges first to what converges later.
#[derive(Debug, Clone)]
pub struct Edge {
    pub origin: Origin,
    pub span: Span,
    /// Both ends are absent, so it points against what was written.
    pub reversed: bool,
}

#[derive(Debug, Clone)]
pub enum Origin {
    Declared(Relation),
    /// The later resource needs this thing, which the earlier one manages.
    Evident(Thing),
    /// The later resource is to `run_before` a third, and cannot tell whether that changes until the earlier is done.
    RunBeforeInput(ResourceId),
    /// The earlier resource reacts to one that the later, a turn, covers.
    WithinTurn,
    /// The later resource would begin this turn, which must not wait for the earlier once it has begun.
    TurnInput(ResourceId),
}

impl Edge {
    /// Whether it only joins two steps of a state that is used in order.
    pub fn is_step(&self) -> bool {
        matches!(self.origin, Origin::Declared(Relation::Follows))
    }

    /// Why `from` converges before `to`.
    pub fn describe(&self, from: &str, to: &str) -> String {
        let (first, then) = if self.reversed {
            (to, from)
        } else {
            (from, to)
        };
        let reason = match &self.origin {
            Origin::Declared(Relation::Reference) => format!("{then} refers to {first}"),
            Origin::Declared(Relation::Requires) => format!("{then} requires {first}"),
            Origin::Declared(Relation::Follows) => format!("{then} is the step after {first}"),
            Origin::Declared(Relation::Before) => format!("{first} comes before {then}"),
            Origin::Declared(Relation::RunBefore) => format!("{first} runs before {then} changes"),
            Origin::Evident(thing) => format!("{then} needs {thing}, which {first} manages"),
            Origin::RunBeforeInput(watched) => {
                format!("{then} runs before {watched}, which waits for {first}")
            }
            Origin::WithinTurn => format!("{first} reacts to a resource that {then} covers"),
            Origin::TurnInput(turn) => format!("{turn} covers {then}, and waits for {first}"),
        };
        if self.reversed {
            format!("{reason}, and both are absent")
        } else {
            reason
        }
    }
}

/// An edge with its two ends.
pub type Step<'a> = (NodeId, NodeId, &'a Edge);

/// An edge that is added unless it would close a cycle.
pub(super) type Candidate = (NodeId, NodeId, Edge);

/// One resource's interest in another's changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Trigger {
    pub source: NodeId,
    pub subscriber: NodeId,
    pub attribute: &'static str,
}

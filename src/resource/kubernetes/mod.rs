//! The kinds that manage a cluster through its API.

mod cluster;
mod difference;
mod mark;
mod object;
mod query;

use super::Kind;

pub const KINDS: &[Kind] = &[mark::LABEL, mark::ANNOTATION, mark::TAINT, object::KIND, query::KIND];

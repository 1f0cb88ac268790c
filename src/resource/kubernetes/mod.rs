//! The kinds that manage a cluster through its API.

mod cluster;
mod csr;
mod csr_approval;
mod declarers;
mod difference;
mod helm;
mod mark;
mod object;
mod query;
mod things;

pub use cluster::ClusterRoute;
pub use declarers::{Declarer, Declarers};
pub use things::{ClusterThing, HELD_KINDS, Located, lives_in_cluster, locate};

use super::Kind;

pub const KINDS: &[Kind] =
    &[mark::LABEL, mark::ANNOTATION, mark::TAINT, object::KIND, query::KIND, csr::KIND, csr_approval::KIND, helm::KIND];

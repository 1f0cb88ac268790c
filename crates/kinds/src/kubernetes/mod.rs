//! The kinds that manage a cluster through its API.

mod cluster;
mod csr;
mod csr_approval;
mod difference;
mod helm;
mod mark;
mod object;
mod query;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    mark::LABEL,
    mark::ANNOTATION,
    mark::TAINT,
    object::KIND,
    query::KIND,
    csr::KIND,
    csr_approval::KIND,
    helm::KIND,
];

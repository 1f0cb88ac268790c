//! The kinds that keep an etcd cluster's membership, and its quorum.

mod access;
mod member;
mod quorum;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[member::KIND, quorum::KIND];

//! Local users and groups.

mod group;
mod name;
mod user;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[group::KIND, user::KIND];

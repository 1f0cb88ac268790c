//! The members of an etcd cluster, and their health.
//!
//! The list comes from the peer port, which answers even without a quorum. Changes go through the JSON gateway of the
//! client port, so no host needs etcdctl.

mod changes;
mod members;

pub use changes::{ChangeMember, MemberChange};
pub use members::{Cluster, Healthy, Member, Members, environment, quorum};

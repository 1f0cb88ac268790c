//! The Kubernetes API, reached from a host's network with credentials that are resolved on that host.
//! Knows nothing of attributes.

mod access;
mod api;
pub mod approval;
pub mod changes;
pub mod claims;
pub mod discovery;
mod error;
pub mod health;
pub mod helm;
pub mod issuance;
pub mod kubeconfig;
mod login;
pub mod managed_fields;
pub mod manifest;
pub mod marks;
pub mod names;
pub mod objects;
pub mod signing;
pub mod takeover;

pub use access::Access;
pub use discovery::{Address, ObjectType};
pub use error::{Quoting, Refusal};

/// What a task touches that changes an object. The things are [`Address::key`]s.
pub const OBJECTS: &str = "kubernetes objects";
/// What a task touches that can change which objects a selector finds. The things are kinds.
pub const LISTS: &str = "kubernetes lists";
/// What a task touches that defines a kind. The things are [`discovery::TypeName`]s.
pub const DEFINITIONS: &str = "kubernetes definitions";
/// What the same task refreshes, by kind. It is apart so that a plan does not doubt the kinds already served.
pub const DISCOVERY: &str = "kubernetes discovery";

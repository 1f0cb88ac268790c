//! Certificate authorities, certificates, keys, and the files that carry them to their users.
//!
//! These kinds learn of each other only through fields, so it makes no difference on which host the other is.

mod ca;
mod cert;
mod exchange;
mod keypair;
mod kubeconfig;
pub mod material;
mod mirror;
mod pem_file;
pub mod profile;
mod trust;
mod watch;

pub use ca::rotation;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    ca::KIND,
    cert::KIND,
    keypair::KIND,
    trust::KIND,
    kubeconfig::KIND,
];

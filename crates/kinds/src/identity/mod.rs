//! Certificate authorities, certificates, keys, and the files that carry them to their users.
//!
//! These kinds learn of each other only through fields, so it makes no difference on which host the other is.

mod acme;
mod ca;
mod cert;
mod crl;
mod digest_record;
mod exchange;
pub mod key_files;
mod keypair;
mod kubeconfig;
pub mod parse;
mod pem_file;
pub mod profile;
mod replica;
pub mod signing;
mod ssh;
mod trust;

pub use ca::rotation;
pub use kubeconfig::Credentials;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    ca::KIND,
    cert::KIND,
    acme::KIND,
    crl::KIND,
    keypair::KIND,
    trust::KIND,
    kubeconfig::KIND,
    kubeconfig::CERT,
    ssh::CA,
    ssh::CERT,
];

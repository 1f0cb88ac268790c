//! Keys, certificates and signing requests: reading, judging and making them.
//!
//! Knows no host, file or clock: bytes, the time and signatures come in as arguments.

mod armor;
mod assess;
mod bundle;
mod certificate;
mod constraints;
mod context;
mod der;
mod identity;
mod issue;
mod key;
mod remainder;
mod request;
mod revocation;
mod role;
mod subject;
mod timestamp;

pub use assess::{Assessment, Difference, KeyChoice, Lifetime, Profile, Signer};
pub use bundle::Bundle;
pub use certificate::Certificate;
pub use constraints::NameConstraints;
pub use context::SigningContext;
pub use identity::{AltNames, Identity, InvalidName, Usage, check_dns_name, check_uri};
pub use issue::{CLOCK_SKEW, Issuer, Template, self_signed};
pub use key::{PrivateKey, PublicKey};
pub use kst_keys::Algorithm;
pub use remainder::{Part, Remainder};
pub use request::SigningRequest;
pub use revocation::{RevocationList, Serial};
pub use role::Role;
pub use subject::Subject;
pub use timestamp::Timestamp;

/// No message quotes its input, which may be a key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it holds no {0} in PEM form")]
    Missing(&'static str),
    #[error("the {0} in it is damaged")]
    Malformed(&'static str),
    #[error("it is not text in PEM form")]
    Binary,
    #[error("it holds more than {0} certificates")]
    TooMany(usize),
    #[error("the key is protected by a passphrase")]
    EncryptedKey,
    #[error(
        "the key is damaged, or is not RSA of 2048 to 8192 bits, ECDSA on a NIST curve, or Ed25519"
    )]
    UnsupportedKey,
    #[error("the request is not signed by its own key")]
    ForgedRequest,
    #[error("the CA's key does not belong to its certificate")]
    KeyMismatch,
    #[error("the certificate of `{0}` does not allow it to sign certificates")]
    NotAnAuthority(String),
    #[error("the path length of `{0}` allows no further CA below it")]
    PathTooLong(String),
    #[error("the name constraints of the CA `{authority}` do not allow `{name}`")]
    ForbiddenName { authority: String, name: String },
    #[error("the extended key usage of the CA `{authority}` does not allow a {usage} certificate")]
    ForbiddenUsage { authority: String, usage: Usage },
    #[error("the CA `{name}` expired on {end}")]
    Expired { name: String, end: Timestamp },
    #[error("the cryptographic library could not {0}")]
    Library(&'static str),
}

impl Error {
    /// Whether there is a key that kst cannot use, and that may yet be of value to its owner.
    pub fn is_opaque_key(&self) -> bool {
        matches!(self, Self::EncryptedKey | Self::UnsupportedKey)
    }
}

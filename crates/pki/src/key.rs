//! Private and public keys.

use std::fmt;
use std::sync::Arc;

use kst_keys::{Handle, Key, Scheme, Unusable};
use sha2::{Digest, Sha256};
use x509_parser::oid_registry as oid;
use x509_parser::prelude::FromDer;
use x509_parser::public_key::PublicKey as ParsedKey;
use x509_parser::x509::SubjectPublicKeyInfo;

use super::{Algorithm, Error, armor};

/// The key itself, or the handle of one that stays on its host.
#[derive(Clone)]
pub struct PrivateKey {
    place: Place,
    public: PublicKey,
    scheme: Scheme,
}

#[derive(Clone)]
enum Place {
    Here(Arc<Key>),
    Host(Handle),
}

impl PrivateKey {
    /// In this process, from the operating system's randomness.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let key = Key::generate(algorithm).ok_or(Error::Library("generate a key"))?;
        Self::new(Place::Here(Arc::new(key)))
    }

    /// Reads the first key in PKCS#1, SEC1 or PKCS#8 form, or the first handle.
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let block = armor::first_block(text.as_ref(), "private key", |label| {
            label.ends_with("PRIVATE KEY")
        })?;
        Self::new(match Handle::from_block(&block) {
            Some(handle) => Place::Host(handle),
            None => Place::Here(Arc::new(Key::from_block(&block)?)),
        })
    }

    fn new(place: Place) -> Result<Self, Error> {
        let public = PublicKey::from_der(&match &place {
            Place::Here(key) => key.public()?,
            Place::Host(handle) => handle.public.clone()?,
        })?;
        let scheme = public.scheme().ok_or(Error::UnsupportedKey)?;
        Ok(Self {
            place,
            public,
            scheme,
        })
    }

    /// In the form that it was read in. The result is secret.
    pub fn to_pem(&self) -> String {
        match &self.place {
            Place::Here(key) => key.pem().into(),
            Place::Host(handle) => handle.to_pem(),
        }
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    /// How it signs certificates.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Set if only its host can sign with it.
    pub fn handle(&self) -> Option<&Handle> {
        if let Place::Host(handle) = &self.place {
            Some(handle)
        } else {
            None
        }
    }

    /// For a key without a handle.
    pub fn sign(&self, scheme: Scheme, message: &[u8]) -> Result<Vec<u8>, Error> {
        match &self.place {
            Place::Here(key) => key.sign(scheme, message),
            Place::Host(_) => None,
        }
        .ok_or(Error::Library("sign"))
    }
}

impl From<Unusable> for Error {
    fn from(reason: Unusable) -> Self {
        match reason {
            Unusable::Encrypted => Self::EncryptedKey,
            Unusable::Unsupported => Self::UnsupportedKey,
        }
    }
}

impl fmt::Debug for PrivateKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrivateKey({})", self.public.description)
    }
}

#[derive(Debug, Clone)]
pub struct PublicKey {
    /// The whole SubjectPublicKeyInfo.
    der: Vec<u8>,
    bits: Vec<u8>,
    description: String,
}

/// The same key may be wrapped in several ways.
impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.bits == other.bits
    }
}

impl Eq for PublicKey {}

impl PublicKey {
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::from_der(
            armor::first_block(text.as_ref(), "public key", |label| label == "PUBLIC KEY")?
                .contents(),
        )
    }

    fn from_der(der: &[u8]) -> Result<Self, Error> {
        let (_, info) =
            SubjectPublicKeyInfo::from_der(der).map_err(|_| Error::Malformed("public key"))?;
        Ok(Self::from_info(&info))
    }

    pub(super) fn from_info(info: &SubjectPublicKeyInfo<'_>) -> Self {
        let curve = info
            .algorithm
            .parameters
            .as_ref()
            .and_then(|parameters| parameters.as_oid().ok());
        let description = match (info.parsed(), curve) {
            (Ok(ParsedKey::RSA(key)), _) => format!("rsa-{}", bit_length(key.modulus)),
            (_, Some(curve)) if curve == oid::OID_EC_P256 => Algorithm::EcdsaP256.to_string(),
            (_, Some(curve)) if curve == oid::OID_NIST_EC_P384 => Algorithm::EcdsaP384.to_string(),
            (_, Some(curve)) if curve == oid::OID_NIST_EC_P521 => "ecdsa-p521".to_owned(),
            _ if info.algorithm.algorithm == oid::OID_SIG_ED25519 => Algorithm::Ed25519.to_string(),
            _ => info.algorithm.algorithm.to_id_string(),
        };
        Self {
            der: info.raw.to_vec(),
            bits: info.subject_public_key.data.to_vec(),
            description,
        }
    }

    pub fn to_pem(&self) -> String {
        armor::encode("PUBLIC KEY", &self.der)
    }

    /// None for a key that kst can use but would not make.
    pub fn algorithm(&self) -> Option<Algorithm> {
        Algorithm::named(&self.description)
    }

    /// Spelt like an [`Algorithm`], for any key.
    pub fn description(&self) -> &str {
        &self.description
    }

    fn scheme(&self) -> Option<Scheme> {
        match self.description.as_str() {
            "ecdsa-p256" => Some(Scheme::EcdsaP256),
            "ecdsa-p384" => Some(Scheme::EcdsaP384),
            "ecdsa-p521" => Some(Scheme::EcdsaP521),
            "ed25519" => Some(Scheme::Ed25519),
            other => (2048..=8192)
                .contains(&other.strip_prefix("rsa-")?.parse::<u32>().ok()?)
                .then_some(Scheme::RsaPkcs1),
        }
    }

    pub fn is_rsa(&self) -> bool {
        self.description.starts_with("rsa-")
    }

    /// SHA-256 of its DER form, in hexadecimal.
    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(&self.der))
    }

    /// The first method of RFC 7093.
    pub(super) fn identifier(&self) -> Vec<u8> {
        Sha256::digest(&self.bits).into_iter().take(20).collect()
    }

    pub(super) fn der(&self) -> &[u8] {
        &self.der
    }
}

fn bit_length(number: &[u8]) -> usize {
    let mut significant = number.iter().skip_while(|byte| **byte == 0);
    significant.next().map_or(0, |first| {
        first.ilog2() as usize + 1 + 8 * significant.count()
    })
}

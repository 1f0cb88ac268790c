//! Private and public keys.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::signature::Ed25519KeyPair;
use rcgen::{KeyPair, PublicKeyData, RsaKeySize, SigningKey};
use sha2::{Digest, Sha256};
use x509_parser::oid_registry as oid;
use x509_parser::prelude::FromDer;
use x509_parser::public_key::PublicKey as ParsedKey;
use x509_parser::x509::SubjectPublicKeyInfo;

use super::{Algorithm, Error, armor};

#[derive(Clone)]
pub struct PrivateKey {
    pair: Arc<KeyPair>,
    /// Of its PEM block. rcgen would call every key PKCS#8.
    label: String,
    public: PublicKey,
}

impl PrivateKey {
    /// Draws on the operating system's randomness.
    pub fn generate(algorithm: Algorithm) -> Result<Self, Error> {
        let rsa = |size| KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size).ok();
        let pair = match algorithm {
            Algorithm::EcdsaP256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).ok(),
            Algorithm::EcdsaP384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).ok(),
            // rcgen would write version 2 of PKCS#8, which OpenSSL 3.0 cannot read.
            Algorithm::Ed25519 => Ed25519KeyPair::generate()
                .and_then(|pair| pair.to_pkcs8v1())
                .ok()
                .and_then(|document| KeyPair::try_from(document.as_ref()).ok()),
            Algorithm::Rsa2048 => rsa(RsaKeySize::_2048),
            Algorithm::Rsa3072 => rsa(RsaKeySize::_3072),
            Algorithm::Rsa4096 => rsa(RsaKeySize::_4096),
        };
        Self::new(pair.ok_or(Error::Library("generate a key"))?, "PRIVATE KEY")
    }

    /// Reads the first key in PKCS#1, SEC1 or PKCS#8 form.
    pub fn from_pem(text: impl AsRef<[u8]>) -> Result<Self, Error> {
        let text = text.as_ref();
        let block =
            armor::first_block(text, "private key", |label| label.ends_with("PRIVATE KEY"))?;
        if block.tag().starts_with("ENCRYPTED") || block.headers().get("Proc-Type").is_some() {
            return Err(Error::EncryptedKey);
        }
        Self::new(
            KeyPair::try_from(block.contents()).map_err(|_| Error::UnsupportedKey)?,
            block.tag(),
        )
    }

    fn new(pair: KeyPair, label: &str) -> Result<Self, Error> {
        let public = PublicKey::from_der(&pair.subject_public_key_info())?;
        Ok(Self {
            pair: Arc::new(pair),
            label: label.to_owned(),
            public,
        })
    }

    /// In the form that it was read in. The result is secret.
    pub fn to_pem(&self) -> String {
        armor::encode(&self.label, self.pair.serialized_der())
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub(super) fn signature_algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        self.pair.algorithm()
    }

    pub(super) fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        self.pair.sign(message).map_err(|_| Error::Library("sign"))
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

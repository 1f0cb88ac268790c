//! One private key.

use getrandom::SysRng;
use getrandom::rand_core::UnwrapErr;
use p256::elliptic_curve::Generate;
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey, EncodePublicKey};
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::signature::{RandomizedSigner, SignatureEncoding, Signer};
use sha2::Sha256;

use super::{Algorithm, Scheme, Unusable, armor};

/// Room for RSA of 8192 bits. Checking a larger key would keep a processor busy.
const LONGEST_DER: usize = 5_000;

pub struct Key {
    pair: Pair,
    pem: String,
}

enum Pair {
    P256(p256::SecretKey),
    P384(p384::SecretKey),
    P521(p521::SecretKey),
    Ed25519(ed25519_dalek::SigningKey),
    Rsa(rsa::PrivateKey),
}

impl Key {
    /// In PKCS#8 form. None if the system gives no random numbers.
    pub fn generate(algorithm: Algorithm) -> Option<Self> {
        let rsa = |bits| rsa::PrivateKey::new(&mut UnwrapErr(SysRng), bits).ok();
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).ok()?;
        let document = match algorithm {
            Algorithm::EcdsaP256 => p256::SecretKey::try_generate_from_rng(&mut SysRng)
                .ok()?
                .to_pkcs8_der(),
            Algorithm::EcdsaP384 => p384::SecretKey::try_generate_from_rng(&mut SysRng)
                .ok()?
                .to_pkcs8_der(),
            // With the public key it would be version 2 of PKCS#8, which OpenSSL 3.0 cannot read.
            Algorithm::Ed25519 => ed25519_dalek::pkcs8::KeypairBytes {
                secret_key: seed,
                public_key: None,
            }
            .to_pkcs8_der(),
            Algorithm::Rsa2048 => rsa(2048)?.to_pkcs8_der(),
            Algorithm::Rsa3072 => rsa(3072)?.to_pkcs8_der(),
            Algorithm::Rsa4096 => rsa(4096)?.to_pkcs8_der(),
        };
        Self::from_der("PRIVATE KEY", document.ok()?.as_bytes()).ok()
    }

    /// Reads one block in PKCS#1, SEC1 or PKCS#8 form.
    pub fn from_block(block: &pem::Pem) -> Result<Self, Unusable> {
        if block.tag().starts_with("ENCRYPTED") || block.headers().get("Proc-Type").is_some() {
            return Err(Unusable::Encrypted);
        }
        Self::from_der(block.tag(), block.contents())
    }

    pub fn from_pem(text: &[u8]) -> Result<Self, Unusable> {
        Self::from_block(&pem::parse(text).map_err(|_| Unusable::Unsupported)?)
    }

    fn from_der(label: &str, der: &[u8]) -> Result<Self, Unusable> {
        let pair = Some(der)
            .filter(|der| der.len() <= LONGEST_DER)
            .and_then(|der| {
                (p256::SecretKey::from_der(der).ok().map(Pair::P256))
                    .or_else(|| p384::SecretKey::from_der(der).ok().map(Pair::P384))
                    .or_else(|| p521::SecretKey::from_der(der).ok().map(Pair::P521))
                    .or_else(|| {
                        DecodePrivateKey::from_pkcs8_der(der)
                            .ok()
                            .map(Pair::Ed25519)
                    })
                    .or_else(|| rsa::PrivateKey::from_pkcs8_der(der).ok().map(Pair::Rsa))
                    .or_else(|| rsa::PrivateKey::from_pkcs1_der(der).ok().map(Pair::Rsa))
            });
        Ok(Self {
            pair: pair.ok_or(Unusable::Unsupported)?,
            pem: armor(label, der),
        })
    }

    /// In the form that it was read in.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// The DER of its SubjectPublicKeyInfo.
    pub fn public(&self) -> Result<Vec<u8>, Unusable> {
        let document = match &self.pair {
            Pair::P256(key) => key.public_key().to_public_key_der(),
            Pair::P384(key) => key.public_key().to_public_key_der(),
            Pair::P521(key) => key.public_key().to_public_key_der(),
            Pair::Ed25519(key) => key.verifying_key().to_public_key_der(),
            Pair::Rsa(key) => key.to_public_key().to_public_key_der(),
        };
        Ok(document.map_err(|_| Unusable::Unsupported)?.into_vec())
    }

    /// The signature as X.509 and TLS have it. None if the scheme is for another kind of key.
    pub fn sign(&self, scheme: Scheme, message: &[u8]) -> Option<Vec<u8>> {
        Some(match (&self.pair, scheme) {
            (Pair::P256(key), Scheme::EcdsaP256) => Signer::<p256::ecdsa::DerSignature>::try_sign(
                &p256::ecdsa::SigningKey::from(key),
                message,
            )
            .ok()?
            .to_vec(),
            (Pair::P384(key), Scheme::EcdsaP384) => Signer::<p384::ecdsa::DerSignature>::try_sign(
                &p384::ecdsa::SigningKey::from(key),
                message,
            )
            .ok()?
            .to_vec(),
            (Pair::P521(key), Scheme::EcdsaP521) => Signer::<p521::ecdsa::DerSignature>::try_sign(
                &p521::ecdsa::SigningKey::from(key),
                message,
            )
            .ok()?
            .to_vec(),
            (Pair::Ed25519(key), Scheme::Ed25519) => key.try_sign(message).ok()?.to_vec(),
            // The random numbers blind the private operation.
            (Pair::Rsa(key), Scheme::RsaPkcs1) => {
                rsa::pkcs1v15::SigningKey::<Sha256>::new(key.clone())
                    .try_sign_with_rng(&mut SysRng, message)
                    .ok()?
                    .to_vec()
            }
            (Pair::Rsa(key), Scheme::RsaPss) => rsa::pss::SigningKey::<Sha256>::new(key.clone())
                .try_sign_with_rng(&mut SysRng, message)
                .ok()?
                .to_vec(),
            _ => return None,
        })
    }
}

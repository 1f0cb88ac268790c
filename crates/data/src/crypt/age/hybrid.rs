//! The post-quantum recipient type: HPKE (RFC 9180) over ML-KEM-768 and X25519 together.
//!
//! ML-KEM comes from its own crate because aws-lc-rs cannot make a key from a seed.

use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{digest, hmac};
use ml_kem::ml_kem_768::DecapsulationKey;
use ml_kem::{Decapsulate, KeyExport};
use shake::{ExtendableOutput, Shake256, Update, XofReader};

use super::primitives::{Aead, Key, X25519Key, derive, random};

pub const STANZA: &str = "mlkem768x25519";

/// Starts each of HPKE's labels: its version, then the ids of the KEM, HKDF-SHA-256 and ChaCha20-Poly1305.
const SUITE: &[u8] = b"HPKE-v1HPKE\x64\x7a\x00\x01\x00\x03";
const COMBINER_LABEL: &[u8] = br"\.//^\";

pub struct PrivateKey {
    ml_kem: DecapsulationKey,
    x25519: X25519Key,
}

impl PrivateKey {
    pub fn from_seed(seed: &Key) -> Result<Self, Unspecified> {
        let mut expanded = Shake256::default().chain(seed).finalize_xof();
        let (mut ml_kem, mut x25519) = ([0; 64], Key::default());
        expanded.read(&mut ml_kem);
        expanded.read(&mut x25519);
        Ok(Self {
            ml_kem: DecapsulationKey::from_seed(ml_kem.into()),
            x25519: X25519Key::new(&x25519)?,
        })
    }

    pub fn public(&self) -> Vec<u8> {
        [
            self.ml_kem.encapsulation_key().to_bytes().as_slice(),
            &self.x25519.public,
        ]
        .concat()
    }
}

/// The share to put into a stanza, and the cipher for the stanza's body.
pub fn encapsulate(recipient: &[u8]) -> Result<(Vec<u8>, Aead), Unspecified> {
    let (ml_kem, x25519) = recipient.split_last_chunk().ok_or(Unspecified)?;
    let ml_kem = aws_lc_rs::kem::EncapsulationKey::new(&aws_lc_rs::kem::ML_KEM_768, ml_kem)?;
    let (ciphertext, shared) = ml_kem.encapsulate()?;
    let ephemeral = X25519Key::new(&random()?)?;
    let cipher = cipher([
        shared.as_ref(),
        &ephemeral.agree(x25519)?,
        &ephemeral.public,
        x25519,
    ])?;
    Ok(([ciphertext.as_ref(), &ephemeral.public].concat(), cipher))
}

pub fn decapsulate(identity: &PrivateKey, share: &[u8]) -> Result<Aead, Unspecified> {
    let (ciphertext, ephemeral) = share.split_last_chunk().ok_or(Unspecified)?;
    let shared = identity.ml_kem.decapsulate(ciphertext.try_into()?);
    let x25519 = &identity.x25519;
    cipher([
        shared.as_slice(),
        &x25519.agree(ephemeral)?,
        ephemeral,
        &x25519.public,
    ])
}

/// HPKE's key schedule in base mode, from both shared secrets and both X25519 public keys.
fn cipher(parts: [&[u8]; 4]) -> Result<Aead, Unspecified> {
    let shared = digest::digest(
        &digest::SHA3_256,
        &[&parts.concat(), COMBINER_LABEL].concat(),
    );
    let extract = |label: &[u8], input: &[u8]| {
        hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, &[0; 32]),
            &[SUITE, label, input].concat(),
        )
    };
    let psk_id_hash = extract(b"psk_id_hash", b"");
    let info_hash = extract(b"info_hash", b"age-encryption.org/mlkem768x25519");
    let context = [&[0], psk_id_hash.as_ref(), info_hash.as_ref()].concat();
    let expand = |label: &[u8], length: u16| {
        let info = [&length.to_be_bytes(), SUITE, label, &context].concat();
        derive(&[SUITE, b"secret"].concat(), shared.as_ref(), &info)
    };
    Aead::new(
        &expand(b"key", 32)?,
        expand(b"base_nonce", 12)?[..12].try_into()?,
    )
}

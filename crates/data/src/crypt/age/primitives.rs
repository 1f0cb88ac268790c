//! The cryptographic operations that age is made of.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::agreement::{self, PrivateKey, UnparsedPublicKey, X25519};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::{hkdf, rand};

pub const TAG_BYTES: usize = 16;

pub type Key = [u8; 32];

pub fn random<const N: usize>() -> Result<[u8; N], Unspecified> {
    Ok(rand::generate(&rand::SystemRandom::new())?.expose())
}

/// HKDF-SHA-256.
pub fn derive(secret: &[u8], salt: &[u8], info: &[u8]) -> Result<Key, Unspecified> {
    let mut key = Key::default();
    let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret);
    extracted
        .expand(&[info], hkdf::HKDF_SHA256)?
        .fill(&mut key)?;
    Ok(key)
}

/// ChaCha20-Poly1305 with a key and a nonce that serve for one message.
pub struct Aead {
    key: LessSafeKey,
    nonce: Nonce,
}

impl Aead {
    pub fn new(key: &Key, nonce: [u8; NONCE_LEN]) -> Result<Self, Unspecified> {
        Ok(Self {
            key: LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key)?),
            nonce: Nonce::assume_unique_for_key(nonce),
        })
    }

    pub fn seal(self, plain: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let mut bytes = plain.to_vec();
        self.key
            .seal_in_place_append_tag(self.nonce, Aad::empty(), &mut bytes)?;
        Ok(bytes)
    }

    pub fn open(self, sealed: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let mut bytes = sealed.to_vec();
        let length = self
            .key
            .open_in_place(self.nonce, Aad::empty(), &mut bytes)?
            .len();
        bytes.truncate(length);
        Ok(bytes)
    }
}

pub struct X25519Key {
    private: PrivateKey,
    pub public: Key,
}

impl X25519Key {
    pub fn new(secret: &Key) -> Result<Self, Unspecified> {
        let private = PrivateKey::from_private_key(&X25519, secret)?;
        let public = private.compute_public_key()?.as_ref().try_into()?;
        Ok(Self { private, public })
    }

    /// Fails if the shared secret is all zeros, as it is for a peer of low order.
    pub fn agree(&self, peer: &Key) -> Result<Key, Unspecified> {
        let peer = UnparsedPublicKey::new(&X25519, peer);
        agreement::agree(&self.private, peer, Unspecified, |shared| {
            Ok(shared.try_into()?)
        })
    }
}

//! The keys that one connection has come across, and their sealed form.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use ctr::cipher::{KeyIvInit, StreamCipher};
use getrandom::SysRng;
use kst_base::locked;
use p256::elliptic_curve::Generate;
use p256::pkcs8::{DecodePublicKey, EncodePublicKey};
use p256::{PublicKey, SecretKey};
use sha2::{Digest, Sha512};

use super::{Handle, Key, KeyId, replace_keys};

/// Of the DER of a public key on P-256.
const PUBLIC_KEY_BYTES: usize = 91;

#[derive(Default)]
pub struct Keyring {
    blocks: Mutex<HashMap<KeyId, Vec<u8>>>,
    recipient: OnceLock<Option<SecretKey>>,
}

impl Keyring {
    /// The text with a handle in place of each key.
    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        replace_keys(text, &mut |block| {
            let handle = Handle {
                id: self.add(block.into()),
                public: Key::from_pem(block).and_then(|key| key.public()),
                path: None,
                holder: None,
            };
            Some(handle.to_pem().into())
        })
    }

    fn add(&self, block: Vec<u8>) -> KeyId {
        let id = KeyId::of(&block);
        locked(&self.blocks).insert(id, block);
        id
    }

    /// The PEM block of a key.
    pub fn get(&self, id: KeyId) -> Option<Vec<u8>> {
        locked(&self.blocks).get(&id).cloned()
    }

    /// The text with its key in place of each handle. None if `find` lacks one.
    pub fn unmask(text: &[u8], find: impl Fn(&Handle) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
        let mut is_whole = true;
        let text = replace_keys(text, &mut |block| {
            let key = find(&Handle::from_pem(block)?);
            is_whole &= key.is_some();
            key
        });
        is_whole.then_some(text)
    }

    fn secret(&self) -> Option<&SecretKey> {
        self.recipient
            .get_or_init(|| SecretKey::try_generate_from_rng(&mut SysRng).ok())
            .as_ref()
    }

    /// The public key to which others seal keys for this keyring. Its private half is never stored.
    pub fn recipient(&self) -> Option<Vec<u8>> {
        public_half(self.secret()?)
    }

    /// A public key that is used once, followed by the encrypted block.
    pub fn seal(mut block: Vec<u8>, recipient: &[u8]) -> Option<Vec<u8>> {
        let own = SecretKey::try_generate_from_rng(&mut SysRng).ok()?;
        apply_cipher(&own, recipient, &mut block)?;
        Some([public_half(&own)?, block].concat())
    }

    /// The two parts of what [`Self::seal`] gives.
    pub fn parts_of(sealed: &[u8]) -> Option<(&[u8], &[u8])> {
        sealed.split_at_checked(PUBLIC_KEY_BYTES)
    }

    /// Takes the key in. Its id is a digest, which shows that it arrived whole.
    pub fn unseal(&self, id: KeyId, sealed: &[u8]) -> Option<()> {
        let (sender, block) = Self::parts_of(sealed)?;
        let mut block = block.to_vec();
        apply_cipher(self.secret()?, sender, &mut block)?;
        (self.add(block) == id).then_some(())
    }
}

fn public_half(key: &SecretKey) -> Option<Vec<u8>> {
    Some(key.public_key().to_public_key_der().ok()?.into_vec())
}

/// ECDH, SHA-512 and AES-256-CTR, put together as `openssl enc -nosalt -md sha512` does it for the shell back end.
fn apply_cipher(own: &SecretKey, other: &[u8], bytes: &mut [u8]) -> Option<()> {
    let other = PublicKey::from_public_key_der(other).ok()?;
    let shared = p256::ecdh::diffie_hellman(own.to_nonzero_scalar(), other.as_affine());
    let derived = Sha512::digest(hex::encode(shared.raw_secret_bytes()));
    let mut cipher =
        ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&derived[..32], &derived[32..48]).ok()?;
    cipher.try_apply_keystream(bytes).ok()
}

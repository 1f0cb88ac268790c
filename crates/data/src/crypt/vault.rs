//! Ansible Vault: a header line, then the hex of three hex lines: salt, HMAC-SHA256 and AES-256-CTR ciphertext.

use std::num::NonZeroU32;

use aws_lc_rs::cipher::{AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::iv::FixedLength;
use aws_lc_rs::{hmac, pbkdf2, rand};

use super::CryptError;

pub const MAGIC: &str = "$ANSIBLE_VAULT;";
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).expect("it is not zero");
const BLOCK: usize = 16;
const LINE_WIDTH: usize = 80;

/// The header's fields, and the text after it.
fn split(bytes: &[u8]) -> (Vec<String>, &[u8]) {
    let (header, body) = bytes.split_at(
        bytes
            .iter()
            .position(u8::is_ascii_whitespace)
            .unwrap_or(bytes.len()),
    );
    (
        String::from_utf8_lossy(header)
            .split(';')
            .map(str::to_owned)
            .collect(),
        body,
    )
}

pub fn label(bytes: &[u8]) -> Option<String> {
    split(bytes).0.into_iter().nth(3)
}

struct Keys {
    cipher: [u8; 32],
    mac: hmac::Key,
    counter: [u8; BLOCK],
}

impl Keys {
    fn derive(password: &[u8], salt: &[u8]) -> Self {
        let mut material = [0; 80];
        pbkdf2::derive(
            pbkdf2::PBKDF2_HMAC_SHA256,
            ROUNDS,
            salt,
            password,
            &mut material,
        );
        Self {
            cipher: std::array::from_fn(|index| material[index]),
            mac: hmac::Key::new(hmac::HMAC_SHA256, &material[32..64]),
            counter: std::array::from_fn(|index| material[64 + index]),
        }
    }

    /// Counter mode is its own inverse.
    fn apply(&self, bytes: &mut [u8]) -> Result<(), Unspecified> {
        let key = EncryptingKey::ctr(UnboundCipherKey::new(&AES_256, &self.cipher)?)?;
        key.less_safe_encrypt(
            bytes,
            EncryptionContext::Iv128(FixedLength::from(self.counter)),
        )
        .map(drop)
    }
}

/// Tries every password, whatever the label says, as Ansible does.
pub fn decrypt(bytes: &[u8], passwords: &[Vec<u8>]) -> Result<Vec<u8>, CryptError> {
    let (header, body) = split(bytes);
    if !matches!(&header[..], [_, version, cipher, ..] if matches!(&**version, "1.1" | "1.2") && cipher == "AES256")
    {
        return Err(CryptError::UnknownVaultFormat);
    }
    let unhex = |text: &[u8]| hex::decode(text).map_err(|_| CryptError::Damaged);
    let body = unhex(
        &body
            .iter()
            .copied()
            .filter(|byte| !byte.is_ascii_whitespace())
            .collect::<Vec<_>>(),
    )?;
    let parts = body
        .split(|byte| *byte == b'\n')
        .map(unhex)
        .collect::<Result<Vec<_>, _>>()?;
    let [salt, tag, mut text] = <[_; 3]>::try_from(parts).map_err(|_| CryptError::Damaged)?;
    let mut candidates = passwords
        .iter()
        .map(|password| Keys::derive(password, &salt));
    let keys = candidates
        .find(|keys| hmac::verify(&keys.mac, &text, &tag).is_ok())
        .ok_or(CryptError::WrongPassword)?;
    keys.apply(&mut text).map_err(|_| CryptError::Damaged)?;
    let padding = text
        .last()
        .map(|byte| usize::from(*byte))
        .filter(|count| (1..=BLOCK).contains(count));
    text.truncate(
        padding
            .and_then(|count| text.len().checked_sub(count))
            .ok_or(CryptError::Damaged)?,
    );
    Ok(text)
}

pub fn encrypt(plain: &[u8], password: &[u8], label: Option<&str>) -> Result<Vec<u8>, CryptError> {
    let failed = |error: Unspecified| CryptError::Encryption(error.to_string());
    let mut salt = [0; 32];
    rand::fill(&mut salt).map_err(failed)?;
    let keys = Keys::derive(password, &salt);
    let padding = BLOCK - plain.len() % BLOCK;
    let mut text = [plain, &vec![padding as u8; padding]].concat();
    keys.apply(&mut text).map_err(failed)?;
    let body = hex::encode(
        [&salt, hmac::sign(&keys.mac, &text).as_ref(), &text]
            .map(hex::encode)
            .join("\n"),
    );
    let header = match label {
        Some(label) => format!("{MAGIC}1.2;AES256;{label}"),
        None => format!("{MAGIC}1.1;AES256"),
    };
    let lines = std::iter::once(header.as_bytes()).chain(body.as_bytes().chunks(LINE_WIDTH));
    Ok(lines
        .flat_map(|line| [line, b"\n"])
        .flatten()
        .copied()
        .collect())
}

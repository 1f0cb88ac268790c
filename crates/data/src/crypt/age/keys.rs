//! Identities and recipients, as `age-keygen` writes them, and the stanzas that they make and open.

use std::ops::RangeInclusive;

use aws_lc_rs::error::Unspecified;
use bech32::primitives::decode::CheckedHrpstring;
use bech32::{Bech32, Checksum, Hrp};

use super::header::{self, FileKey, Stanza};
use super::primitives::{TAG_BYTES, X25519Key};
use super::{hybrid, x25519};

const X25519_RECIPIENT: &str = "age";
const HYBRID_RECIPIENT: &str = "age1pq";

pub struct Identity {
    key: PrivateKey,
    pub recipient: String,
}

enum PrivateKey {
    X25519(X25519Key),
    Hybrid(Box<hybrid::PrivateKey>),
}

/// The keys of an identity file.
pub fn parse_identities(text: &str) -> Result<Vec<Identity>, String> {
    let mut identities = Vec::new();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        if !line.is_empty() && !line.starts_with('#') {
            let wrong =
                || format!("line {number} is not a key from age-keygen (AGE-SECRET-KEY-1…)");
            identities.push(Identity::parse(line).ok_or_else(wrong)?);
        }
    }
    Ok(identities)
}

impl Identity {
    fn parse(text: &str) -> Option<Self> {
        let (prefix, secret) = decode(text)?;
        let secret = secret.try_into().ok()?;
        let (recipient, key) = match prefix.as_str() {
            "AGE-SECRET-KEY-" => {
                let key = X25519Key::new(&secret).ok()?;
                (
                    encode(X25519_RECIPIENT, &key.public)?,
                    PrivateKey::X25519(key),
                )
            }
            "AGE-SECRET-KEY-PQ-" => {
                let key = hybrid::PrivateKey::from_seed(&secret).ok()?;
                (
                    encode(HYBRID_RECIPIENT, &key.public())?,
                    PrivateKey::Hybrid(key.into()),
                )
            }
            _ => return None,
        };
        Some(Self { key, recipient })
    }

    /// `None` for a stanza that is for someone else. A malformed one of this identity's type is an error.
    pub fn open(&self, stanza: &Stanza) -> Result<Option<FileKey>, Unspecified> {
        let share = || match stanza.arguments.as_slice() {
            [share] if stanza.body.len() == size_of::<FileKey>() + TAG_BYTES => {
                header::decode(share.as_bytes())
            }
            _ => Err(Unspecified),
        };
        let cipher = match (&self.key, stanza.kind.as_str()) {
            (PrivateKey::X25519(key), x25519::STANZA) => x25519::decapsulate(key, &share()?)?,
            (PrivateKey::Hybrid(key), hybrid::STANZA) => hybrid::decapsulate(key, &share()?)?,
            _ => return Ok(None),
        };
        Ok(cipher
            .open(&stanza.body)
            .ok()
            .and_then(|key| key.try_into().ok()))
    }
}

/// The stanza that gives a recipient the file's key. Fails if the text is no usable public key.
pub fn stanza_for(recipient: &str, file_key: &FileKey) -> Result<Stanza, Unspecified> {
    let (prefix, key) = decode(recipient).ok_or(Unspecified)?;
    let (kind, (share, cipher)) = match prefix.as_str() {
        X25519_RECIPIENT => (
            x25519::STANZA,
            x25519::encapsulate(key.as_slice().try_into()?)?,
        ),
        HYBRID_RECIPIENT => (hybrid::STANZA, hybrid::encapsulate(&key)?),
        _ => return Err(Unspecified),
    };
    Ok(Stanza {
        kind: kind.to_owned(),
        arguments: vec![header::encode(&share)],
        body: cipher.seal(file_key)?,
    })
}

fn decode(text: &str) -> Option<(Hrp, Vec<u8>)> {
    let checked = CheckedHrpstring::new::<LongBech32>(text).ok()?;
    checked.validate_segwit_padding().ok()?;
    Some((checked.hrp(), checked.byte_iter().collect()))
}

fn encode(prefix: &str, key: &[u8]) -> Option<String> {
    bech32::encode::<LongBech32>(Hrp::parse_unchecked(prefix), key).ok()
}

/// Bech32 without its limit on length, which a post-quantum recipient exceeds.
enum LongBech32 {}

impl Checksum for LongBech32 {
    type MidstateRepr = u32;
    type CorrectionField = <Bech32 as Checksum>::CorrectionField;

    const CODE_LENGTH: usize = usize::MAX;
    const CHECKSUM_LENGTH: usize = Bech32::CHECKSUM_LENGTH;
    const GENERATOR_SH: [u32; 5] = Bech32::GENERATOR_SH;
    const ROOT_EXPONENTS: RangeInclusive<usize> = Bech32::ROOT_EXPONENTS;
    const ROOT_GENERATOR: Self::CorrectionField = Bech32::ROOT_GENERATOR;
    const TARGET_RESIDUE: u32 = Bech32::TARGET_RESIDUE;
}

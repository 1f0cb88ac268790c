//! The age format (<https://c2sp.org/age>), with its native keys: X25519 and post-quantum.

pub mod armor;
mod header;
mod hybrid;
mod keys;
mod payload;
mod primitives;
mod x25519;

use aws_lc_rs::error::Unspecified;

pub use header::VERSION_LINE;
pub use keys::{Identity, parse_identities};

use super::CryptError;
use header::{FileKey, Header, Stanza};

const PASSPHRASE_STANZA: &str = "scrypt";

/// Asks for the identities only once it is clear that one could help.
pub fn decrypt<'a>(
    file: &[u8],
    identities: impl FnOnce() -> Result<&'a [Identity], CryptError>,
) -> Result<Vec<u8>, CryptError> {
    let damaged = |Unspecified| CryptError::Damaged;
    let file = armor::decode(file).ok_or(CryptError::Damaged)?;
    let (header, payload) = Header::parse(&file).map_err(damaged)?;
    if header
        .stanzas
        .iter()
        .any(|stanza| stanza.kind == PASSPHRASE_STANZA)
    {
        let is_alone = header.stanzas.len() == 1;
        return Err(if is_alone {
            CryptError::Passphrase
        } else {
            CryptError::Damaged
        });
    }
    let file_key = find_file_key(&header.stanzas, identities()?).map_err(damaged)?;
    let file_key = file_key.ok_or(CryptError::WrongIdentity)?;
    header.verify(&file_key).map_err(damaged)?;
    payload::open(payload, &file_key).map_err(damaged)
}

fn find_file_key(
    stanzas: &[Stanza],
    identities: &[Identity],
) -> Result<Option<FileKey>, Unspecified> {
    for identity in identities {
        for stanza in stanzas {
            if let Some(file_key) = identity.open(stanza)? {
                return Ok(Some(file_key));
            }
        }
    }
    Ok(None)
}

/// A file does not say who its recipients are, only how many. Some writers add a decoy, which they call grease.
pub fn count_recipients(file: &[u8]) -> Option<usize> {
    let stanzas = Header::parse(&armor::decode(file)?).ok()?.0.stanzas;
    Some(
        stanzas
            .iter()
            .filter(|stanza| !stanza.kind.ends_with("-grease"))
            .count(),
    )
}

/// The file in its binary form.
pub fn encrypt(plain: &[u8], recipients: &[String]) -> Result<Vec<u8>, CryptError> {
    let failed = |error: Unspecified| CryptError::Encryption(error.to_string());
    let file_key = primitives::random().map_err(failed)?;
    let mut stanzas = Vec::new();
    for (recipient, number) in recipients.iter().zip(1..) {
        let stanza = keys::stanza_for(recipient, &file_key);
        stanzas.push(stanza.map_err(|_| CryptError::BadRecipient { number })?);
    }
    let first = stanzas
        .first()
        .ok_or_else(|| CryptError::Encryption("there is no recipient".into()))?;
    if stanzas.iter().any(|stanza| stanza.kind != first.kind) {
        return Err(CryptError::MixedRecipients);
    }
    let mut file = header::write(&stanzas, &file_key)
        .map_err(failed)?
        .into_bytes();
    payload::seal(plain, &file_key, &mut file).map_err(failed)?;
    Ok(file)
}

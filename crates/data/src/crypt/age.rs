//! age, with its native keys: X25519 and post-quantum.

use std::io::{BufRead, Read, Write};

use age::armor::{ArmoredReader, ArmoredWriter, Format};
use age::{DecryptError, Decryptor, Encryptor, pq, x25519};

use super::CryptError;

pub struct Identity {
    key: Box<dyn age::Identity + Send + Sync>,
    pub recipient: String,
}

fn identity(text: &str) -> Option<Identity> {
    let classic = |key: x25519::Identity| Identity {
        recipient: key.to_public().to_string(),
        key: Box::new(key),
    };
    let hybrid = |key: pq::Identity| Identity {
        recipient: key.to_public().to_string(),
        key: Box::new(key),
    };
    text.parse()
        .map(classic)
        .or_else(|_| text.parse().map(hybrid))
        .ok()
}

#[expect(
    deprecated,
    reason = "X25519 is the kind of key that users of age have"
)]
fn recipient(text: &str) -> Option<Box<dyn age::Recipient>> {
    let classic = text
        .parse::<x25519::Recipient>()
        .map(|key| Box::new(key) as _);
    classic
        .or_else(|_| text.parse::<pq::Recipient>().map(|key| Box::new(key) as _))
        .ok()
}

/// The keys of a file as `age-keygen` writes it.
pub fn parse_identities(text: &str) -> Result<Vec<Identity>, String> {
    let lines = text
        .lines()
        .map(str::trim)
        .zip(1..)
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let wrong =
        |number: usize| format!("line {number} is not a key from age-keygen (AGE-SECRET-KEY-1…)");
    lines
        .map(|(line, number)| identity(line).ok_or_else(|| wrong(number)))
        .collect()
}

pub fn decrypt<'a>(
    bytes: &[u8],
    identities: impl FnOnce() -> Result<&'a [Identity], CryptError>,
) -> Result<Vec<u8>, CryptError> {
    let decryptor =
        Decryptor::new_buffered(ArmoredReader::new(bytes)).map_err(|_| CryptError::Damaged)?;
    if decryptor.is_scrypt() {
        return Err(CryptError::Passphrase);
    }
    let mut reader = decryptor
        .decrypt(identities()?.iter().map(|identity| &*identity.key as _))
        .map_err(|error| match error {
            DecryptError::NoMatchingKeys => CryptError::WrongIdentity,
            _ => CryptError::Damaged,
        })?;
    let mut plain = Vec::new();
    reader
        .read_to_end(&mut plain)
        .map_err(|_| CryptError::Damaged)?;
    Ok(plain)
}

/// A file does not say who its recipients are, only how many. Stanzas of grease are decoys.
pub fn count_recipients(bytes: &[u8]) -> usize {
    let header = ArmoredReader::new(bytes)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.starts_with("---"));
    header
        .filter(|line| {
            line.starts_with("-> ") && !line.split(' ').any(|word| word.ends_with("-grease"))
        })
        .count()
}

pub fn encrypt(plain: &[u8], recipients: &[String], format: Format) -> Result<Vec<u8>, CryptError> {
    let parse = |(text, number): (&String, usize)| {
        recipient(text).ok_or(CryptError::BadRecipient { number })
    };
    let recipients = recipients
        .iter()
        .zip(1..)
        .map(parse)
        .collect::<Result<Vec<_>, _>>()?;
    let encryptor = Encryptor::with_recipients(recipients.iter().map(AsRef::as_ref))
        .map_err(|error| CryptError::Encryption(error.to_string()))?;
    let write = || {
        let mut writer = encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), format)?)?;
        writer.write_all(plain)?;
        writer.finish()?.finish()
    };
    write().map_err(|error| CryptError::Encryption(error.to_string()))
}

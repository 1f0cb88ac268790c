//! Digests, password hashes and Base64.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::call::{Call, Plugin};
use crate::marker::{Result, invalid};

const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";
const CRYPT_LETTERS: &[u8] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

pub const ALL: &[Plugin] = &[
    ("b64encode", "encoding urlsafe", |call| {
        let text = utf8(call)?;
        Ok(if call.flag("urlsafe") {
            URL_SAFE.encode(text)
        } else {
            STANDARD.encode(text)
        }
        .into())
    }),
    ("b64decode", "encoding urlsafe", |call| {
        let mut text = utf8(call)?;
        if call.flag("urlsafe") {
            text = text.replace('-', "+").replace('_', "/");
        }
        text.retain(|it| it.is_ascii_alphanumeric() || "+/=".contains(it));
        let bytes = STANDARD_PAD_INDIFFERENT
            .decode(text)
            .map_err(|_| invalid("this is not Base64"))?;
        Ok(String::from_utf8(bytes)
            .map_err(|_| invalid("the Base64 does not hold text"))?
            .into())
    }),
    ("md5", "", |call| digest(call, "md5")),
    ("sha1 checksum", "", |call| digest(call, "sha1")),
    ("hash", "hashtype", |call| {
        digest(call, &call.text_or("hashtype", "sha1")?)
    }),
    ("to_uuid", "namespace", |call| {
        let namespace = hex::decode(
            call.text_or("namespace", ANSIBLE_NAMESPACE)?
                .replace('-', ""),
        );
        let namespace = namespace
            .ok()
            .filter(|it| it.len() == 16)
            .ok_or_else(|| invalid("`namespace` is no UUID"))?;
        let mut bytes = Sha1::new()
            .chain_update(namespace)
            .chain_update(call.text()?)
            .finalize();
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|part| hex::encode(&bytes[part]))
            .join("-")
            .into())
    }),
    (
        "password_hash",
        "hashtype salt salt_size rounds",
        password_hash,
    ),
];

fn utf8(call: &Call) -> Result<String> {
    match &*call.text_or("encoding", "utf-8")?.to_lowercase() {
        "utf-8" | "utf8" => call.text(),
        _ => Err(invalid("kst has no `encoding` but UTF-8")),
    }
}

fn digest(call: &Call, name: &str) -> Result {
    let text = call.text()?;
    Ok(match &*name.to_lowercase() {
        "md5" => hex::encode(Md5::digest(text)),
        "sha1" => hex::encode(Sha1::digest(text)),
        "sha224" => hex::encode(Sha224::digest(text)),
        "sha256" => hex::encode(Sha256::digest(text)),
        "sha384" => hex::encode(Sha384::digest(text)),
        "sha512" => hex::encode(Sha512::digest(text)),
        _ => return Err(invalid(format!("kst has no hash `{name}`"))),
    }
    .into())
}

/// The crate's own encoder cannot be given a salt as text.
fn password_hash(call: &mut Call) -> Result {
    let salt = call
        .optional("salt")
        .ok_or_else(|| invalid("without a `salt`, the hash would differ in every run"))?;
    let (password, salt) = (call.text()?, call.text_of(salt)?);
    if salt.len() > 16 || !salt.bytes().all(|it| CRYPT_LETTERS.contains(&it)) {
        return Err(invalid(
            "a salt has up to 16 letters, digits, dots and slashes",
        ));
    }
    let scheme = call.text_or("hashtype", "sha512")?;
    let is_long = match scheme.trim_end_matches("_crypt") {
        "sha512" => true,
        "sha256" => false,
        _ => return Err(invalid("kst has the password hashes sha512 and sha256")),
    };
    let rounds = call.size_or("rounds", if is_long { 656_000 } else { 535_000 })?;
    call.state.consume_fuel(
        (rounds / 16 + password.len()).saturating_mul(1 + password.len() / 64) as u64,
    )?;
    let params = sha_crypt::Params::new(rounds.try_into().unwrap_or(0))
        .map_err(|_| invalid("`rounds` is out of range"))?;
    let (password, salted) = (password.as_bytes(), salt.as_bytes());
    let bytes = if is_long {
        sha_crypt::sha512_crypt(password, salted, params).to_vec()
    } else {
        sha_crypt::sha256_crypt(password, salted, params).to_vec()
    };
    let third = bytes.len() / 3;
    let triple = |index: usize| {
        let mut places = [index, index + third, index + 2 * third];
        if is_long {
            places.rotate_left(index % 3)
        } else {
            places.rotate_right(index % 3)
        }
        places.to_vec()
    };
    let mut hash = String::new();
    for places in (0..third)
        .map(triple)
        .chain([(third * 3..bytes.len()).rev().collect()])
    {
        let bits = places
            .iter()
            .fold(0, |bits, place| bits << 8 | usize::from(bytes[*place]));
        hash.extend(
            (0..=places.len()).map(|letter| char::from(CRYPT_LETTERS[bits >> (6 * letter) & 63])),
        );
    }
    let rounds = if rounds == 5000 {
        String::new()
    } else {
        format!("rounds={rounds}$")
    };
    Ok(format!("${}${rounds}{salt}${hash}", if is_long { 6 } else { 5 }).into())
}

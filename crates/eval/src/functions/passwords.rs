//! Password hashes. Their salt comes from the states, so that every run computes the same hash.

use std::num::NonZeroU32;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kst_core::value::Shapes;
use sha_crypt::{PasswordHasher, ShaCrypt};
use sha2::{Digest, Sha256};

use super::function::{BOOL, Call, Function, Last, STRING};
use crate::compute::{Fault, Meter, Outcome};

const PASSWORD: (&str, Shapes) = ("password", Shapes::TEXT);
/// The time that SHA-crypt takes grows with the square of this.
const LONGEST_PASSWORD: usize = 1024;
const CRYPT_ROUNDS: usize = 5000;
const SCRAM_ROUNDS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

pub(super) const ALL: &[Function] = &[
    Function::new("password_hash", &[PASSWORD, ("salt", Shapes::TEXT), ("scheme", Shapes::TEXT)], STRING, password_hash)
        .last(Last::Optional)
        .doc(
            "A hash that is the same for the same `salt`, which may be any text. The schemes are `\"sha512\"` (the \
             default, for `/etc/shadow`), `\"scram-sha-256\"` and `\"mysql\"`, which has no salt.",
        ),
    Function::new("scram_matches", &[PASSWORD, ("hash", Shapes::TEXT)], BOOL, scram_matches)
        .doc("Whether the text is a SCRAM-SHA-256 hash of the password, with any salt."),
];

fn password_hash(call: &mut Call) -> Outcome {
    let (password, salt) = (call.text(0), Sha256::digest(call.text(1)));
    if password.len() > LONGEST_PASSWORD {
        return Err(
            Fault::content(format!("a password has at most {LONGEST_PASSWORD} bytes")).blame(0),
        );
    }
    let hash = match call.value(2).as_text().unwrap_or("sha512") {
        "sha512" => {
            call.meter.work(CRYPT_ROUNDS)?;
            let hash =
                ShaCrypt::default().hash_password_with_salt(password.as_bytes(), &salt[..12]);
            hash.map_err(|error| Fault::content(error.to_string()))?
                .to_string()
        }
        "scram-sha-256" => scram(password, &salt[..16], SCRAM_ROUNDS, call.meter)?,
        "mysql" => {
            let sha1 = |bytes: &[u8]| digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes);
            format!(
                "*{}",
                hex::encode_upper(sha1(sha1(password.as_bytes()).as_ref()))
            )
        }
        _ => {
            return Err(Fault::content(
                "the schemes are \"sha512\", \"scram-sha-256\" and \"mysql\"",
            )
            .blame(2));
        }
    };
    call.string(hash)
}

/// The keys of RFC 5802, written as RFC 5803 has them.
fn scram(password: &str, salt: &[u8], rounds: NonZeroU32, meter: &mut Meter) -> Outcome<String> {
    meter.work(rounds.get() as usize)?;
    // PostgreSQL takes a password that SASLprep refuses as it is.
    let prepared = stringprep::saslprep(password).unwrap_or(password.into());
    let mut salted = [0; 32];
    pbkdf2::derive(
        pbkdf2::PBKDF2_HMAC_SHA256,
        rounds,
        salt,
        prepared.as_bytes(),
        &mut salted,
    );
    let key = |name: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &salted), name.as_bytes());
    let (stored, server) = (Sha256::digest(key("Client Key")), key("Server Key"));
    Ok(format!(
        "SCRAM-SHA-256${rounds}:{}${}:{}",
        STANDARD.encode(salt),
        STANDARD.encode(stored),
        STANDARD.encode(server)
    ))
}

fn scram_matches(call: &mut Call) -> Outcome {
    let hash = call.text(1);
    let parameters = || {
        let (rounds, salt) = hash.split('$').nth(1)?.split_once(':')?;
        Some((rounds.parse().ok()?, STANDARD.decode(salt).ok()?))
    };
    let Some((rounds, salt)) = parameters() else {
        return Ok(false.into());
    };
    Ok((scram(call.text(0), &salt, rounds, call.meter)? == hash).into())
}

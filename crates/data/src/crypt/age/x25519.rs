//! The classic recipient type.

use aws_lc_rs::error::Unspecified;

use super::primitives::{Aead, Key, X25519Key, derive, random};

pub const STANZA: &str = "X25519";

/// The share to put into a stanza, and the cipher for the stanza's body.
pub fn encapsulate(recipient: &Key) -> Result<(Vec<u8>, Aead), Unspecified> {
    let ephemeral = X25519Key::new(&random()?)?;
    let cipher = cipher(&ephemeral.agree(recipient)?, &ephemeral.public, recipient)?;
    Ok((ephemeral.public.to_vec(), cipher))
}

pub fn decapsulate(identity: &X25519Key, share: &[u8]) -> Result<Aead, Unspecified> {
    let share = share.try_into()?;
    cipher(&identity.agree(share)?, share, &identity.public)
}

fn cipher(shared: &Key, share: &Key, recipient: &Key) -> Result<Aead, Unspecified> {
    let salt = [*share, *recipient].concat();
    Aead::new(
        &derive(shared, &salt, b"age-encryption.org/v1/X25519")?,
        [0; 12],
    )
}

//! OpenSSH's certificate authorities and certificates.

mod ca;
mod cert;

pub use ca::KIND as CA;
pub use cert::KIND as CERT;

use ssh_key::PublicKey;

/// The first key of a text, without its comment.
fn public_key(text: &[u8]) -> Option<PublicKey> {
    let text = String::from_utf8_lossy(kst_core::without_bom(text));
    let key = text
        .lines()
        .find_map(|line| PublicKey::from_openssh(line.trim()).ok())?;
    Some(key.key_data().clone().into())
}

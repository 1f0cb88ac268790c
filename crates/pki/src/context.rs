//! What a signer is given.

use super::{Error, PrivateKey, Timestamp};

/// All that signing takes besides the content. The key may be on a host, so its signature is asked for.
pub trait SigningContext {
    type Error;

    fn now(&self) -> Timestamp;

    /// Random bytes.
    fn serial(&self) -> [u8; 16];

    /// By [`PrivateKey::scheme`].
    fn sign(&self, key: &PrivateKey, message: &[u8]) -> Result<Vec<u8>, Self::Error>;

    fn refuse(error: Error) -> Self::Error;
}

//! Private keys, and the handles that stand for them away from their host.
//!
//! A host shows a file with a [`Handle`] in place of each key, and puts the keys back when it writes such a text. So
//! the controller can judge, edit and assemble files that hold keys without ever seeing one.

mod algorithm;
mod blocks;
mod handle;
mod key;
mod keyring;

pub use algorithm::{Algorithm, Scheme};
pub use blocks::{armor, replace_keys};
pub use handle::{Handle, Holder, KeyId, Unusable};
pub use key::Key;
pub use keyring::Keyring;

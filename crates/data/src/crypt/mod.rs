//! Files encrypted with age or Ansible Vault, and the keys to them. Plaintext stays in memory.

mod age;
mod cipher;
mod error;
mod keyring;
mod vault;

pub use cipher::Cipher;
pub use error::CryptError;
pub use keyring::{KeyFiles, Keyring};

//! Files encrypted with age or Ansible Vault, and the keys to them. Plaintext stays in memory.

mod age;
mod keyring;
mod vault;

use std::path::PathBuf;

pub use keyring::{KeyFiles, Keyring};

use kst_core::Diagnostic;

/// How a file is encrypted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cipher {
    Age,
    ArmoredAge,
    /// Format 1.2 has a label, and 1.1 has none.
    Vault {
        label: Option<String>,
    },
}

impl Cipher {
    /// `None` for a plain file.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        let bytes = without_lead(bytes);
        if bytes.starts_with(b"age-encryption.org/v1\n") {
            Some(Self::Age)
        } else if bytes.starts_with(b"-----BEGIN AGE ENCRYPTED FILE-----") {
            Some(Self::ArmoredAge)
        } else {
            bytes
                .starts_with(vault::MAGIC.as_bytes())
                .then(|| Self::Vault {
                    label: vault::label(bytes),
                })
        }
    }
}

/// Editors and pasting add a byte-order mark or blank space.
fn without_lead(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start()
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CryptError {
    #[error(
        "it is encrypted with age, and there is no identity; name one with --age-identity or KST_AGE_IDENTITY"
    )]
    NoIdentity,
    #[error(
        "it is encrypted with Ansible Vault, and there is no password; \
         name its file with --vault-password-file or ANSIBLE_VAULT_PASSWORD_FILE"
    )]
    NoPassword,
    #[error("none of the age identities is among its recipients")]
    WrongIdentity,
    #[error("the vault password is wrong, or the encrypted text was changed")]
    WrongPassword,
    #[error(
        "it is encrypted with an age passphrase, which kst does not ask for; encrypt it to a recipient"
    )]
    Passphrase,
    #[error("the encrypted text is damaged or cut short")]
    Damaged,
    #[error("only Ansible Vault formats 1.1 and 1.2 with AES256 can be read")]
    UnknownVaultFormat,
    #[error("cannot use the key file {}: {reason}", path.display())]
    KeyFile { path: PathBuf, reason: String },
    #[error("recipient {number} is not an age public key, which starts with `age1`")]
    BadRecipient { number: usize },
    #[error("encryption failed: {0}")]
    Encryption(String),
}

impl CryptError {
    /// `action` says what could not be done.
    pub fn diagnostic(&self, action: &str) -> Diagnostic {
        let text = self.to_string();
        match text.split_once("; ") {
            Some((problem, help)) => Diagnostic::error(format!("{action}: {problem}")).help(help),
            None => Diagnostic::error(format!("{action}: {text}")),
        }
    }
}

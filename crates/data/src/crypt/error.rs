//! Why a file could not be decrypted or encrypted.

use std::path::PathBuf;

use kst_core::Diagnostic;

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
    #[error("it was changed without SOPS; restore it, and edit it with `sops edit`")]
    Altered,
    #[error("it has no age recipient that can open it alone; add one with `sops rotate --add-age`")]
    NoAgeKey,
    #[error("only Ansible Vault formats 1.1 and 1.2 with AES256 can be read")]
    UnknownVaultFormat,
    #[error("cannot use the key file {}: {reason}", path.display())]
    KeyFile { path: PathBuf, reason: String },
    #[error("recipient {number} is not an age public key, which starts with `age1`")]
    BadRecipient { number: usize },
    #[error(
        "post-quantum and classic recipients cannot share a file, \
         which would be only as safe as the classic keys; use keys of one kind"
    )]
    MixedRecipients,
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

//! The user's keys, read when the first encrypted file is met.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fmt, slice};

use indexmap::IndexSet;
use kst_core::decode;

use super::age::Identity;
use super::cipher::trim_start;
use super::{Cipher, CryptError, age, vault};
use crate::program;

#[derive(Debug, Clone, Default)]
pub struct KeyFiles {
    pub age_identities: Vec<PathBuf>,
    /// Each holds a password, or is a program that prints one.
    pub vault_passwords: Vec<PathBuf>,
}

/// The default one has no keys.
#[derive(Default)]
pub struct Keyring {
    files: KeyFiles,
    identities: OnceLock<Result<Vec<Identity>, CryptError>>,
    passwords: OnceLock<Result<Vec<Vec<u8>>, CryptError>>,
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.fmt(f)
    }
}

impl Keyring {
    /// Exactly these keys.
    pub fn new(files: KeyFiles) -> Self {
        Self {
            files,
            ..Self::default()
        }
    }

    /// The keys that flags name; for a kind that has none, those of the environment or the default identity.
    pub fn from_env(mut flags: KeyFiles) -> Self {
        let path = |name: &str| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        if flags.age_identities.is_empty() {
            let config = path("XDG_CONFIG_HOME").or_else(|| Some(path("HOME")?.join(".config")));
            let default = |name| Some(config.as_ref()?.join(name)).filter(|file| file.exists());
            let own = path("KST_AGE_IDENTITY").or_else(|| default("kst/age-identity.txt"));
            let of_sops = || path("SOPS_AGE_KEY_FILE").or_else(|| default("sops/age/keys.txt"));
            flags.age_identities.extend(own.or_else(of_sops));
        }
        if flags.vault_passwords.is_empty() {
            flags
                .vault_passwords
                .extend(path("ANSIBLE_VAULT_PASSWORD_FILE"));
        }
        Self::new(flags)
    }

    /// The plaintext of an age or Ansible Vault file; `None` for a plain file.
    pub fn open(&self, bytes: &[u8]) -> Result<Option<Vec<u8>>, CryptError> {
        let decrypt = |cipher| match cipher {
            Cipher::Age | Cipher::ArmoredAge => {
                age::decrypt(trim_start(bytes), || self.identities())
            }
            Cipher::Vault { .. } => vault::decrypt(trim_start(bytes), self.passwords()?),
        };
        Cipher::detect(bytes).map(decrypt).transpose()
    }

    /// Encrypts for age `recipients`, or with the first vault password.
    pub fn seal(
        &self,
        plain: &[u8],
        cipher: &Cipher,
        recipients: &[String],
    ) -> Result<Vec<u8>, CryptError> {
        match cipher {
            Cipher::Age => age::encrypt(plain, recipients),
            Cipher::ArmoredAge => Ok(age::armor::encode(&age::encrypt(plain, recipients)?)),
            Cipher::Vault { label } => vault::encrypt(
                plain,
                self.passwords()?.first().ok_or(CryptError::NoPassword)?,
                label.as_deref(),
            ),
        }
    }

    /// The recipients of an age file, if they are all the user's own identities. Others cannot be known.
    pub fn recipients_of(&self, bytes: &[u8]) -> Option<Vec<String>> {
        let bytes = trim_start(bytes);
        let opens =
            |identity: &&Identity| age::decrypt(bytes, || Ok(slice::from_ref(*identity))).is_ok();
        let own = self
            .identities()
            .ok()?
            .iter()
            .filter(opens)
            .map(|identity| identity.recipient.clone());
        let own: IndexSet<_> = own.collect();
        (own.len() == age::count_recipients(bytes)?).then(|| own.into_iter().collect())
    }

    /// Encrypts a new version of a file in the form of the old one; for Ansible Vault, with the same password.
    pub fn reseal(
        &self,
        plain: &[u8],
        old: &[u8],
        recipients: &[String],
    ) -> Result<Vec<u8>, CryptError> {
        match Cipher::detect(old).ok_or(CryptError::Damaged)? {
            Cipher::Vault { label } => {
                let opens = |password: &&Vec<u8>| {
                    vault::decrypt(trim_start(old), slice::from_ref(*password)).is_ok()
                };
                let password = self
                    .passwords()?
                    .iter()
                    .find(opens)
                    .ok_or(CryptError::WrongPassword)?;
                vault::encrypt(plain, password, label.as_deref())
            }
            cipher => self.seal(plain, &cipher, recipients),
        }
    }

    /// The public keys of the age identities.
    pub fn own_recipients(&self) -> Result<Vec<String>, CryptError> {
        Ok(self
            .identities()?
            .iter()
            .map(|identity| identity.recipient.clone())
            .collect())
    }

    fn identities(&self) -> Result<&[Identity], CryptError> {
        let read = |path: &Path| {
            let bytes = program::read(path).map_err(|error| error.to_string())?;
            age::parse_identities(&decode(bytes).map_err(|error| error.to_string())?)
        };
        let load = || load_all(&self.files.age_identities, read, CryptError::NoIdentity);
        self.identities
            .get_or_init(load)
            .as_deref()
            .map_err(Clone::clone)
    }

    fn passwords(&self) -> Result<&[Vec<u8>], CryptError> {
        let read = |path: &Path| {
            let bytes = if program::is_program(path) {
                program::run(path, &[])
            } else {
                program::read(path)
            };
            match bytes.map_err(|error| error.to_string())?.trim_ascii() {
                [] => Err("the password is empty".to_owned()),
                password => Ok(vec![password.to_vec()]),
            }
        };
        let load = || load_all(&self.files.vault_passwords, read, CryptError::NoPassword);
        self.passwords
            .get_or_init(load)
            .as_deref()
            .map_err(Clone::clone)
    }
}

fn load_all<T>(
    paths: &[PathBuf],
    read: impl Fn(&Path) -> Result<Vec<T>, String>,
    if_none: CryptError,
) -> Result<Vec<T>, CryptError> {
    let mut keys = Vec::new();
    for path in paths {
        // A key given in place of its file's name must not be repeated in the error.
        let is_key = path.to_string_lossy().contains("AGE-SECRET-KEY-");
        keys.extend(read(path).map_err(|reason| match is_key {
            true => CryptError::KeyFile {
                path: "(secret)".into(),
                reason: "give a file's name, not the key".into(),
            },
            false => CryptError::KeyFile {
                path: path.clone(),
                reason,
            },
        })?);
    }
    if keys.is_empty() {
        Err(if_none)
    } else {
        Ok(keys)
    }
}

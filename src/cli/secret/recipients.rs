//! For whom a file is encrypted with age.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Args;
use kst_core::{Diagnostic, decode, limits};
use kst_data::{CryptError, Keyring, ProjectFile};

use super::files::read;
use crate::cli::refusal::cannot;

const TEAM_FILE: &str = ".age-recipients";

#[derive(Args)]
pub struct Recipients {
    /// An age public key [default: those in the nearest .age-recipients, else your own]
    #[arg(short, long, value_name = "KEY")]
    recipient: Vec<String>,

    /// A file with one age public key on each line
    #[arg(short = 'R', long, value_name = "FILE")]
    recipients_file: Vec<PathBuf>,
}

impl Recipients {
    pub fn are_given(&self) -> bool {
        !self.recipient.is_empty() || !self.recipients_file.is_empty()
    }

    /// `old` is the file as it is encrypted now. Nobody who can read that is locked out by a guess.
    pub fn of(
        &self,
        path: &Path,
        old: Option<&[u8]>,
        keyring: &Keyring,
    ) -> Result<Vec<String>, Diagnostic> {
        if self.are_given() {
            let listed = self
                .recipients_file
                .iter()
                .map(|file| listed(file, read(file)?))
                .collect::<Result<Vec<_>, _>>()?;
            return Ok([self.recipient.clone(), listed.concat()].concat());
        }
        if let Some(file) = team_file(path) {
            let content = ProjectFile::read(&file, keyring, limits::DATA_BYTES);
            return listed(
                &file,
                content.map_err(|error| cannot("read", &file, error))?.0,
            );
        }
        let help = format!(
            "list everyone's public key in {TEAM_FILE} beside or above it, or give --recipient"
        );
        match old {
            Some(old) => keyring.recipients_of(old).ok_or_else(|| {
                cannot(
                    "save",
                    path,
                    "others can read it too, and an age file does not say who",
                )
                .help(help)
            }),
            None => keyring.own_recipients().map_err(|error| match error {
                CryptError::NoIdentity => {
                    cannot("encrypt", path, "there is no key to encrypt it for").help(format!(
                        "{help}, or --age-identity for yourself, or --vault for Ansible Vault"
                    ))
                }
                _ => error.diagnostic(&format!("cannot encrypt {}", path.display())),
            }),
        }
    }
}

/// The search ends at the repository's root, and before a directory such as /tmp where anyone could put a key.
fn team_file(path: &Path) -> Option<PathBuf> {
    let directory = std::path::absolute(path)
        .ok()?
        .parent()?
        .canonicalize()
        .ok()?;
    let is_shared = |directory: &Path| {
        directory
            .metadata()
            .is_ok_and(|about| about.permissions().mode() & 0o1002 == 0o1002)
    };
    let mut directories = directory
        .ancestors()
        .take_while(|directory| !is_shared(directory));
    let last = directories.find(|directory| {
        [TEAM_FILE, ".git"]
            .iter()
            .any(|name| directory.join(name).exists())
    })?;
    Some(last.join(TEAM_FILE)).filter(|file| file.exists())
}

fn listed(file: &Path, bytes: Vec<u8>) -> Result<Vec<String>, Diagnostic> {
    let text = decode(bytes).map_err(|error| cannot("read", file, error))?;
    let keys = text
        .lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .filter(|key| !key.is_empty());
    let keys: Vec<_> = keys.map(str::to_owned).collect();
    if keys.is_empty() {
        Err(cannot("use", file, "it lists no public key"))
    } else {
        Ok(keys)
    }
}

//! `kst secret`: encrypting, editing and reading files. Plaintext is never written to a disk.

mod editor;
mod files;
mod recipients;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use kst_core::{Diagnostic, limits};
use kst_data::{Cipher, Keyring, program};

use super::context::Context;
use super::exit::Exit;
use super::refusal::{Refusal, cannot};
use crate::report::{printable, to_stderr, to_stdout};
use files::{check_writable, read, read_input, save};
use recipients::Recipients;

#[derive(Args)]
pub struct Secret {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Encrypt files in place, or standard input to standard output
    Encrypt {
        #[arg(value_name = "FILE")]
        paths: Vec<PathBuf>,
        /// Print standard input as a YAML variable with an inline Ansible Vault value
        #[arg(long, value_name = "VARIABLE", conflicts_with_all = ["paths", "recipient", "recipients_file"])]
        name: Option<String>,
        #[command(flatten)]
        method: Method,
    },
    /// Edit an encrypted file with $VISUAL or $EDITOR, or create one
    Edit {
        #[arg(value_name = "FILE")]
        path: PathBuf,
        #[command(flatten)]
        method: Method,
    },
    /// Print what an encrypted file holds
    View {
        #[arg(value_name = "FILE")]
        path: PathBuf,
    },
}

#[derive(Args)]
struct Method {
    /// Encrypt with Ansible Vault, not age; --vault-password-file without recipients implies it
    #[arg(long, conflicts_with_all = ["recipient", "recipients_file"])]
    vault: bool,
    #[command(flatten)]
    recipients: Recipients,
}

impl Secret {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let keyring = context.globals.keyring();
        let encryptor = |method: Method| {
            let is_implied =
                !context.globals.vault_password_file.is_empty() && !method.recipients.are_given();
            let cipher = if method.vault || is_implied {
                Cipher::Vault { label: None }
            } else {
                Cipher::ArmoredAge
            };
            Encryptor {
                keyring: &keyring,
                cipher,
                recipients: method.recipients,
            }
        };
        match self.action {
            Action::View { path } => to_stdout(&open(&keyring, &path, &read(&path)?)?),
            Action::Edit { path, method } => return encryptor(method).edit(&path),
            Action::Encrypt {
                name: Some(name), ..
            } => to_stdout(&inline(&keyring, &name)?),
            Action::Encrypt { paths, method, .. }
                if paths.is_empty() || paths == [Path::new("-")] =>
            {
                to_stdout(&encryptor(method).seal(
                    Path::new("standard input"),
                    &read_input()?,
                    None,
                )?);
            }
            Action::Encrypt { paths, method, .. } => encryptor(method).encrypt(&paths)?,
        }
        Ok(Exit::Done)
    }
}

struct Encryptor<'a> {
    keyring: &'a Keyring,
    /// For a file that is not encrypted yet.
    cipher: Cipher,
    recipients: Recipients,
}

impl Encryptor<'_> {
    /// `old` is the encrypted file that the result replaces.
    fn seal(&self, path: &Path, plain: &[u8], old: Option<&[u8]>) -> Result<Vec<u8>, Diagnostic> {
        if Cipher::detect(plain).is_some() {
            return Err(cannot("encrypt", path, "it is encrypted already")
                .help("change it with `kst secret edit`"));
        }
        let recipients = match old
            .and_then(Cipher::detect)
            .as_ref()
            .unwrap_or(&self.cipher)
        {
            Cipher::Vault { .. } if self.recipients.are_given() => {
                return Err(cannot(
                    "encrypt",
                    path,
                    "Ansible Vault has a password and no recipients",
                ));
            }
            Cipher::Vault { .. } => Vec::new(),
            Cipher::Age | Cipher::ArmoredAge => self.recipients.of(path, old, self.keyring)?,
        };
        let encrypted = match old {
            Some(old) => self.keyring.reseal(plain, old, &recipients),
            None => self.keyring.seal(plain, &self.cipher, &recipients),
        };
        match encrypted
            .map_err(|error| error.diagnostic(&format!("cannot encrypt {}", path.display())))?
        {
            encrypted if encrypted.len() > limits::DATA_BYTES => Err(cannot(
                "encrypt",
                path,
                format!(
                    "it would grow past the limit of {} MiB",
                    limits::DATA_BYTES >> 20
                ),
            )),
            encrypted => Ok(encrypted),
        }
    }

    /// Replaces no file unless all can be encrypted.
    fn encrypt(&self, paths: &[PathBuf]) -> Result<(), Diagnostic> {
        paths
            .iter()
            .filter(|path| path.exists())
            .try_for_each(|path| check_writable(path))?;
        let encrypted = paths
            .iter()
            .map(|path| self.seal(path, &read(path)?, None))
            .collect::<Result<Vec<_>, _>>()?;
        for (path, encrypted) in paths.iter().zip(encrypted) {
            save(path, &encrypted)?;
            report("encrypted", path);
        }
        Ok(())
    }

    fn edit(&self, path: &Path) -> Result<Exit, Refusal> {
        // Whatever would stop the saving must show before the user has typed anything.
        check_writable(path)?;
        let old = path
            .symlink_metadata()
            .is_ok()
            .then(|| read(path))
            .transpose()?;
        let plain = old
            .as_ref()
            .map(|old| open(self.keyring, path, old))
            .transpose()?
            .unwrap_or_default();
        let unedited = self.seal(path, &plain, old.as_deref())?;

        let edited = editor::edit(path, &plain)?;
        let has_new_recipients = old.is_some() && self.recipients.are_given();
        if edited == plain && !has_new_recipients {
            report("unchanged", path);
            return Ok(Exit::Done);
        }
        let encrypted = if edited == plain {
            unedited
        } else {
            self.seal(path, &edited, old.as_deref())?
        };
        if program::read(path).ok() != old {
            let aside = path.with_added_extension("edited");
            save(&aside, &encrypted)?;
            let help = format!("your version is in {}, encrypted", aside.display());
            return Err(cannot("save", path, "something else changed it meanwhile")
                .help(help)
                .into());
        }
        save(path, &encrypted)?;
        report("saved", path);
        Ok(Exit::Done)
    }
}

fn inline(keyring: &Keyring, name: &str) -> Result<String, Diagnostic> {
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Err(Diagnostic::error(
            "a variable's name has only letters, digits and underscores",
        ));
    }
    let input = read_input()?;
    // `echo` and the Enter key end a one-line password with a newline that is no part of it.
    let line = input
        .strip_suffix(b"\r\n")
        .or_else(|| input.strip_suffix(b"\n"));
    let plain = line.filter(|line| !line.contains(&b'\n')).unwrap_or(&input);
    let encrypted = keyring.seal(plain, &Cipher::Vault { label: None }, &[]);
    let encrypted = encrypted.map_err(|error| error.diagnostic("cannot encrypt the value"))?;
    Ok(String::from_utf8_lossy(&encrypted)
        .lines()
        .fold(format!("{name}: !vault |\n"), |text, line| {
            text + "  " + line + "\n"
        }))
}

fn open(keyring: &Keyring, path: &Path, bytes: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    let plain = keyring
        .open(bytes)
        .map_err(|error| error.diagnostic(&format!("cannot decrypt {}", path.display())))?;
    plain.ok_or_else(|| {
        cannot("decrypt", path, "it is not encrypted").help("`kst secret encrypt` encrypts it")
    })
}

fn report(outcome: &str, path: &Path) {
    to_stderr(&format!(
        "{outcome}: {}\n",
        printable(&path.display().to_string())
    ));
}

//! Reading the project's inventories and data files, encrypted or not.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use indexmap::IndexSet;
use kst_core::{Diagnostic, Source, SourceMap, Span, decode, limits, locked};
use kst_data::{Dialect, Keyring, ProjectFile, ReadError, Reader, Secrecy, program};
use regex::Regex;

use crate::options::Options;

/// The variables in which Ansible keeps passwords, often in plain text.
const PASSWORD_NAME: &str = "ansible_[a-z_]*pass(?:word)?";

pub fn is_password(name: &str) -> bool {
    name.starts_with("ansible_")
        && ["pass", "password", "passphrase"]
            .iter()
            .any(|end| name.ends_with(end))
}

#[derive(Debug)]
pub struct Files {
    sources: Arc<SourceMap>,
    keyring: Arc<Keyring>,
    /// On the command line. These alone may be pipes.
    named: Vec<PathBuf>,
    /// Whether data is read exactly as Ansible reads it.
    is_ansible: bool,
    has_jinja: AtomicBool,
    collected: Mutex<Warnings>,
}

#[derive(Debug, Default)]
struct Warnings {
    warnings: IndexSet<Diagnostic>,
    worded_bools: Vec<Span>,
}

pub struct Text {
    pub source: Arc<Source>,
    secrecy: Secrecy,
}

impl Files {
    pub fn new(sources: Arc<SourceMap>, keyring: Arc<Keyring>, options: &Options) -> Self {
        Self {
            sources,
            keyring,
            named: options.paths.clone(),
            is_ansible: options.ansible.is_some(),
            has_jinja: AtomicBool::new(false),
            collected: Mutex::default(),
        }
    }

    pub fn read(&self, path: &Path) -> Result<Text, Diagnostic> {
        if self.named.iter().any(|named| named == path) && !path.is_file() {
            return self.open(
                path,
                program::read(path).map_err(|error| unreadable(path, error))?,
            );
        }
        self.take(
            path,
            ProjectFile::read(path, &self.keyring, limits::DATA_BYTES),
        )
    }

    /// Takes the output of a program or a pipe.
    pub fn open(&self, path: &Path, bytes: Vec<u8>) -> Result<Text, Diagnostic> {
        let opened = self.keyring.open(&bytes).map_err(ReadError::Crypt);
        self.take(
            path,
            opened.map(|plain| {
                plain.map_or((bytes, Secrecy::Plain), |plain| (plain, Secrecy::Decrypted))
            }),
        )
    }

    fn take(
        &self,
        path: &Path,
        read: Result<(Vec<u8>, Secrecy), ReadError>,
    ) -> Result<Text, Diagnostic> {
        let (bytes, secrecy) = match read {
            Ok((_, Secrecy::Plain))
                if path.extension().is_some_and(|extension| extension == "age") =>
            {
                let error = Diagnostic::error(format!(
                    "{} is not encrypted, despite its name",
                    path.display()
                ));
                return Err(error.help("encrypt it with `kst secret encrypt`"));
            }
            Ok(read) => read,
            Err(ReadError::Load(error)) => return Err(unreadable(path, error)),
            Err(ReadError::Crypt(error)) => {
                return Err(error.diagnostic(&format!("cannot decrypt {}", path.display())));
            }
        };
        Ok(Text {
            secrecy,
            ..self.add(
                path,
                decode(bytes).map_err(|error| unreadable(path, error))?,
            )
        })
    }

    /// Takes text that was never encrypted.
    pub fn add(&self, path: impl Into<PathBuf>, text: String) -> Text {
        static PASSWORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(&format!(r#"{PASSWORD_NAME}["']?[ \t]*[=:][ \t]*(.+)"#)).ok()
        });
        let source = self.sources.add(path, text);
        // Before parsing, since a syntax error quotes the lines around it.
        if source.text.contains("pass") {
            let values = PASSWORD
                .iter()
                .flat_map(|pattern| pattern.captures_iter(&source.text));
            values
                .filter_map(|found| found.get(1))
                .for_each(|value| source.conceal(value.range()));
        }
        Text {
            source,
            secrecy: Secrecy::Plain,
        }
    }

    pub fn parse<T>(&self, text: &Text, dialect: Dialect, parse: impl FnOnce(&Reader) -> T) -> T {
        let dialect = if self.is_ansible && dialect != Dialect::Standard {
            Dialect::Ansible
        } else {
            dialect
        };
        let may_hide_jinja = ["{{", "{%", "{#", "!vault", "\\"]
            .iter()
            .any(|mark| text.source.text.contains(mark));
        self.has_jinja.fetch_or(may_hide_jinja, Ordering::Relaxed);
        let reader = Reader::new(&text.source, dialect).with_secrets(&self.keyring, text.secrecy);
        let parsed = parse(&reader);
        self.collected()
            .worded_bools
            .extend(reader.into_worded_bools());
        parsed
    }

    /// Of the files that have been read so far.
    pub fn may_hold_jinja(&self) -> bool {
        self.has_jinja.load(Ordering::Relaxed)
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.collected().warnings.insert(warning);
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let collected = self.collected();
        let place = |span: &&Span| (self.sources.get(span.file).path.clone(), span.start);
        let words = collected
            .worded_bools
            .iter()
            .min_by_key(place)
            .map(|first| {
                let label = match collected.worded_bools.len() {
                    1 => "here".to_owned(),
                    count => format!("here, and in {} more of the values read", count - 1),
                };
                Diagnostic::warning(
                    "an unquoted yes, no, on or off is read as a bool, as Ansible reads it",
                )
                .label(*first, label)
                .help("write true or false, or put the word in quotes if it is meant as a string")
            });
        collected.warnings.iter().cloned().chain(words).collect()
    }

    fn collected(&self) -> MutexGuard<'_, Warnings> {
        locked(&self.collected)
    }
}

pub fn unreadable(path: &Path, error: impl Display) -> Diagnostic {
    Diagnostic::error(format!("cannot read {}: {error}", path.display()))
}

/// The extension that tells the format: `yaml` for `a.yaml` and `a.yaml.age`, and the empty one for `a` and `a.age`.
pub fn format_extension(path: &Path) -> String {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    name.strip_suffix(".age")
        .unwrap_or(&name)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
        .to_owned()
}

/// The files below a directory, by name. Hidden files, backups and what is not `wanted` are passed over.
pub fn walk(directory: &Path, wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, Diagnostic> {
    let (mut found, mut ahead, mut visited) =
        (Vec::new(), vec![directory.to_owned()], HashSet::new());
    while let Some(path) = ahead.pop() {
        if !path.is_dir() {
            found.push(path);
        } else if visited.insert(
            path.canonicalize()
                .map_err(|error| unreadable(&path, error))?,
        ) {
            ahead.extend(list(&path)?.into_iter().rev().filter(|path| wanted(path)));
        }
    }
    Ok(found)
}

pub fn list(directory: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let entries = directory
        .read_dir()
        .and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut names: Vec<_> = entries
        .map_err(|error| unreadable(directory, error))?
        .iter()
        .map(|entry| entry.file_name())
        .collect();
    names.retain(|name| !matches!(name.as_encoded_bytes(), [b'.' | b'#', ..] | [.., b'~']));
    names.sort();
    Ok(names.into_iter().map(|name| directory.join(name)).collect())
}

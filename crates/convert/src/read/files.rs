//! Ansible's YAML files, and the ways in which it finds them.

use std::path::{Path, PathBuf};

use kst_core::value::Value;
use kst_core::{Diagnostic, SourceMap, decode, limits};
use kst_data::{Dialect, Keyring, Node, ProjectFile, ReadError, Reader};

use crate::model::Words;
use crate::text::words;

pub struct Inputs<'a> {
    pub playbook: &'a Path,
    pub roles_path: Vec<PathBuf>,
    pub collections_path: Vec<PathBuf>,
    pub sources: &'a SourceMap,
    pub keyring: &'a Keyring,
}

impl Inputs<'_> {
    pub(super) fn yaml(&self, path: &Path) -> Result<Node, Diagnostic> {
        let unreadable =
            |error| Diagnostic::error(format!("cannot read {}: {error}", path.display()));
        let (bytes, secrecy) = ProjectFile::read(path, self.keyring, limits::DATA_BYTES).map_err(
            |error| match error {
                ReadError::Load(error) => unreadable(error),
                ReadError::Crypt(error) => {
                    error.diagnostic(&format!("cannot decrypt {}", path.display()))
                }
            },
        )?;
        let source = self.sources.add(path, decode(bytes).map_err(unreadable)?);
        Reader::new(&source, Dialect::Ansible)
            .with_secrets(self.keyring, secrecy)
            .yaml()
    }

    /// The items of a file that holds a list.
    pub(super) fn list(&self, path: &Path) -> Result<Vec<Node>, Diagnostic> {
        items(&self.yaml(path)?)
    }
}

pub fn items(node: &Node) -> Result<Vec<Node>, Diagnostic> {
    match &node.value {
        Value::Null | Value::List(_) => Ok(node.items().cloned().collect()),
        _ => Err(Diagnostic::error("Ansible takes a list here")
            .label(node.span, "this is not one")
            .help("start each item with `- `")),
    }
}

pub fn child<'n>(node: &'n Node, key: &str) -> Option<&'n Node> {
    Some(&node.entries()?.get(key)?.node)
}

/// `NAME.yml` or the like in a directory of a role, or all the files of the directory `NAME`.
pub fn named(directory: &Path, name: &str) -> Vec<PathBuf> {
    let mut candidates = [".yml", ".yaml", ".json", ""]
        .into_iter()
        .map(|ending| directory.join(format!("{name}{ending}")));
    candidates
        .find(|path| path.exists())
        .map_or_else(Vec::new, |path| below(&path))
}

/// The files at or below a path, sorted, without hidden ones.
pub fn below(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        matching(path, "**/*")
    } else {
        Vec::from_iter(path.is_file().then(|| path.to_owned()))
    }
}

pub fn matching(directory: &Path, pattern: &str) -> Vec<PathBuf> {
    let whole = Path::new(&glob::Pattern::escape(&directory.to_string_lossy())).join(pattern);
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(&whole.to_string_lossy(), options)
        .into_iter()
        .flatten()
        .flatten();
    found.filter(|path| path.is_file()).collect()
}

/// The words in the text files of these subdirectories.
pub fn words_below(directory: &Path, names: &[&str]) -> Words {
    let files = names.iter().flat_map(|name| below(&directory.join(name)));
    let small = files.filter(|path| {
        path.metadata()
            .is_ok_and(|it| it.len() <= limits::SOURCE_BYTES as u64)
    });
    let texts = small.filter_map(|path| std::fs::read_to_string(path).ok());
    texts
        .flat_map(|text| Words::from_iter(words(&text).map(str::to_owned)))
        .collect()
}

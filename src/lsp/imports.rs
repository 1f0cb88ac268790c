//! Following imports, also into the standard library.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use kst_core::{SourceMap, cache_home, real_path};
use kst_eval::standard_text;

use super::documents::Documents;
use crate::manifest::Manifest;
use crate::modules::{self, Policy};
use crate::reference::{self, Class, Module, Topic};

/// Reads files for the length of one request.
pub struct Loader<'a> {
    pub documents: &'a Documents,
    pub sources: SourceMap,
}

impl<'a> Loader<'a> {
    pub fn new(documents: &'a Documents) -> Self {
        Self {
            documents,
            sources: SourceMap::default(),
        }
    }

    /// The module that `written` names in the file `from`.
    pub fn import(&self, from: &Path, written: &str) -> Option<Module> {
        let directory = from.parent()?;
        let standard = match copies().and_then(|copies| directory.strip_prefix(copies).ok()) {
            _ if written.starts_with("std/") => Some(written.to_owned()),
            Some(inside) => Some(format!("std/{}", inside.join(written).display())),
            None => None,
        };
        let source = match standard {
            Some(name) => self
                .sources
                .add(standard_copy(&name)?, standard_text(&name)?),
            None => {
                let path = self
                    .in_module(from, written)
                    .unwrap_or_else(|| directory.join(written));
                self.documents.load(&path, &self.sources)?
            }
        };
        Some(Module::new(source))
    }

    /// The file that an import names, if that is in one of the modules of `kst.toml`.
    fn in_module(&self, from: &Path, written: &str) -> Option<PathBuf> {
        let manifest = Manifest::around(from, &self.sources).ok()??;
        let resolved = modules::resolve(&manifest, Policy::Offline, &self.sources).ok()?;
        Some(resolved.package.import(written)?.1)
    }
}

/// What an import in the file `from` could name, given how its path starts.
pub fn candidates(from: &Path, written: &str) -> Vec<Topic> {
    let directory = written.rfind('/').map_or("", |slash| &written[..=slash]);
    let entries = from
        .parent()
        .and_then(|parent| parent.join(directory).read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    let files = entries.filter_map(|entry| {
        let name = entry
            .file_name()
            .into_string()
            .ok()
            .filter(|name| !name.starts_with('.'))?;
        let ending = if entry.path().is_dir() { "/" } else { "" };
        let wanted = ending == "/" || name.ends_with(".kst") && entry.path() != from;
        wanted.then(|| Topic::new(Class::Module, format!("{directory}{name}{ending}"), "", ""))
    });
    files.chain(reference::standard_modules()).collect()
}

fn copies() -> Option<PathBuf> {
    Some(real_path(&cache_home()?).join(concat!("kst/std-", env!("CARGO_PKG_VERSION"))))
}

/// Editors open only files, so a standard module is given a place in the user's cache.
fn standard_copy(name: &str) -> Option<PathBuf> {
    let mut inside = PathBuf::new();
    for part in Path::new(name.strip_prefix("std/")?).components() {
        match part {
            Component::Normal(part) => inside.push(part),
            Component::ParentDir if inside.pop() => {}
            _ => return None,
        }
    }
    Some(copies()?.join(inside).with_extension("kst"))
}

pub fn is_standard_copy(path: &Path) -> bool {
    copies().is_some_and(|copies| path.starts_with(copies))
}

/// Makes sure that the copy exists, and is read-only so that nobody takes it for the original.
pub fn write_standard_copy(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|found| found == text.as_bytes()) {
        return Ok(());
    }
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    let copy = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o444))
        .tempfile_in(directory)?;
    copy.as_file().write_all(text.as_bytes())?;
    Ok(copy.persist(path).map(drop)?)
}

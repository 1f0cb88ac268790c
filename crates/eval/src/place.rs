//! Where a file is: on the controller's disk, or in the standard library that is built into kst.

use std::io;
use std::path::{Component, Path, PathBuf};

use kst_core::{LoadError, nearest, real_path};

const STANDARD: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/stdlib.rs"));

/// The name by which each module of the standard library is imported, such as `std/k8s`.
pub fn standard_modules() -> impl Iterator<Item = &'static str> {
    STANDARD
        .iter()
        .filter_map(|(path, _)| path.strip_suffix(".kst"))
}

/// The kinds and states that need no import. Each has a file of its name in `std/prelude`.
pub fn prelude() -> impl Iterator<Item = &'static str> {
    standard_modules()
        .filter_map(|module| module.strip_prefix("std/prelude/"))
        .filter(|name| !name.contains('/'))
}

/// The name under which a standard module's states are known: `k8s` for `std/k8s` and for its parts in `std/k8s/`.
pub fn standard_alias(path: &str) -> &str {
    path.split('/')
        .nth(1)
        .unwrap_or(path)
        .trim_end_matches(".kst")
}

/// The text of the standard module that is imported by this name.
pub fn standard_text(name: &str) -> Option<String> {
    String::from_utf8(Place::Standard("std".into()).import(name).built_in().ok()?).ok()
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Disk(PathBuf),
    /// Starts with `std`.
    Standard(PathBuf),
}

impl Place {
    pub fn path(&self) -> &Path {
        let (Self::Disk(path) | Self::Standard(path)) = self;
        path
    }

    pub fn exists(&self) -> bool {
        match self {
            Self::Disk(path) => path.exists(),
            Self::Standard(path) => STANDARD
                .iter()
                .any(|(file, _)| Path::new(file).starts_with(path)),
        }
    }

    pub fn directory(&self) -> Self {
        let parent = self.path().parent().unwrap_or(Path::new("")).to_owned();
        match self {
            Self::Disk(_) => Self::Disk(parent),
            Self::Standard(_) => Self::Standard(parent),
        }
    }

    /// The file that `written` names, seen from this directory.
    pub fn join(&self, written: &str) -> Self {
        let joined = self.path().join(written);
        if matches!(self, Self::Disk(_)) || joined.is_absolute() {
            return Self::Disk(
                joined
                    .components()
                    .filter(|part| *part != Component::CurDir)
                    .collect(),
            );
        }
        let mut path = PathBuf::new();
        for part in joined.components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        Self::Standard(path)
    }

    /// The module that `import "written"` names, seen from this directory.
    pub fn import(&self, written: &str) -> Self {
        if !written.starts_with("std/") {
            return self.join(written);
        }
        Self::Standard(PathBuf::new()).join(&format!("{}.kst", written.trim_end_matches(".kst")))
    }

    /// The same for every spelling of one file.
    pub fn identity(&self) -> Self {
        let Self::Disk(path) = self else {
            return self.clone();
        };
        Self::Disk(real_path(path))
    }

    pub fn source_path(&self, written: &str) -> Result<String, String> {
        match self.join(written) {
            _ if written.is_empty() => Err("name a file, relative to this one".into()),
            Self::Standard(_) => {
                Err("a file of the standard library is not on disk: use `read(…)`".into())
            }
            Self::Disk(path) => {
                // The working directory itself is the empty path, which `absolute` refuses.
                let path = std::path::absolute(Path::new(".").join(path))
                    .map_err(|error| error.to_string())?;
                path.into_os_string()
                    .into_string()
                    .map_err(|_| "the path of this directory is not UTF-8".into())
            }
        }
    }

    /// The content of a file of the standard library.
    pub fn built_in(&self) -> Result<Vec<u8>, LoadError> {
        let found = STANDARD
            .iter()
            .find(|(path, _)| Path::new(path) == self.path());
        let missing = || {
            io::Error::new(
                io::ErrorKind::NotFound,
                "the standard library has no such file",
            )
            .into()
        };
        found.map(|(_, bytes)| bytes.to_vec()).ok_or_else(missing)
    }

    /// What to try when this file cannot be read.
    pub fn advice(&self, error: &LoadError) -> Option<String> {
        if !matches!(error, LoadError::Io(error) if error.kind() == io::ErrorKind::NotFound) {
            return None;
        }
        let directory = self.directory();
        let neighbours: Vec<String> = match &directory {
            Self::Disk(path) => {
                let entries = Path::new(".")
                    .join(path)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten();
                entries
                    .filter_map(|entry| entry.file_name().into_string().ok())
                    .collect()
            }
            Self::Standard(path) => {
                let below = STANDARD
                    .iter()
                    .filter_map(|(file, _)| Path::new(file).strip_prefix(path).ok());
                below.map(|name| name.display().to_string()).collect()
            }
        };
        let name = self.path().file_name()?.to_str()?;
        let with_extension = neighbours
            .iter()
            .map(String::as_str)
            .find(|other| Path::new(other).file_stem() == Some(name.as_ref()));
        Some(
            match (
                with_extension.or_else(|| nearest(name, neighbours.iter().map(String::as_str))),
                self,
            ) {
                (Some(other), _) => format!("did you mean `{other}`?"),
                (None, Self::Disk(_)) => "a path is relative to the file that names it".to_owned(),
                (None, Self::Standard(_)) => "`kst doc` lists the standard library".to_owned(),
            },
        )
    }
}

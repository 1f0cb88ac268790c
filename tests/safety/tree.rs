//! A directory held in memory, to compare with another and to put back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

#[derive(Clone, PartialEq, Eq)]
pub enum Body {
    File(Vec<u8>),
    Directory,
    Link(PathBuf),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    pub body: Body,
    pub mode: u32,
    pub owner: (u32, u32),
}

/// All that is below a directory, by relative path. Parents come before their children.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree(pub BTreeMap<PathBuf, Entry>);

impl Tree {
    pub fn read(top: &Path) -> Self {
        let mut tree = Self::default();
        tree.descend(top, Path::new(""));
        tree
    }

    fn descend(&mut self, top: &Path, directory: &Path) {
        for found in fs::read_dir(top.join(directory))
            .unwrap()
            .map(Result::unwrap)
        {
            let (path, metadata) = (directory.join(found.file_name()), found.metadata().unwrap());
            let body = if metadata.is_dir() {
                self.descend(top, &path);
                Body::Directory
            } else if metadata.is_symlink() {
                Body::Link(fs::read_link(found.path()).unwrap())
            } else {
                Body::File(fs::read(found.path()).unwrap())
            };
            self.0.insert(
                path,
                Entry {
                    body,
                    mode: metadata.mode() & 0o7777,
                    owner: (metadata.uid(), metadata.gid()),
                },
            );
        }
    }

    /// Makes `top` hold this and nothing else.
    pub fn plant(&self, top: &Path) {
        for found in fs::read_dir(top).unwrap().map(Result::unwrap) {
            let remove = if found.file_type().unwrap().is_dir() {
                fs::remove_dir_all
            } else {
                fs::remove_file
            };
            remove(found.path()).unwrap();
        }
        for (
            path,
            Entry {
                body,
                mode,
                owner: (uid, gid),
            },
        ) in &self.0
        {
            let path = top.join(path);
            match body {
                Body::File(content) => fs::write(&path, content).unwrap(),
                Body::Directory => fs::create_dir(&path).unwrap(),
                Body::Link(target) => symlink(target, &path).unwrap(),
            }
            lchown(&path, Some(*uid), Some(*gid)).unwrap();
            if !matches!(body, Body::Link(_)) {
                fs::set_permissions(&path, Permissions::from_mode(*mode)).unwrap();
            }
        }
    }

    pub fn get(&self, path: impl AsRef<Path>) -> Option<&Entry> {
        self.0.get(path.as_ref())
    }

    #[track_caller]
    pub fn content(&self, path: &str) -> &[u8] {
        self.get(path)
            .and_then(Entry::content)
            .unwrap_or_else(|| panic!("{path} is no file"))
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.0
            .iter()
            .filter_map(|(path, entry)| Some((path.as_path(), entry.content()?)))
    }

    /// The paths at which the two differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a PathBuf> {
        self.0
            .keys()
            .chain(other.0.keys())
            .filter(|path| self.get(path) != other.get(path))
            .collect()
    }

    #[track_caller]
    pub fn assert_is(&self, expected: &Self, complaint: &str) {
        let describe = |path| {
            format!(
                "{path:?} is {:?}, not {:?}\n",
                self.get(path),
                expected.get(path)
            )
        };
        let differences: String = self
            .differences(expected)
            .into_iter()
            .map(describe)
            .collect();
        assert!(differences.is_empty(), "{complaint}\n{differences}");
    }
}

impl Entry {
    pub fn content(&self) -> Option<&[u8]> {
        if let Body::File(content) = &self.body {
            Some(content)
        } else {
            None
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04o} {}:{} ", self.mode, self.owner.0, self.owner.1)?;
        match &self.body {
            Body::File(content) => {
                let start = String::from_utf8_lossy(&content[..content.len().min(120)]);
                write!(f, "{} bytes {start:?}", content.len())
            }
            Body::Directory => write!(f, "directory"),
            Body::Link(target) => write!(f, "-> {}", target.display()),
        }
    }
}

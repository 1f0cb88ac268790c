//! Absolute paths on a host.

use std::ffi::OsStr;
use std::fmt;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const LONGEST_PATH: usize = 4095;
const LONGEST_NAME: usize = 255;

/// An absolute path in its one spelling: no `.`, `..`, doubled or trailing slash.
///
/// It holds bytes, because a host's directories may have names that are not UTF-8. Paths order by their bytes.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsPath(Arc<[u8]>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InvalidPath {
    Relative,
    Nul,
    TooLong,
}

impl fmt::Display for InvalidPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Relative => "a path on a host must start with `/`",
            Self::Nul => "a path cannot contain a NUL character",
            Self::TooLong => "a path has at most 4095 bytes, and each name in it at most 255",
        })
    }
}

impl std::error::Error for InvalidPath {}

impl AbsPath {
    pub fn root() -> Self {
        Self(Arc::from(*b"/"))
    }

    /// Checks and normalises a path from a user or a host.
    pub fn new(path: impl AsRef<OsStr>) -> Result<Self, InvalidPath> {
        let bytes = path.as_ref().as_bytes();
        if Self::is_plain(bytes) {
            Ok(Self(bytes.into()))
        } else if !bytes.starts_with(b"/") {
            Err(InvalidPath::Relative)
        } else if bytes.contains(&0) {
            Err(InvalidPath::Nul)
        } else if bytes.len() > LONGEST_PATH
            || bytes
                .split(|byte| *byte == b'/')
                .any(|name| name.len() > LONGEST_NAME)
        {
            Err(InvalidPath::TooLong)
        } else {
            Ok(Self::normalised(Vec::with_capacity(bytes.len()), bytes))
        }
    }

    /// A quick test, which most paths pass, that one is valid and in its one spelling already.
    pub fn is_plain(path: &[u8]) -> bool {
        let is_odd = |pair: &[u8]| matches!(pair, [b'/', b'/' | b'.'] | [_, 0]);
        matches!(path, [b'/', .., last] if *last != b'/')
            && path.len() <= LONGEST_NAME
            && !path.windows(2).any(is_odd)
    }

    /// A path that kst itself spells out, such as `/etc/systemd/system`.
    pub fn fixed(path: &'static str) -> Self {
        Self::normalised(Vec::new(), path.as_bytes())
    }

    /// Like [`Path::join`]: an absolute `other` replaces this path, and `..` can leave it.
    pub fn join(&self, other: impl AsRef<OsStr>) -> Self {
        let other = other.as_ref().as_bytes();
        let restart = other.starts_with(b"/") || self.is_root();
        let stem = if restart { &[] } else { self.as_bytes() };
        let mut path = Vec::with_capacity(stem.len() + 1 + other.len());
        path.extend_from_slice(stem);
        Self::normalised(path, other)
    }

    fn normalised(mut path: Vec<u8>, rest: &[u8]) -> Self {
        for name in rest.split(|byte| *byte == b'/') {
            match name {
                b"" | b"." => {}
                b".." => path.truncate(path.iter().rposition(|byte| *byte == b'/').unwrap_or(0)),
                _ => {
                    path.push(b'/');
                    path.extend_from_slice(name);
                }
            }
        }
        if path.is_empty() {
            Self::root()
        } else {
            Self(path.into())
        }
    }

    pub fn is_root(&self) -> bool {
        self.0.len() == 1
    }

    pub fn parent(&self) -> Option<Self> {
        parent_of(&self.0).map(|parent| Self(parent.into()))
    }

    /// The directories above, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// The bytes of each directory above, nearest first, for look-ups that must not allocate.
    pub fn ancestor_keys(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::successors(parent_of(&self.0), |path| parent_of(path))
    }

    pub fn descendants(&self) -> Descendants {
        let stem = if self.is_root() { &[] } else { self.as_bytes() };
        Descendants([stem, b"/"].concat(), [stem, b"0"].concat())
    }

    /// Whether this is `directory` or lies below it.
    pub fn starts_with(&self, directory: &Self) -> bool {
        let rest = self.0.strip_prefix(&*directory.0);
        directory.is_root() || rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
    }

    /// What is left below `directory`.
    pub fn below(&self, directory: &Self) -> Option<&Path> {
        self.as_path().strip_prefix(directory).ok()
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

fn parent_of(path: &[u8]) -> Option<&[u8]> {
    let slash = path.iter().rposition(|byte| *byte == b'/')?;
    (path.len() > 1).then(|| &path[..slash.max(1)])
}

/// The paths below a directory, as a range of a sorted map: they lie between `directory/` and `directory0`.
pub struct Descendants(Vec<u8>, Vec<u8>);

impl Descendants {
    pub fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (Bound::Excluded(&self.0), Bound::Excluded(&self.1))
    }
}

impl std::borrow::Borrow<[u8]> for AbsPath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<Path> for AbsPath {
    fn as_ref(&self) -> &Path {
        self.as_path()
    }
}

impl fmt::Display for AbsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for AbsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_path().fmt(f)
    }
}

/// Text in readable formats where the path is UTF-8; bytes otherwise.
impl Serialize for AbsPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match std::str::from_utf8(&self.0) {
            Ok(text) if serializer.is_human_readable() => serializer.serialize_str(text),
            _ => serializer.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for AbsPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = serde_bytes::ByteBuf::deserialize(deserializer)?;
        Self::new(OsStr::from_bytes(&bytes)).map_err(serde::de::Error::custom)
    }
}

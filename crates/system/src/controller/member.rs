//! The entries of a source tree or an archive.

use std::path::PathBuf;

use kst_host::Content;

/// One entry of a tree of files. In a list of them, a directory comes before what is in it.
#[derive(Debug, Clone)]
pub struct Member {
    /// Relative, with no `.` or `..`.
    pub path: PathBuf,
    pub mode: u32,
    pub body: Body,
}

impl Member {
    /// Its content, if that was decrypted.
    pub fn secret(&self) -> Option<&Content> {
        if let Body::File(content @ Content::Secret(_)) = &self.body {
            Some(content)
        } else {
            None
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    Directory,
    File(Content),
    Symlink(String),
}

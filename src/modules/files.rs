//! The files of a module: their digest, and copies of them.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use kst_core::real_path;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// Of the name and the content of each file and link. It is stored in `kst.lock`, so the method never changes. Empty
/// directories and modes do not count, since git and archives do not keep them alike.
pub fn digest(directory: &Path) -> io::Result<String> {
    let (root, mut whole) = (directory.canonicalize()?, Sha256::new());
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let entry = entry?;
        let (path, name) = (
            entry.path(),
            entry.path().strip_prefix(&root).map_err(io::Error::other)?,
        );
        let (sort, content) = match entry.file_type() {
            sort if sort.is_dir() => continue,
            sort if sort.is_file() => (b"f", fs::read(path)?),
            sort if sort.is_symlink() && real_path(path).starts_with(&root) => {
                (b"l", fs::read_link(path)?.as_os_str().as_bytes().to_vec())
            }
            _ => {
                return Err(io::Error::other(format!(
                    "{} is neither a file nor a link that stays inside the module",
                    name.display()
                )));
            }
        };
        whole.update(
            [
                sort,
                name.as_os_str().as_bytes(),
                b"\0",
                &Sha256::digest(content),
            ]
            .concat(),
        );
    }
    Ok(format!("sha256:{}", hex::encode(whole.finalize())))
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        match entry.file_type() {
            sort if sort.is_dir() => fs::create_dir_all(target)?,
            sort if sort.is_symlink() => {
                std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?
            }
            _ => _ = fs::copy(entry.path(), target)?,
        }
    }
    Ok(())
}

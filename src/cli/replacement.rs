//! Replacing a file of the project.

use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use kst_core::real_path;
use tempfile::NamedTempFile;

/// A file beside the real one that takes its place whole, with its mode and owner. A symlink to it is kept.
pub struct Replacement {
    target: PathBuf,
    old: Option<Metadata>,
    new: NamedTempFile,
}

impl Replacement {
    pub fn of(path: &Path) -> io::Result<Self> {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let target = real_path(path);
        let new = tempfile::Builder::new()
            .prefix(".kst")
            .tempfile_in(target.parent().unwrap_or(&target));
        // The whole error would name the temporary file.
        Ok(Self {
            new: new.map_err(|error| error.kind())?,
            target,
            old,
        })
    }

    pub fn commit(self, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.new.as_file();
        file.write_all(bytes)?;
        if let Some(old) = &self.old {
            // Only root can give a file away. Anyone else ends up owning it, as after most editors.
            _ = fchown(file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(file, None, Some(old.gid())));
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        self.new.persist(&self.target)?;
        Ok(())
    }
}

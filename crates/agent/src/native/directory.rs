//! The quick way to the regular files of one directory: the kernel looks up one name, not a whole path.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;

use kst_base::AbsPath;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, open, openat, statat};

use super::reader::{Opened, READING};
use crate::{FileKind, Stat};

/// It reports no errors: where it finds nothing, the way by the whole path says why.
pub struct Directory {
    pub path: AbsPath,
    handle: Option<OwnedFd>,
}

impl Directory {
    pub fn open(path: AbsPath) -> Self {
        let handle = open(
            path.as_path(),
            OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )
        .ok();
        Self { path, handle }
    }

    /// Follows no symlink.
    pub fn regular_file(&self, name: &OsStr) -> Option<(Stat, Opened)> {
        let handle = self.handle.as_ref()?;
        let found = statat(handle, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        if FileType::from_raw_mode(found.st_mode) != FileType::RegularFile {
            return None;
        }
        let (mode, size) = (found.st_mode & 0o7777, found.st_size.try_into().ok()?);
        let file = openat(handle, name, READING | OFlags::NOFOLLOW, Mode::empty())
            .ok()?
            .into();
        Some((
            Stat {
                kind: FileKind::File,
                mode,
                uid: found.st_uid,
                gid: found.st_gid,
                size,
            },
            Opened { file, size },
        ))
    }
}

//! The file that a write is staged in.
//!
//! Its name follows from the name of its target, so the next write finds what a killed run left. An `flock` tells such
//! a leftover from the file of a living writer, who is then stepped around.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::atomic::{AtomicUsize, Ordering};

use kst_base::AbsPath;
use rustix::fs::{CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::failure::if_present;
use crate::convention::temporary_name;

const SLOTS: u32 = 256;

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Removed when dropped, unless it was moved into place.
pub struct Temporary {
    pub path: AbsPath,
    /// Read-only, so that a validator can execute the candidate while this is open.
    handle: File,
    is_moved: bool,
}

impl Temporary {
    /// A new `0600` file and a handle to write it.
    pub fn create(directory: &AbsPath, target: &OsStr) -> io::Result<(Self, File)> {
        for slot in 0..SLOTS {
            let path = directory.join(temporary_name(target, slot));
            let handle = match create_new(&path) {
                Err(Errno::EXIST) if remove_leftover(&path) => create_new(&path),
                created => created,
            };
            let handle = match handle {
                Err(Errno::EXIST) => continue,
                handle => handle?,
            };
            if matches!(handle.try_lock(), Err(TryLockError::WouldBlock)) {
                continue;
            }
            COUNT.fetch_add(1, Ordering::Relaxed);
            let temporary = Self {
                path,
                handle,
                is_moved: false,
            };
            // Another writer may have taken it for a leftover just before it was locked.
            match if_present(without_following().write(true).open(&temporary.path))? {
                Some(file)
                    if identity(&file.metadata()?) == identity(&temporary.handle.metadata()?) =>
                {
                    return Ok((temporary, file));
                }
                _ => {}
            }
        }
        Err(io::Error::other("too many others are writing it"))
    }

    /// How many this process holds open.
    pub fn count() -> usize {
        COUNT.load(Ordering::Relaxed)
    }

    /// The descriptor is older than every write to the file, so Linux reports each failed write-back to it.
    pub fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }

    pub fn replace(&mut self, target: &AbsPath) -> io::Result<()> {
        fs::rename(&self.path, target)?;
        self.is_moved = true;
        Ok(())
    }

    /// Fails if anything is at `target`, on file systems that can promise that.
    pub fn become_new(&mut self, target: &AbsPath) -> io::Result<()> {
        match rustix::fs::renameat_with(
            CWD,
            self.path.as_path(),
            CWD,
            target.as_path(),
            RenameFlags::NOREPLACE,
        ) {
            Err(Errno::INVAL | Errno::NOSYS) => self.replace(target),
            renamed => {
                renamed?;
                self.is_moved = true;
                Ok(())
            }
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.is_moved {
            remove_if_same(&self.path, &self.handle);
        }
        let _ = self.handle.unlock();
        COUNT.fetch_sub(1, Ordering::Relaxed);
    }
}

fn create_new(path: &AbsPath) -> Result<File, Errno> {
    let flags = OFlags::RDONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    rustix::fs::open(path.as_path(), flags, Mode::RUSR | Mode::WUSR).map(File::from)
}

pub fn without_following() -> fs::OpenOptions {
    let mut options = File::options();
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY);
    options
}

fn remove_leftover(path: &AbsPath) -> bool {
    let is_unlocked = |file: &File| !matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    without_following()
        .read(true)
        .open(path)
        .is_ok_and(|file| is_unlocked(&file) && remove_if_same(path, &file))
}

fn remove_if_same(path: &AbsPath, file: &File) -> bool {
    match (fs::symlink_metadata(path), file.metadata()) {
        (Ok(named), Ok(open)) => {
            identity(&named) == identity(&open) && fs::remove_file(path).is_ok()
        }
        _ => false,
    }
}

fn identity(metadata: &fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

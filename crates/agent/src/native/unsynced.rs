//! Changes to directories and permissions, which are synced once for each barrier and not once for each change.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

use kst_base::AbsPath;

use super::failure::{Attempt, Outcome};
use super::selinux::{self, New};
use super::{attributes, parallel};
use crate::convention::NEW_DIRECTORY_MODE;
use crate::{ErrorKind, HostError, Permissions};

/// Files and directories with changes that may not be on disk yet.
#[derive(Default)]
pub struct Unsynced(BTreeSet<AbsPath>);

impl Unsynced {
    pub fn note_parent(&mut self, path: &AbsPath) {
        self.0.extend(path.parent());
    }

    pub fn sync(&mut self) -> Outcome {
        let paths = Vec::from_iter(std::mem::take(&mut self.0));
        parallel::map(&paths, sync).into_iter().collect()
    }

    pub fn make_parents(&mut self, path: &AbsPath) -> Outcome {
        let missing: Vec<AbsPath> = path
            .ancestors()
            .take_while(|parent| !parent.as_path().is_dir())
            .collect();
        missing
            .iter()
            .rev()
            .try_for_each(|parent| self.make_directory(parent, Permissions::default()))
    }

    pub fn make_directory(&mut self, path: &AbsPath, mut permissions: Permissions) -> Outcome {
        let mode = permissions.mode.unwrap_or(NEW_DIRECTORY_MODE);
        match DirBuilder::new().mode(mode & 0o777).create(path) {
            Ok(()) => {
                self.note_parent(path);
                let object = path.as_path();
                selinux::label(
                    "dir",
                    [New {
                        path: object,
                        object,
                    }],
                );
                // A directory that passes its group on to its children keeps doing so.
                let inherited =
                    fs::symlink_metadata(path).trying("create", path)?.mode() & libc::S_ISGID;
                permissions.mode.get_or_insert(mode | inherited);
            }
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(error).trying("create", path);
            }
            Err(_) if permissions == Permissions::default() && path.as_path().is_dir() => {
                return Ok(());
            }
            Err(_) if fs::symlink_metadata(path).is_ok_and(|found| found.is_dir()) => {}
            Err(_) => {
                return Err(HostError::cannot(
                    ErrorKind::Other,
                    "create",
                    path,
                    "it exists and is not a directory",
                ));
            }
        }
        self.set_permissions(path, permissions)
    }

    pub fn set_permissions(&mut self, path: &AbsPath, permissions: Permissions) -> Outcome {
        let kind =
            attributes::set_at(path, permissions).trying("set the owner and mode of", path)?;
        if kind.is_file() || kind.is_dir() {
            self.0.insert(path.clone());
        }
        Ok(())
    }
}

/// What is gone needs no sync, and what cannot be opened, or is on a file system without one, can have none.
fn sync(path: &AbsPath) -> Outcome {
    let Ok(file) = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)
    else {
        return Ok(());
    };
    match file.sync_all() {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EROFS)) => Ok(()),
        synced => synced.trying("sync", path),
    }
}

pub fn make_private_directory(path: &AbsPath) -> Outcome {
    if path.as_path().is_dir() {
        return Ok(());
    }
    let mut unsynced = Unsynced::default();
    unsynced.make_parents(path)?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .trying("create", path)?;
    unsynced.note_parent(path);
    unsynced.sync()
}

//! A batch of operations. Directories are synced once per barrier, not once per change.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};

use kst_base::AbsPath;

use super::call::Call;
use super::failure::{Attempt, Outcome, cancelled, if_present};
use super::server::Server;
use super::write::{Staged, Write};
use super::{attributes, probe};
use crate::convention::{NEW_DIRECTORY_MODE, temporary_name};
use crate::wire::{Request, Source};
use crate::{ErrorKind, Expect, FileKind, HostError, Op, Permissions, Stopped};

pub fn batch(server: &Server, call: &Call) -> Result<(), Stopped> {
    let mut changes = Unsynced::default();
    let mut index: usize = 0;
    loop {
        let mut taken = 1;
        let done = match call.receive() {
            Ok(Request::Op(op)) => {
                if let Op::Together(count) = *op {
                    taken = count.saturating_add(1);
                }
                perform(*op, server, call, &mut changes)
            }
            Ok(Request::End) => {
                return changes.sync().map_err(|error| Stopped {
                    index: index.saturating_sub(1),
                    error,
                });
            }
            Ok(Request::Abandon(error)) | Err(error) => Err(error),
            Ok(Request::Open(_) | Request::Data(_)) => Err(cancelled()),
        };
        if let Err(error) = done {
            let _ = changes.sync();
            return Err(Stopped { index, error });
        }
        index += taken;
    }
}

fn perform(op: Op<Source>, server: &Server, call: &Call, changes: &mut Unsynced) -> Outcome {
    if let Some(path) = op.path() {
        changes.note_parent(path);
    }
    match op {
        Op::Write { .. } => stage(op, server, call, changes)?.commit(),
        Op::Together(count) => write_together(count, server, call, changes),
        Op::MakeDir { path, permissions } => {
            changes.make_parents(&path)?;
            changes.make_directory(&path, permissions)
        }
        Op::SetPermissions { path, permissions } => changes.set_permissions(&path, permissions),
        Op::Symlink { path, target } => {
            changes.make_parents(&path)?;
            symlink(&path, &target).trying("make the link", &path)
        }
        Op::Remove { path } => remove(&path, |path| fs::remove_dir(path)),
        Op::RemoveTree { path } if path.is_root() => Err(HostError::cannot(
            ErrorKind::Other,
            "remove",
            path,
            "it is the root directory",
        )),
        Op::RemoveTree { path } => remove(&path, |path| fs::remove_dir_all(path)),
        Op::Barrier => changes.sync(),
    }
}

fn stage<'a>(
    op: Op<Source>,
    server: &'a Server,
    call: &'a Call,
    changes: &mut Unsynced,
) -> Outcome<Staged<'a>> {
    let Op::Write {
        path,
        content,
        permissions,
        expect,
        validate,
    } = op
    else {
        return Err(HostError::no_write());
    };
    changes.make_parents(&path)?;
    Write {
        path,
        permissions,
        expect,
        validate,
        server,
        call,
    }
    .stage(content)
}

fn write_together(count: usize, server: &Server, call: &Call, changes: &mut Unsynced) -> Outcome {
    let mut group = Vec::new();
    for _ in 0..count {
        match call.receive()? {
            Request::Op(op) => group.push(stage(*op, server, call, changes)?),
            Request::Abandon(error) => return Err(error),
            _ => return Err(HostError::no_write()),
        }
    }
    let mut old_contents = Vec::new();
    for Staged { write, .. } in &group {
        write.check_expectation()?;
        old_contents.push(
            write
                .old_file()?
                .map(|_| fs::read(&write.path))
                .transpose()
                .trying("read", &write.path)?,
        );
    }
    for (place, staged) in group.iter().enumerate() {
        let mut landed = place;
        let result = staged.commit().and_then(|()| {
            landed += 1;
            changes.note_parent(&staged.write.path);
            // A key alone can be completed after a power cut, and a certificate alone cannot.
            if staged.write.expect == Expect::Nothing {
                changes.sync()
            } else {
                Ok(())
            }
        });
        if let Err(error) = result {
            let mut earlier = group.iter().zip(&old_contents).take(landed);
            let restored =
                earlier.try_for_each(|(staged, old)| restore(&staged.write, old.as_deref()));
            return Err(error.after_restoring(restored));
        }
    }
    Ok(())
}

fn restore(write: &Write, old: Option<&[u8]>) -> Outcome {
    let Some(old) = old else {
        return fs::remove_file(&write.path).trying("remove", &write.path);
    };
    Write {
        path: write.path.clone(),
        expect: Expect::Anything,
        validate: None,
        ..*write
    }
    .stage_bytes(old)?
    .commit()
}

fn symlink(path: &AbsPath, target: &str) -> io::Result<()> {
    let name = path
        .as_path()
        .file_name()
        .ok_or(io::ErrorKind::IsADirectory)?;
    let temporary = path
        .as_path()
        .with_file_name(temporary_name(name, u32::MAX));
    if_present(fs::remove_file(&temporary))?;
    std::os::unix::fs::symlink(target, &temporary)?;
    fs::rename(&temporary, path).inspect_err(|_| drop(fs::remove_file(&temporary)))
}

fn remove(path: &AbsPath, remove_directory: fn(&AbsPath) -> io::Result<()>) -> Outcome {
    let removed = match probe::stat(path).trying("remove", path)? {
        None => Ok(()),
        Some(stat) if stat.kind == FileKind::Directory => remove_directory(path),
        Some(_) => fs::remove_file(path),
    };
    if_present(removed).map(drop).trying("remove", path)
}

/// Files and directories with changes that may not be on disk yet.
#[derive(Default)]
pub struct Unsynced(BTreeSet<AbsPath>);

impl Unsynced {
    pub fn note_parent(&mut self, path: &AbsPath) {
        self.0.extend(path.parent());
    }

    pub fn sync(&mut self) -> Outcome {
        for path in std::mem::take(&mut self.0) {
            // What is gone needs no sync, and what cannot be opened, or is on a file system without one, can have none.
            let opened = File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
                .open(&path);
            match opened.map(|file| file.sync_all()) {
                Ok(Err(error))
                    if !matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EROFS)) =>
                {
                    return Err(error).trying("sync", path);
                }
                _ => {}
            }
        }
        Ok(())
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

    fn make_directory(&mut self, path: &AbsPath, mut permissions: Permissions) -> Outcome {
        let mode = permissions.mode.unwrap_or(NEW_DIRECTORY_MODE);
        match DirBuilder::new().mode(mode & 0o777).create(path) {
            Ok(()) => {
                self.note_parent(path);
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

    fn set_permissions(&mut self, path: &AbsPath, permissions: Permissions) -> Outcome {
        let kind =
            attributes::set_at(path, permissions).trying("set the owner and mode of", path)?;
        if kind.is_file() || kind.is_dir() {
            self.0.insert(path.clone());
        }
        Ok(())
    }
}

//! A batch of operations, carried out in order.

use std::{fs, io};

use kst_base::AbsPath;

use super::failure::{Attempt, Outcome, cancelled, if_present};
use super::group::Group;
use super::probe;
use super::selinux::{self, New};
use super::unsynced::Unsynced;
use super::write::{self, Context, Write};
use crate::convention::temporary_name;
use crate::wire::{Request, Source};
use crate::{ErrorKind, Expect, FileKind, HostError, Op, Stopped};

pub fn batch(context: Context) -> Result<(), Stopped> {
    let mut batch = Batch {
        context,
        group: Group::default(),
        unsynced: Unsynced::default(),
    };
    let performed = batch.perform_all();
    // The writes that wait come before an operation that has failed, so they still land, or else fail first.
    let committed = batch.group.commit();
    let synced = batch.unsynced.sync();
    let count = committed.and(performed)?;
    synced.map_err(|error| Stopped {
        index: count.saturating_sub(1),
        error,
    })
}

struct Batch<'a> {
    context: Context<'a>,
    group: Group<'a>,
    unsynced: Unsynced,
}

impl Batch<'_> {
    /// Returns the number of operations.
    fn perform_all(&mut self) -> Result<usize, Stopped> {
        let mut index: usize = 0;
        while let Some(op) = self.receive().map_err(|error| Stopped { index, error })? {
            let members = if let Op::Together(count) = op {
                count
            } else {
                0
            };
            self.perform(index, op)?;
            index += 1 + members;
        }
        Ok(index)
    }

    /// None at the end of the batch.
    fn receive(&self) -> Outcome<Option<Op<Source>>> {
        match self.context.call.receive()? {
            Request::Op(op) => Ok(Some(*op)),
            Request::End => Ok(None),
            Request::Abandon(error) => Err(error),
            Request::Open(_) | Request::Data(_) => Err(cancelled()),
        }
    }

    fn perform(&mut self, index: usize, op: Op<Source>) -> Result<(), Stopped> {
        let stopped = |error| Stopped { index, error };
        if !matches!(op, Op::Write { .. }) {
            self.group.commit()?;
        }
        if let Some(path) = op.path() {
            self.unsynced.note_parent(path);
        }
        let performed = match op {
            Op::Write { .. } => {
                let (write, source) = Write::of(op, self.context).map_err(stopped)?;
                if !self.group.admits(&write, &source) {
                    self.group.commit()?;
                    self.unsynced.make_parents(&write.path).map_err(stopped)?;
                }
                return self.group.add(index, write.stage(source).map_err(stopped)?);
            }
            Op::Together(count) => self.write_together(count),
            Op::MakeDir { path, permissions } => {
                self.unsynced.make_parents(&path).map_err(stopped)?;
                self.unsynced.make_directory(&path, permissions)
            }
            Op::SetPermissions { path, permissions } => {
                self.unsynced.set_permissions(&path, permissions)
            }
            Op::Symlink { path, target } => {
                self.unsynced.make_parents(&path).map_err(stopped)?;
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
            Op::Barrier => self.unsynced.sync(),
        };
        performed.map_err(stopped)
    }

    fn write_together(&mut self, count: usize) -> Outcome {
        let mut staged = Vec::new();
        for _ in 0..count {
            let op = self.receive()?.ok_or_else(HostError::no_write)?;
            let (write, source) = Write::of(op, self.context)?;
            self.unsynced.make_parents(&write.path)?;
            staged.push(write.stage(source)?);
        }
        let mut members = write::sync_all(staged)
            .into_iter()
            .collect::<Outcome<Vec<_>>>()?;
        let mut old_contents = Vec::new();
        for member in &members {
            member.write().check_expectation()?;
            old_contents.push(member.write().old_content()?);
        }
        for place in 0..members.len() {
            let member = &mut members[place];
            let mut landed = place;
            let result = member.commit().and_then(|()| {
                landed += 1;
                self.unsynced.note_parent(&member.write().path);
                // A key alone can be completed after a power cut, and a certificate alone cannot.
                if member.write().expect == Expect::Nothing {
                    self.unsynced.sync()
                } else {
                    Ok(())
                }
            });
            if let Err(error) = result {
                let mut earlier = members.iter().zip(&old_contents).take(landed);
                let restored =
                    earlier.try_for_each(|(member, old)| member.write().restore(old.as_deref()));
                return Err(error.after_restoring(restored));
            }
        }
        Ok(())
    }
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
    let link = New {
        path: path.as_path(),
        object: &temporary,
    };
    selinux::label("lnk_file", [link]);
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

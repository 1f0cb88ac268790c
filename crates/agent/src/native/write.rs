//! One atomic write: stage, give the final attributes, validate, sync, check, rename.

use std::fs::{self, File};
use std::io::{self, Write as _};

use kst_base::AbsPath;
use kst_keys::Keyring;
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags};
use sha2::{Digest as _, Sha256};

use super::call::Call;
use super::failure::{Attempt, Outcome};
use super::lock::Locks;
use super::process::Launcher;
use super::reader::Reader;
use super::selinux::{self, New};
use super::temporary::Temporary;
use super::{attributes, command, in_place, keys, parallel, probe};
use crate::convention::{VALIDATION_OUTPUT_BYTES, with_candidate};
use crate::wire::Source;
use crate::{Command, Digest, ErrorKind, Expect, FileKind, HostError, Op, Permissions, Stat};

/// What the writes of one call share.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub launcher: &'a Launcher,
    pub locks: &'a Locks,
    pub keyring: &'a Keyring,
    pub call: &'a Call,
}

pub struct Write<'a> {
    pub path: AbsPath,
    pub permissions: Permissions,
    pub expect: Expect,
    pub validate: Option<Command>,
    context: Context<'a>,
}

/// A write whose candidate is complete, but may not be on disk.
pub struct Staged<'a> {
    pub write: Write<'a>,
    pub size: u64,
    candidate: Temporary,
    is_mounted: bool,
    replaces_link: bool,
    /// Whether it replaces no file, and so has no SELinux label to keep.
    is_new: bool,
}

/// A write that lacks only its rename.
pub struct Synced<'a>(Staged<'a>);

impl Staged<'_> {
    /// Whether it changes what other paths lead to or hold.
    pub fn affects_other_paths(&self) -> bool {
        self.replaces_link || self.is_mounted
    }

    /// kst's own records keep the label of their directory, which saves a program for each group of them.
    fn unlabelled(&self) -> Option<New<'_>> {
        let Write { path, context, .. } = &self.write;
        (self.is_new && !path.starts_with(&context.locks.state_dir())).then(|| New {
            path: path.as_path(),
            object: self.candidate.path.as_path(),
        })
    }

    fn sync(&self) -> Outcome {
        self.candidate.sync().trying("write", &self.write.path)
    }
}

/// Labels the candidates and syncs them side by side, and keeps their order.
pub fn sync_all(staged: Vec<Staged<'_>>) -> Vec<Outcome<Synced<'_>>> {
    selinux::label("file", staged.iter().filter_map(Staged::unlabelled));
    let results = parallel::map(&staged, Staged::sync);
    staged
        .into_iter()
        .zip(results)
        .map(|(staged, result)| result.map(|()| Synced(staged)))
        .collect()
}

impl<'a> Synced<'a> {
    pub fn write(&self) -> &Write<'a> {
        &self.0.write
    }

    pub fn commit(&mut self) -> Outcome {
        let Staged {
            write,
            candidate,
            is_mounted,
            ..
        } = &mut self.0;
        let Write {
            path,
            permissions,
            expect,
            context,
            ..
        } = &*write;
        write.check_expectation()?;
        let renamed = match expect {
            _ if *is_mounted => Err(io::ErrorKind::ResourceBusy.into()),
            Expect::Nothing => candidate.become_new(path),
            Expect::Anything | Expect::Digest(_) => candidate.replace(path),
        };
        match renamed {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => in_place::rewrite(
                path,
                &candidate.path,
                *permissions,
                &context.locks.state_dir(),
            ),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(HostError::conflict(path))
            }
            renamed => renamed.trying("write", path),
        }
    }
}

impl<'a> Write<'a> {
    pub fn of(op: Op<Source>, context: Context<'a>) -> Outcome<(Self, Source)> {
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
        Ok((
            Self {
                path,
                permissions,
                expect,
                validate,
                context,
            },
            content,
        ))
    }

    pub fn stage(self, source: Source) -> Outcome<Staged<'a>> {
        self.stage_with(|write, file| write.fill(file, source))
    }

    /// The content of the regular file that is being replaced.
    pub fn old_content(&self) -> Outcome<Option<Vec<u8>>> {
        match self.replaced()? {
            Some(Stat {
                kind: FileKind::File,
                ..
            }) => fs::read(&self.path).map(Some).trying("read", &self.path),
            _ => Ok(None),
        }
    }

    /// Takes this write back, given its [`Self::old_content`].
    pub fn restore(&self, old: Option<&[u8]>) -> Outcome {
        let Some(old) = old else {
            return fs::remove_file(&self.path).trying("remove", &self.path);
        };
        let write = Self {
            path: self.path.clone(),
            expect: Expect::Anything,
            validate: None,
            ..*self
        };
        let staged = write.stage_with(|write, file| {
            file.write_all(old)
                .map(|()| old.len() as u64)
                .trying("write", &write.path)
        })?;
        staged.sync()?;
        Synced(staged).commit()
    }

    /// `fill` returns the size of the content.
    fn stage_with(
        self,
        fill: impl FnOnce(&Self, &mut File) -> Outcome<u64>,
    ) -> Outcome<Staged<'a>> {
        let path = &self.path;
        let mut old = self.replaced()?;
        // A symlink passes nothing on.
        let replaces_link = old.take_if(|old| old.is_link()).is_some();
        let is_mounted = old.is_some() && is_mount_point(path);
        // The directory around a mounted file is often read-only.
        let staged = match is_mounted {
            true => Temporary::create(
                &in_place::directory(&self.context.locks.state_dir())?,
                path.as_path().as_ref(),
            ),
            false => Temporary::create(
                &path.join(".."),
                path.as_path().file_name().unwrap_or_default(),
            ),
        };
        let (candidate, mut file) = staged.trying("write", path)?;
        let size = fill(&self, &mut file)?;
        attributes::finish(&file, path, old.as_ref(), self.permissions)?;
        drop(file);
        self.validate(&candidate.path)?;
        Ok(Staged {
            write: self,
            size,
            candidate,
            is_mounted,
            replaces_link,
            is_new: old.is_none(),
        })
    }

    /// The regular file or the symlink that is being replaced.
    fn replaced(&self) -> Outcome<Option<Stat>> {
        let refuse = |reason| {
            Err(HostError::cannot(
                ErrorKind::Other,
                "write",
                &self.path,
                reason,
            ))
        };
        match probe::stat(&self.path).trying("write", &self.path)? {
            Some(Stat {
                kind: FileKind::Directory,
                ..
            }) => refuse("it is a directory"),
            Some(Stat {
                kind: FileKind::Special,
                ..
            }) => refuse("it is not a regular file"),
            found => Ok(found),
        }
    }

    fn fill(&self, file: &mut File, source: Source) -> Outcome<u64> {
        let mut size = 0;
        let mut put = |bytes: &[u8]| {
            size += bytes.len() as u64;
            file.write_all(bytes).trying("write", &self.path)
        };
        let intact = match source {
            Source::Copy { from, digest } => Reader::new().digest(&from, put)? == digest,
            Source::Masked => {
                let mut text = Vec::new();
                while let Some(bytes) = self.context.call.receive_data()? {
                    text.extend(bytes);
                }
                let text = Keyring::unmask(&text, |key| keys::find(key, self.context.keyring));
                put(&text.ok_or_else(HostError::lost_key)?)?;
                true
            }
            Source::Sent(digest) => {
                let mut hasher = digest.map(|_| Sha256::new());
                while let Some(bytes) = self.context.call.receive_data()? {
                    put(&bytes)?;
                    hasher.iter_mut().for_each(|hasher| hasher.update(&bytes));
                }
                hasher.map(|hasher| Digest(hasher.finalize().into())) == digest
            }
        };
        if intact {
            Ok(size)
        } else {
            Err(HostError::source_changed(&self.path))
        }
    }

    fn validate(&self, candidate: &AbsPath) -> Outcome {
        let Some(command) = &self.validate else {
            return Ok(());
        };
        let command = Command {
            argv: with_candidate(&command.argv, candidate),
            ..command.clone()
        };
        let mut output = Vec::new();
        let keep = |_, bytes: &[u8]| {
            output.drain(..output.len().saturating_sub(VALIDATION_OUTPUT_BYTES));
            output.extend_from_slice(bytes);
        };
        match command::run(&command, self.context.launcher, self.context.call, keep)? {
            0 => Ok(()),
            code => Err(HostError::rejected(
                &self.path,
                &command.argv,
                code,
                &output,
            )),
        }
    }

    /// Comes last, to leave others the least time to change the file unnoticed.
    pub fn check_expectation(&self) -> Outcome {
        let path = &self.path;
        let found = || probe::stat(path).trying("write", path);
        let met = match self.expect {
            Expect::Anything => true,
            Expect::Nothing => found()?.is_none(),
            Expect::Digest(digest) => {
                found()?.is_some_and(|stat| stat.kind == FileKind::File)
                    && Reader::new().digest(path, |_| Ok(()))? == digest
            }
        };
        if met {
            Ok(())
        } else {
            Err(HostError::conflict(path))
        }
    }
}

/// Kernels before 5.8 cannot say; there the rename finds out.
fn is_mount_point(path: &AbsPath) -> bool {
    rustix::fs::statx(
        CWD,
        path.as_path(),
        AtFlags::SYMLINK_NOFOLLOW,
        StatxFlags::empty(),
    )
    .is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

//! One atomic write: stage, give the final attributes, sync, validate, check, rename.

use std::fs::File;
use std::io::{self, Write as _};

use kst_base::AbsPath;
use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags};
use sha2::{Digest as _, Sha256};

use super::call::Call;
use super::failure::{Attempt, Outcome};
use super::reader::Reader;
use super::server::Server;
use super::temporary::Temporary;
use super::{attributes, in_place, probe};
use crate::convention::{VALIDATION_OUTPUT_BYTES, with_candidate};
use crate::wire::Source;
use crate::{Command, Digest, ErrorKind, Expect, FileKind, HostError, Permissions, Stat};

pub struct Write<'a> {
    pub path: AbsPath,
    pub permissions: Permissions,
    pub expect: Expect,
    pub validate: Option<Command>,
    pub server: &'a Server,
    pub call: &'a Call,
}

/// A write that lacks only its rename.
pub struct Staged<'a> {
    pub write: Write<'a>,
    candidate: Temporary,
    is_mounted: bool,
}

impl Staged<'_> {
    pub fn commit(&self) -> Outcome {
        let (
            Write {
                path,
                permissions,
                expect,
                server,
                ..
            },
            candidate,
        ) = (&self.write, &self.candidate);
        self.write.check_expectation()?;
        let renamed = match expect {
            _ if self.is_mounted => Err(io::ErrorKind::ResourceBusy.into()),
            Expect::Nothing => candidate.become_new(path),
            Expect::Anything | Expect::Digest(_) => candidate.replace(path),
        };
        match renamed {
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => in_place::rewrite(
                path,
                &candidate.path,
                *permissions,
                &server.locks.state_dir(),
            ),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(HostError::conflict(path))
            }
            renamed => renamed.trying("write", path),
        }
    }
}

impl<'a> Write<'a> {
    pub fn stage(self, source: Source) -> Outcome<Staged<'a>> {
        self.stage_with(|write, file| write.fill(file, source))
    }

    pub fn stage_bytes(self, bytes: &[u8]) -> Outcome<Staged<'a>> {
        self.stage_with(|write, file| file.write_all(bytes).trying("write", &write.path))
    }

    fn stage_with(self, fill: impl FnOnce(&Self, &mut File) -> Outcome) -> Outcome<Staged<'a>> {
        let path = &self.path;
        let old = self.old_file()?;
        let is_mounted = old.is_some() && is_mount_point(path);
        // The directory around a mounted file is often read-only.
        let staged = match is_mounted {
            true => Temporary::create(
                &in_place::directory(&self.server.locks.state_dir())?,
                path.as_path().as_ref(),
            ),
            false => Temporary::create(
                &path.join(".."),
                path.as_path().file_name().unwrap_or_default(),
            ),
        };
        let (candidate, mut file) = staged.trying("write", path)?;
        fill(&self, &mut file)?;
        attributes::finish(&file, path, old.as_ref(), self.permissions)?;
        file.sync_all().trying("write", path)?;
        drop(file);
        self.validate(&candidate.path)?;
        Ok(Staged {
            write: self,
            candidate,
            is_mounted,
        })
    }

    /// The regular file that is being replaced. A symlink is replaced too, but passes nothing on.
    pub fn old_file(&self) -> Outcome<Option<Stat>> {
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
            found => Ok(found.filter(|stat| stat.kind == FileKind::File)),
        }
    }

    fn fill(&self, file: &mut File, source: Source) -> Outcome {
        let mut put = |bytes: &[u8]| file.write_all(bytes).trying("write", &self.path);
        let intact = match source {
            Source::Copy { from, digest } => Reader::new().digest(&from, put)? == digest,
            Source::Sent(digest) => {
                let mut hasher = digest.map(|_| Sha256::new());
                while let Some(bytes) = self.call.receive_data()? {
                    put(&bytes)?;
                    hasher.iter_mut().for_each(|hasher| hasher.update(&bytes));
                }
                hasher.map(|hasher| Digest(hasher.finalize().into())) == digest
            }
        };
        if intact {
            Ok(())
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
        match self.server.launcher.run(&command, self.call, keep)? {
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

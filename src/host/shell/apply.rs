//! Operations as steps of a script. Only large content and validation wait for the steps before them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::paths::naming;
use super::record::{Ended, Record};
use super::script::{Line, batches};
use super::worker::Worker;
use super::{Broken, Shell, run};
use crate::base::AbsPath;
use crate::host::content::Chunks;
use crate::host::convention::{IN_PLACE_DIRECTORY, short_name, with_candidate};
use crate::host::{Command, Content, Expect, HostError, Op, Permissions, Stopped};

/// Content up to this size is part of the script.
const INLINE_BYTES: u64 = 32 << 10;
/// A script is sent when it has grown to this size.
const SCRIPT_BYTES: usize = 1 << 20;

/// The codes of `change.sh`.
const UNEXPECTED_FILE: i32 = 10;
const UNEXPECTED_CONTENT: i32 = 11;

pub async fn batch(shell: &Shell, ops: Vec<Op>) -> Result<Result<(), Stopped>, Broken> {
    if ops.is_empty() {
        return Ok(Ok(()));
    }
    let mut loan = shell.borrow().await?;
    let mounts = loan.worker.ask([Line::new("text /proc/self/mountinfo")]).await?.pop().ok_or(Ended)?.printed;
    let mut batch = Batch {
        shell,
        worker: &mut loan.worker,
        mounts: mounts.split(|byte| *byte == b'\n').filter_map(mount_point).collect(),
        script: Line::new("begin").bytes(),
        steps: Vec::new(),
        unsynced: BTreeSet::new(),
        index: 0,
    };
    let outcome = match batch.perform_all(ops).await {
        Ok(()) => Ok(()),
        Err(Halt::Stopped(stopped)) => Err(stopped),
        Err(Halt::Broken(broken)) => return Err(broken),
    };
    if outcome.is_err() {
        batch.clear_up().await?;
    }
    loan.give_back();
    Ok(outcome)
}

/// The fifth field, in which some bytes are written as `\ooo`.
fn mount_point(line: &[u8]) -> Option<AbsPath> {
    let mut pieces = line.split(|byte| *byte == b' ').nth(4)?.split(|byte| *byte == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(std::str::from_utf8(digits).ok()?, 8).ok()?);
        path.extend(rest);
    }
    AbsPath::new(OsStr::from_bytes(&path)).ok()
}

enum Halt {
    Stopped(Stopped),
    Broken(Broken),
}

impl<E: Into<Broken>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Broken(error.into())
    }
}

/// A step whose record is yet to come.
struct Step {
    index: usize,
    action: &'static str,
    path: AbsPath,
}

impl Step {
    fn judge(&self, record: Record) -> Result<Vec<u8>, Halt> {
        let judged = match record.code {
            UNEXPECTED_FILE => Err(HostError::conflict(&self.path)),
            UNEXPECTED_CONTENT => Err(HostError::source_changed(&self.path)),
            _ => record.trying(self.action, &self.path),
        };
        judged.map_err(|error| Halt::Stopped(Stopped { index: self.index, error }))
    }
}

struct Batch<'a> {
    shell: &'a Shell,
    worker: &'a mut Worker,
    mounts: BTreeSet<AbsPath>,
    script: Vec<u8>,
    steps: Vec<Step>,
    unsynced: BTreeSet<AbsPath>,
    index: usize,
}

impl Batch<'_> {
    async fn perform_all(&mut self, ops: Vec<Op>) -> Result<(), Halt> {
        for (index, op) in ops.into_iter().enumerate() {
            self.index = index;
            self.perform(op).await?;
            if self.script.len() > SCRIPT_BYTES {
                self.settle().await?;
            }
        }
        self.barrier().await
    }

    async fn perform(&mut self, op: Op) -> Result<(), Halt> {
        self.unsynced.extend(op.path().into_iter().flat_map(AbsPath::ancestors));
        match op {
            Op::Write { path, content, permissions, expect, validate } => {
                self.write(&path, content, permissions, expect, validate).await?;
            }
            Op::MakeDir { path, permissions } => {
                self.step("create", &path, Line::new("make_directory").path(&path).permissions(permissions));
                self.unsynced.insert(path);
            }
            Op::SetPermissions { path, permissions } => {
                let line = Line::new("set_permissions").path(&path).permissions(permissions);
                self.step("set the owner and mode of", &path, line);
                self.unsynced.insert(path);
            }
            Op::Symlink { path, target } => {
                self.name_temporary(&path.join(".."), &path);
                self.step("make the link", &path, Line::new("make_link").path(&path).word(target));
            }
            Op::Remove { path } => self.step("remove", &path, Line::new("remove").path(&path)),
            Op::RemoveTree { path } => self.step("remove", &path, Line::new("remove_tree").path(&path)),
            Op::Barrier => self.barrier().await?,
        }
        Ok(())
    }

    async fn write(
        &mut self,
        path: &AbsPath,
        content: Content,
        permissions: Permissions,
        expect: Expect,
        validate: Option<Command>,
    ) -> Result<(), Halt> {
        let expectation = match expect {
            Expect::Anything => "anything".to_owned(),
            Expect::Nothing => "nothing".to_owned(),
            Expect::Digest(digest) => digest.to_string(),
        };
        let finish = if self.mounts.contains(path) {
            let directory = self.shell.state_dir().await.join(IN_PLACE_DIRECTORY);
            self.step("write", path, Line::new("make_state").path(&directory));
            self.name_temporary(&directory, path);
            let record = directory.join(short_name(path.as_path().as_os_str()));
            Line::new("rewrite").path(path).word(expectation).path(&record).permissions(permissions)
        } else {
            self.name_temporary(&path.join(".."), path);
            Line::new("replace").path(path).word(expectation)
        };
        self.stage(path, content, permissions).await?;
        if let Some(command) = validate {
            let candidate = AbsPath::new(OsStr::from_bytes(&self.settle().await?)).map_err(|_| Ended)?;
            let command = Command { argv: with_candidate(&command.argv, &candidate), ..command };
            let output = run::command(self.shell, &command, None).await?;
            let output = self.require(output).await?;
            if output.code != 0 {
                let printed = [output.stdout, output.stderr].concat();
                return self.require(Err(HostError::rejected(path, &command.argv, output.code, &printed))).await;
            }
        }
        self.step("write", path, finish);
        Ok(())
    }

    async fn stage(&mut self, path: &AbsPath, content: Content, permissions: Permissions) -> Result<(), Halt> {
        let size = content.size();
        let checked = if let Content::Bytes(_) = content { None } else { content.digest() };
        let staging = |line: Line| {
            line.path(path).permissions(permissions).word(checked.map(|digest| digest.to_string()).unwrap_or_default())
        };
        if let Content::Copy { from, .. } = &content {
            self.step("write", path, staging(Line::new("copied").path(from)));
            return Ok(());
        }
        let chunks = Chunks::of(path, content).await;
        let mut chunks = self.require(chunks).await?.ok_or(Ended)?;
        if size <= INLINE_BYTES {
            let mut bytes = Vec::new();
            while bytes.len() as u64 <= size
                && let Some(chunk) = self.require(chunks.next().await).await?
            {
                bytes.extend(chunk);
            }
            self.step("write", path, staging(Line::new("inline").printed(&bytes)));
            return Ok(());
        }

        // Raw bytes may follow only once `sh` has read the whole command, or it would read ahead into them.
        self.settle().await?;
        self.worker.exchange(&staging(Line::new("sent").word(size.to_string())).within("report 0; step"), 1).await?;
        let mut left = size;
        while left > 0 {
            // A source that has shrunk or broken is padded, and then fails its digest.
            let mut chunk = chunks.next().await.ok().flatten().unwrap_or_else(|| vec![0; INLINE_BYTES as usize]);
            chunk.truncate(usize::try_from(left).unwrap_or(usize::MAX));
            left -= chunk.len() as u64;
            self.worker.send(&chunk).await?;
        }
        let record = self.worker.records.next().await?;
        let staged = Step { index: self.index, action: "write", path: path.clone() }.judge(record)?;
        self.step("write", path, Line::new("printf %s").word(staged));
        Ok(())
    }

    fn name_temporary(&mut self, directory: &AbsPath, target: &AbsPath) {
        let stem = directory.join(format!(".kst-{}-sh", short_name(target.as_path().as_os_str())));
        self.script.extend(Line::new("stem").path(&stem).bytes());
    }

    fn step(&mut self, action: &'static str, path: &AbsPath, line: Line) {
        self.script.extend(line.within("step"));
        self.steps.push(Step { index: self.index, action, path: path.clone() });
    }

    /// Runs the steps so far, and returns what the last one printed.
    async fn settle(&mut self) -> Result<Vec<u8>, Halt> {
        let (script, steps) = (std::mem::take(&mut self.script), std::mem::take(&mut self.steps));
        let records = self.worker.exchange(&script, steps.len()).await?;
        steps.iter().zip(records).try_fold(Vec::new(), |_, (step, record)| step.judge(record))
    }

    /// A failure on the controller stops the batch here, unless an earlier step stops it first.
    async fn require<T>(&mut self, result: Result<T, HostError>) -> Result<T, Halt> {
        match result {
            Ok(value) => Ok(value),
            Err(error) => self.settle().await.and(Err(Halt::Stopped(Stopped { index: self.index, error }))),
        }
    }

    async fn barrier(&mut self) -> Result<(), Halt> {
        let paths = Vec::from_iter(self.unsynced.iter().cloned());
        for some in batches(&paths) {
            self.step("sync", some.last().ok_or(Ended)?, naming("flush", some));
        }
        self.settle().await?;
        self.unsynced.clear();
        Ok(())
    }

    /// Removes a candidate that was refused here, and syncs what did succeed.
    async fn clear_up(&mut self) -> Result<(), Ended> {
        self.worker.exchange(&Line::new("step false").bytes(), 1).await?;
        let paths = Vec::from_iter(std::mem::take(&mut self.unsynced));
        self.worker.ask(batches(&paths).map(|some| naming("flush", some)).collect::<Vec<_>>()).await.map(drop)
    }
}

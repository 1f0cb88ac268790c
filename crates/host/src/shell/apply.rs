//! Operations as steps of a script. Only large content and validation wait for the steps before them.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use kst_agent::convention::{IN_PLACE_DIRECTORY, short_name, with_candidate};
use kst_core::AbsPath;

use super::keys::with_keys;
use super::paths::naming;
use super::record::{Ended, Record};
use super::run;
use super::script::{Line, batches};
use super::worker::{Broken, Pool, Worker};
use crate::content::Chunks;
use crate::{Command, Content, Expect, HostError, Mounts, Op, Permissions, Stopped};

/// Content up to this size is part of the script.
const INLINE_BYTES: u64 = 32 << 10;
/// A script is sent when it has grown to this size.
const SCRIPT_BYTES: usize = 1 << 20;

/// The codes of `change.sh`.
const UNEXPECTED_FILE: i32 = 10;
const UNEXPECTED_CONTENT: i32 = 11;

pub async fn batch(
    pool: &Pool,
    state_dir: AbsPath,
    ops: Vec<Op>,
) -> Result<Result<(), Stopped>, Broken> {
    if ops.is_empty() {
        return Ok(Ok(()));
    }
    let mut pooled = pool.acquire().await?;
    let mounts = pooled.worker.mounts().await?;
    let mut batch = Batch {
        pool,
        state_dir,
        worker: &mut pooled.worker,
        mounts,
        script: Line::new("begin").bytes(),
        steps: Vec::new(),
        unsynced: BTreeSet::new(),
        index: 0,
    };
    let outcome = match batch.perform_all(ops).await {
        Ok(()) => Ok(()),
        Err(BatchError::Stopped(stopped)) => Err(stopped),
        Err(BatchError::Broken(broken)) => return Err(broken),
    };
    if outcome.is_err() {
        batch.clear_up().await?;
    }
    pooled.release();
    Ok(outcome)
}

pub fn has_keys(ops: &[Op]) -> bool {
    ops.iter().any(|op| {
        matches!(
            op,
            Op::Write {
                content: Content::Masked(_),
                ..
            }
        )
    })
}

enum BatchError {
    Stopped(Stopped),
    Broken(Broken),
}

impl<E: Into<Broken>> From<E> for BatchError {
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
    fn check(&self, record: Record) -> Result<Vec<u8>, BatchError> {
        let checked = match record.code {
            UNEXPECTED_FILE => Err(HostError::conflict(&self.path)),
            UNEXPECTED_CONTENT => Err(HostError::source_changed(&self.path)),
            _ => record.trying(self.action, &self.path),
        };
        checked.map_err(|error| {
            BatchError::Stopped(Stopped {
                index: self.index,
                error,
            })
        })
    }
}

/// A write that lacks only its rename.
struct Staged {
    path: AbsPath,
    expect: Expect,
    /// Makes its temporary file the current one.
    select: Line,
    check: Line,
    commit: Line,
}

fn name_temporary(directory: &AbsPath, target: &AbsPath) -> Line {
    Line::new("stem").path(&directory.join(format!(
        ".kst-{}-sh",
        short_name(target.as_path().as_os_str())
    )))
}

struct Batch<'a> {
    pool: &'a Pool,
    worker: &'a mut Worker,
    state_dir: AbsPath,
    mounts: Mounts,
    script: Vec<u8>,
    steps: Vec<Step>,
    unsynced: BTreeSet<AbsPath>,
    index: usize,
}

impl Batch<'_> {
    async fn perform_all(&mut self, ops: Vec<Op>) -> Result<(), BatchError> {
        let mut ops = ops.into_iter().enumerate();
        while let Some((index, op)) = ops.next() {
            self.index = index;
            match op {
                Op::Together(count) => {
                    self.write_together(ops.by_ref().take(count).map(|(_, op)| op).collect())
                        .await?
                }
                op => self.perform(op).await?,
            }
            if self.script.len() > SCRIPT_BYTES {
                self.run_steps().await?;
            }
        }
        self.barrier().await
    }

    async fn perform(&mut self, op: Op) -> Result<(), BatchError> {
        self.unsynced
            .extend(op.path().into_iter().flat_map(AbsPath::ancestors));
        match op {
            Op::Write { .. } | Op::Together(_) => {
                let staged = self.prepare(op).await?;
                self.step("write", &staged.path, staged.commit);
            }
            Op::MakeDir { path, permissions } => {
                self.step(
                    "create",
                    &path,
                    Line::new("make_directory")
                        .path(&path)
                        .permissions(permissions),
                );
                self.unsynced.insert(path);
            }
            Op::SetPermissions { path, permissions } => {
                let line = Line::new("set_permissions")
                    .path(&path)
                    .permissions(permissions);
                self.step("set the owner and mode of", &path, line);
                self.unsynced.insert(path);
            }
            Op::Symlink { path, target } => {
                self.script
                    .extend(name_temporary(&path.join(".."), &path).bytes());
                self.step(
                    "make the link",
                    &path,
                    Line::new("make_link").path(&path).word(target),
                );
            }
            Op::Remove { path } => self.step("remove", &path, Line::new("remove").path(&path)),
            Op::RemoveTree { path } => {
                self.step("remove", &path, Line::new("remove_tree").path(&path))
            }
            Op::Barrier => self.barrier().await?,
        }
        Ok(())
    }

    async fn write_together(&mut self, writes: Vec<Op>) -> Result<(), BatchError> {
        let mut group = Vec::new();
        let read = if has_keys(&writes) {
            with_keys(&self.state_dir, "old_masked")
        } else {
            Line::new("old_content")
        };
        for write in writes {
            self.unsynced
                .extend(write.path().into_iter().flat_map(AbsPath::ancestors));
            group.push(self.prepare(write).await?);
            self.script.extend(Line::new("hold").bytes());
        }
        let mut undo_ops = Vec::new();
        for Staged { path, check, .. } in &group {
            self.step("write", path, check.clone());
            self.step("read", path, read.clone().path(path));
            let path = path.clone();
            undo_ops.push(
                match self
                    .run_steps()
                    .await?
                    .strip_prefix(b"+")
                    .map(Content::masked)
                {
                    Some(content) => {
                        let permissions = Permissions::default();
                        Op::Write {
                            path,
                            content,
                            permissions,
                            expect: Expect::Anything,
                            validate: None,
                        }
                    }
                    None => Op::Remove { path },
                },
            );
        }
        let index = self.index;
        let (landed, error) = match self.commit_all(group).await {
            Err(BatchError::Stopped(Stopped {
                index: landed,
                error,
            })) => (landed, error),
            other => return other,
        };
        self.script.extend(Line::new("begin").bytes());
        for op in undo_ops.into_iter().take(landed) {
            self.perform(op).await?;
        }
        let restored = match self.run_steps().await {
            Ok(_) => Ok(()),
            Err(BatchError::Stopped(stopped)) => Err(stopped.error),
            Err(broken) => return Err(broken),
        };
        Err(BatchError::Stopped(Stopped {
            index,
            error: error.after_restoring(restored),
        }))
    }

    /// The index of a failure is the number of files that were renamed before it.
    async fn commit_all(&mut self, group: Vec<Staged>) -> Result<(), BatchError> {
        let index = std::mem::take(&mut self.index);
        // In braces, so that a lost link cannot come between two renames.
        self.script.extend(b"{ :\n");
        for Staged {
            path,
            expect,
            select,
            commit,
            ..
        } in group
        {
            self.script.extend(select.bytes());
            self.step("write", &path, commit);
            self.index += 1;
            // A key alone can be completed after a power cut, and a certificate alone cannot.
            if expect == Expect::Nothing {
                self.step(
                    "sync",
                    &path,
                    naming("flush", &Vec::from_iter(path.ancestors())),
                );
            }
        }
        self.script.extend(b"}\n");
        self.index = index;
        self.run_steps().await.map(drop)
    }

    /// Stages and validates a write.
    async fn prepare(&mut self, op: Op) -> Result<Staged, BatchError> {
        let Op::Write {
            path,
            content,
            permissions,
            expect,
            validate,
        } = op
        else {
            return self.require(Err(HostError::no_write())).await;
        };
        let path = &path;
        let expectation = match expect {
            Expect::Anything => "anything".to_owned(),
            Expect::Nothing => "nothing".to_owned(),
            Expect::Digest(digest) => digest.to_string(),
        };
        let check = Line::new("expect").path(path).word(&expectation);
        let (directory, commit) = if self.mounts.is_point(path) {
            let directory = self.state_dir.join(IN_PLACE_DIRECTORY);
            self.step("write", path, Line::new("make_state").path(&directory));
            let record = directory.join(short_name(path.as_path().as_os_str()));
            (
                directory,
                Line::new("rewrite")
                    .path(path)
                    .word(expectation)
                    .path(&record)
                    .permissions(permissions),
            )
        } else {
            (
                path.join(".."),
                Line::new("replace").path(path).word(expectation),
            )
        };
        let select = name_temporary(&directory, path);
        self.script.extend(select.bytes());
        self.stage(path, content, permissions).await?;
        if let Some(command) = validate {
            let candidate =
                AbsPath::new(OsStr::from_bytes(&self.run_steps().await?)).map_err(|_| Ended)?;
            let command = Command {
                argv: with_candidate(&command.argv, &candidate),
                ..command
            };
            let output = run::command(self.pool, &command, None).await?;
            let output = self.require(output).await?;
            if output.code != 0 {
                let printed = [output.stdout, output.stderr].concat();
                return self
                    .require(Err(HostError::rejected(
                        path,
                        &command.argv,
                        output.code,
                        &printed,
                    )))
                    .await;
            }
        }
        Ok(Staged {
            path: path.clone(),
            expect,
            select,
            check,
            commit,
        })
    }

    async fn stage(
        &mut self,
        path: &AbsPath,
        content: Content,
        permissions: Permissions,
    ) -> Result<(), BatchError> {
        let size = content.size();
        let checked = if let Content::Bytes(_) | Content::Secret(_) | Content::Masked(_) = content {
            None
        } else {
            content.digest()
        };
        let staging = |line: Line| {
            line.path(path)
                .permissions(permissions)
                .word(checked.map(|digest| digest.to_string()).unwrap_or_default())
        };
        if let Content::Copy { from, .. } = &content {
            self.step("write", path, staging(Line::new("copied").path(from)));
            return Ok(());
        }
        if let Content::Masked(text) = &content {
            self.step(
                "write",
                path,
                staging(with_keys(&self.state_dir, "unmasked").printed(text)),
            );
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
        self.run_steps().await?;
        self.worker
            .exchange(
                &staging(Line::new("sent").word(size.to_string())).within("report 0; step"),
                1,
            )
            .await?;
        let mut left = size;
        while left > 0 {
            // A source that has shrunk or broken is padded, and then fails its digest.
            let mut chunk = chunks
                .next()
                .await
                .ok()
                .flatten()
                .unwrap_or_else(|| vec![0; INLINE_BYTES as usize]);
            chunk.truncate(usize::try_from(left).unwrap_or(usize::MAX));
            left -= chunk.len() as u64;
            self.worker.send(&chunk).await?;
        }
        let record = self.worker.records.next().await?;
        let staged = Step {
            index: self.index,
            action: "write",
            path: path.clone(),
        }
        .check(record)?;
        self.step("write", path, Line::new("printf %s").word(staged));
        Ok(())
    }

    fn step(&mut self, action: &'static str, path: &AbsPath, line: Line) {
        self.script.extend(line.within("step"));
        self.steps.push(Step {
            index: self.index,
            action,
            path: path.clone(),
        });
    }

    /// Runs the steps so far, and returns what the last one printed.
    async fn run_steps(&mut self) -> Result<Vec<u8>, BatchError> {
        let (script, steps) = (
            std::mem::take(&mut self.script),
            std::mem::take(&mut self.steps),
        );
        let records = self.worker.exchange(&script, steps.len()).await?;
        steps
            .iter()
            .zip(records)
            .try_fold(Vec::new(), |_, (step, record)| step.check(record))
    }

    /// A failure on the controller stops the batch here, unless an earlier step stops it first.
    async fn require<T>(&mut self, result: Result<T, HostError>) -> Result<T, BatchError> {
        match result {
            Ok(value) => Ok(value),
            Err(error) => self.run_steps().await.and(Err(BatchError::Stopped(Stopped {
                index: self.index,
                error,
            }))),
        }
    }

    async fn barrier(&mut self) -> Result<(), BatchError> {
        let paths = Vec::from_iter(self.unsynced.iter().cloned());
        for some in batches(&paths) {
            self.step("sync", some.last().ok_or(Ended)?, naming("flush", some));
        }
        self.run_steps().await?;
        self.unsynced.clear();
        Ok(())
    }

    /// Removes a candidate that was refused here, and syncs what did succeed.
    async fn clear_up(&mut self) -> Result<(), Ended> {
        self.worker
            .exchange(&Line::new("step false").bytes(), 1)
            .await?;
        let paths = Vec::from_iter(std::mem::take(&mut self.unsynced));
        self.worker
            .ask(
                batches(&paths)
                    .map(|some| naming("flush", some))
                    .collect::<Vec<_>>(),
            )
            .await
            .map(drop)
    }
}

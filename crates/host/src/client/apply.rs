//! Streaming a batch of operations, with their content, ahead of the host's result.

use std::sync::Arc;

use kst_agent::wire::{CHUNK_BYTES, Request, Response, Source, Task};
use tokio::sync::Semaphore;

use super::multiplexer::{Multiplexer, Sender};
use crate::content::Chunks;
use crate::{Content, HostError, LinkError, Op, Stopped};

/// Bounds the host's threads, and the memory that it spends on content it has not written yet.
pub struct ApplyLimits {
    small: Semaphore,
    large: Semaphore,
}

impl ApplyLimits {
    pub fn new() -> Self {
        Self {
            small: Semaphore::new(64),
            large: Semaphore::new(4),
        }
    }

    fn of(&self, ops: &[Op]) -> &Semaphore {
        let sizes = ops.iter().map(|op| {
            if let Op::Write { content, .. } = op {
                content.size()
            } else {
                0
            }
        });
        if sizes.fold(0, u64::saturating_add) > CHUNK_BYTES as u64 {
            &self.large
        } else {
            &self.small
        }
    }
}

pub async fn batch(
    link: &Arc<Multiplexer>,
    limits: &ApplyLimits,
    ops: Vec<Op>,
) -> Result<Result<(), Stopped>, LinkError> {
    let count = ops.len();
    if count == 0 {
        return Ok(Ok(()));
    }
    let _permit = limits.of(&ops).acquire().await;
    let mut call = match link.open(Task::Apply)? {
        Ok(call) => call,
        Err(error) => return Ok(Err(Stopped { index: 0, error })),
    };
    let sender = call.sender.clone();
    let feed = async {
        let last = send_all(&sender, ops)
            .await
            .map_or_else(Request::Abandon, |()| Request::End);
        sender.send(last).await
    };
    let result = async {
        match call.receive().await? {
            Response::Ready => call.finish(Ok(())),
            Response::Stopped(stopped) if stopped.index < count => call.finish(Err(stopped)),
            other => Ok(call
                .failed(other)?
                .map_err(|error| Stopped { index: 0, error })),
        }
    };
    tokio::join!(feed, result).1
}

async fn send_all(sender: &Sender, ops: Vec<Op>) -> Result<(), HostError> {
    for op in ops {
        let mut chunks = None;
        let op = match op {
            Op::Write {
                path,
                content,
                permissions,
                expect,
                validate,
            } => {
                let source = match &content {
                    Content::Copy { from, digest, .. } => Source::Copy {
                        from: from.clone(),
                        digest: *digest,
                    },
                    Content::Masked(_) => Source::Masked,
                    Content::Upload { digest, .. } => Source::Sent(Some(*digest)),
                    Content::Bytes(_) | Content::Secret(_) | Content::Unknown => Source::Sent(None),
                };
                chunks = Chunks::of(&path, content).await?;
                Op::Write {
                    path,
                    content: source,
                    permissions,
                    expect,
                    validate,
                }
            }
            Op::MakeDir { path, permissions } => Op::MakeDir { path, permissions },
            Op::SetPermissions { path, permissions } => Op::SetPermissions { path, permissions },
            Op::Symlink { path, target } => Op::Symlink { path, target },
            Op::Remove { path } => Op::Remove { path },
            Op::RemoveTree { path } => Op::RemoveTree { path },
            Op::Barrier => Op::Barrier,
            Op::Together(count) => Op::Together(count),
        };
        sender.send(Request::Op(Box::new(op))).await?;
        if let Some(mut chunks) = chunks {
            while let Some(chunk) = chunks.next().await? {
                sender.send(Request::Data(chunk)).await?;
            }
            sender.send(Request::End).await?;
        }
    }
    Ok(())
}

//! The ledger at the end of a run: its leftovers, and the writes that store it.

use std::sync::Arc;

use foldhash::HashSet;
use kst_core::AbsPath;
use kst_host::Op;
use kst_resource::Kinds;
use kst_world::{Failure, HostConnection, PathClaim, World};

use super::folder::Folder;
use super::format::{Contents, Summary};
use super::{Leftover, leftovers};

/// The ledger as it stands after a run, not yet written.
pub struct LedgerUpdate {
    pub(super) kinds: Arc<Kinds>,
    pub(super) folder: Folder,
    pub(super) contents: Contents,
    /// Whether the host has just these contents, and no intent beside them.
    pub(super) is_on_host: bool,
    pub(super) intents: Vec<AbsPath>,
    /// Of the states of this run.
    pub(super) digest: String,
    /// The digest in the host's summary.
    pub(super) stored_digest: Option<String>,
    pub(super) take_over: Vec<Op>,
    /// The declared resources whose things cannot all be told.
    pub(super) uncertain: std::collections::HashSet<(String, String)>,
    /// In the order in which to remove them.
    pub leftovers: Vec<Leftover>,
}

impl LedgerUpdate {
    pub fn may_have_leftovers(&self) -> bool {
        leftovers::undeclared(&self.contents, &self.uncertain)
            .next()
            .is_some()
    }

    /// `paths` are the claims of the states, with their members.
    pub async fn find_leftovers(
        &mut self,
        connection: &HostConnection,
        world: &mut World,
        paths: &[PathClaim],
    ) -> Result<(), Failure> {
        let undeclared: Vec<_> = leftovers::undeclared(&self.contents, &self.uncertain).collect();
        self.leftovers = world
            .answer(connection, |view| {
                leftovers::find(view, &self.kinds, &self.contents, &undeclared, paths)
            })
            .await?;
        Ok(())
    }

    /// What puts it on the host, without the leftovers that are `gone`. While some are `pending`, it has no summary.
    pub fn write(self, gone: &[&Leftover], pending: usize) -> Vec<Op> {
        let Self {
            folder,
            mut contents,
            is_on_host,
            intents,
            digest,
            stored_digest,
            take_over,
            ..
        } = self;
        let digest = (pending == 0).then_some(digest);
        let mut ops = take_over;
        if !is_on_host || !gone.is_empty() {
            let gone: HashSet<_> = gone.iter().map(|leftover| leftover.place).collect();
            let kept = contents
                .held
                .into_iter()
                .enumerate()
                .filter(|(place, _)| !gone.contains(place));
            contents.held = kept.map(|(_, held)| held).collect();
            ops.extend([
                folder.summary().remove(),
                folder.contents().write(&contents),
                Op::Barrier,
            ]);
            ops.extend(intents.into_iter().map(|path| Op::Remove { path }));
        } else if digest == stored_digest {
            return ops;
        }
        ops.push(match digest {
            Some(digest) => folder.summary().write(&Summary {
                salt: contents.salt,
                digest,
            }),
            None => folder.summary().remove(),
        });
        ops
    }
}

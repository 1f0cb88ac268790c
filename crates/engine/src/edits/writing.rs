//! Working out the file that edits leave.

use std::sync::Arc;

use foldhash::HashSet;
use kst_data::holds_private_key;
use kst_edit::{Hunk, Revision};
use kst_host::{Content, Op};
use kst_resource::{Decision, Diff, FileEdit};
use kst_world::{Action, Halt};

use super::{edit_of, edited_path};
use crate::Mode;
use crate::board::{Ending, Progress};
use crate::graph::NodeId;
use crate::look::Stage;
use crate::secrecy::Exposure;
use crate::step::Step;
use crate::tally::Stop;
use crate::verdict::{Ruling, Verdict};
use crate::walk::Walk;

/// Up to this many edits of one write are made one by one, and each shows a diff of the whole file. That costs the
/// size of the file each time, so more are made together and show only their own lines.
const MOST_MADE_SINGLY: usize = 16;

struct Member {
    node: NodeId,
    ruling: Ruling,
    edit: FileEdit,
}

impl Member {
    fn changes(&self) -> bool {
        !self.ruling.decision.changes.is_empty()
    }
}

impl Walk<'_, '_> {
    /// Gives an edit's decision the new content of its file, and its diff.
    pub(crate) fn complete_edit(&self, node: NodeId, mut ruling: Box<Ruling>) -> Verdict {
        let (Some(edit), [_, ..]) = (edit_of(&ruling), ruling.decision.changes.as_slice()) else {
            return Verdict::Decided(ruling);
        };
        match self.make_singly(node, edit) {
            Ok((content, diff)) => {
                fill_in(&mut ruling.decision, &content, diff);
                Verdict::Decided(ruling)
            }
            Err(halt) => Verdict::Halted {
                halt,
                certain: ruling.certain,
            },
        }
    }

    fn make_singly(&self, node: NodeId, edit: &FileEdit) -> Result<(Content, Option<Diff>), Halt> {
        let (old, _) = self.peek(node, |view| view.document(&edit.path))?;
        let Revision {
            document,
            mut results,
        } = old.revise(&[&edit.edit]);
        let bytes = results
            .pop()
            .transpose()
            .and_then(|_| document.encode())
            .map_err(|error| edit.refusal(error))?;
        Ok((Content::bytes(bytes), edit.diff(&old, &document)))
    }

    /// Adds the edits that can join the write of `first`, if they are many. It leaves any that is out of the ordinary.
    pub(crate) async fn gather_many_edits(
        &mut self,
        step: &mut Step,
        first: NodeId,
        key: &str,
    ) -> Result<(), Stop> {
        let peers =
            edited_path(&self.board.graph()[first]).and_then(|path| self.editors.by_path.get(path));
        let mut candidates = peers.cloned().unwrap_or_default();
        while candidates.len() > MOST_MADE_SINGLY {
            let members = self.members(&candidates, key).await?;
            let old = members.first().and_then(|member| {
                self.peek(first, |view| view.document(&member.edit.path))
                    .ok()
            });
            let is_many =
                members.iter().filter(|member| member.changes()).count() > MOST_MADE_SINGLY;
            let (Some((old, _)), true) = (old, is_many) else {
                break;
            };
            let edits: Vec<_> = members.iter().map(|member| &*member.edit.edit).collect();
            let Revision { document, results } = old.revise(&edits);
            // Each was decided without the others, which may have done its work or made some.
            let mut surprises = HashSet::default();
            for (member, result) in members.iter().zip(&results) {
                if result.as_ref().map(Option::is_some) != Ok(member.changes()) {
                    surprises.insert(member.node);
                }
            }
            if !surprises.is_empty() {
                candidates.retain(|node| !surprises.contains(node));
                continue;
            }
            let Ok(bytes) = document.encode() else { break };
            let has_key = holds_private_key(&old.text()) || holds_private_key(&document.text());
            let content = Content::bytes(bytes);
            for (mut member, hunks) in members.into_iter().zip(results) {
                if has_key {
                    member.ruling.exposure = Exposure::Guarded;
                }
                self.join(
                    step,
                    member,
                    &content,
                    &hunks.ok().flatten().unwrap_or_default(),
                )
                .await?;
            }
            // None of them could see that another had asked for the same record.
            for records in [&mut step.records.debts, &mut step.records.before] {
                let mut seen = HashSet::default();
                records.retain(|op| op.path().is_none_or(|path| seen.insert(path.clone())));
            }
            break;
        }
        Ok(())
    }

    /// The candidates that are ready once those before them are made.
    async fn members(&mut self, candidates: &[NodeId], key: &str) -> Result<Vec<Member>, Stop> {
        let mut members = Vec::new();
        for &node in candidates {
            if !self.can_join(node, false) {
                continue;
            }
            let Verdict::Decided(ruling) = self.outline(node, Stage::Before).await? else {
                continue;
            };
            let shares_write = ruling
                .built
                .as_ref()
                .and_then(|built| built.resource.batch_key())
                .is_some_and(|it| it == key);
            let fits = shares_write
                && (self.board.run.mode == Mode::Plan || self.can_queue(node, &ruling));
            if fits && let Some(edit) = edit_of(&ruling).cloned() {
                let changed = !ruling.decision.changes.is_empty();
                self.board.advance(
                    node,
                    Progress::Queued(Ending::Met {
                        changed,
                        certain: ruling.certain,
                    }),
                );
                members.push(Member {
                    node,
                    ruling: *ruling,
                    edit,
                });
            }
        }
        members
            .iter()
            .for_each(|member| self.board.advance(member.node, Progress::Pending));
        Ok(members)
    }

    async fn join(
        &mut self,
        step: &mut Step,
        member: Member,
        content: &Content,
        hunks: &[Hunk],
    ) -> Result<(), Stop> {
        let Member {
            node,
            mut ruling,
            edit,
        } = member;
        let has_diff = ruling
            .decision
            .changes
            .first()
            .is_some_and(|change| change.diff.is_some());
        // An empty diff is either withheld or shown as none, and only in the second case do the hunks take its place.
        let empty = Diff {
            path: Some(edit.path),
            old: Arc::default(),
            new: Arc::default(),
        };
        fill_in(&mut ruling.decision, content, has_diff.then_some(empty));
        let Some(mut own) = self.enlist(node, ruling).await? else {
            return Ok(());
        };
        if has_diff
            && !hunks.is_empty()
            && let Some(shown) = own
                .members
                .first_mut()
                .and_then(|member| member.outcome.changes.first_mut())
            && shown.diff.is_none()
        {
            shown.diff = Some(
                self.tally
                    .scrubber
                    .scrub(&hunks.iter().map(Hunk::to_string).collect::<String>()),
            );
        }
        step.absorb(own);
        Ok(())
    }
}

fn fill_in(decision: &mut Decision, new: &Content, diff: Option<Diff>) {
    if let Some(change) = decision.changes.first_mut() {
        change.diff = diff;
    }
    for action in &mut decision.actions {
        if let Action::File(Op::Write { content, .. }) = action {
            *content = new.clone();
        }
    }
}

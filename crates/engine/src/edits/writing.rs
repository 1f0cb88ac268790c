//! Working out the file that edits leave.

use std::sync::Arc;

use foldhash::HashSet;
use kst_data::holds_private_key;
use kst_edit::{Hunk, Revision};
use kst_host::{Content, Op};
use kst_resource::{Decision, Diff, FileEdit};
use kst_world::{Action, Halt};

use super::editors::{Editors, edit_of, edited_path};
use crate::Mode;
use crate::decide::{Proposal, Verdict};
use crate::graph::NodeId;
use crate::grouping::{Groups, can_queue_as_files};
use crate::observer::{Observer, Stage};
use crate::redact::Exposure;
use crate::state::{Ending, Progress};
use crate::stop::Stop;

/// Up to this many edits of one write are made one by one, and each shows a diff of the whole file. That costs the
/// size of the file each time, so more are made together and show only their own lines.
const MOST_MADE_SINGLY: usize = 16;

/// An edit that is made together with many others.
pub struct JoinedEdit {
    pub node: NodeId,
    pub proposal: Proposal,
    /// To show in place of a diff, unless that is withheld.
    pub hunks: Option<String>,
}

struct Member {
    node: NodeId,
    proposal: Proposal,
    edit: FileEdit,
}

impl Member {
    fn changes(&self) -> bool {
        !self.proposal.decision.changes.is_empty()
    }
}

/// Gives an edit's decision the new content of its file, and its diff.
pub fn complete(observer: &Observer, node: NodeId, mut proposal: Box<Proposal>) -> Verdict {
    let (Some(edit), [_, ..]) = (edit_of(&proposal), proposal.decision.changes.as_slice()) else {
        return Verdict::Decided(proposal);
    };
    match make_singly(observer, node, edit) {
        Ok((content, diff)) => {
            fill_in(&mut proposal.decision, &content, diff);
            Verdict::Decided(proposal)
        }
        Err(halt) => Verdict::Halted {
            halt,
            certain: proposal.certain,
            cause: proposal.cause,
        },
    }
}

fn make_singly(
    observer: &Observer,
    node: NodeId,
    edit: &FileEdit,
) -> Result<(Content, Option<Diff>), Halt> {
    let (old, _) = observer.peek(node, |view| view.document(&edit.path))?;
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

/// The edits that can join the write of `first`, if they are many. It leaves any that is out of the ordinary.
pub async fn join_many(
    observer: &mut Observer<'_>,
    editors: &Editors,
    groups: &Groups<'_>,
    first: NodeId,
    key: &str,
) -> Result<Vec<JoinedEdit>, Stop> {
    let graph = observer.state().graph();
    let peers = edited_path(&graph[first]).and_then(|path| editors.by_path.get(path));
    let mut candidates = peers.cloned().unwrap_or_default();
    candidates.retain(|node| !editors.holds_back(graph, *node));
    while candidates.len() > MOST_MADE_SINGLY {
        let members = members(observer, groups, &candidates, key).await?;
        if members.iter().filter(|member| member.changes()).count() <= MOST_MADE_SINGLY {
            break;
        }
        let Ok((old, _)) = observer.peek(first, |view| view.document(&members[0].edit.path)) else {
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
        let hunks = results
            .into_iter()
            .map(|hunks| hunks.ok().flatten().unwrap_or_default());
        return Ok(members
            .into_iter()
            .zip(hunks)
            .map(|(member, hunks)| join(member, &content, &hunks, has_key))
            .collect());
    }
    Ok(Vec::new())
}

/// The candidates that are ready once those before them are made.
async fn members(
    observer: &mut Observer<'_>,
    groups: &Groups<'_>,
    candidates: &[NodeId],
    key: &str,
) -> Result<Vec<Member>, Stop> {
    let (state, mut members) = (observer.state(), Vec::new());
    for &node in candidates {
        if !groups.can_join(node, false) {
            continue;
        }
        let Verdict::Decided(proposal) = observer.verdict(node, Stage::Before).await? else {
            continue;
        };
        let shares_write = proposal
            .built
            .as_ref()
            .and_then(|built| built.resource.batch_key())
            .is_some_and(|it| it == key);
        let fits = shares_write
            && (state.run.mode == Mode::Plan || can_queue_as_files(state.graph(), node, &proposal));
        if fits && let Some(edit) = edit_of(&proposal).cloned() {
            let changed = !proposal.decision.changes.is_empty();
            state.advance(
                node,
                Progress::Queued(Ending::Converged {
                    changed,
                    certain: proposal.certain,
                }),
            );
            members.push(Member {
                node,
                proposal: *proposal,
                edit,
            });
        }
    }
    members
        .iter()
        .for_each(|member| state.advance(member.node, Progress::Pending));
    Ok(members)
}

fn join(member: Member, content: &Content, hunks: &[Hunk], has_key: bool) -> JoinedEdit {
    let Member {
        node,
        mut proposal,
        edit,
    } = member;
    if has_key {
        proposal.exposure = Exposure::Guarded;
    }
    let has_diff = proposal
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
    fill_in(&mut proposal.decision, content, has_diff.then_some(empty));
    let hunks =
        (has_diff && !hunks.is_empty()).then(|| hunks.iter().map(Hunk::to_string).collect());
    JoinedEdit {
        node,
        proposal,
        hunks,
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

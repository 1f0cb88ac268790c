//! Before a file is first edited, its editors are gathered and tried. Those that undo each other are refused.

use std::sync::Arc;

use kst_core::value::Value;
use kst_core::{AbsPath, ResourceId};
use kst_edit::{Edit, LineEdit};
use kst_host::Op;
use kst_resource::{Decision, Resource};
use kst_world::{Action, Halt};

use super::edited_path;
use super::trial::{Findings, Party, Trial};
use crate::Mode;
use crate::board::Ending;
use crate::graph::NodeId;
use crate::look::Stage;
use crate::tally::Stop;
use crate::verdict::Verdict;
use crate::walk::Walk;

impl Walk<'_, '_> {
    /// Halts a resource that is about to write a file whose editors cannot all hold at once.
    pub(crate) async fn refuse_rival_edits(
        &mut self,
        node: NodeId,
        verdict: Verdict,
    ) -> Result<Verdict, Stop> {
        let subject = &self.board.graph()[node];
        let (resource, actions, certain) = match &verdict {
            Verdict::Decided(ruling) if !ruling.decision.changes.is_empty() => {
                let resource = ruling.built.as_ref().map(|built| built.resource.clone());
                (resource, ruling.decision.actions.as_slice(), ruling.certain)
            }
            // The file is yet to come, and a plan tries an empty one in its place.
            Verdict::Halted { halt, certain }
                if self.board.run.mode == Mode::Plan
                    && (!certain || matches!(halt, Halt::Unknown(_))) =>
            {
                (self.plain_resource(node), &[][..], false)
            }
            _ => return Ok(verdict),
        };
        let Some(resource) = resource else {
            return Ok(verdict);
        };
        let Some(path) = resource
            .as_edit()
            .map(|edit| &edit.path)
            .or(edited_path(subject))
            .cloned()
        else {
            return Ok(verdict);
        };
        let real_path = self.real_path(node, &path).unwrap_or_else(|| path.clone());
        let is_write = |action: &Action| match action {
            Action::File(Op::Write { path: written, .. }) => {
                *written == path || *written == real_path
            }
            _ => false,
        };
        // Other kinds contribute to a directory.
        if resource.as_edit().is_none() && !actions.iter().any(is_write) {
            return Ok(verdict);
        }
        let is_checked = edited_path(subject).is_some() && !self.editors.unchecked.contains(&node);
        if !is_checked
            && !self.editors.rivals.contains_key(&real_path)
            && !self.editors.needed.contains(&node)
        {
            self.editors
                .spellings
                .entry(real_path.clone())
                .or_default()
                .insert(path.clone());
            let parties = self
                .parties(self.party(node, &*resource), &real_path)
                .await?;
            let start = self.peek(node, |view| view.read(&path).ok().flatten());
            self.check_parties(&parties, &real_path, start, certain);
        }
        match (verdict, self.editors.rivals.get(&real_path)) {
            (Verdict::Decided(mut ruling), _) if self.editors.needed.contains(&node) => {
                let passed_over = Some("something that is still declared needs it");
                (ruling.decision, ruling.records) = (
                    Decision {
                        passed_over,
                        ..Decision::default()
                    },
                    Default::default(),
                );
                Ok(Verdict::Decided(ruling))
            }
            (_, Some(pairs)) => Ok(Verdict::Halted {
                halt: refusal(subject.id(), &path, pairs),
                certain: true,
            }),
            (verdict, None) => Ok(verdict),
        }
    }

    /// The resource, if it is sure to be asked just as it is declared.
    fn plain_resource(&self, node: NodeId) -> Option<Arc<dyn Resource>> {
        let graph = self.board.graph();
        let is_conditional = graph[node].declaration.when != Value::Bool(true)
            || graph.runs_before(node).next().is_some();
        if is_conditional || !graph[node].awaited.is_empty() {
            None
        } else {
            graph[node].resource.clone()
        }
    }

    fn party(&self, node: NodeId, resource: &dyn Resource) -> Party {
        let (id, edit) = (self.board.graph()[node].id().clone(), resource.as_edit());
        let is_leftover = edit.is_some_and(|edit| edit.is_leftover);
        Party {
            id,
            node: Some(node),
            edit: edit.map(|edit| edit.edit.clone()),
            is_leftover,
        }
    }

    /// The editors of a file in the order in which they act: those that are done, `own`, and those still to come.
    async fn parties(&mut self, own: Party, real_path: &AbsPath) -> Result<Vec<Party>, Stop> {
        let board = self.board;
        let mut nodes = Vec::new();
        for path in self.editors.spellings.get(real_path).into_iter().flatten() {
            let editors = self
                .editors
                .by_path
                .get(path)
                .map_or(&[][..], Vec::as_slice);
            if editors
                .first()
                .and_then(|node| self.real_path(*node, path))
                .is_none_or(|now| now == *real_path)
            {
                nodes.extend(
                    editors
                        .iter()
                        .copied()
                        .filter(|node| Some(*node) != own.node && board.will_run(*node)),
                );
            }
        }
        let done = |(id, edit)| Party {
            id,
            node: None,
            edit: Some(edit),
            is_leftover: false,
        };
        let mut parties: Vec<_> = self
            .world
            .documents
            .declared(real_path)
            .into_iter()
            .map(done)
            .collect();
        let mut coming = vec![own];
        for node in nodes {
            match (board.progress(node).ending(), self.plain_resource(node)) {
                (Some(Ending::Met { .. }), plain) => {
                    let resource = plain.or_else(|| Some(board.built(node)?.resource));
                    parties.extend(
                        resource
                            .map(|it| self.party(node, &*it))
                            .filter(|party| party.edit.is_none()),
                    );
                }
                (None, Some(resource)) => coming.push(self.party(node, &*resource)),
                (None, None) if board.is_ready(node) => {
                    if let Verdict::Decided(ruling) = self.outline(node, Stage::Before).await? {
                        coming.extend(ruling.built.map(|built| self.party(node, &*built.resource)));
                    }
                }
                _ => {}
            }
        }
        parties.extend(coming);
        Ok(parties)
    }

    fn check_parties(
        &mut self,
        parties: &[Party],
        real_path: &AbsPath,
        start: Option<Arc<[u8]>>,
        certain: bool,
    ) {
        let is_yet_to_come = start.is_none() && !certain;
        let trial = Trial {
            board: self.board,
            world: &self.world,
            real_path,
            start,
        };
        let Findings {
            mut agreed,
            mut rivals,
        } = trial.sort_out(parties);
        if is_yet_to_come {
            // The rest is for the converge to find out, which has the file.
            rivals.retain(|[first, second]| are_rivals_in_any_file(first, second));
            agreed = parties.iter().collect();
        }
        for node in agreed.iter().filter_map(|party| party.node) {
            self.editors.unchecked.remove(&node);
        }
        for [first, second] in rivals {
            if second.is_leftover {
                self.editors.needed.extend(second.node);
            } else {
                self.editors
                    .rivals
                    .entry(real_path.clone())
                    .or_default()
                    .push([first.id.clone(), second.id.clone()]);
            }
        }
    }
}

/// Of two that undo each other in an empty file. Regions, and what a line means to a parser, depend on the other lines.
fn are_rivals_in_any_file(first: &Party, second: &Party) -> bool {
    match (first.edit.as_deref(), second.edit.as_deref()) {
        (Some(Edit::Setting(_)), Some(Edit::Setting(_))) => true,
        (Some(first), Some(second)) => [first, second]
            .iter()
            .all(|edit| !matches!(edit, Edit::Setting(_) | Edit::Line(LineEdit::Only { .. }))),
        _ => false,
    }
}

fn refusal(own: &ResourceId, path: &AbsPath, pairs: &[[ResourceId; 2]]) -> Halt {
    let name = |[first, second]: &[ResourceId; 2]| format!("{first} and {second} undo each other");
    Halt::failed(match pairs.iter().find(|pair| pair.contains(own)) {
        Some(pair) => format!(
            "{} in {path}; remove one, or keep it off the other's lines",
            name(pair)
        ),
        None => format!(
            "{path} is not edited, because {}",
            pairs.iter().map(name).collect::<Vec<_>>().join(", and ")
        ),
    })
}

//! Before a file is first edited, its editors are gathered and tried. Those that undo each other are refused.

use std::sync::Arc;

use kst_core::value::Value;
use kst_core::{AbsPath, ResourceId};
use kst_edit::{Edit, LineEdit};
use kst_host::Op;
use kst_resource::{Decision, Resource};
use kst_world::{Action, Failure, Halt};

use super::editors::{self, Editors, edited_path};
use super::trial::{Editor, Findings, Trial};
use crate::Mode;
use crate::decide::Verdict;
use crate::graph::{Graph, NodeId};
use crate::observer::{Observer, Stage};
use crate::state::Ending;
use crate::stop::Stop;

impl Editors {
    /// Halts a resource that is about to write a file whose editors cannot all hold at once.
    pub async fn refuse_conflicts(
        &mut self,
        observer: &mut Observer<'_>,
        node: NodeId,
        verdict: Verdict,
    ) -> Result<Verdict, Stop> {
        let subject = &observer.state().graph()[node];
        let (resource, actions, certain) = match &verdict {
            Verdict::Decided(proposal) if !proposal.decision.changes.is_empty() => {
                let resource = proposal.built.as_ref().map(|built| built.resource.clone());
                (
                    resource,
                    proposal.decision.actions.as_slice(),
                    proposal.certain,
                )
            }
            // The file is yet to come, and a plan tries an empty one in its place.
            Verdict::Halted { halt, certain, .. }
                if observer.state().run.mode == Mode::Plan
                    && (!certain || matches!(halt, Halt::Unknown(_))) =>
            {
                (
                    plain_resource(observer.state().graph(), node),
                    &[][..],
                    false,
                )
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
        let real_path = editors::real_path(observer, node, &path).unwrap_or_else(|| path.clone());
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
        let is_checked = edited_path(subject).is_some() && !self.unchecked.contains(&node);
        if !is_checked && !self.conflicts.contains_key(&real_path) && !self.needed.contains(&node) {
            self.spellings
                .entry(real_path.clone())
                .or_default()
                .insert(path.clone());
            let own = editor(observer.state().graph(), node, &*resource);
            let editors = self.editors_of(observer, own, &real_path).await?;
            let start = observer.peek(node, |view| view.read(&path).ok().flatten());
            self.check_editors(observer, &editors, &real_path, start, certain);
        }
        match (verdict, self.conflicts.get(&real_path)) {
            (Verdict::Decided(mut proposal), _) if self.needed.contains(&node) => {
                let passed_over = Some("something that is still declared needs it");
                (proposal.decision, proposal.records) = (
                    Decision {
                        passed_over,
                        ..Decision::default()
                    },
                    Default::default(),
                );
                Ok(Verdict::Decided(proposal))
            }
            (_, Some(pairs)) => Ok(Verdict::failed(refusal(subject.id(), &path, pairs))),
            (verdict, None) => Ok(verdict),
        }
    }

    /// The editors of a file in the order in which they act: those that are done, `own`, and those still to come.
    async fn editors_of(
        &self,
        observer: &mut Observer<'_>,
        own: Editor,
        real_path: &AbsPath,
    ) -> Result<Vec<Editor>, Stop> {
        let state = observer.state();
        let mut nodes = Vec::new();
        for path in self.spellings.get(real_path).into_iter().flatten() {
            let editors = self.by_path.get(path).map_or(&[][..], Vec::as_slice);
            if editors
                .first()
                .and_then(|node| editors::real_path(observer, *node, path))
                .is_none_or(|now| now == *real_path)
            {
                nodes.extend(
                    editors
                        .iter()
                        .copied()
                        .filter(|node| Some(*node) != own.node && state.will_run(*node)),
                );
            }
        }
        let done = |(id, edit)| Editor {
            id,
            node: None,
            edit: Some(edit),
            is_leftover: false,
        };
        let mut editors: Vec<_> = observer
            .world
            .documents
            .declared(real_path)
            .into_iter()
            .map(done)
            .collect();
        let mut coming = vec![own];
        for node in nodes {
            match (
                state.progress(node).ending(),
                plain_resource(observer.state().graph(), node),
            ) {
                (Some(Ending::Converged { .. }), plain) => {
                    let resource = plain.or_else(|| Some(state.built(node)?.resource));
                    editors.extend(
                        resource
                            .map(|it| editor(observer.state().graph(), node, &*it))
                            .filter(|editor| editor.edit.is_none()),
                    );
                }
                (None, Some(resource)) => {
                    coming.push(editor(observer.state().graph(), node, &*resource))
                }
                (None, None) if state.is_ready(node) => {
                    if let Verdict::Decided(proposal) =
                        observer.verdict(node, Stage::Before).await?
                    {
                        coming.extend(
                            proposal.built.map(|built| {
                                editor(observer.state().graph(), node, &*built.resource)
                            }),
                        );
                    }
                }
                _ => {}
            }
        }
        editors.extend(coming);
        Ok(editors)
    }

    fn check_editors(
        &mut self,
        observer: &Observer,
        editors: &[Editor],
        real_path: &AbsPath,
        start: Option<Arc<[u8]>>,
        certain: bool,
    ) {
        let is_yet_to_come = start.is_none() && !certain;
        let trial = Trial {
            state: observer.state(),
            world: &observer.world,
            real_path,
            start,
        };
        let Findings {
            mut agreed,
            mut conflicts,
        } = trial.find_conflicts(editors);
        if is_yet_to_come {
            // The rest is for the converge to find out, which has the file.
            conflicts.retain(|[first, second]| conflict_in_any_file(first, second));
            agreed = editors.iter().collect();
        }
        for node in agreed.iter().filter_map(|editor| editor.node) {
            self.unchecked.remove(&node);
        }
        for [first, second] in conflicts {
            if second.is_leftover {
                self.needed.extend(second.node);
            } else {
                self.conflicts
                    .entry(real_path.clone())
                    .or_default()
                    .push([first.id.clone(), second.id.clone()]);
            }
        }
    }
}

/// Of two that undo each other in an empty file. Regions, and what a line means to a parser, depend on the other lines.
fn conflict_in_any_file(first: &Editor, second: &Editor) -> bool {
    match (first.edit.as_deref(), second.edit.as_deref()) {
        (Some(Edit::Setting(_)), Some(Edit::Setting(_))) => true,
        (Some(first), Some(second)) => [first, second]
            .iter()
            .all(|edit| !matches!(edit, Edit::Setting(_) | Edit::Line(LineEdit::Only { .. }))),
        _ => false,
    }
}

fn refusal(own: &ResourceId, path: &AbsPath, pairs: &[[ResourceId; 2]]) -> Failure {
    let name = |[first, second]: &[ResourceId; 2]| format!("{first} and {second} undo each other");
    Failure::new(match pairs.iter().find(|pair| pair.contains(own)) {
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

/// The resource, if it is sure to be asked just as it is declared.
fn plain_resource(graph: &Graph, node: NodeId) -> Option<Arc<dyn Resource>> {
    let is_conditional = graph[node].declaration.when != Value::Bool(true)
        || graph.runs_before(node).next().is_some();
    if is_conditional || !graph[node].awaited.is_empty() {
        None
    } else {
        graph[node].resource.clone()
    }
}

fn editor(graph: &Graph, node: NodeId, resource: &dyn Resource) -> Editor {
    let (id, edit) = (graph[node].id().clone(), resource.as_edit());
    let is_leftover = edit.is_some_and(|edit| edit.is_leftover);
    Editor {
        id,
        node: Some(node),
        edit: edit.map(|edit| edit.edit.clone()),
        is_leftover,
    }
}

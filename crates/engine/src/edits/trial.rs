//! Trying the editors of a file on a copy of it, to find those that cannot hold together.

use std::borrow::Cow;
use std::sync::Arc;

use kst_core::{AbsPath, ResourceId};
use kst_edit::{Document, Edit, Revision};
use kst_host::{Content, Expect, Op, Permissions};
use kst_world::{Action, Halt, Purpose, World};

use crate::decide::{Context, Lookups, Reactions};
use crate::graph::NodeId;
use crate::state::RunState;

/// Each search tries the file a few dozen times.
const MOST_SEARCHES: usize = 8;

pub struct Editor {
    pub id: ResourceId,
    /// None for an edit that the run has come past.
    pub node: Option<NodeId>,
    /// None for a kind that rewrites its part in its own way, as a shared kubeconfig does.
    pub edit: Option<Arc<Edit>>,
    pub is_leftover: bool,
}

pub struct Trial<'a> {
    pub state: &'a RunState,
    pub world: &'a World,
    pub real_path: &'a AbsPath,
    pub start: Option<Arc<[u8]>>,
}

#[derive(Default)]
pub struct Findings<'p> {
    /// They hold together.
    pub agreed: Vec<&'p Editor>,
    /// Each pair does not, although its second holds alone.
    pub conflicts: Vec<[&'p Editor; 2]>,
}

/// The file part of the way through a trial.
struct Draft<'a> {
    file: Option<Arc<[u8]>>,
    /// Copied only for an editor that is no edit.
    world: Cow<'a, World>,
}

impl Trial<'_> {
    pub fn find_conflicts<'p>(&self, editors: &'p [Editor]) -> Findings<'p> {
        let (mut editors, mut conflicts): (Vec<_>, _) = (editors.iter().collect(), Vec::new());
        if editors.len() < 2 || self.hold(&editors) {
            return Findings {
                agreed: editors,
                conflicts,
            };
        }
        // An edit that fails on the file as it is says so itself.
        let Ok(document) = Document::decode(self.start.as_deref().unwrap_or_default()) else {
            return Findings::default();
        };
        editors.retain(|editor| {
            editor
                .edit
                .as_ref()
                .is_none_or(|edit| document.check(edit).is_ok())
        });
        for _ in 0..MOST_SEARCHES {
            if self.hold(&editors) {
                return Findings {
                    agreed: editors,
                    conflicts,
                };
            }
            // The first that cannot join those before it, and then the first of those that it cannot join.
            let lengths: Vec<_> = (1..editors.len()).collect();
            let place = lengths.partition_point(|length| self.hold(&editors[..*length]));
            let second = editors.remove(place);
            if self.hold(&[second]) {
                let first = lengths[..place].partition_point(|length| {
                    self.hold(&[&editors[..*length], &[second]].concat())
                });
                conflicts.extend(editors.get(first).map(|first| [*first, second]));
            }
        }
        Findings {
            agreed: Vec::new(),
            conflicts,
        }
    }

    /// Whether, once each has had its turn, none has anything left to do.
    fn hold(&self, editors: &[&Editor]) -> bool {
        let mut draft = Draft {
            file: self.start.clone(),
            world: Cow::Borrowed(self.world),
        };
        for run in editors.chunk_by(|one, next| one.edit.is_some() && next.edit.is_some()) {
            let succeeds = match run {
                [
                    Editor {
                        edit: None,
                        node: Some(node),
                        ..
                    },
                ] => self.rewrite(*node, &mut draft).is_some(),
                _ => edit(run, &mut draft).is_some(),
            };
            if !succeeds {
                return false;
            }
        }
        let Ok(document) = Document::decode(draft.file.as_deref().unwrap_or_default()) else {
            return false;
        };
        editors
            .iter()
            .all(|editor| match (&editor.edit, editor.node) {
                (Some(edit), _) => document.check(edit).is_ok_and(|finding| !finding.changes),
                (None, node) => node.and_then(|node| self.rewrite(node, &mut draft)) == Some(false),
            })
    }

    /// Gives an editor that is no edit its turn. Tells whether it is known to change anything; none if it fails.
    fn rewrite(&self, node: NodeId, draft: &mut Draft) -> Option<bool> {
        let world = draft.world.to_mut();
        if let Some(file) = draft.file.clone() {
            let (path, content, permissions) = (
                self.real_path.clone(),
                Content::Bytes(file),
                Permissions::default(),
            );
            world.foresee_op(&Op::Write {
                path,
                content,
                permissions,
                expect: Expect::Anything,
                validate: None,
            });
        }
        let lookups = Lookups::default();
        let context = Context::new(self.state, node, world, &lookups).reacting_to(Reactions::None);
        let view = context.view(Purpose::Look);
        let decision = match context
            .build(&view)
            .and_then(|built| built.resource.decide(&view))
        {
            Ok(decision) => decision,
            Err(Halt::Failed(_)) => return None,
            Err(_) => return Some(false),
        };
        let ops: Vec<_> = decision
            .actions
            .iter()
            .filter_map(Action::as_file_op)
            .collect();
        let leads_here = |path: &AbsPath| {
            view.resolve(path)
                .is_ok_and(|found| found.target.path == *self.real_path)
        };
        for op in &ops {
            match op {
                Op::Write {
                    path,
                    content: Content::Bytes(file),
                    ..
                } if leads_here(path) => draft.file = Some(file.clone()),
                Op::Write {
                    content: Content::Unknown,
                    ..
                } => return Some(false),
                _ => {}
            }
        }
        ops.into_iter().for_each(|op| world.foresee_op(op));
        Some(!decision.changes.is_empty())
    }
}

/// None if an edit fails.
fn edit(editors: &[&Editor], draft: &mut Draft) -> Option<()> {
    let edits: Vec<_> = editors
        .iter()
        .filter_map(|editor| editor.edit.as_deref())
        .collect();
    let Revision { document, results } =
        Document::decode(draft.file.as_deref().unwrap_or_default())
            .ok()?
            .revise(&edits);
    if results
        .into_iter()
        .collect::<Result<Vec<_>, _>>()
        .ok()?
        .iter()
        .any(Option::is_some)
    {
        draft.file = Some(document.encode().ok()?.into());
    }
    Some(())
}

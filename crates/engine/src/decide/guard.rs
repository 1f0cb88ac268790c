//! What every decision must pass, whatever its kind: it removes nothing that has another owner, it undoes no other
//! resource's work, and it writes only what it has declared.

use std::borrow::Cow;

use kst_core::AbsPath;
use kst_host::Op;
use kst_resource::Decision;
use kst_world::{Halt, Owner, PathClaim, Place, Presence, Purpose, Role, View};

use super::context::Context;
use super::impact::{Impact, Loss, losses, ops_outside};
use crate::graph::NodeId;
use crate::state::Built;

impl Context<'_> {
    /// The resource's decision, made with as much knowledge of the host's owners as it calls for.
    pub fn decide(&self, view: &View, built: &Built) -> Result<(Decision, Impact), Halt> {
        loop {
            let mut decision = match built.resource.decide(view) {
                Ok(decision) if decision.changes.is_empty() => {
                    return Ok((decision, Impact::default()));
                }
                Ok(decision) => decision,
                Err(Halt::Failed(_)) if self.load_owners(view, false, false)? => continue,
                Err(halt) => return Err(halt),
            };
            let ops = ops_outside(view.state_dir(), &decision.actions);
            let lost = losses(&view.aside(), &ops);
            let removes = lost
                .as_ref()
                .is_ok_and(|lost| lost.iter().any(|loss| loss.is_removal));
            let has_learnt = self.load_owners(view, !ops.is_empty(), removes);
            let lost = lost?;
            if has_learnt? {
                continue;
            }
            let warnings = if !self.host().is_ready_made {
                self.check(built, &decision, &ops, &lost)?
            } else if self.removes_claimed_path(&lost) {
                let passed_over =
                    Some("it belongs to another project, another resource or a CA by now");
                return Ok((
                    Decision {
                        passed_over,
                        ..Decision::default()
                    },
                    Impact::default(),
                ));
            } else {
                Vec::new()
            };
            let impact = self.impact(&decision, &ops, lost, view.state_dir());
            decision.warnings.extend(warnings);
            return Ok((decision, impact));
        }
    }

    /// Resolves the claims that a decision bears on. Returns whether the resource had asked for some that were not.
    fn load_owners(&self, view: &View, writes: bool, removes: bool) -> Result<bool, Halt> {
        let needs_protected = removes || view.asked_for_protection();
        let needs_declared = writes || needs_protected || view.asked_for_owners();
        let declared = if needs_declared {
            self.load_declared()
        } else {
            Ok(false)
        };
        let protected = if needs_protected {
            self.load_protected()
        } else {
            Ok(false)
        };
        let (declared, protected) = (declared?, protected?);
        Ok(declared && view.asked_for_owners()
            || (declared || protected) && view.asked_for_protection())
    }

    fn removes_claimed_path(&self, lost: &[Loss]) -> bool {
        let view = self.view(Purpose::Look);
        lost.iter()
            .any(|loss| loss.is_removal && view.claims_at(&loss.real).next().is_some())
    }

    /// Gives the warnings for a decision that may go ahead.
    fn check(
        &self,
        built: &Built,
        decision: &Decision,
        ops: &[Cow<Op>],
        lost: &[Loss],
    ) -> Result<Vec<String>, Halt> {
        let view = &self.view(Purpose::Look);
        let mut own = self.own_claims()?;
        own.retain(|claim| claim.role != Role::Used);
        let is_named = |path: &AbsPath| own.iter().any(|claim| claim.names(path));
        for op in ops {
            if let Op::RemoveTree { path } = op.as_ref() {
                view.check_tree_removal_despite(path, &|claim| {
                    is_named(&claim.path) && self.may_be_own(&claim.owner)
                })?;
            }
        }
        let mut warnings = Vec::new();
        for loss in lost.iter().filter(|loss| loss.is_removal) {
            self.check_removal(view, loss, is_named(&loss.path), &mut warnings)?;
        }
        self.check_other_spellings(built, &own, ops)?;
        if let Some(path) = undeclared(view, &own, decision, ops)? {
            warnings.push(format!(
                "it writes {path} without declaring it, which is a bug in kst: a `purge` would remove it"
            ));
        }
        Ok(warnings)
    }

    /// A resource that names the very path outweighs a tree of the same states, and a CA that is no longer declared.
    fn check_removal(
        &self,
        view: &View,
        loss: &Loss,
        is_named: bool,
        warnings: &mut Vec<String>,
    ) -> Result<(), Halt> {
        let path = &loss.path;
        for Place { claim, .. } in view
            .claims_at(&loss.real)
            .filter(|place| !place.is_on_the_way)
        {
            match &claim.owner {
                _ if claim.presence != Presence::Wanted => {}
                Owner::Resource(_) if matches!(claim.role, Role::Member { .. }) => {}
                Owner::Ca if is_named => {}
                owner if is_named && self.may_be_own(owner) => {
                    warnings.push(format!("{path} also belongs to {owner}"))
                }
                owner => {
                    let advice = owner.advice();
                    return Err(Halt::failed(format!(
                        "{path} cannot be removed, since it belongs to {owner}; {advice}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Two spellings of one path are no mistake for as long as their resources agree.
    fn check_other_spellings(
        &self,
        built: &Built,
        own: &[PathClaim],
        ops: &[Cow<Op>],
    ) -> Result<(), Halt> {
        let Some(declared) = self.world.owners.declared.get() else {
            return Ok(());
        };
        for claim in own {
            for Place {
                path, claim: other, ..
            } in declared.other_spellings(&claim.path)
            {
                let Owner::Resource(id) = &other.owner else {
                    continue;
                };
                let Some(other_node) = self
                    .host()
                    .find(id)
                    .filter(|other_node| *other_node != self.node)
                else {
                    continue;
                };
                let would_conflict = self.subject().would_conflict(
                    &claim.path,
                    &self.graph()[other_node],
                    &other.path,
                );
                if would_conflict && self.is_undone_by(other_node, built, ops)? {
                    return Err(Halt::failed(format!(
                        "{} and {id} both manage {path}, by different paths, and each would undo the other; keep one of them",
                        self.subject().id()
                    )));
                }
            }
        }
        Ok(())
    }

    /// Lets the two take turns on a copy of the world. A decision that cannot be made there counts as a disagreement.
    fn is_undone_by(&self, other: NodeId, built: &Built, ops: &[Cow<Op>]) -> Result<bool, Halt> {
        let Some(theirs) = &self.graph()[other].resource else {
            return Ok(true);
        };
        let mut world = self.world.clone();
        ops.iter().for_each(|op| world.foresee_op(op));
        for (node, resource) in [(other, theirs), (self.node, &built.resource)] {
            let context = Context::new(self.state, node, &world, self.lookups);
            let view = context.view(Purpose::Look);
            let actions = match resource.decide(&view) {
                Ok(decision) => decision.actions,
                Err(Halt::Need) => return Err(Halt::Need),
                Err(_) => break,
            };
            let ops = ops_outside(view.state_dir(), &actions);
            if ops.is_empty() {
                return Ok(false);
            }
            ops.iter().for_each(|op| world.foresee_op(op));
        }
        Ok(true)
    }
}

/// The first path that the decision writes, and that is neither in, at nor above what the resource claims.
fn undeclared(
    view: &View,
    own: &[PathClaim],
    decision: &Decision,
    ops: &[Cow<Op>],
) -> Result<Option<AbsPath>, Halt> {
    let covers =
        |claimed: &AbsPath, path: &AbsPath| path.starts_with(claimed) || claimed.starts_with(path);

    let shown = decision
        .changes
        .iter()
        .filter_map(|change| change.diff.as_ref()?.path.as_ref());
    'paths: for path in ops.iter().filter_map(|op| op.path()).chain(shown) {
        if own
            .iter()
            .any(|claim| claim.names(path) || covers(&claim.path, path))
        {
            continue;
        }
        for claim in own {
            match view.resolve(&claim.path) {
                Ok(resolved) if covers(&resolved.target.path, path) => continue 'paths,
                Err(Halt::Need) => return Err(Halt::Need),
                _ => {}
            }
        }
        return Ok(Some(path.clone()));
    }
    Ok(None)
}

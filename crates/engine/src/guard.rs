//! What every decision must pass, whatever its kind: it removes nothing that has another owner, it undoes no other
//! resource's work, and it writes only what it has declared.

use kst_core::AbsPath;
use kst_host::Op;
use kst_resource::{Decision, Resource};
use kst_world::{Halt, Owner, PathClaim, Place, Presence, Purpose, Role, View, World};

use super::board::Built;
use super::impact::{Loss, host_ops, losses};
use super::inquiry::Inquiry;
use crate::graph::NodeId;

impl Inquiry<'_> {
    /// The resource's decision, made with as much knowledge of the host's owners as it calls for.
    pub fn decide(&self, view: &View, built: &Built) -> Result<Decision, Halt> {
        loop {
            let decision = built.resource.decide(view);
            let has_ops = match &decision {
                Ok(decision) if !decision.changes.is_empty() => {
                    !host_ops(view, decision).is_empty()
                }
                Err(Halt::Failed(_)) => false,
                _ => return decision,
            };
            let lost = decision
                .as_ref()
                .map_or(Ok(Vec::new()), |decision| losses(&view.aside(), decision));
            let removes = lost
                .as_ref()
                .is_ok_and(|lost| lost.iter().any(|loss| loss.is_removal));
            let protects = removes || view.asked_for_protection();
            let declared =
                (has_ops || protects || view.asked_for_owners()).then(|| self.load_declared());
            let protected = protects.then(|| self.load_protected());
            let (lost, declared, protected) =
                (lost?, declared.transpose()?, protected.transpose()?);
            let has_learnt = declared == Some(true) && view.asked_for_owners()
                || (declared == Some(true) || protected == Some(true))
                    && view.asked_for_protection();
            if !has_learnt {
                return self.admit(built, decision?, &lost);
            }
        }
    }

    fn admit(
        &self,
        built: &Built,
        mut decision: Decision,
        lost: &[Loss],
    ) -> Result<Decision, Halt> {
        let view = &self.view(Purpose::Look);
        if self.host().is_ready_made {
            let is_claimed =
                |loss: &Loss| loss.is_removal && view.claims_at(&loss.real).next().is_some();
            if lost.iter().any(is_claimed) {
                let passed_over =
                    Some("it belongs to another project, another resource or a CA by now");
                return Ok(Decision {
                    passed_over,
                    ..Decision::default()
                });
            }
            return Ok(decision);
        }
        let mut own = self.own_claims()?;
        own.retain(|claim| claim.role != Role::Used);
        for op in host_ops(view, &decision) {
            if let Op::RemoveTree { path } = op {
                view.check_tree_removal(&path)?;
            }
        }
        for loss in lost.iter().filter(|loss| loss.is_removal) {
            let is_named = own.iter().any(|claim| claim.names(&loss.path));
            self.check_removal(view, loss, is_named, &mut decision)?;
        }
        self.check_rivals(view, built, &own, &decision)?;
        if let Some(path) = undeclared(view, &own, &decision)? {
            decision.warn(format!(
                "it writes {path} without declaring it, which is a bug in kst: a `purge` would remove it"
            ));
        }
        Ok(decision)
    }

    /// A resource that names the very path outweighs a tree of the same states, and a CA that is no longer declared.
    fn check_removal(
        &self,
        view: &View,
        loss: &Loss,
        is_named: bool,
        decision: &mut Decision,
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
                    decision.warn(format!("{path} also belongs to {owner}"))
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
    fn check_rivals(
        &self,
        view: &View,
        built: &Built,
        own: &[PathClaim],
        decision: &Decision,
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
                let Some(rival) = self.host().find(id).filter(|rival| *rival != self.node) else {
                    continue;
                };
                let would_conflict =
                    self.subject()
                        .would_conflict(&claim.path, &self.graph()[rival], &other.path);
                if would_conflict && self.is_undone_by(view, rival, built, decision)? {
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
    fn is_undone_by(
        &self,
        view: &View,
        rival: NodeId,
        built: &Built,
        decision: &Decision,
    ) -> Result<bool, Halt> {
        let Some(theirs) = self.graph()[rival].resource.clone() else {
            return Ok(true);
        };
        let (mut world, mut ops) = (self.world.clone(), host_ops(view, decision));
        for (node, resource) in [(rival, theirs), (self.node, built.resource.clone())] {
            ops.iter().for_each(|op| world.foresee_op(op));
            match self.ops_in(&world, node, resource.as_ref()) {
                Ok(next) if next.is_empty() => return Ok(false),
                Ok(next) => ops = next,
                Err(Halt::Need) => return Err(Halt::Need),
                Err(_) => break,
            }
        }
        Ok(true)
    }

    fn ops_in(
        &self,
        world: &World,
        node: NodeId,
        resource: &dyn Resource,
    ) -> Result<Vec<Op>, Halt> {
        let inquiry = Inquiry::new(self.board, node, world, self.wants);
        let view = inquiry.view(Purpose::Look);
        Ok(host_ops(&view, &resource.decide(&view)?))
    }
}

/// The first path that the decision writes, and that is neither in, at nor above what the resource claims.
fn undeclared(
    view: &View,
    own: &[PathClaim],
    decision: &Decision,
) -> Result<Option<AbsPath>, Halt> {
    let covers =
        |claimed: &AbsPath, path: &AbsPath| path.starts_with(claimed) || claimed.starts_with(path);
    let ops = host_ops(view, decision);
    let shown = decision
        .changes
        .iter()
        .filter_map(|change| change.diff.as_ref()?.path.as_ref());
    'paths: for path in ops.iter().filter_map(Op::path).chain(shown) {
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

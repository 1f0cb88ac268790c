//! Gathering the claims on a host's paths, from its resources and from its ledgers.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_resource::{Attributes, Claim, HostPath, Links, Placed, Resource, Thing};
use kst_world::{AtLink, Halt, Owner, PathClaim, Presence, Purpose, Role};

use super::context::{Context, Lookups};
use crate::ledger::OtherLedgers;

/// A resource and its links, with its late values as far as they can be had now.
type Known<'a> = (Option<Arc<dyn Resource>>, Cow<'a, Links>);

impl<'a> Context<'a> {
    /// Resolves the claims of the host's resources, unless that has been done. Returns whether it had not.
    pub fn load_declared(&self) -> Result<bool, Halt> {
        if self.world.owners.declared.get().is_some() {
            return Ok(false);
        }
        // Whoever tried first has asked for all that is missing.
        if self.lookups.has_tried_declared.replace(true) && !self.lookups.is_empty() {
            return Err(Halt::Need);
        }
        let view = self.view(Purpose::Look);
        let (_, mut claims) = (view.mounts(), self.of_all(|context| context.own_claims())?);
        claims.retain(|claim| claim.role != Role::Used);
        claims.push(PathClaim::new(
            view.state_dir().clone(),
            Owner::Kst,
            Role::Whole,
        ));
        Ok(self
            .world
            .owners
            .declared
            .set(Arc::new(view.resolve_claims(claims)?))
            .is_ok())
    }

    /// The same for all that only keeps a path from being removed.
    pub fn load_protected(&self) -> Result<bool, Halt> {
        if self.world.owners.protected.get().is_some() {
            return Ok(false);
        }
        if self.lookups.has_tried_protected.replace(true) && !self.lookups.is_empty() {
            return Err(Halt::Need);
        }
        let view = self.view(Purpose::Look);
        let others = view.observe(OtherLedgers::new(
            self.host().catalog.project.as_deref(),
            &self.graph().kinds,
        ));
        let mut claims = self.of_all(|context| context.members())?;
        let declarations = self
            .host()
            .catalog
            .declarations
            .iter()
            .filter(|it| it.schema.records_members);
        let trees: HashSet<_> = declarations
            .filter_map(|it| AbsPath::new(&*it.id.name).ok())
            .collect();
        let others = others?
            .paths
            .iter()
            .chain(self.world.inherited_claims.iter());
        let counts = |claim: &&PathClaim| match &claim.role {
            Role::Used => false,
            // All who declare a tree in one directory share its record.
            Role::Member { root, .. } => !(self.may_be_own(&claim.owner) && trees.contains(root)),
            _ => true,
        };
        claims.extend(others.filter(counts).cloned());
        Ok(self
            .world
            .owners
            .protected
            .set(Arc::new(view.resolve_claims(claims)?))
            .is_ok())
    }

    /// Whether a project may be these very states. Without a name on one side, that cannot be ruled out.
    pub fn may_be_own(&self, owner: &Owner) -> bool {
        matches!(owner, Owner::Project(name) if name.is_none() || self.host().catalog.project.is_none())
    }

    /// Asks every resource of the host, all in one round trip.
    pub fn of_all(
        &self,
        ask: fn(&Context) -> Result<Vec<PathClaim>, Halt>,
    ) -> Result<Vec<PathClaim>, Halt> {
        let (mut claims, mut halt) = (Vec::new(), None);
        // The steps of a rollback or a prune declare nothing, although they are made of the same kinds.
        if self.host().is_ready_made {
            return Ok(claims);
        }
        for &node in &self.host().order {
            match ask(&self.about(node)) {
                Ok(own) => claims.extend(own),
                Err(own) => halt = Some(own),
            }
        }
        halt.map_or(Ok(claims), Err)
    }

    fn known(&self) -> Result<Known<'a>, Halt> {
        let subject = self.subject();
        let early = (subject.resource.clone(), Cow::Borrowed(&subject.links));
        if !subject.has_late_paths() {
            return Ok(early);
        }
        // A value from a host that has not come that far cannot be asked for.
        let lookups = Lookups::default();
        let trial = Context::new(self.state, self.node, self.world, &lookups);
        match trial.build(&trial.view(Purpose::Look)) {
            Ok(built) => {
                let mut links = Links::default();
                (subject.kind.links)(
                    &Attributes::new(&built.declaration, &subject.host),
                    &mut links,
                );
                Ok((Some(built.resource), Cow::Owned(links)))
            }
            Err(Halt::Need) if !lookups.is_empty() => {
                _ = self.build(&self.view(Purpose::Look));
                Err(Halt::Need)
            }
            Err(_) => Ok(early),
        }
    }

    fn presence(&self) -> Presence {
        let declaration = &self.subject().declaration;
        match (declaration.ensure, declaration.when.as_bool()) {
            (Ensure::Absent, Some(true)) => Presence::Absent,
            (Ensure::Present, Some(true) | None) => Presence::Wanted,
            _ => Presence::Kept,
        }
    }

    /// Of this resource, without its members.
    pub fn own_claims(&self) -> Result<Vec<PathClaim>, Halt> {
        let ((resource, links), presence) = (self.known()?, self.presence());
        let is_absent = self.subject().declaration.ensure == Ensure::Absent;
        let claim = |path, role| PathClaim {
            presence,
            ..PathClaim::new(path, self.owner(), role)
        };
        let mut claims = Vec::new();
        for link in &links.things {
            let Thing::Path(path) = link.thing.clone() else {
                continue;
            };
            claims.push(match link.claim {
                Claim::Uses => PathClaim {
                    presence: Presence::Kept,
                    ..claim(path, Role::Used)
                },
                Claim::Makes if presence == Presence::Wanted => PathClaim {
                    presence: Presence::Kept,
                    ..claim(path, Role::Part)
                },
                Claim::Makes | Claim::Contributes => claim(path, Role::Part),
                _ if is_absent => PathClaim {
                    at_link: AtLink::Stop,
                    ..claim(path, Role::Whole)
                },
                Claim::Holds => claim(path, Role::Part),
                Claim::Owns | Claim::Shares(_) => claim(path, Role::Whole),
            });
        }
        let paths = resource.map(|resource| resource.paths(&self.view(Purpose::Look)));
        for path in unless_failed(paths)? {
            match path {
                HostPath::Exact(path) if is_absent => claims.push(PathClaim {
                    at_link: AtLink::Stop,
                    ..claim(path, Role::Part)
                }),
                HostPath::Exact(path) => claims.push(claim(path, Role::Part)),
                HostPath::Data(path) if is_absent => claims.push(claim(path, Role::Data)),
                HostPath::Data(path) => claims.push(PathClaim {
                    presence: Presence::Kept,
                    ..claim(path, Role::Data)
                }),
                HostPath::Prefix(path) => claims.push(PathClaim {
                    at_link: AtLink::Stop,
                    ..claim(path, Role::Prefix)
                }),
                HostPath::Link(path, target) => {
                    let is_sure = self.state.will_run(self.node)
                        && self.subject().declaration.when == Value::Bool(true);
                    let at_link = if is_sure && !is_absent {
                        AtLink::Point(target)
                    } else {
                        AtLink::Stop
                    };
                    claims.retain(|claim| claim.path != path);
                    claims.push(PathClaim {
                        at_link,
                        ..claim(path, Role::Whole)
                    });
                }
            }
        }
        Ok(claims)
    }

    pub fn members(&self) -> Result<Vec<PathClaim>, Halt> {
        let (subject, view) = (self.subject(), self.view(Purpose::Look));
        let members = unless_failed(
            subject
                .resource
                .as_ref()
                .map(|resource| resource.members(&view)),
        )?;
        let Ok(root) = Attributes::new(&subject.declaration, &subject.host).path() else {
            return Ok(Vec::new());
        };
        let claim = |(path, content)| PathClaim {
            presence: self.presence(),
            at_link: AtLink::Stop,
            ..PathClaim::new(
                path,
                self.owner(),
                Role::Member {
                    root: root.clone(),
                    content,
                },
            )
        };
        Ok(members.into_iter().map(claim).collect())
    }

    /// Other projects know a tree's files by its record, which lacks those that it failed to place or left to others.
    pub fn unrecorded_members(&self) -> Result<Vec<PathClaim>, Halt> {
        let (id, view) = (self.subject().id(), self.view(Purpose::Look));
        if !self.subject().declaration.schema.records_members
            || !self.state.will_run(self.node)
            || self.presence() != Presence::Wanted
        {
            return Ok(Vec::new());
        }
        let Ok(root) = AbsPath::new(&*id.name) else {
            return Ok(Vec::new());
        };
        let (members, placed) = (
            self.members(),
            Placed::record(view.state_dir(), &id.kind, &root).read(&view),
        );
        let has_converged = self.state.progress(self.node).has_converged();
        let recorded = match placed {
            Err(Halt::Need) => return Err(Halt::Need),
            Ok(Some(placed)) if has_converged => placed.files,
            _ => BTreeSet::new(),
        };
        let mut members = members?;
        members.retain(|it| {
            matches!(
                it.role,
                Role::Member {
                    content: Some(_),
                    ..
                }
            ) && !recorded.contains(&it.path)
        });
        Ok(members)
    }

    fn owner(&self) -> Owner {
        Owner::Resource(self.subject().id().clone())
    }
}

/// A resource that cannot tell its paths says why when its own turn comes, and must not fail the others.
fn unless_failed<T>(answer: Option<Result<Vec<T>, Halt>>) -> Result<Vec<T>, Halt> {
    match answer {
        Some(Err(Halt::Need)) => Err(Halt::Need),
        answer => Ok(answer.and_then(Result::ok).unwrap_or_default()),
    }
}

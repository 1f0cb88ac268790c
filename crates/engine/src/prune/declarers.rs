//! Whether anybody else declares a leftover that lives in a cluster.
//!
//! For the hosts of the inventory the states decide, since a host may declare a thing before it has converged. For
//! other hosts and projects, their records in the cluster do.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::HostName;
use kst_resource::Attributes;
use kst_resource::cluster::{ClusterThing, Declarer, Declarers};
use kst_system::kubernetes::claims::{ClaimStore, Claims, Key, Records};
use kst_world::{Failure, HostConnection, NoNeighbours, View, World};

use crate::Leftovers;
use crate::ledger::Held;
use crate::state::RunState;

pub enum Verdict {
    Unclaimed,
    /// The states declare it on a host that has not recorded that.
    Declared,
    RecordedRun {
        /// Who declares it, if these states do not show that.
        by: Option<String>,
        /// Whether one of those who declare it will prune it in the end.
        has_inherited: bool,
    },
    /// An earlier target of this run removes it.
    PrunedElsewhere,
    Unknown(String),
    /// Its own cluster does not answer.
    Failed(Failure),
}

/// Whether a record is from this project and the inventory of `host`, and from a host that is no longer listed there.
pub fn has_left(state: &RunState, host: &HostName, claims: &Claims) -> bool {
    let surroundings = &state.run.surroundings;
    is_same_project(state, host, claims)
        && claims.inventory.is_some()
        && claims.inventory == surroundings.inventory_of(host)
        && surroundings
            .inventory_of(&HostName::new(&*claims.host))
            .is_none()
}

fn is_same_project(state: &RunState, host: &HostName, claims: &Claims) -> bool {
    state.graph().hosts[host].catalog.project.as_deref() == Some(&claims.project)
}

pub struct DeclarerSearch<'a> {
    state: &'a RunState,
    host: &'a HostName,
    declarers: &'a Declarers,
    /// Each by a login of its own, since a host that is a target hangs up when it is done.
    connections: HashMap<HostName, Result<(Arc<HostConnection>, World), Failure>>,
}

impl<'a> DeclarerSearch<'a> {
    pub fn new(state: &'a RunState, host: &'a HostName, declarers: &'a Declarers) -> Self {
        Self {
            state,
            host,
            declarers,
            connections: HashMap::new(),
        }
    }

    /// Whether the states have its name anywhere, be that in another cluster.
    pub fn may_declare(&self, held: &Held) -> bool {
        self.declarers
            .candidates(held.name(), &held.declared_by())
            .next()
            .is_some()
    }

    /// Fails only if the link to this host is lost.
    pub async fn judge(
        &mut self,
        held: &Held,
        thing: &ClusterThing,
        others: &Records,
        (connection, world): (&HostConnection, &mut World),
    ) -> Result<Verdict, Failure> {
        if let Some(recorded) = self.recorded(held, &thing.key, others) {
            return Ok(recorded);
        }
        if let Some(host) = &self.declarers.faulty {
            return Ok(Verdict::Unknown(format!(
                "the states have a mistake for {host}; run `kst check`"
            )));
        }
        if self.may_declare(held) {
            let instance = world
                .answer_each(connection, &NoNeighbours, &[thing], |view, thing| {
                    thing.instance(view)
                })
                .await?
                .pop();
            let verdict = match instance.transpose() {
                Ok(Some(Some(instance))) => self.ask_candidates(held, &thing.key, &instance).await,
                Ok(_) => None,
                Err(failure) => Some(Verdict::Failed(failure)),
            };
            if let Some(verdict) = verdict {
                return Ok(verdict);
            }
        }
        Ok(if self.is_pruned_elsewhere(&thing.key, others) {
            Verdict::PrunedElsewhere
        } else {
            Verdict::Unclaimed
        })
    }

    fn recorded(&self, held: &Held, key: &Key, others: &Records) -> Option<Verdict> {
        let (mut is_declared, mut by, mut has_inherited) = (false, None, false);
        for (name, claims, id) in others.declarers(key) {
            let host = HostName::new(&*claims.host);
            let is_evaluated =
                is_same_project(self.state, self.host, claims) && self.declarers.has_host(&host);
            let is_outdated = match is_evaluated {
                true => !self.declarers.may_still_declare(&host, id, held.name()),
                false => has_left(self.state, self.host, claims),
            };
            if is_outdated {
                continue;
            }
            is_declared = true;
            has_inherited |= claims.created.contains(key);
            if !is_evaluated {
                let (project, record) = (&claims.project, ClaimStore::describe(name));
                by = Some(format!(
                    "project {project:?} declares it on {:?}, according to {record}",
                    claims.host
                ));
            }
        }
        is_declared.then_some(Verdict::RecordedRun { by, has_inherited })
    }

    /// None if each has a namesake in mind, in another namespace or cluster.
    async fn ask_candidates(&mut self, held: &Held, key: &Key, instance: &str) -> Option<Verdict> {
        let (declarers, id, mut unknown) = (self.declarers, held.declared_by(), None);
        for declarer in declarers.candidates(held.name(), &id).collect::<Vec<_>>() {
            match self.instance_for(declarer, key).await {
                Ok(theirs) if theirs.as_deref() == Some(instance) => {
                    return Some(Verdict::Declared);
                }
                Ok(_) => {}
                Err(failure) => {
                    let Declarer { host, declaration } = declarer;
                    // A reason could quote a secret, and only those of this host are scrubbed.
                    let reason = if declaration.holds_secret() {
                        "it cannot be looked at"
                    } else {
                        &failure.message
                    };
                    unknown = Some(Verdict::Unknown(format!(
                        "{} on {host} may be the same: {reason}",
                        declaration.id
                    )));
                }
            }
        }
        unknown
    }

    /// The live thing that a declaration means by this key, as its own host sees it.
    async fn instance_for(
        &mut self,
        Declarer { host, declaration }: &Declarer,
        key: &Key,
    ) -> Result<Option<String>, Failure> {
        if !self.connections.contains_key(host) {
            let connection = self.state.run.surroundings.fresh_connection(host).await;
            self.connections.insert(
                host.clone(),
                connection.map(|connection| (connection.clone(), World::of(&connection))),
            );
        }
        let Some(opened) = self.connections.get_mut(host) else {
            return Ok(None);
        };
        let (connection, world) = opened.as_mut().map_err(|failure| failure.clone())?;
        let kinds = &self.state.graph().kinds;
        let instance = |view: &View, (): &()| {
            let things = kinds
                .locate(&Attributes::new(declaration, host), view)?
                .things;
            things
                .iter()
                .find(|thing| thing.key == *key)
                .map_or(Ok(None), |thing| thing.instance(view))
        };
        world
            .answer_each(connection, &NoNeighbours, &[()], instance)
            .await?
            .pop()
            .unwrap_or(Ok(None))
    }

    /// Of several targets that hold one thing, only the first removes it, so that the plan is true.
    fn is_pruned_elsewhere(&self, key: &Key, others: &Records) -> bool {
        let run = &self.state.run;
        let earlier = || run.targets.iter().take_while(|target| *target != self.host);
        let mut holders = others.creators(key);
        run.safety.leftovers == Leftovers::Prune
            && holders.any(|claims| {
                is_same_project(self.state, self.host, claims)
                    && earlier().any(|host| host.as_str() == claims.host)
            })
    }

    pub async fn close(self) {
        for (connection, _) in self.connections.into_values().flatten().collect::<Vec<_>>() {
            connection.host.close().await;
        }
    }
}

//! Things in a cluster belong to that cluster, not to the host that applied them.
//!
//! Each host's ledger has a record in each of its clusters, with what the host declares there and what it may prune.
//! A host that comes to declare what kst created from elsewhere inherits it. A leftover stays while [`super::declarers`]
//! finds someone who declares it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use kst_core::catalog::Ensure;
use kst_core::{HostName, Span};
use kst_resource::cluster::{ClusterRoute, ClusterThing, Located};
use kst_resource::{Attributes, Kinds, has_secret_names};
use kst_system::kubernetes::Access;
use kst_system::kubernetes::claims::{ClaimStore, Claims, Key, Records};
use kst_world::{Failure, FailureKind, Halt, HostConnection, NoNeighbours, View, World};

use super::declarers::{DeclarerSearch, Verdict};
use crate::ledger::{Held, LedgerUpdate, Leftover};
use crate::results::HostResults;
use crate::state::{Ending, RunState};
use crate::stop::Stop;
use crate::{Leftovers, Mode, Outcome, Status};

/// Stands where a failure otherwise names a file and a line.
const LEFTOVER: &str = "a leftover";
const CANNOT_LIST: &str = "what other projects declare in the cluster is not checked, since this user may not list ConfigMaps in kube-system";

/// One cluster as this host reaches it.
struct Cluster {
    access: Arc<Access>,
    /// Of the host's record there.
    name: String,
    declared: BTreeMap<String, BTreeSet<Key>>,
    /// By their places in the ledger.
    held: BTreeMap<usize, ClusterThing>,
    /// What the host declares and did not create.
    adopted: Vec<(Key, Held)>,
    inherited: BTreeSet<Key>,
    /// The other records, if there was a reason to read them.
    others: Result<Records, Failure>,
}

impl Cluster {
    fn keys(&self) -> BTreeSet<Key> {
        let held = self.held.values().map(|thing| &thing.key);
        self.declared
            .values()
            .flatten()
            .chain(held)
            .cloned()
            .collect()
    }
}

#[derive(Default)]
pub struct Clusters {
    clusters: BTreeMap<ClusterRoute, Cluster>,
    /// The resources that are declared and were not located. They keep the claims that they had.
    unlocated: HashSet<String>,
    /// Leftovers that another host has inherited, so that this ledger can forget them.
    pub handed_over: Vec<Leftover>,
    /// Of the leftovers that were to be pruned, in a cluster that does not answer.
    failed: Vec<Outcome>,
    /// How many things the next run must look at again.
    pending: usize,
}

/// What a review works with.
pub struct Review<'r, 'a> {
    pub state: &'r RunState,
    pub connection: &'r HostConnection,
    pub world: &'r mut World,
    pub results: &'r mut HostResults<'a>,
    pub update: &'r mut LedgerUpdate,
}

impl Review<'_, '_> {
    /// Takes the leftovers that must stay out of the update, and adds to it what the host inherits.
    pub async fn run(mut self) -> Result<Clusters, Stop> {
        let mut found = Clusters::default();
        let converges = self.state.run.mode == Mode::Converge;
        let has_leftovers = self
            .update
            .leftovers
            .iter()
            .any(|leftover| self.update.is_in_cluster(leftover.held()));
        if self.results.part.catalog.project.is_none() || !(converges || has_leftovers) {
            return Ok(found);
        }
        let unreachable = self.locate_held(&mut found).await?;
        if converges {
            self.locate_declared(&mut found).await?;
            self.keep_routes(&mut found).await?;
        }
        self.read_others(&mut found).await?;
        self.judge_leftovers(&mut found, &unreachable).await?;
        Ok(found)
    }

    fn cluster<'c>(
        &self,
        found: &'c mut Clusters,
        route: &ClusterRoute,
        access: &Arc<Access>,
    ) -> &'c mut Cluster {
        found
            .clusters
            .entry(route.clone())
            .or_insert_with(|| Cluster {
                access: access.clone(),
                name: self.update.record_name(route),
                declared: BTreeMap::new(),
                held: BTreeMap::new(),
                adopted: Vec::new(),
                inherited: BTreeSet::new(),
                others: Ok(Records::default()),
            })
    }

    async fn locate_removals(
        &mut self,
        held: &[Held],
    ) -> Result<Vec<Result<Located, Failure>>, Failure> {
        if held.is_empty() {
            return Ok(Vec::new());
        }
        let (host, span) = (
            self.results.name,
            self.state
                .run
                .sources
                .add(LEFTOVER, String::new())
                .span(0..0),
        );
        let kinds = &self.state.graph().kinds;
        self.world
            .answer_each(self.connection, &NoNeighbours, held, |view, held| {
                locate_removal(kinds, held, host, span, view)
            })
            .await
    }

    /// Gives why some could not be located, by their places.
    async fn locate_held(
        &mut self,
        found: &mut Clusters,
    ) -> Result<HashMap<usize, Failure>, Failure> {
        let (places, held): (Vec<_>, Vec<_>) = self
            .update
            .held_in_clusters()
            .map(|(place, held)| (place, held.clone()))
            .unzip();
        let mut unreachable = HashMap::new();
        for (place, located) in places.into_iter().zip(self.locate_removals(&held).await?) {
            match located {
                Ok(Located {
                    route,
                    access,
                    things,
                }) => {
                    self.cluster(found, &route, &access)
                        .held
                        .extend(things.into_iter().next().map(|it| (place, it)));
                }
                Err(failure) => _ = unreachable.insert(place, failure),
            }
        }
        Ok(unreachable)
    }

    async fn locate_declared(&mut self, found: &mut Clusters) -> Result<(), Failure> {
        let (state, host) = (self.state, self.results.name);
        let (mut declarations, mut holdings) = (Vec::new(), Vec::new());
        for &id in &self.results.part.order {
            let node = &state.graph()[id];
            if node.links.locate.is_none() || has_secret_names(&node.declaration) {
                continue;
            }
            if state.progress(id).ending() == Some(&Ending::Disabled) {
                found.unlocated.insert(node.id().to_string());
            } else if node.declaration.ensure == Ensure::Present {
                declarations.push(
                    state
                        .built(id)
                        .map_or_else(|| node.declaration.clone(), |built| built.declaration),
                );
                holdings.extend(Held::in_cluster(node));
            }
        }
        let located =
            self.world
                .answer_each(self.connection, &NoNeighbours, &declarations, |view, it| {
                    state.graph().kinds.locate(&Attributes::new(it, host), view)
                });
        for (declaration, located) in declarations.iter().zip(located.await?) {
            let id = declaration.id.to_string();
            let Ok(Located {
                route,
                access,
                things,
            }) = located
            else {
                found.unlocated.insert(id);
                continue;
            };
            self.cluster(found, &route, &access)
                .declared
                .insert(id, things.into_iter().map(|it| it.key).collect());
        }
        let located = self.locate_removals(&holdings).await?;
        for (held, located) in holdings.into_iter().zip(located) {
            let Ok(Located {
                route,
                access,
                things,
            }) = located
            else {
                continue;
            };
            self.cluster(found, &route, &access)
                .adopted
                .extend(things.into_iter().next().map(|it| (it.key, held)));
        }
        for cluster in found.clusters.values_mut() {
            let created: HashSet<_> = cluster.held.values().map(|thing| &thing.key).collect();
            cluster.adopted.retain(|(key, _)| !created.contains(key));
        }
        Ok(())
    }

    /// A cluster in which the host has nothing any more is visited once more, to take its record away.
    async fn keep_routes(&mut self, found: &mut Clusters) -> Result<(), Failure> {
        let mut routes: BTreeSet<_> = found.clusters.keys().cloned().collect();
        let former: Vec<_> = self
            .update
            .clusters()
            .iter()
            .filter(|route| !routes.contains(route))
            .cloned()
            .collect();
        for (route, access) in former.iter().zip(
            self.world
                .answer_each(self.connection, &NoNeighbours, &former, |view, route| {
                    route.access(view)
                })
                .await?,
        ) {
            if let Ok(access) = access {
                self.cluster(found, route, &access);
            }
        }
        if !found.unlocated.is_empty() {
            routes.extend(former);
        }
        self.update.set_clusters(routes.into_iter().collect());
        Ok(())
    }

    async fn read_others(&mut self, found: &mut Clusters) -> Result<(), Failure> {
        let leftovers: HashSet<_> = self.update.leftovers.iter().map(Leftover::place).collect();
        for cluster in found.clusters.values_mut() {
            let has_leftovers = cluster.held.keys().any(|place| leftovers.contains(place));
            if !has_leftovers && cluster.adopted.is_empty() {
                continue;
            }
            let others = match ClaimStore::new(self.connection, &cluster.access)
                .others(&cluster.name, &cluster.keys())
                .await
            {
                Ok(Some(others)) => others,
                Ok(None) => {
                    if has_leftovers && self.state.run.safety.leftovers == Leftovers::Prune {
                        self.results.warnings.push(CANNOT_LIST.into());
                    }
                    continue;
                }
                Err(failure) if failure.is_link_lost() => return Err(failure),
                Err(failure) => {
                    found.pending += 1;
                    cluster.others = Err(failure);
                    continue;
                }
            };
            for (key, held) in cluster
                .adopted
                .drain(..)
                .filter(|(key, _)| others.creators(key).next().is_some())
            {
                self.update.inherit(held);
                cluster.inherited.insert(key);
            }
            cluster.others = Ok(others);
        }
        Ok(())
    }

    async fn judge_leftovers(
        &mut self,
        found: &mut Clusters,
        unreachable: &HashMap<usize, Failure>,
    ) -> Result<(), Stop> {
        if !self
            .update
            .leftovers
            .iter()
            .any(|leftover| self.update.is_in_cluster(leftover.held()))
        {
            return Ok(());
        }
        let run = &self.state.run;
        let declarers = self
            .state
            .interrupt
            .unless_raised(run.surroundings.declarers(run.safety.leftovers))
            .await?;
        let mut search = DeclarerSearch::new(self.state, self.results.name, declarers);
        for leftover in std::mem::take(&mut self.update.leftovers) {
            let (held, place) = (leftover.held(), leftover.place());
            if !self.update.is_in_cluster(held) {
                self.update.leftovers.push(leftover);
                continue;
            }
            let located = found
                .clusters
                .values()
                .find_map(|cluster| Some((cluster, cluster.held.get(&place)?)));
            let verdict = match (located, unreachable.get(&place)) {
                (
                    Some((
                        Cluster {
                            others: Ok(others), ..
                        },
                        thing,
                    )),
                    _,
                ) => {
                    let judged =
                        search.judge(held, thing, others, (self.connection, &mut *self.world));
                    self.state.interrupt.unless_raised(judged).await??
                }
                (
                    Some((
                        Cluster {
                            others: Err(failure),
                            ..
                        },
                        _,
                    )),
                    _,
                ) => Verdict::Failed(failure.clone()),
                // It is never pruned, and the advice to declare it absent would be wrong.
                (None, _) if leftover.stays().is_some() && search.may_declare(held) => {
                    Verdict::Declared
                }
                (None, Some(failure)) if failure.kind == FailureKind::Transient => {
                    Verdict::Failed(failure.clone())
                }
                (None, Some(failure)) if search.may_declare(held) => {
                    Verdict::Unknown(failure.message.clone())
                }
                (None, _) => Verdict::Unclaimed,
            };
            let mut tell = |reason: String| {
                if run.safety.leftovers == Leftovers::Prune {
                    let reason = self.results.scrubber.scrub(&reason);
                    self.results
                        .warnings
                        .push(format!("{} is not pruned: {reason}", leftover.id()));
                }
            };
            match verdict {
                Verdict::Unclaimed => self.update.leftovers.push(leftover),
                Verdict::Declared => {}
                Verdict::RecordedRun { by, has_inherited } => {
                    by.into_iter().for_each(tell);
                    found.handed_over.extend(has_inherited.then_some(leftover));
                }
                Verdict::PrunedElsewhere => found.pending += 1,
                Verdict::Unknown(reason) => {
                    tell(format!(
                        "kst cannot tell whether it is declared elsewhere: {reason}"
                    ));
                    self.results.leftovers.push(leftover.id());
                }
                Verdict::Failed(failure) => {
                    if run.mode == Mode::Plan {
                        tell(failure.message);
                    } else if run.safety.leftovers == Leftovers::Prune {
                        let (message, place) = (
                            self.results.scrubber.scrub(&failure.message),
                            LEFTOVER.into(),
                        );
                        let status = Status::Failed {
                            message,
                            output: String::new(),
                            place,
                        };
                        found.failed.push(Outcome::new(leftover.id(), status));
                    }
                    self.results.leftovers.push(leftover.id());
                }
            }
        }
        search.close().await;
        Ok(())
    }
}

fn locate_removal(
    kinds: &Kinds,
    held: &Held,
    host: &HostName,
    span: Span,
    view: &View,
) -> Result<Located, Halt> {
    let declaration = held
        .removal()
        .and_then(|removal| removal.declaration(kinds, span));
    kinds.locate(
        &Attributes::new(
            &declaration.ok_or_else(|| Halt::failed("kst cannot remove it"))?,
            host,
        ),
        view,
    )
}

impl Clusters {
    /// Reports what failed, and writes the host's record in each cluster. Gives how many things the next run must look at again.
    pub async fn record(
        &self,
        state: &RunState,
        connection: &HostConnection,
        results: &mut HostResults<'_>,
        gone: &[&Leftover],
    ) -> Result<usize, Stop> {
        let gone: HashSet<_> = gone.iter().map(|leftover| leftover.place()).collect();
        let mut pending = self.pending;
        results.more.extend(self.failed.iter().cloned());
        for cluster in self.clusters.values() {
            let held = cluster
                .held
                .iter()
                .filter(|(place, _)| !gone.contains(place))
                .map(|(_, thing)| &thing.key);
            let claims = Claims {
                project: results
                    .part
                    .catalog
                    .project
                    .as_deref()
                    .unwrap_or_default()
                    .to_owned(),
                host: results.name.to_string(),
                inventory: state.run.surroundings.inventory_of(results.name),
                declared: cluster.declared.clone(),
                created: held.chain(&cluster.inherited).cloned().collect(),
            };
            // The cluster of a host that has nothing left in it may well be gone.
            let matters = claims.keys().next().is_some();
            let written = state
                .interrupt
                .unless_raised(self.write(state, connection, cluster, claims))
                .await?;
            if matters && written.is_err() {
                pending += 1;
                results.warn_if_unwritten("kst's record in the cluster", written)?;
            }
        }
        Ok(pending)
    }

    async fn write(
        &self,
        state: &RunState,
        connection: &HostConnection,
        cluster: &Cluster,
        mut claims: Claims,
    ) -> Result<(), Failure> {
        let store = ClaimStore::new(connection, &cluster.access);
        let stored = store.read(&cluster.name).await?.unwrap_or_default();
        let kept = stored
            .declared
            .iter()
            .filter(|(id, _)| self.unlocated.contains(*id));
        claims
            .declared
            .extend(kept.map(|(id, keys)| (id.clone(), keys.clone())));
        if claims != stored && claims.keys().chain(stored.keys()).next().is_some() {
            store.write(&cluster.name, &claims).await?;
        }
        // A host that has left the inventory, or has lost its ledger, will never give up its claims by itself.
        let keys = cluster.keys();
        for (name, other) in cluster.others.iter().flat_map(Records::all) {
            let is_own = self.clusters.values().any(|cluster| cluster.name == name);
            let is_replaced =
                other.project == claims.project && other.host == claims.host && !is_own;
            let has_left = super::declarers::has_left(state, &HostName::new(&*claims.host), other);
            if (is_replaced || has_left) && other.keys().any(|key| keys.contains(key)) {
                let rest = Claims {
                    declared: BTreeMap::new(),
                    created: &other.created - &keys,
                    ..other.clone()
                };
                store.write(name, &rest).await?;
            }
        }
        Ok(())
    }
}

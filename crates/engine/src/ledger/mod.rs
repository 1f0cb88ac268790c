//! What a project declared on a host at its last run, and what it has created there.
//!
//! The first gives each change its cause; the second gives the leftovers that `--prune` removes. A run that finds all
//! as it was reads only a short summary.

mod cluster;
mod fingerprint;
mod format;
mod holdings;
mod leftovers;
mod others;
mod upgrade;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kst_core::catalog::Declaration;
use kst_core::{AbsPath, ResourceId};
use kst_host::{Digest, Op, Reach};
use kst_resource::Decision;
use kst_world::{Failure, HostConnection, PathClaim, Record, Stored, View, World, random_salt};

use crate::graph::{Graph, HostGraph, NodeId};
use fingerprint::{Fingerprint, Statement};

pub use format::Held;
use format::{Contents, Intent, Summary};
pub use holdings::{Made, made_by};
pub use leftovers::Leftover;
pub use others::OtherLedgers;

const INTENT: &str = "made-";

pub struct Ledger {
    folder: Folder,
    project: Option<String>,
    /// Empty until the summary or the contents have given one.
    salt: String,
    /// The digest in the summary.
    settled: Option<String>,
    /// Of the states of this run, once it has ended.
    digest: String,
    /// As on the host. None until something calls for it.
    stored: Option<Contents>,
    /// Whether an earlier run has left contents.
    has_past: bool,
    /// Created since the contents were written, by this run or by one that was killed.
    made: Intent,
    intents: Vec<AbsPath>,
    statements: HashMap<NodeId, Statement>,
}

/// The directory of one project's ledger.
#[derive(PartialEq, Eq)]
struct Folder(AbsPath);

impl Folder {
    fn of(connection: &HostConnection, project: Option<&str>) -> Self {
        let key = Digest::of(project.unwrap_or_default());
        Self(
            connection
                .state_dir
                .join(format!("ledger/{:.32}", key.to_string())),
        )
    }

    fn summary(&self) -> Record<Summary> {
        Record::at(self.0.join("summary.json"))
    }

    fn contents(&self) -> Record<Contents> {
        Record::at(self.0.join("things.json"))
    }

    /// The contents, and the records of what runs were about to create when they were killed.
    async fn read(
        &self,
        connection: &HostConnection,
    ) -> Result<(Option<Contents>, Vec<(AbsPath, Intent)>), Failure> {
        let (contents, listing) = tokio::try_join!(
            self.contents().fetch_one(connection),
            connection.list(&self.0, Reach::Children)
        )?;
        let stem = self.0.join(INTENT);
        let paths = listing
            .into_iter()
            .map(|listed| listed.path)
            .filter(|path| path.as_bytes().starts_with(stem.as_bytes()));
        let records: Vec<_> = paths.map(Record::at).collect();
        let mut intents = Vec::new();
        for (record, intent) in records
            .iter()
            .zip(Record::fetch_sound(&records, connection).await?)
        {
            intents.extend(intent?.map(|intent| (record.path.clone(), intent)));
        }
        Ok((contents, intents))
    }
}

impl Ledger {
    /// States without a `project` line share one ledger, which keeps no account of what they create.
    pub async fn open(connection: &HostConnection, project: Option<&str>) -> Result<Self, Failure> {
        let folder = Folder::of(connection, project);
        let summary = Record::fetch(&[folder.summary()], connection)
            .await?
            .pop()
            .transpose()?;
        // It only saves time, so one that is damaged is as good as none.
        let (salt, settled) = match summary {
            Some(Stored::Sound(Summary { salt, digest })) => (salt, Some(digest)),
            _ => (String::new(), None),
        };
        Ok(Self {
            folder,
            project: project.map(String::from),
            salt,
            settled,
            digest: String::new(),
            stored: None,
            has_past: false,
            made: Intent::default(),
            intents: Vec::new(),
            statements: HashMap::default(),
        })
    }

    /// Reads the contents, once.
    async fn load(&mut self, connection: &HostConnection) -> Result<(), Failure> {
        if self.stored.is_some() {
            return Ok(());
        }
        let (contents, intents) = self.folder.read(connection).await?;
        self.has_past = contents.is_some();
        let mut contents = contents.unwrap_or_default();
        if self.salt.is_empty() {
            self.salt = if contents.salt.is_empty() {
                random_salt()?
            } else {
                contents.salt.clone()
            };
        }
        if contents.salt != self.salt {
            contents.declared.clear();
        }
        for (path, intent) in intents {
            self.intents.push(path);
            self.made.made.extend(intent.made);
            self.made.rewritten.extend(intent.rewritten);
        }
        self.stored = Some(contents);
        Ok(())
    }

    /// Notes what a resource declares now, and gives each of its changes a cause where the past tells one.
    pub async fn explain(
        &mut self,
        connection: &HostConnection,
        (node, declaration): (NodeId, &Arc<Declaration>),
        decision: &mut Decision,
    ) -> Result<(), Failure> {
        let statement = Statement {
            declaration: declaration.clone(),
            basis: decision.basis,
        };
        if !decision.changes.is_empty() {
            self.load(connection).await?;
            match self
                .stored
                .as_ref()
                .and_then(|stored| stored.declared.get(&declaration.id.to_string()))
            {
                Some(then) => {
                    Fingerprint::of(&self.salt, &statement).explain(then, declaration, decision)
                }
                // Other states without a project may have run in between.
                None if self.has_past && self.project.is_some() => {
                    fingerprint::blame_states(decision)
                }
                None => {}
            }
        }
        self.statements.insert(node, statement);
        Ok(())
    }

    /// What must be on the host before these things are created, so that a run which is killed disowns none.
    pub fn intend(&mut self, made: Vec<Made>) -> Vec<Op> {
        let mut intent = Intent::default();
        intent.extend(made);
        if !intent.rewritten.is_empty() {
            let held = self
                .stored
                .iter()
                .flat_map(|stored| &stored.held)
                .chain(&self.made.made);
            let held: HashMap<_, _> = held
                .filter_map(|it| Some((it.real.clone().or_else(|| it.path())?, it)))
                .collect();
            // The repair of drift writes what is on record already.
            intent.rewritten.retain(|(path, content)| {
                held.get(path)
                    .is_some_and(|it| !it.written.contains(content))
            });
        }
        if intent.made.is_empty() && intent.rewritten.is_empty() {
            return Vec::new();
        }
        let name = Digest::of(serde_json::to_vec(&intent).unwrap_or_default()).to_string();
        let record = Record::at(self.folder.0.join(format!("{INTENT}{name:.16}.json")));
        self.intents.push(record.path.clone());
        self.settled = None;
        vec![self.folder.summary().remove(), record.write(&intent)]
    }

    pub fn has_made(&mut self, made: impl IntoIterator<Item = Made>) {
        self.made.extend(made);
    }

    /// Whether the ledger knows just these states already, and no leftover. `met` tells the resources that are as
    /// declared, or in a plan will be.
    pub async fn is_settled(
        &mut self,
        connection: &HostConnection,
        (graph, host): (&Graph, &HostGraph),
        met: impl Fn(NodeId) -> bool,
    ) -> Result<bool, Failure> {
        self.statements.retain(|node, _| met(*node));
        if self.salt.is_empty() {
            self.load(connection).await?;
        }
        self.digest = fingerprint::of_states(&self.salt, graph, host, &self.statements);
        Ok(self.settled.as_ref() == Some(&self.digest))
    }

    /// Ends the account of a run, after [`Self::is_settled`]. `paths` are the claims of the states.
    pub async fn balance(
        mut self,
        (connection, world): (&HostConnection, &mut World),
        (graph, host): (&Graph, &HostGraph),
        met: impl Fn(NodeId) -> bool,
        paths: &[PathClaim],
    ) -> Result<Balance, Failure> {
        self.load(connection).await?;
        let Self {
            folder,
            project,
            salt,
            settled,
            digest,
            stored,
            made,
            intents,
            statements,
            ..
        } = self;
        let stored = stored.unwrap_or_default();
        let declared = host.order.iter().filter_map(|node| {
            let id = graph[*node].id().to_string();
            let now = statements
                .get(node)
                .map(|statement| Fingerprint::of(&salt, statement));
            let fingerprint = now.or_else(|| stored.declared.get(&id).cloned())?;
            Some((id, fingerprint))
        });
        let (declared, claimed) = (declared.collect(), holdings::claims(graph, host, paths));

        let mut known: Vec<_> = stored.held.iter().cloned().chain(made.made).collect();
        upgrade::fill_from_journal(connection, known.iter_mut()).await?;
        let mut rewritten: HashMap<_, Vec<_>> = HashMap::default();
        made.rewritten
            .into_iter()
            .for_each(|(real, content)| rewritten.entry(real).or_default().push(content));
        for held in known.iter_mut().filter(|held| held.path().is_some()) {
            let contents = held.real.as_ref().and_then(|real| rewritten.get(real));
            contents
                .into_iter()
                .flatten()
                .for_each(|content| held.note_written(Some(content.clone())));
        }
        let carry_over = |view: &View| {
            holdings::carry_over(view, (graph, host), &claimed, &met, known.iter().cloned())
        };
        let mut held = world.answer(connection, carry_over).await?;
        for held in &mut held {
            if held.removal.is_some() && held.stated.is_none() && !claimed.contains(&held.thing) {
                held.stated = stored
                    .declared
                    .get(&ResourceId::new(&*held.by.0, &*held.by.1).to_string())
                    .cloned();
            }
        }

        let contents = Contents {
            project,
            salt,
            declared,
            claimed,
            uses: Some(holdings::uses(paths)),
            held,
            clusters: stored.clusters.clone(),
        };
        let is_new = stored.uses.is_none() && contents.project.is_some();
        let take_over = if is_new {
            others::take_over(connection, &contents).await
        } else {
            Vec::new()
        };
        let is_on_host = contents == stored && intents.is_empty();
        let (uncertain, leftovers) = (holdings::uncertain(graph, host), Vec::new());
        Ok(Balance {
            folder,
            contents,
            is_on_host,
            intents,
            digest,
            settled,
            take_over,
            uncertain,
            leftovers,
        })
    }
}

/// The ledger as it stands after a run, not yet written.
pub struct Balance {
    folder: Folder,
    contents: Contents,
    /// Whether the host has just these contents, and no intent beside them.
    is_on_host: bool,
    intents: Vec<AbsPath>,
    /// Of the states of this run.
    digest: String,
    /// The digest in the host's summary.
    settled: Option<String>,
    take_over: Vec<Op>,
    /// The declared resources whose things cannot all be told.
    uncertain: std::collections::HashSet<(String, String)>,
    /// In the order in which to remove them.
    pub leftovers: Vec<Leftover>,
}

impl Balance {
    pub fn may_have_leftovers(&self) -> bool {
        leftovers::undeclared(&self.contents, &self.uncertain)
            .next()
            .is_some()
    }

    /// `paths` are the claims of the states, with their members.
    pub async fn find_leftovers(
        &mut self,
        connection: &HostConnection,
        world: &mut World,
        paths: &[PathClaim],
    ) -> Result<(), Failure> {
        let undeclared: Vec<_> = leftovers::undeclared(&self.contents, &self.uncertain).collect();
        self.leftovers = world
            .answer(connection, |view| {
                leftovers::find(view, &self.contents, &undeclared, paths)
            })
            .await?;
        Ok(())
    }

    /// What puts it on the host, without the leftovers that are `gone`. While some are `pending`, it has no summary.
    pub fn write(self, gone: &[&Leftover], pending: usize) -> Vec<Op> {
        let Self {
            folder,
            mut contents,
            is_on_host,
            intents,
            digest,
            settled,
            take_over,
            ..
        } = self;
        let digest = (pending == 0).then_some(digest);
        let mut ops = take_over;
        if !is_on_host || !gone.is_empty() {
            let gone: HashSet<_> = gone.iter().map(|leftover| leftover.place).collect();
            let kept = contents
                .held
                .into_iter()
                .enumerate()
                .filter(|(place, _)| !gone.contains(place));
            contents.held = kept.map(|(_, held)| held).collect();
            ops.extend([
                folder.summary().remove(),
                folder.contents().write(&contents),
                Op::Barrier,
            ]);
            ops.extend(intents.into_iter().map(|path| Op::Remove { path }));
        } else if digest == settled {
            return ops;
        }
        ops.push(match digest {
            Some(digest) => folder.summary().write(&Summary {
                salt: contents.salt,
                digest,
            }),
            None => folder.summary().remove(),
        });
        ops
    }
}

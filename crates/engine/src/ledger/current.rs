//! The ledger while a run is under way.

use std::sync::Arc;

use foldhash::HashMap;
use kst_core::catalog::Declaration;
use kst_core::{AbsPath, ResourceId};
use kst_host::Op;
use kst_resource::Decision;
use kst_world::{Failure, HostConnection, PathClaim, Record, Stored, View, World, random_salt};

use super::fingerprint::{self, Fingerprint, Statement};
use super::folder::Folder;
use super::format::{Contents, Intent, Summary};
use super::{LedgerUpdate, Made, holdings, others, upgrade};
use crate::graph::{Graph, HostGraph, NodeId};

pub struct Ledger {
    folder: Folder,
    project: Option<String>,
    /// Empty until the summary or the contents have given one.
    salt: String,
    /// The digest in the summary.
    stored_digest: Option<String>,
    /// Of the states of this run, once it has ended.
    digest: String,
    /// As on the host. None until something calls for it.
    stored: Option<Contents>,
    /// Whether an earlier run has left contents.
    has_earlier_run: bool,
    /// Created since the contents were written, by this run or by one that was killed.
    made: Intent,
    intents: Vec<AbsPath>,
    statements: HashMap<NodeId, Statement>,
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
        let (salt, stored_digest) = match summary {
            Some(Stored::Sound(Summary { salt, digest })) => (salt, Some(digest)),
            _ => (String::new(), None),
        };
        Ok(Self {
            folder,
            project: project.map(String::from),
            salt,
            stored_digest,
            digest: String::new(),
            stored: None,
            has_earlier_run: false,
            made: Intent::default(),
            intents: Vec::new(),
            statements: HashMap::default(),
        })
    }

    /// For the graph of a later round.
    pub fn renumbered(mut self, host: &HostGraph) -> Self {
        let statements = self.statements.into_values();
        self.statements = statements
            .filter_map(|it| Some((host.find(&it.declaration.id)?, it)))
            .collect();
        self
    }

    /// Reads the contents, once.
    async fn load(&mut self, connection: &HostConnection) -> Result<(), Failure> {
        if self.stored.is_some() {
            return Ok(());
        }
        let (contents, intents) = self.folder.read(connection).await?;
        self.has_earlier_run = contents.is_some();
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
                None if self.has_earlier_run && self.project.is_some() => {
                    fingerprint::attribute_to_states(decision)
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
        let record = self.folder.intent(&intent);
        self.intents.push(record.path.clone());
        self.stored_digest = None;
        vec![self.folder.summary().remove(), record.write(&intent)]
    }

    pub fn has_made(&mut self, made: impl IntoIterator<Item = Made>) {
        self.made.extend(made);
    }

    /// Whether the ledger knows just these states already, and no leftover. `met` tells the resources that are as
    /// declared, or in a plan will be.
    pub async fn is_up_to_date(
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
        Ok(self.stored_digest.as_ref() == Some(&self.digest))
    }

    /// Works out what the ledger is after the run, after [`Self::is_up_to_date`]. `paths` are the claims of the states.
    pub async fn update(
        mut self,
        (connection, world): (&HostConnection, &mut World),
        (graph, host): (&Graph, &HostGraph),
        met: impl Fn(NodeId) -> bool,
        paths: &[PathClaim],
    ) -> Result<LedgerUpdate, Failure> {
        self.load(connection).await?;
        let Self {
            folder,
            project,
            salt,
            stored_digest,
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
        Ok(LedgerUpdate {
            kinds: graph.kinds.clone(),
            folder,
            contents,
            is_on_host,
            intents,
            digest,
            stored_digest,
            take_over,
            uncertain,
            leftovers,
        })
    }
}

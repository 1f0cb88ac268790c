//! Writing one run into one host's journal.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indexmap::IndexMap;
use kst_host::{Answer, Content, Digest, Op, Permissions, Probe, Reach};
use kst_world::{Failure, HostConnection, write_private};
use time::OffsetDateTime;

use super::format::{Batch, Begin, End, Entry, Moment, RunId, Sha256, Shape, UNSEEN};
use super::quota::Quota;
use super::scan::{ReplacedFile, Scan};
use super::storage::{self, RunDirectory};
use super::{Undoing, watchdog};

/// The commit that the states come from.
#[derive(Clone)]
pub struct Revision {
    pub commit: String,
    pub modified: bool,
}

type FindRevision = Box<dyn FnOnce() -> Option<Revision> + Send>;

/// Who makes a run, and from what.
pub struct Origin {
    pub by: String,
    pub command: &'static str,
    pub cause: Option<&'static str>,
    pub started: OffsetDateTime,
    /// Finding it starts a process, which a run that changes nothing is spared.
    pub revision: LazyLock<Option<Revision>, FindRevision>,
}

impl Origin {
    pub fn id(&self) -> RunId {
        RunId::of(format!(
            "{} {} {}",
            self.by,
            std::process::id(),
            self.started.unix_timestamp_nanos()
        ))
    }
}

/// An entry that lacks its paths, and the operations that they follow from.
pub struct PlannedEntry<'a> {
    pub entry: Entry,
    pub ops: Vec<Cow<'a, Op>>,
}

/// The entries of one job. Jobs that start together share a batch, and each ends in its own time.
pub struct OpenEntries {
    pub batch: usize,
    pub entries: Range<usize>,
}

pub struct Recorder {
    origin: Arc<Origin>,
    id: RunId,
    project: Option<String>,
    undoes: Option<RunId>,
    /// How long the host waits for a confirmation before it undoes the run.
    confirm_within: Option<Duration>,
    /// None until something is about to change.
    place: Option<RunDirectory>,
    /// Each is one record. An entry is none once it is known not to have been begun.
    batches: Vec<Vec<Option<Entry>>>,
    saved: HashSet<Digest>,
    quota: Quota,
}

impl Recorder {
    pub fn new(
        origin: Arc<Origin>,
        project: Option<&str>,
        confirm_within: Option<Duration>,
    ) -> Self {
        Self {
            id: origin.id(),
            origin,
            project: project.map(String::from),
            undoes: None,
            confirm_within,
            place: None,
            batches: Vec::new(),
            saved: HashSet::new(),
            quota: Quota::default(),
        }
    }

    /// For the rollback of another run.
    pub fn undoing(origin: Arc<Origin>, project: Option<&str>, run: RunId) -> Self {
        let recorder = Self::new(origin, project, None);
        Self {
            id: RunId::of(format!("{} undoes {run}", recorder.id)),
            undoes: Some(run),
            ..recorder
        }
    }

    pub fn id(&self) -> RunId {
        self.id
    }

    /// Where the run is on record, if it has changed anything.
    pub fn place(&self) -> Option<&RunDirectory> {
        self.place.as_ref()
    }

    /// Puts a batch on record, with a copy of all that it replaces. It must not be carried out unless this succeeds.
    /// Gives the number of the batch.
    pub async fn before(
        &mut self,
        connection: &HostConnection,
        planned: Vec<PlannedEntry<'_>>,
    ) -> Result<usize, Failure> {
        let ops: Vec<&Op> = planned
            .iter()
            .flat_map(|it| &it.ops)
            .map(Cow::as_ref)
            .collect();
        let scan = Scan::ahead_of(connection, &ops);
        let (mut scan, (place, mut ops)) = tokio::try_join!(scan, self.opening(connection))?;
        let mut entries: Vec<_> = planned
            .into_iter()
            .map(|planned_entry| planned_entry.with_paths(&mut scan))
            .collect();
        let (saving, quota) = self.worth_saving(scan.replaced);
        let is_saved = |content| self.saved.contains(&content) || saving.contains_key(&content);
        for change in entries.iter_mut().flat_map(|entry| &mut entry.paths) {
            change.saved = change.before.content().is_some_and(is_saved);
        }
        ops.extend(saving.values().map(
            |ReplacedFile {
                 path,
                 content,
                 size,
             }| {
                write_private(
                    place.saved(*content),
                    Content::Copy {
                        from: path.clone(),
                        digest: *content,
                        size: *size,
                    },
                )
            },
        ));
        let (batch, record) = (Batch { entries }, place.batch(self.batches.len() + 1));
        ops.extend([Op::Barrier, record.write(&batch)]);
        self.batches
            .push(batch.entries.into_iter().map(Some).collect());
        ops.extend(self.undo_script(&place));
        if let Err(failure) = self.write(connection, &place, ops).await {
            self.batches.pop();
            // A full disk gets its room back.
            let mut waste: Vec<_> = saving
                .keys()
                .map(|content| Op::Remove {
                    path: place.saved(*content),
                })
                .collect();
            waste.extend(if self.place.is_none() {
                place.discard().into()
            } else {
                vec![record.remove()]
            });
            _ = connection.apply(waste).await;
            return Err(failure);
        }
        self.quota = quota;
        self.saved.extend(saving.into_keys());
        self.place = Some(place);
        Ok(self.batches.len() - 1)
    }

    /// One file for each content that the run has no copy of yet, as far as there is room.
    fn worth_saving(&self, replaced: Vec<ReplacedFile>) -> (IndexMap<Digest, ReplacedFile>, Quota) {
        let (mut saving, mut quota) = (IndexMap::new(), self.quota);
        for file in replaced {
            let is_new = !self.saved.contains(&file.content) && !saving.contains_key(&file.content);
            if is_new && quota.take(file.size) {
                saving.insert(file.content, file);
            }
        }
        (saving, quota)
    }

    /// With the first batch, the watchdog starts.
    async fn write(
        &self,
        connection: &HostConnection,
        place: &RunDirectory,
        ops: Vec<Op>,
    ) -> Result<(), Failure> {
        connection.apply(ops).await?;
        match self.confirm_within {
            Some(patience) if self.place.is_none() => {
                watchdog::arm(connection, place, patience).await
            }
            _ => Ok(()),
        }
    }

    /// The run's place, and what it takes to begin there.
    async fn opening(
        &self,
        connection: &HostConnection,
    ) -> Result<(RunDirectory, Vec<Op>), Failure> {
        if let Some(place) = &self.place {
            return Ok((place.clone(), Vec::new()));
        }
        let listing = connection
            .list(&storage::directory(connection), Reach::Tree)
            .await?;
        let latest = RunDirectory::among(connection, &listing).pop();
        let place = RunDirectory::new(
            connection,
            latest
                .as_ref()
                .map_or(1, |latest| latest.sequence.saturating_add(1)),
            self.id,
        );
        let permissions = Permissions {
            mode: Some(0o700),
            ..Permissions::default()
        };
        let mut ops = vec![Op::MakeDir {
            path: storage::directory(connection),
            permissions,
        }];
        // This run came by a fresh login, and the host must not undo another underneath it.
        if let Some(latest) = latest
            && self.undoes.is_none()
        {
            ops.push(Op::Remove {
                path: latest.unconfirmed(),
            });
        }
        ops.extend(storage::trim(connection, &listing, self.undoes).await);
        ops.push(place.begin().write(&self.begin()));
        Ok((place, ops))
    }

    fn begin(&self) -> Begin {
        let revision = if self.undoes.is_some() {
            None
        } else {
            tokio::task::block_in_place(|| self.origin.revision.as_ref())
        };
        Begin {
            started: Moment(self.origin.started),
            by: self.origin.by.clone(),
            command: if self.undoes.is_some() {
                "rollback"
            } else {
                self.origin.command
            }
            .into(),
            cause: self.origin.cause.map(String::from),
            project: self.project.clone(),
            commit: revision.map(|revision| revision.commit.clone()),
            modified: revision.is_some_and(|revision| revision.modified),
            undoes: self.undoes,
        }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.batches.iter().flatten().flatten()
    }

    fn undo_script(&self, place: &RunDirectory) -> Option<Op> {
        self.confirm_within
            .map(|_| watchdog::undo_script(place, &Undoing::of(self.entries())))
    }

    /// Only the first `begun` of a job's entries were begun. Also notes the content that was not known beforehand.
    pub async fn after(
        &mut self,
        connection: &HostConnection,
        open: OpenEntries,
        begun: usize,
    ) -> Result<(), Failure> {
        let Some(place) = self.place.clone() else {
            return Ok(());
        };
        let (begun, not_begun) = self.batches[open.batch][open.entries].split_at_mut(begun);
        not_begun.fill(None);
        let mut unknown = Vec::new();
        for change in begun
            .iter_mut()
            .flatten()
            .flat_map(|entry| &mut entry.paths)
        {
            // A change of permissions alone leaves the content open on purpose.
            if change.after.shape == (Shape::File { sha256: None })
                && change.before.shape != change.after.shape
            {
                unknown.push(change);
            }
        }
        if unknown.is_empty() && not_begun.is_empty() {
            return Ok(());
        }
        let probes = unknown
            .iter()
            .map(|change| Probe::Hash(change.path.clone()))
            .collect();
        for (change, digest) in unknown
            .into_iter()
            .zip(connection.host.probe(probes).await?)
        {
            if let Ok(Answer::Digest(digest)) = digest {
                change.after.shape = Shape::File {
                    sha256: Some(Sha256(digest)),
                };
            }
        }
        let entries = self.batches[open.batch].iter().flatten().cloned().collect();
        let mut ops = vec![place.batch(open.batch + 1).write(&Batch { entries })];
        ops.extend(self.undo_script(&place));
        connection.apply(ops).await
    }

    /// `failed` holds the ids of the resources that failed. A run that changed nothing after all leaves no trace.
    pub async fn close(
        &mut self,
        connection: &HostConnection,
        failed: Vec<String>,
    ) -> Result<(), Failure> {
        if self.entries().next().is_none()
            && let Some(place) = self.place.take()
        {
            return connection.apply(place.discard().into()).await;
        }
        let Some(place) = &self.place else {
            return Ok(());
        };
        connection
            .apply(vec![place.end().write(&End { failed })])
            .await
    }

    /// Calls the host's watchdog off.
    pub async fn confirm(&self, connection: &HostConnection) -> Result<(), Failure> {
        connection
            .apply(
                self.place
                    .iter()
                    .map(|place| Op::Remove {
                        path: place.unconfirmed(),
                    })
                    .collect(),
            )
            .await
    }
}

impl PlannedEntry<'_> {
    fn with_paths(self, scan: &mut Scan) -> Entry {
        let Self { mut entry, ops } = self;
        for (place, op) in ops.iter().enumerate() {
            match (scan.follow(op), op.path()) {
                (Some(mut changes), _) => {
                    if let (Some(change), Some(Op::Together(2))) =
                        (changes.last_mut(), ops[..place].last().map(Cow::as_ref))
                    {
                        change.joins_next = true;
                    }
                    entry.paths.extend(changes);
                }
                (None, Some(_)) => entry.lasting = Some(UNSEEN.into()),
                (None, None) => {}
            }
        }
        entry
    }
}

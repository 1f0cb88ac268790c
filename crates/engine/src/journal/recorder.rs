//! Writing one run into one host's journal.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indexmap::IndexMap;
use kst_host::{Answer, Content, Digest, Op, Permissions, Probe, Reach};
use kst_world::{Failure, HostConnection, write_private};
use time::OffsetDateTime;

use super::format::{Batch, Begin, End, Entry, Moment, RunId, Sha256, Shape, UNSEEN};
use super::room::Room;
use super::shelf::{self, Place};
use super::survey::{Doomed, Survey};
use super::{Undoing, watchdog};

/// The commit that the states come from.
pub struct Revision {
    pub commit: String,
    pub modified: bool,
}

type FindRevision = Box<dyn FnOnce() -> Option<Revision> + Send>;

/// Who makes a run, and from what.
pub struct Origin {
    pub by: String,
    pub command: &'static str,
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
pub struct Deed {
    pub entry: Entry,
    pub ops: Vec<Op>,
}

pub struct Recorder {
    origin: Arc<Origin>,
    id: RunId,
    project: Option<String>,
    undoes: Option<RunId>,
    /// How long the host waits for a confirmation before it undoes the run.
    confirm_within: Option<Duration>,
    /// None until something is about to change.
    place: Option<Place>,
    batches: usize,
    /// Of all batches.
    entries: Vec<Entry>,
    /// Where the last batch begins among the entries.
    last_batch: usize,
    saved: HashSet<Digest>,
    room: Room,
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
            batches: 0,
            entries: Vec::new(),
            last_batch: 0,
            saved: HashSet::new(),
            room: Room::default(),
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
    pub fn place(&self) -> Option<&Place> {
        self.place.as_ref()
    }

    /// Puts a batch on record, with a copy of all that it replaces. It must not be carried out unless this succeeds.
    pub async fn before(
        &mut self,
        connection: &HostConnection,
        deeds: Vec<Deed>,
    ) -> Result<(), Failure> {
        let survey = Survey::ahead_of(connection, deeds.iter().flat_map(|deed| &deed.ops));
        let (mut survey, (place, mut ops)) = tokio::try_join!(survey, self.opening(connection))?;
        let mut entries: Vec<_> = deeds
            .into_iter()
            .map(|deed| deed.with_paths(&mut survey))
            .collect();
        let (saving, room) = self.worth_saving(survey.doomed);
        let is_saved = |content| self.saved.contains(&content) || saving.contains_key(&content);
        for change in entries.iter_mut().flat_map(|entry| &mut entry.paths) {
            change.saved = change.before.content().is_some_and(is_saved);
        }
        ops.extend(saving.values().map(
            |Doomed {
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
        let (batch, record) = (Batch { entries }, place.batch(self.batches + 1));
        ops.extend([Op::Barrier, record.write(&batch)]);
        let earlier = self.entries.len();
        self.entries.extend(batch.entries);
        ops.extend(self.undo_script(&place));
        if let Err(failure) = self.write(connection, &place, ops).await {
            self.entries.truncate(earlier);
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
        self.room = room;
        self.saved.extend(saving.into_keys());
        (self.place, self.batches, self.last_batch) = (Some(place), self.batches + 1, earlier);
        Ok(())
    }

    /// One file for each content that the run has no copy of yet, as far as there is room.
    fn worth_saving(&self, doomed: Vec<Doomed>) -> (IndexMap<Digest, Doomed>, Room) {
        let (mut saving, mut room) = (IndexMap::new(), self.room);
        for file in doomed {
            let is_new = !self.saved.contains(&file.content) && !saving.contains_key(&file.content);
            if is_new && room.take(file.size) {
                saving.insert(file.content, file);
            }
        }
        (saving, room)
    }

    /// With the first batch, the watchdog starts.
    async fn write(
        &self,
        connection: &HostConnection,
        place: &Place,
        ops: Vec<Op>,
    ) -> Result<(), Failure> {
        connection.apply(ops).await?;
        match self.confirm_within.filter(|_| self.place.is_none()) {
            Some(patience) => watchdog::arm(connection, place, patience).await,
            None => Ok(()),
        }
    }

    /// The run's place, and what it takes to begin there.
    async fn opening(&self, connection: &HostConnection) -> Result<(Place, Vec<Op>), Failure> {
        if let Some(place) = &self.place {
            return Ok((place.clone(), Vec::new()));
        }
        let listing = connection
            .list(&shelf::directory(connection), Reach::Tree)
            .await?;
        let latest = Place::among(connection, &listing).pop();
        let place = Place::new(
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
            path: shelf::directory(connection),
            permissions,
        }];
        // This run came by a fresh login, and the host must not undo another underneath it.
        ops.extend(
            latest
                .filter(|_| self.undoes.is_none())
                .map(|latest| Op::Remove {
                    path: latest.unconfirmed(),
                }),
        );
        ops.extend(shelf::trim(connection, &listing, self.undoes).await);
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
            project: self.project.clone(),
            commit: revision.map(|revision| revision.commit.clone()),
            modified: revision.is_some_and(|revision| revision.modified),
            undoes: self.undoes,
        }
    }

    fn undo_script(&self, place: &Place) -> Option<Op> {
        self.confirm_within
            .map(|_| watchdog::undo_script(place, &Undoing::of(&self.entries)))
    }

    /// Only so many entries of the last batch were begun. Also notes the content that was not known beforehand.
    pub async fn after(
        &mut self,
        connection: &HostConnection,
        begun: usize,
    ) -> Result<(), Failure> {
        let Some(place) = self.place.clone() else {
            return Ok(());
        };
        let was_cut = self.last_batch + begun < self.entries.len();
        self.entries.truncate(self.last_batch + begun);
        let batch = self.entries.get_mut(self.last_batch..).unwrap_or_default();
        // A change of permissions alone leaves the content open on purpose.
        let unknown = batch
            .iter_mut()
            .flat_map(|entry| &mut entry.paths)
            .filter(|change| {
                change.after.shape == Shape::File { sha256: None }
                    && change.before.shape != change.after.shape
            });
        let unknown: Vec<_> = unknown.collect();
        if unknown.is_empty() && !was_cut {
            return Ok(());
        }
        let digests = connection
            .host
            .probe(
                unknown
                    .iter()
                    .map(|change| Probe::Hash(change.path.clone()))
                    .collect(),
            )
            .await?;
        for (change, digest) in unknown.into_iter().zip(digests) {
            if let Ok(Answer::Digest(digest)) = digest {
                change.after.shape = Shape::File {
                    sha256: Some(Sha256(digest)),
                };
            }
        }
        let amended = place.batch(self.batches).write(&Batch {
            entries: batch.to_vec(),
        });
        connection
            .apply(
                [amended]
                    .into_iter()
                    .chain(self.undo_script(&place))
                    .collect(),
            )
            .await
    }

    /// `failed` holds the ids of the resources that failed. A run that changed nothing after all leaves no trace.
    pub async fn close(
        &mut self,
        connection: &HostConnection,
        failed: Vec<String>,
    ) -> Result<(), Failure> {
        if let Some(place) = self.place.take_if(|_| self.entries.is_empty()) {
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

impl Deed {
    fn with_paths(self, survey: &mut Survey) -> Entry {
        let Self { mut entry, ops } = self;
        for (place, op) in ops.iter().enumerate() {
            match (survey.follow(op), op.path()) {
                (Some(mut changes), _) => {
                    if let (Some(change), Some(Op::Together(2))) =
                        (changes.last_mut(), ops[..place].last())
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

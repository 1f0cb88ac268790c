//! Where the runs lie on a host: reading them, and keeping their number and size in bounds.

use std::collections::HashMap;

use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::{Digest, Listed, Op, Reach};
use kst_world::{Failure, HostConnection, Record};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::format::{Batch, Begin, End, Entry, RunId, Undone};

pub(crate) const MOST_RUNS: usize = 100;
/// Of the runs before the one that is being recorded.
const MOST_BYTES: u64 = 512 << 20;
const BATCH: &str = "batch-";

pub(super) fn directory(connection: &HostConnection) -> AbsPath {
    connection.state_dir.join("journal")
}

/// The directory of one run.
#[derive(Debug, Clone)]
pub struct RunDirectory {
    /// Counts the runs of one host, whatever the controllers' clocks say.
    pub(super) sequence: u64,
    pub id: RunId,
    pub(super) directory: AbsPath,
}

impl RunDirectory {
    pub(super) fn new(connection: &HostConnection, sequence: u64, id: RunId) -> Self {
        Self {
            sequence,
            id,
            directory: directory(connection).join(format!("{sequence:06}-{id}")),
        }
    }

    fn at(directory: &AbsPath) -> Option<Self> {
        let (sequence, id) = directory.as_path().file_name()?.to_str()?.split_once('-')?;
        Some(Self {
            sequence: sequence.parse().ok()?,
            id: id.parse().ok()?,
            directory: directory.clone(),
        })
    }

    fn record<T: Serialize + DeserializeOwned>(&self, name: &str) -> Record<T> {
        Record::at(self.directory.join(format!("{name}.json")))
    }

    pub(super) fn begin(&self) -> Record<Begin> {
        self.record("begin")
    }

    pub(super) fn batch(&self, number: usize) -> Record<Batch> {
        self.record(&format!("{BATCH}{number:06}"))
    }

    pub(super) fn end(&self) -> Record<End> {
        self.record("end")
    }

    pub(super) fn undone(&self) -> Record<Undone> {
        self.record("undone")
    }

    pub(super) fn saved(&self, content: Digest) -> AbsPath {
        self.directory.join(format!("saved/{content}"))
    }

    /// While this file exists, the host's watchdog is going to undo the run.
    pub(super) fn unconfirmed(&self) -> AbsPath {
        self.directory.join("unconfirmed")
    }

    /// The runs of a host, oldest first.
    pub async fn all(connection: &HostConnection) -> Result<Vec<Self>, Failure> {
        Ok(Self::among(
            connection,
            &connection
                .list(&directory(connection), Reach::Children)
                .await?,
        ))
    }

    pub(super) fn among(connection: &HostConnection, listing: &[Listed]) -> Vec<Self> {
        let journal = Some(directory(connection));
        let children = listing
            .iter()
            .filter(|listed| listed.path.parent() == journal);
        let mut places: Vec<_> = children
            .filter_map(|listed| Self::at(&listed.path))
            .collect();
        places.sort_by_key(|place| place.sequence);
        places
    }

    /// A run is gone once its first record is, however much of the rest is left.
    pub(super) fn discard(&self) -> [Op; 2] {
        [
            self.begin().remove(),
            Op::RemoveTree {
                path: self.directory.clone(),
            },
        ]
    }

    /// None for what a run left that was killed before it had begun, or while it was being discarded.
    pub async fn read(&self, connection: &HostConnection) -> Result<Option<RecordedRun>, Failure> {
        let (begin, end, undone, listing) = tokio::join!(
            self.begin().fetch_one(connection),
            self.end().fetch_one(connection),
            self.undone().fetch_one(connection),
            connection.list(&self.directory, Reach::Children)
        );
        let Some(begin) = begin? else { return Ok(None) };
        let is_batch = |listed: &&Listed| {
            listed
                .path
                .below(&self.directory)
                .is_some_and(|name| name.to_string_lossy().starts_with(BATCH))
        };
        let records: Vec<_> = (1..=listing?.iter().filter(is_batch).count())
            .map(|number| self.batch(number))
            .collect();
        let mut entries = Vec::new();
        for (record, batch) in records
            .iter()
            .zip(Record::fetch_sound(&records, connection).await?)
        {
            entries.extend(batch?.ok_or_else(|| record.damaged())?.entries);
        }
        let end = end?;
        let ending = match (undone?, &end) {
            (Some(Undone { by: Some(by) }), _) => Ending::RolledBack(by),
            (Some(Undone { by: None }), _) => Ending::Unconfirmed,
            (None, Some(End { failed })) if failed.is_empty() => Ending::Done,
            (None, Some(_)) => Ending::Failed,
            (None, None) => Ending::CutOff,
        };
        let failed = end.map(|end| end.failed).unwrap_or_default();
        Ok(Some(RecordedRun {
            place: self.clone(),
            begin,
            entries,
            ending,
            failed,
        }))
    }

    /// Notes that `by` has undone this run.
    pub fn mark_undone(&self, by: RunId) -> Op {
        self.undone().write(&Undone { by: Some(by) })
    }

    /// Notes that the rollback of this run has been undone in turn.
    pub fn mark_redone(&self) -> Op {
        self.undone().remove()
    }
}

pub struct RecordedRun {
    pub place: RunDirectory,
    pub begin: Begin,
    pub entries: Vec<Entry>,
    pub ending: Ending,
    /// The ids of the resources that failed.
    pub failed: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Done,
    Failed,
    /// It was killed or interrupted, or is still going on. Its last changes may not have been made.
    CutOff,
    RolledBack(RunId),
    /// No login confirmed it, so the host undid it.
    Unconfirmed,
}

impl Ending {
    pub fn is_undone(self) -> bool {
        matches!(self, Self::RolledBack(_) | Self::Unconfirmed)
    }
}

/// What makes room for one more run. `listing` is the whole journal; the run `spared` stays, and so does the latest.
pub(super) async fn trim(
    connection: &HostConnection,
    listing: &[Listed],
    spared: Option<RunId>,
) -> Vec<Op> {
    let (journal, mut sizes) = (directory(connection), HashMap::<_, u64>::new());
    for listed in listing {
        if let Some(run) = listed
            .path
            .below(&journal)
            .and_then(|rest| rest.components().next())
        {
            let size = sizes.entry(journal.join(run)).or_default();
            *size = size.saturating_add(listed.stat.size);
        }
    }
    let (mut surplus, mut bytes) = (Vec::new(), 0_u64);
    for (newer, place) in RunDirectory::among(connection, listing)
        .into_iter()
        .rev()
        .enumerate()
    {
        bytes = bytes.saturating_add(sizes.get(&place.directory).copied().unwrap_or_default());
        if newer > 0 && (newer + 1 >= MOST_RUNS || bytes > MOST_BYTES) && Some(place.id) != spared {
            surplus.push(place);
        }
    }
    // What a newer kst wrote is that one's to discard.
    let is_ours = async |place: &RunDirectory| {
        Record::fetch(&[place.begin()], connection)
            .await
            .is_ok_and(|found| found.iter().all(Result::is_ok))
    };
    let ours = join_all(surplus.iter().map(is_ours).collect::<Vec<_>>()).await;
    surplus
        .iter()
        .zip(ours)
        .filter(|(_, ours)| *ours)
        .flat_map(|(place, _)| place.discard())
        .collect()
}

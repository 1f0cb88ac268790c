//! The questions about files that a host answers by itself.

use std::sync::Arc;

use kst_core::{AbsPath, limits};
use kst_host::{Answer, Digest, Entry, ErrorKind, Listed, MOUNT_TABLE, Mounts, Probe, Reach};

use super::{Fetched, HostConnection, Observation, Touched};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct StatOf(pub AbsPath);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct DigestOf(pub AbsPath);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct BytesOf(pub AbsPath);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ListingOf(pub AbsPath, pub Reach);

impl Observation for StatOf {
    type Output = Vec<Entry>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<Entry>> {
        let probes = batch
            .iter()
            .map(|Self(path)| Probe::Stat(path.clone()))
            .collect();
        connection
            .probe(probes, |answer| {
                if let Answer::Entries(entries) = answer {
                    Some(entries)
                } else {
                    None
                }
            })
            .await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }
}

impl Observation for DigestOf {
    type Output = Digest;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Digest> {
        let probes = batch
            .iter()
            .map(|Self(path)| Probe::Hash(path.clone()))
            .collect();
        connection.digests(probes).await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }
}

impl Observation for BytesOf {
    type Output = Arc<[u8]>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Arc<[u8]>> {
        let limit = limits::STRING_BYTES as u64;
        let probes = batch
            .iter()
            .map(|Self(path)| Probe::Read {
                path: path.clone(),
                limit,
            })
            .collect();
        connection
            .probe(probes, |answer| {
                if let Answer::Bytes(bytes) = answer {
                    Some(bytes.into())
                } else {
                    None
                }
            })
            .await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }
}

impl Observation for ListingOf {
    type Output = Vec<Listed>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<Listed>> {
        let probes = batch
            .iter()
            .map(|Self(path, reach)| Probe::Walk {
                path: path.clone(),
                reach: *reach,
            })
            .collect();
        connection
            .probe(probes, |answer| {
                if let Answer::Listing(listing) = answer {
                    Some(listing)
                } else {
                    None
                }
            })
            .await
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.within(&self.0)
    }
}

/// What a task that mounts or unmounts touches.
pub const MOUNTS: &str = "mounts";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct MountTable;

impl Observation for MountTable {
    type Output = Mounts;

    async fn fetch(_: &[Self], connection: &HostConnection) -> Fetched<Mounts> {
        let probe = Probe::Read {
            path: AbsPath::fixed(MOUNT_TABLE),
            limit: limits::STRING_BYTES as u64,
        };
        Ok(vec![
            match connection.host.probe(vec![probe]).await?.pop() {
                Some(Ok(Answer::Bytes(table))) => Ok(Mounts::parse(&table)),
                Some(Err(error)) if error.kind != ErrorKind::NotFound => Err(error.into()),
                _ => Ok(Mounts::default()),
            },
        ])
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(MOUNTS)
    }
}

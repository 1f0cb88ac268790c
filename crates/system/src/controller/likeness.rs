//! The digest of a host's file that probably equals something which the controller has read.

use futures_util::future::try_join_all;
use kst_core::AbsPath;
use kst_host::{Digest, Fingerprint, Probe};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::notes::SMALLEST_NOTED;
use super::{SourceFile, fingerprints};

/// Up to this many large files each end a call, and so get a thread of their own on the host.
const MOST_SIDE_BY_SIDE: usize = 16;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Original {
    Source(SourceFile),
    Checksum(Digest),
}

/// The original has no bearing on the answer, only on how long it takes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DigestOfCopy {
    pub path: AbsPath,
    pub original: Original,
}

impl Observation for DigestOfCopy {
    type Output = Digest;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Digest> {
        let probe = |(copy, likely): (&Self, Option<Fingerprint>)| match likely {
            Some(likely) => Probe::Recognise {
                path: copy.path.clone(),
                likely: Box::new(likely),
            },
            None => Probe::Hash(copy.path.clone()),
        };
        let probes: Vec<_> = batch
            .iter()
            .zip(fingerprints_of(batch, connection).await?)
            .map(probe)
            .collect();
        let is_large = |probe: &Probe| matches!(probe, Probe::Recognise { .. });
        let is_few = probes.iter().filter(|probe| is_large(probe)).count() <= MOST_SIDE_BY_SIDE;
        let calls = probes.chunk_by(|one, _| !(is_few && is_large(one)));
        let answers = try_join_all(
            calls
                .map(|probes| connection.digests(probes.to_vec()))
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(answers.into_iter().flatten().collect())
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.path)
    }
}

async fn fingerprints_of(
    batch: &[DigestOfCopy],
    connection: &HostConnection,
) -> Result<Vec<Option<Fingerprint>>, Failure> {
    let source = |copy: &DigestOfCopy| {
        if let Original::Source(file) = &copy.original {
            Some(file.clone())
        } else {
            None
        }
    };
    let mut sources = SourceFile::fetch(
        &batch.iter().filter_map(source).collect::<Vec<_>>(),
        connection,
    )
    .await?
    .into_iter();
    let digest = |copy: &DigestOfCopy| match copy.original {
        Original::Source(_) => sources
            .next()?
            .ok()
            .filter(|content| content.size() >= SMALLEST_NOTED)?
            .digest(),
        Original::Checksum(digest) => Some(digest),
    };
    Ok(batch
        .iter()
        .map(digest)
        .map(|digest| fingerprints::recall(digest?))
        .collect())
}

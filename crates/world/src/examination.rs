//! Asking for a file's entry and its digest with one probe, which halves the host's look-ups and answers.

use kst_core::AbsPath;
use kst_host::{Answer, Probe};

use super::cache::{Answers, Cache, Slot};
use super::probes::{DigestOf, StatOf};
use super::{Failure, HostConnection, Needs};

pub(super) struct Examination(Vec<AbsPath>);

impl Examination {
    /// Takes over the files of which both are needed.
    pub fn take_from(needs: &mut Needs) -> Self {
        let mut digests = needs
            .of::<DigestOf>()
            .map(std::mem::take)
            .unwrap_or_default();
        let mut paths = Vec::new();
        if !digests.is_empty()
            && let Some(entries) = needs.of::<StatOf>()
        {
            entries.retain(
                |StatOf(path)| match digests.swap_take(&DigestOf(path.clone())) {
                    Some(DigestOf(path)) => {
                        paths.push(path);
                        false
                    }
                    None => true,
                },
            );
        }
        digests.into_iter().for_each(|digest| needs.add(digest));
        Self(paths)
    }

    /// A digest that could not be had stays open: asked for by itself, it gets its failure.
    pub async fn fetch(self, connection: &HostConnection) -> Result<Answers, Failure> {
        let probes = self.0.iter().cloned().map(Probe::Examine).collect();
        let unpack = |answer| {
            if let Answer::Examined(entries, digest) = answer {
                Some((entries, digest))
            } else {
                None
            }
        };
        let answers = connection.probe(probes, unpack).await?;
        Ok(Box::new(|cache: &mut Cache| {
            let mut digests = Vec::with_capacity(answers.len());
            cache.learn(self.0.into_iter().zip(answers).map(|(path, answer)| {
                let digest = answer.as_ref().ok().and_then(|(_, digest)| *digest);
                digests
                    .extend(digest.map(|digest| (DigestOf(path.clone()), Slot::from(Ok(digest)))));
                (StatOf(path), answer.map(|(entries, _)| entries).into())
            }));
            cache.learn(digests);
        }))
    }
}

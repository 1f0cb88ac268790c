//! Putting answers together, and holding them to what was asked.

use std::sync::Arc;

use kst_agent::convention::MOST_LINKS;
use kst_agent::wire::{Response, Task};
use kst_core::limits;

use super::multiplexer::{Call, Multiplexer};
use crate::{Answer, Entry, ErrorKind, HostError, LinkError, Listed, Probe, Reply};

pub async fn ask(
    link: &Arc<Multiplexer>,
    probes: &[Probe],
) -> Result<Vec<Result<Answer, HostError>>, LinkError> {
    let mut call = match link.open(Task::Probe(probes.to_vec()))? {
        Ok(call) => call,
        Err(error) => return Ok(vec![Err(error); probes.len()]),
    };
    let mut answers = Vec::with_capacity(probes.len());
    for probe in probes {
        answers.push(answer(&mut call, probe).await?);
    }
    call.finish(answers)
}

async fn answer(call: &mut Call, probe: &Probe) -> Reply<Answer> {
    let (mut bytes, mut listing, mut listing_bytes) = (Vec::new(), Vec::new(), 0usize);
    loop {
        let answer = match (probe, call.receive().await?) {
            (_, Response::Failed(error)) => return Ok(Err(error)),
            (Probe::Stat(_), Response::Answer(Answer::Entries(entries))) if is_chain(&entries) => {
                Answer::Entries(entries)
            }
            (Probe::Examine(_), Response::Answer(Answer::Examined(entries, digest)))
                if is_chain(&entries) =>
            {
                Answer::Examined(entries, digest)
            }
            (Probe::Hash(_), Response::Answer(digest @ Answer::Digest(_))) => digest,
            (Probe::Read { limit, .. }, Response::Data(chunk))
                if (bytes.len() + chunk.len()) as u64 <= *limit =>
            {
                bytes.extend(chunk);
                continue;
            }
            (Probe::Read { .. }, Response::Answer(Answer::Bytes(_))) => Answer::Bytes(bytes),
            (Probe::Walk { path, .. }, Response::Listed(listed))
                if listed.path.starts_with(path) =>
            {
                listing_bytes = listing_bytes.saturating_add(weight(&listed));
                if listing_bytes <= limits::STRING_BYTES {
                    listing.push(listed);
                }
                continue;
            }
            (Probe::Walk { path, .. }, Response::Answer(Answer::Listing(_))) => {
                if listing_bytes > limits::STRING_BYTES {
                    return Ok(Err(HostError::cannot(
                        ErrorKind::TooLarge,
                        "list",
                        path,
                        "it has too many entries",
                    )));
                }
                listing.sort_unstable_by(|one, other| one.path.cmp(&other.path));
                Answer::Listing(listing)
            }
            _ => return Err(call.protocol_error()),
        };
        return Ok(Ok(answer));
    }
}

fn is_chain(entries: &[Entry]) -> bool {
    (1..=MOST_LINKS).contains(&entries.len())
}

fn weight(listed: &Listed) -> usize {
    size_of::<Listed>()
        + listed.path.as_bytes().len()
        + listed.stat.link_target().map_or(0, str::len)
}

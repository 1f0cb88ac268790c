//! Putting the answers about keys together.

use std::sync::Arc;

use kst_agent::wire::{Response, Task};
use kst_core::limits;

use super::multiplexer::Multiplexer;
use crate::{KeyRequest, Replies};

/// A handle may be longer than its key.
const LONGEST_ANSWER: usize = 2 * limits::STRING_BYTES;

pub async fn ask(link: &Arc<Multiplexer>, requests: &[KeyRequest]) -> Replies<Vec<u8>> {
    let mut call = match link.open(Task::Keys(requests.to_vec()))? {
        Ok(call) => call,
        Err(error) => return Ok(vec![Err(error); requests.len()]),
    };
    let (mut answers, mut bytes) = (Vec::new(), Vec::new());
    while answers.len() < requests.len() {
        match call.receive().await? {
            Response::Data(chunk) if bytes.len() < LONGEST_ANSWER => bytes.extend(chunk),
            Response::End => answers.push(Ok(std::mem::take(&mut bytes))),
            Response::Failed(error) if bytes.is_empty() => answers.push(Err(error)),
            _ => return Err(call.protocol_error()),
        }
    }
    call.finish(answers)
}

//! The agent's protocol. Pure: bytes in, messages out.
//!
//! A frame is a little-endian `u32` length and a postcard body. Frames belong to numbered calls, which run side by
//! side. Each direction of a call has a window, so that neither end buffers without bound and no call blocks another.
//! Both ends come from one build, so there is no version to negotiate.

use kst_base::{AbsPath, Facts};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{
    Account, Answer, Channel, Command, Digest, HostError, KeyRequest, Listed, Op, Probe, Stopped,
    Watched,
};

/// The longest frame: room for a full batch of probes, or for the longest command line that Linux takes.
pub const FRAME_BYTES: usize = 5 << 20;
/// Room for the answer about one file.
const USUAL_FRAME_BYTES: usize = 160;
/// The most data that one frame carries.
pub const CHUNK_BYTES: usize = 64 << 10;
/// The most probes in one call.
pub const PROBES_PER_CALL: usize = 1024;
/// The [`cost`] that may be under way in one direction of one call.
pub const WINDOW: u32 = 2 << 20;
/// A peer that is silent for this many heartbeats is gone.
pub const MISSED_HEARTBEATS: u32 = 6;

pub type CallId = u64;

/// The call that the host opens by itself: it greets, and then answers [`Task::Facts`] unasked.
pub const FIRST_CALL: CallId = 0;

#[derive(Serialize, Deserialize)]
pub enum Frame<M> {
    Heartbeat,
    Message(CallId, M),
    /// The receiver has dealt with this much [`cost`].
    Credit(CallId, u32),
    /// The controller has lost interest.
    Cancel(CallId),
}

/// From the controller. The first message of a call is an [`Request::Open`].
#[derive(Serialize, Deserialize)]
pub enum Request {
    Open(Task),
    /// A write with [`Source::Sent`] is followed by its data and an `End`.
    Op(Box<Op<Source>>),
    Data(#[serde(with = "serde_bytes")] Vec<u8>),
    End,
    /// The controller cannot supply the current operation, which is to fail with this error.
    Abandon(HostError),
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Facts,
    Lock {
        state_dir: AbsPath,
        holder: String,
    },
    Probe(Vec<Probe>),
    /// Each is answered by data and an `End`, or by `Failed`.
    Keys(Vec<KeyRequest>),
    /// Followed by operations and an `End`.
    Apply,
    /// Followed by the standard input and an `End`.
    Run(Command),
    /// Followed by data, and an `End` that closes this direction.
    Connect {
        name: String,
        port: u16,
    },
    /// Answers HTTP requests for these paths with these texts, from `Ready` until it is cancelled.
    Serve {
        port: u16,
        pages: Vec<(String, String)>,
    },
    /// Followed by the encoding of a list of [`Watched`] as data, and an `End`. Answers with `Ready`, and then with `Changed` until
    /// it is cancelled.
    Watch,
    /// Gives up all locks.
    Unlock,
}

/// Where the content of a write comes from.
#[derive(Serialize, Deserialize)]
pub enum Source {
    Sent(Option<Digest>),
    /// Sent, with handles in place of keys.
    Masked,
    Copy {
        from: AbsPath,
        digest: Digest,
    },
}

/// From the host.
#[derive(Serialize, Deserialize)]
pub enum Response {
    /// The first frame of a connection.
    Greeting(Account),
    Facts(Box<Facts>),
    /// Part of a file, ahead of its `Answer`, or of a stream.
    Data(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Part of a listing, ahead of its `Answer`.
    Listed(Listed),
    Answer(Answer),
    Output(Channel, #[serde(with = "serde_bytes")] Vec<u8>),
    Exited(i32),
    Stopped(Stopped),
    /// The lock is taken, the operations are on disk, or the stream is open.
    Ready,
    /// Of the current probe, or else of the call.
    Failed(HostError),
    /// The stream's peer sends no more.
    End,
    /// These may have changed, by their places in the list.
    Changed(Vec<u32>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Malformed {
    TooLong,
    Garbled,
}

/// What a frame of this length takes from its window. Small frames cost extra, for the memory that queueing takes.
pub fn cost(frame_bytes: usize) -> u32 {
    u32::try_from(frame_bytes.saturating_add(64))
        .unwrap_or(u32::MAX)
        .min(WINDOW / 2)
}

/// Gathers the cost of handled frames until it is worth a [`Frame::Credit`].
#[derive(Default)]
pub struct PendingCredit(u32);

impl PendingCredit {
    pub fn add(&mut self, cost: u32) -> Option<u32> {
        self.0 = self.0.saturating_add(cost);
        (self.0 >= WINDOW / 4).then(|| std::mem::take(&mut self.0))
    }
}

pub fn encode_watched(watched: &[Watched]) -> Vec<u8> {
    postcard::to_stdvec(watched).unwrap_or_default()
}

pub fn decode_watched(bytes: &[u8]) -> Option<Vec<Watched>> {
    postcard::from_bytes(bytes).ok()
}

pub fn encode<M: Serialize>(frame: &Frame<M>) -> Result<Vec<u8>, Malformed> {
    let mut bytes = Vec::with_capacity(USUAL_FRAME_BYTES);
    bytes.extend([0; 4]);
    let mut bytes = postcard::to_extend(frame, bytes).map_err(|_| Malformed::Garbled)?;
    match bytes.split_first_chunk_mut() {
        Some((header, body)) if body.len() <= FRAME_BYTES => {
            *header = (body.len() as u32).to_le_bytes()
        }
        _ => return Err(Malformed::TooLong),
    }
    Ok(bytes)
}

/// The frame at the start of `bytes` and its length, or `None` if more bytes are needed.
pub fn decode<M: DeserializeOwned>(bytes: &[u8]) -> Result<Option<(Frame<M>, usize)>, Malformed> {
    let Some((header, rest)) = bytes.split_first_chunk() else {
        return Ok(None);
    };
    let length = u32::from_le_bytes(*header) as usize;
    if length > FRAME_BYTES {
        return Err(Malformed::TooLong);
    }
    match rest.get(..length).map(postcard::take_from_bytes) {
        None => Ok(None),
        Some(Ok((frame, []))) => Ok(Some((frame, header.len() + length))),
        Some(_) => Err(Malformed::Garbled),
    }
}

//! Frames on their way to the controller.

use std::io::Write;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use kst_base::locked;

use crate::wire::{self, Frame, Response};

/// Senders wait while this much is unwritten.
const BACKLOG_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    due: Condvar,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    bytes: Vec<u8>,
    due: bool,
    closed: bool,
}

impl Outbox {
    /// Small frames stay here until [`Outbox::flush`], so that many answers travel in one packet.
    pub fn put(&self, frame: &[u8]) {
        let full = |state: &mut State| state.bytes.len() >= BACKLOG_BYTES && !state.closed;
        let mut state = self
            .drained
            .wait_while(locked(&self.state), full)
            .unwrap_or_else(PoisonError::into_inner);
        if !state.closed {
            state.bytes.extend_from_slice(frame);
        }
        if state.bytes.len() >= wire::CHUNK_BYTES / 2 && !state.due {
            state.due = true;
            self.due.notify_one();
        }
    }

    pub fn flush(&self) {
        let mut state = locked(&self.state);
        if !state.bytes.is_empty() {
            state.due = true;
            self.due.notify_one();
        }
    }

    pub fn send(&self, frame: &Frame<Response>) {
        self.put(&wire::encode(frame).unwrap_or_default());
        self.flush();
    }

    pub fn close(&self) {
        locked(&self.state).closed = true;
        self.due.notify_all();
        self.drained.notify_all();
    }

    /// Writes frames, or a heartbeat when there are none, until either side closes.
    pub fn deliver(&self, mut output: impl Write, heartbeat: Duration) {
        let mut bytes = Vec::new();
        loop {
            let idle = |state: &mut State| !state.due && !state.closed;
            let waited = self
                .due
                .wait_timeout_while(locked(&self.state), heartbeat, idle);
            let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.closed {
                return;
            }
            state.due = false;
            bytes.clear();
            std::mem::swap(&mut bytes, &mut state.bytes);
            drop(state);
            self.drained.notify_all();
            if bytes.is_empty() {
                bytes.extend(wire::encode(&Frame::<Response>::Heartbeat).unwrap_or_default());
            }
            if output.write_all(&bytes).is_err() {
                return self.close();
            }
        }
    }
}

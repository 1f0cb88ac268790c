//! Gathers a command's output, keeping its end.

use std::collections::VecDeque;

use super::{Channel, Output, OutputSink};

const KEPT_BYTES: usize = 16 << 20;

pub struct Capture<'a> {
    live: Option<OutputSink<'a>>,
    stdout: VecDeque<u8>,
    stderr: VecDeque<u8>,
    truncated: bool,
}

impl<'a> Capture<'a> {
    pub fn new(live: Option<OutputSink<'a>>) -> Self {
        Self {
            live,
            stdout: VecDeque::new(),
            stderr: VecDeque::new(),
            truncated: false,
        }
    }

    pub fn add(&mut self, channel: Channel, bytes: &[u8]) {
        if let Some(live) = self.live {
            live(channel, bytes);
        }
        let kept = match channel {
            Channel::Stdout => &mut self.stdout,
            Channel::Stderr => &mut self.stderr,
        };
        let excess = (kept.len() + bytes.len()).saturating_sub(KEPT_BYTES);
        kept.drain(..excess.min(kept.len()));
        kept.extend(bytes);
        self.truncated |= excess > 0 && channel == Channel::Stdout;
    }

    pub fn finish(self, code: i32) -> Output {
        Output {
            code,
            stdout: self.stdout.into(),
            stderr: self.stderr.into(),
            truncated: self.truncated,
        }
    }
}

//! A running command's output, cut into lines that are safe to show.

use std::sync::Mutex;

use kst_core::locked;
use kst_host::Channel;

use super::redact::Scrubber;

/// Output without a line break is shown in pieces of this size.
const LONGEST_LINE: usize = 16 * 1024;

pub struct Lines<'a> {
    scrubber: &'a Scrubber,
    show: &'a (dyn Fn(&str) + Sync),
    channels: [Mutex<Unfinished>; 2],
}

#[derive(Default)]
struct Unfinished {
    line: Vec<u8>,
    in_private_key: bool,
}

impl<'a> Lines<'a> {
    pub fn new(scrubber: &'a Scrubber, show: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            scrubber,
            show,
            channels: Default::default(),
        }
    }

    pub fn feed(&self, channel: Channel, bytes: &[u8]) {
        let mut unfinished = locked(&self.channels[usize::from(channel == Channel::Stderr)]);
        for &byte in bytes {
            if matches!(byte, b'\n' | b'\r') || unfinished.line.len() == LONGEST_LINE {
                self.end_line(&mut unfinished);
            }
            if !matches!(byte, b'\n' | b'\r') {
                unfinished.line.push(byte);
            }
        }
    }

    fn end_line(&self, unfinished: &mut Unfinished) {
        let bytes = std::mem::take(&mut unfinished.line);
        let line = String::from_utf8_lossy(&bytes);
        if !line.is_empty() && !unfinished.in_private_key {
            (self.show)(&self.scrubber.scrub(&line));
        }
        if kst_data::holds_key_armor(&bytes) {
            unfinished.in_private_key = line.contains("BEGIN") && !line.contains("-----END");
        }
    }
}

impl Drop for Lines<'_> {
    fn drop(&mut self) {
        [Channel::Stdout, Channel::Stderr]
            .into_iter()
            .for_each(|channel| self.feed(channel, b"\n"));
    }
}

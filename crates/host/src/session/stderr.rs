//! What ssh, sudo and the login shell write to standard error, and the one line of it that explains a failure.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use kst_core::locked;
use tokio::io::{AsyncReadExt, DuplexStream};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::transport::Reader;

/// What sudo is told to prompt with.
pub const SUDO_PROMPT: &str = "[kst-sudo-prompt-5f1c]";

/// Marks, in the stream itself, where the noise of logging in ends.
pub const LOGGED_IN: &str = "[kst-logged-in-5f1c]";

/// How long a process that is ending anyway is waited for.
pub const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

const KEPT_BYTES: usize = 8 << 10;
const LONGEST_REASON: usize = 500;

/// How lines start that only follow from the line before.
const CONSEQUENCES: [&str; 6] = [
    "Host key verification failed",
    "Connection closed by",
    "Connection reset by",
    "Connection to ",
    "Disconnected from",
    "kex_exchange_identification",
];

/// How lines start that explain nothing.
const NOISE: [&str; 6] = [
    "debug",
    "Warning: Permanently added",
    "Transferred: ",
    "Bytes per second",
    "stdio forwarding failed",
    "Connection closed by UNKNOWN",
];

/// How ssh starts its message about a connection that ends before the server's banner, before and since version 8.
const NO_BANNER: [&str; 2] = [
    "ssh_exchange_identification: ",
    "kex_exchange_identification: ",
];
const CLOSES: [&str; 3] = ["Connection closed by", "Connection reset by", "Broken pipe"];

/// A login that ended with no other reason than that the server closed the connection.
pub enum Closed {
    BeforeBanner,
    /// Newer versions of ssh do not always say how far the login had come.
    Unexplained,
}

#[derive(Clone)]
pub struct Stderr {
    tail: watch::Receiver<Vec<u8>>,
    diversion: Arc<Mutex<Option<DuplexStream>>>,
}

impl Stderr {
    pub fn collect(mut errors: Reader) -> Self {
        let (sender, tail) = watch::channel(Vec::new());
        let diversion = Arc::new(Mutex::new(None));
        let stderr = Self {
            tail,
            diversion: Arc::clone(&diversion),
        };
        tokio::spawn(async move {
            let mut chunk = [0; 1024];
            loop {
                let length = tokio::select! {
                    read = errors.read(&mut chunk) => read.unwrap_or(0),
                    () = sender.closed() => 0,
                };
                let diverted = locked(&diversion).take();
                match (length, diverted) {
                    (_, Some(mut diverted)) => {
                        let _ = tokio::io::copy(&mut chunk[..length].chain(errors), &mut diverted)
                            .await;
                        break;
                    }
                    (0, None) => break,
                    (_, None) => sender.send_modify(|tail: &mut Vec<u8>| {
                        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
                        tail.extend_from_slice(&chunk[..length]);
                    }),
                }
            }
        });
        stderr
    }

    pub fn divert(&self) -> Reader {
        let (near, far) = tokio::io::duplex(KEPT_BYTES);
        *locked(&self.diversion) = Some(far);
        Box::new(near)
    }

    pub fn contains(&self, words: &str) -> bool {
        String::from_utf8_lossy(&self.tail.borrow()).contains(words)
    }

    /// Waits for a line with `words` in it, and returns the rest of the last such line; `None` if the stream ends first.
    pub async fn last_after(&self, words: &str) -> Option<String> {
        let mut tail = self.tail.clone();
        let tail = tail
            .wait_for(|tail| String::from_utf8_lossy(tail).contains(words))
            .await
            .ok()?;
        Some(one_line(
            String::from_utf8_lossy(&tail)
                .rsplit(words)
                .next()?
                .lines()
                .next()
                .unwrap_or_default(),
        ))
    }

    /// Waits, perhaps for ever, until sudo has prompted more than `times`.
    pub async fn prompted_after(&self, times: usize) {
        let again =
            |tail: &Vec<u8>| String::from_utf8_lossy(tail).matches(SUDO_PROMPT).count() > times;
        if self.tail.clone().wait_for(again).await.is_err() {
            std::future::pending().await
        }
    }

    /// Waits briefly for the stream to end.
    pub async fn final_reason(&self) -> Option<String> {
        let _ = timeout(EXIT_TIMEOUT, self.tail.clone().wait_for(|_| false)).await;
        reason(&self.tail.borrow())
    }

    /// Judges what has been printed so far. Any failure of a proxy also ends in a close, but says its own reason first.
    pub fn closed(&self) -> Option<Closed> {
        let text = String::from_utf8_lossy(&self.tail.borrow()).into_owned();
        let is_close = |line: &str| CLOSES.iter().any(|words| line.contains(words));
        let mut lines = text
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.starts_with("debug"));
        let first = lines.find(|line| is_close(line) || !starts(line, &NOISE))?;
        if !is_close(first) || !lines.all(is_close) {
            return None;
        }
        Some(if starts(first, &NO_BANNER) {
            Closed::BeforeBanner
        } else {
            Closed::Unexplained
        })
    }
}

fn starts(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.starts_with(start))
}

fn reason(text: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(text).replace(SUDO_PROMPT, "");
    let text = text.rsplit(LOGGED_IN).next().unwrap_or_default();
    let is_noise = |line: &str| starts(line, &NOISE) || line.ends_with("bad configuration options");
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_noise(line))
        .collect();
    let cause = lines
        .iter()
        .rposition(|line| !starts(line, &CONSEQUENCES))
        .unwrap_or(0);
    let sentences: Vec<&str> = lines
        .iter()
        .skip(cause)
        .map(|line| line.trim_end_matches('.'))
        .collect();
    Some(one_line(&sentences.join("; "))).filter(|reason| !reason.is_empty())
}

/// Text from a host, safe for a terminal.
pub fn one_line(text: &str) -> String {
    text.trim()
        .chars()
        .filter(|character| !character.is_control())
        .take(LONGEST_REASON)
        .collect()
}

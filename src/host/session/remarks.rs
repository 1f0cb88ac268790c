//! What ssh, sudo and the login shell write to standard error, and the one line of it that explains a failure.

use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::time::timeout;

use super::PATIENCE;
use crate::host::client::Reader;

/// What sudo is told to prompt with.
pub const SUDO_PROMPT: &str = "[kst-sudo-prompt-5f1c]";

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
const CHATTER: [&str; 6] = [
    "debug",
    "Warning: Permanently added",
    "Transferred: ",
    "Bytes per second",
    "stdio forwarding failed",
    "Connection closed by UNKNOWN",
];

#[derive(Clone)]
pub struct Remarks(watch::Receiver<Vec<u8>>);

impl Remarks {
    pub fn gather(mut errors: Reader) -> Self {
        let (heard, remarks) = watch::channel(Vec::new());
        tokio::spawn(async move {
            let mut chunk = [0; 1024];
            while let Ok(length @ 1..) = errors.read(&mut chunk).await {
                heard.send_modify(|tail: &mut Vec<u8>| {
                    tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
                    tail.extend_from_slice(&chunk[..length]);
                });
            }
        });
        Self(remarks)
    }

    /// Waits, perhaps for ever, until sudo has prompted more than `times`.
    pub async fn prompted_after(&self, times: usize) {
        let again = |tail: &Vec<u8>| String::from_utf8_lossy(tail).matches(SUDO_PROMPT).count() > times;
        if self.0.clone().wait_for(again).await.is_err() {
            std::future::pending().await
        }
    }

    /// Waits briefly for the stream to end.
    pub async fn conclusion(&self) -> Option<String> {
        let _ = timeout(PATIENCE, self.0.clone().wait_for(|_| false)).await;
        reason(&self.0.borrow())
    }
}

/// Marks, in the stream itself, where the noise of logging in ends.
pub const LOGGED_IN: &str = "[kst-logged-in-5f1c]";

pub fn reason(said: &[u8]) -> Option<String> {
    let said = String::from_utf8_lossy(said).replace(SUDO_PROMPT, "");
    let said = said.rsplit(LOGGED_IN).next().unwrap_or_default();
    let starts = |line: &str, starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    let lines: Vec<&str> =
        said.lines().map(str::trim).filter(|line| !line.is_empty() && !starts(line, &CHATTER)).collect();
    let cause = lines.iter().rposition(|line| !starts(line, &CONSEQUENCES)).unwrap_or(0);
    let sentences: Vec<&str> = lines.iter().skip(cause).map(|line| line.trim_end_matches('.')).collect();
    Some(one_line(&sentences.join("; "))).filter(|reason| !reason.is_empty())
}

/// Text from a host, safe for a terminal.
pub fn one_line(text: &str) -> String {
    text.trim().chars().filter(|character| !character.is_control()).take(LONGEST_REASON).collect()
}

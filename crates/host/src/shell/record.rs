//! What a shell answers: any bytes, delimited by a random nonce that no file or program on the host can know.

use std::fmt::Display;
use std::hash::{BuildHasher, RandomState};

use kst_agent::wire::CHUNK_BYTES;
use kst_core::limits;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::session::one_line;
use crate::{ErrorKind, HostError};

/// The scripts' code for something that needs a tool which the host lacks.
pub const UNSUPPORTED: i32 = 12;

/// The shell has gone, or says things that the scripts do not.
#[derive(Debug)]
pub struct Ended;

#[derive(Default)]
pub struct Record {
    pub printed: Vec<u8>,
    pub code: i32,
    pub stderr: String,
}

impl Record {
    /// What was printed, or `cannot ACTION SUBJECT: REASON` with the system's reason, which tools give last.
    pub fn trying(self, action: &str, subject: impl Display) -> Result<Vec<u8>, HostError> {
        if self.code == 0 {
            return Ok(self.printed);
        }
        let reason = self
            .stderr
            .lines()
            .next_back()
            .and_then(|line| line.rsplit(": ").next());
        let reason = one_line(reason.unwrap_or("a tool failed without saying why"));
        let kind = match reason.as_str() {
            _ if self.code == UNSUPPORTED => ErrorKind::Unsupported,
            "No such file or directory" | "Not a directory" => ErrorKind::NotFound,
            "Permission denied" | "Operation not permitted" => ErrorKind::PermissionDenied,
            _ => ErrorKind::Other,
        };
        Err(HostError::cannot(kind, action, subject, reason))
    }
}

/// uutils ends the system's reason with its number. Gives the line with its ending.
fn without_error_number(line: &str) -> String {
    let reason = line
        .rsplit_once(" (os error ")
        .map_or(line, |(reason, _)| reason);
    format!("{reason}\n")
}

/// Starts with a character that it has nowhere else and that output seldom ends in.
pub fn nonce() -> String {
    let random = || RandomState::new().hash_one(());
    format!("~{:016x}{:016x}", random(), random())
}

/// All reads can be dropped halfway and tried again.
pub struct Records<R> {
    reader: R,
    nonce: Vec<u8>,
    pending: Vec<u8>,
    field: Vec<u8>,
    printed: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Records<R> {
    pub fn new(reader: R, nonce: &str) -> Self {
        Self {
            reader,
            nonce: nonce.into(),
            pending: Vec::new(),
            field: Vec::new(),
            printed: None,
        }
    }

    /// The next bytes, as soon as they cannot be the start of the nonce; `None` at the nonce.
    pub async fn piece(&mut self) -> Result<Option<Vec<u8>>, Ended> {
        loop {
            let suspect = |(at, byte): (usize, &u8)| {
                self.nonce.first() == Some(byte)
                    && self.pending[at..]
                        .iter()
                        .zip(&self.nonce)
                        .all(|(a, b)| a == b)
            };
            match self
                .pending
                .iter()
                .enumerate()
                .position(suspect)
                .unwrap_or(self.pending.len())
            {
                0 if self.pending.len() >= self.nonce.len() => {
                    self.pending.drain(..self.nonce.len());
                    return Ok(None);
                }
                0 => {}
                length => return Ok(Some(self.pending.drain(..length).collect())),
            }
            self.pending.reserve(CHUNK_BYTES / 2);
            if !matches!(self.reader.read_buf(&mut self.pending).await, Ok(1..)) {
                return Err(Ended);
            }
        }
    }

    async fn field(&mut self) -> Result<Vec<u8>, Ended> {
        while let Some(piece) = self.piece().await? {
            self.field.extend(piece);
            if self.field.len() > limits::STRING_BYTES + 1 {
                return Err(Ended);
            }
        }
        Ok(std::mem::take(&mut self.field))
    }

    /// The rest of a record whose printed part has been read.
    pub async fn status(&mut self) -> Result<Record, Ended> {
        let status = self.field().await?;
        let status = String::from_utf8_lossy(&status);
        let (code, stderr) = status.split_once(' ').ok_or(Ended)?;
        let printed = self.printed.take().unwrap_or_default();
        Ok(Record {
            printed,
            code: code.parse().map_err(|_| Ended)?,
            stderr: stderr.lines().map(without_error_number).collect(),
        })
    }

    pub async fn next(&mut self) -> Result<Record, Ended> {
        if self.printed.is_none() {
            self.printed = Some(self.field().await?);
        }
        self.status().await
    }
}

//! Getting a URL into a file, going on from where a connection stalled or broke.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::{CONTENT_RANGE, ETAG, IF_RANGE, LAST_MODIFIED, RANGE};
use kst_core::duration;
use kst_world::Failure;
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use url::{Position, Url};

use super::proxy::proxy_for;
use crate::controller::unwritable;
use crate::http::{Client, HttpError, Request, Route, Streaming, Tls, is_transient};

/// How long a server may be silent.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// The pauses between attempts that got no further than an earlier one.
const PAUSES: [Duration; 3] = [
    Duration::from_millis(100),
    Duration::from_millis(300),
    Duration::from_millis(900),
];

pub fn server(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

enum AttemptError {
    /// Worth another attempt.
    Transient(Failure),
    Permanent(Failure),
}

impl From<HttpError> for AttemptError {
    fn from(error: HttpError) -> Self {
        let message = format!("the download failed: {error}");
        match error {
            HttpError::Unreachable(_) => Self::Transient(Failure::transient(message)),
            _ if error.is_transient() => Self::Transient(Failure::new(message)),
            _ => Self::Permanent(Failure::new(message)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub url: &'a Url,
    pub has_checksum: bool,
}

struct Transfer<'a> {
    source: Source<'a>,
    client: Client,
    path: &'a Path,
    file: File,
    length: u64,
    /// What the server calls the version whose start is in the file.
    version: Option<String>,
}

/// Completes the file, which may hold the start already.
pub async fn transfer(
    source: Source<'_>,
    timeout: Option<Duration>,
    path: &Path,
) -> Result<(), Failure> {
    tracing::info!(server = server(source.url), "downloading");
    // A stall must be noticed in time to go on with another connection.
    let longest_silence =
        timeout.map_or(LONGEST_SILENCE, |timeout| LONGEST_SILENCE.min(timeout / 3));
    let client = Client::with_proxy(
        Route::Controller,
        Tls::default(),
        longest_silence,
        Arc::new(proxy_for),
    );
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .await
        .map_err(unwritable(path))?;
    let length = file.metadata().await.map_err(unwritable(path))?.len();
    let mut transfer = Transfer {
        source,
        client,
        path,
        file,
        length,
        version: None,
    };
    let outcome = match timeout {
        None => transfer.complete().await,
        Some(timeout) => tokio::time::timeout(timeout, transfer.complete())
            .await
            .unwrap_or_else(|_| {
                let (server, timeout) = (server(source.url), duration::format(timeout));
                Err(Failure::new(format!(
                    "the download from {server} did not finish within {timeout}; raise `timeout`"
                )))
            }),
    };
    let flushed = transfer.file.flush().await.map_err(unwritable(path));
    outcome.and(flushed)
}

impl Transfer<'_> {
    async fn complete(&mut self) -> Result<(), Failure> {
        let (mut furthest, mut pauses) = (self.length, PAUSES.iter());
        loop {
            match self.attempt().await {
                Ok(()) => return Ok(()),
                Err(AttemptError::Permanent(failure)) => return Err(failure),
                Err(AttemptError::Transient(_)) if self.length > furthest => {
                    (furthest, pauses) = (self.length, PAUSES.iter())
                }
                Err(AttemptError::Transient(failure)) => {
                    tokio::time::sleep(*pauses.next().ok_or(failure)?).await
                }
            }
        }
    }

    async fn attempt(&mut self) -> Result<(), AttemptError> {
        let mut request = Request::get(self.source.url.clone());
        // Without a checksum, only the server's word keeps two versions from being joined.
        let resuming = self.length > 0 && (self.source.has_checksum || self.version.is_some());
        if resuming {
            request = request.header(RANGE, format!("bytes={}-", self.length));
            if let Some(version) = &self.version {
                request = request.header(IF_RANGE, version);
            }
        }
        let mut answer = self.client.follow(request).await?;
        let failure = Failure::new(format!(
            "the download failed: {} answered {}",
            server(self.source.url),
            answer.status
        ));
        match answer.status {
            StatusCode::OK => self.restart(version_of(&answer)).await?,
            StatusCode::PARTIAL_CONTENT
                if resuming && range_of(&answer).is_some_and(|(start, _)| start == self.length) => {
            }
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if resuming => {
                self.restart(None).await?;
                return Err(AttemptError::Transient(failure));
            }
            status if is_transient(status) => return Err(AttemptError::Transient(failure)),
            _ => return Err(AttemptError::Permanent(failure)),
        }
        while let Some(chunk) = answer.chunk().await? {
            self.file
                .write_all(&chunk)
                .await
                .map_err(|error| AttemptError::Permanent(unwritable(self.path)(error)))?;
            self.length += chunk.len() as u64;
        }
        if range_of(&answer)
            .and_then(|(_, total)| total)
            .is_some_and(|total| self.length < total)
        {
            return Err(AttemptError::Transient(failure));
        }
        Ok(())
    }

    async fn restart(&mut self, version: Option<String>) -> Result<(), AttemptError> {
        (self.length, self.version) = (0, version);
        self.file
            .set_len(0)
            .await
            .map_err(|error| AttemptError::Permanent(unwritable(self.path)(error)))
    }
}

fn version_of(answer: &Streaming) -> Option<String> {
    let text = |name| answer.headers.get(name)?.to_str().ok();
    text(ETAG)
        .filter(|tag| !tag.starts_with("W/"))
        .or_else(|| text(LAST_MODIFIED))
        .map(str::to_owned)
}

/// Where a part starts, and the size of the whole if the server knows it.
fn range_of(answer: &Streaming) -> Option<(u64, Option<u64>)> {
    let (start, rest) = answer
        .headers
        .get(CONTENT_RANGE)?
        .to_str()
        .ok()?
        .strip_prefix("bytes ")?
        .split_once('-')?;
    Some((
        start.parse().ok()?,
        rest.split_once('/')
            .and_then(|(_, total)| total.parse().ok()),
    ))
}

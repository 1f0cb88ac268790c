//! Files that the controller fetches over HTTP, once in a run. No message holds more of a URL than its server.

mod proxy;
mod transfer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kst_host::{Content, Digest};
use kst_world::{Failure, FailureKind, Fetched, HostConnection, Observation, Touched};
use transfer::{Source, server};
use url::Url;

use super::controller::cache::Cache;
use super::controller::{answer_for, blocking, unreadable, unwritable, upload};

/// A server that cannot be reached is a [`FailureKind::Transient`] failure.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Download {
    pub url: Url,
    pub sha256: Option<Digest>,
    /// For the whole transfer.
    pub timeout: Option<Duration>,
}

impl Observation for Download {
    type Output = Content;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Content> {
        Ok(join_all(batch.iter().map(|download| download.once(connection))).await)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

impl Download {
    async fn once(&self, connection: &HostConnection) -> Result<Content, Failure> {
        let slot = answer_for(
            connection,
            Self {
                timeout: None,
                ..self.clone()
            },
        );
        let attempt = async || {
            let cache = connection.per_run.get::<Cache>();
            let outcome = match self.sha256 {
                Some(sha256) => self.checked(cache, sha256).await,
                None => self.unchecked(&cache).await,
            };
            match outcome {
                // The run may yet bring the server up, so this answer is not kept.
                Err(failure) if failure.kind == FailureKind::Transient => Err(failure),
                outcome => Ok(outcome),
            }
        };
        slot.get_or_try_init(attempt).await?.clone()
    }

    async fn transfer(&self, file: &Path) -> Result<(), Failure> {
        let source = Source {
            url: &self.url,
            has_checksum: self.sha256.is_some(),
        };
        transfer::transfer(source, self.timeout, file).await
    }

    async fn unchecked(&self, cache: &Cache) -> Result<Content, Failure> {
        let file = cache
            .temporary()?
            .join(Digest::of(self.url.as_str()).to_string());
        remove(&file).await?;
        self.transfer(&file).await?;
        hash(file).await
    }

    async fn checked(&self, cache: Arc<Cache>, sha256: Digest) -> Result<Content, Failure> {
        let entry = blocking(move || cache.entry(sha256)).await?;
        let (whole, partial) = (entry.path.join("download"), entry.path.join("partial"));
        if let Some(content) = hash(whole.clone())
            .await
            .ok()
            .filter(|content| content.digest() == Some(sha256))
        {
            return Ok(content);
        }
        let resumed = tokio::fs::metadata(&partial)
            .await
            .is_ok_and(|partial| partial.len() > 0);
        self.transfer(&partial).await?;
        let mut content = hash(partial.clone()).await?;
        if resumed && content.digest() != Some(sha256) {
            // What an earlier run left may have been the start of something else.
            remove(&partial).await?;
            self.transfer(&partial).await?;
            content = hash(partial.clone()).await?;
        }
        if let Err(failure) = verify(
            &content,
            sha256,
            &format!("the file from {}", server(&self.url)),
        ) {
            remove(&partial).await?;
            return Err(failure);
        }
        tokio::fs::rename(&partial, &whole)
            .await
            .map_err(unwritable(&whole))?;
        Ok(Content::Upload {
            file: whole,
            digest: sha256,
            size: content.size(),
        })
    }
}

/// `what` names the content in the error.
pub fn verify(content: &Content, sha256: Digest, what: &str) -> Result<(), Failure> {
    match content.digest() {
        Some(found) if found != sha256 => Err(Failure::new(format!(
            "wrong checksum: {what} has sha256 {found}, not {sha256}; correct `sha256` only if you trust that file"
        ))),
        _ => Ok(()),
    }
}

async fn hash(file: PathBuf) -> Result<Content, Failure> {
    blocking(move || upload(&file).map_err(unreadable(&file))).await
}

async fn remove(file: &Path) -> Result<(), Failure> {
    match tokio::fs::remove_file(file).await {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(unwritable(file)(error)),
        _ => Ok(()),
    }
}

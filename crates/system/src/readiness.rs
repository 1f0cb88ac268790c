//! Waiting until a URL answers, a port accepts or a path exists.

use std::ops::RangeInclusive;
use std::time::Duration;

use async_trait::async_trait;
use kst_core::{AbsPath, duration};
use kst_host::{Answer, OutputSink, Probe};
use kst_world::{Effects, Failure, FailureKind, HostConnection, Subject, Task};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::http::{Client, ClientIdentity, HttpError, Request, Route, Tls, Trust};

/// A server that takes a connection and then hangs gets another one after this long.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(10);
const SHORTEST_ATTEMPT: Duration = Duration::from_secs(1);

/// Spaces out attempts, ever more widely, until a time is up.
#[derive(Debug, Clone, Copy)]
pub struct Deadline {
    start: Instant,
    allowed: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        Self {
            start: Instant::now(),
            allowed,
        }
    }

    pub fn left(&self) -> Duration {
        self.allowed.saturating_sub(self.start.elapsed())
    }

    /// Repeats an attempt for as long as its failure is transient and there is time.
    pub async fn persist<T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
        self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Failure> {
        let mut is_first = true;
        loop {
            let failure = match attempt().await.map_err(Into::into) {
                Err(failure) if failure.kind == FailureKind::Transient => failure,
                outcome => return outcome,
            };
            if self.left().is_zero() {
                let message = format!(
                    "gave up after {}: {}",
                    duration::format(self.allowed),
                    failure.message
                );
                return Err(Failure {
                    kind: FailureKind::Definite,
                    message,
                    ..failure
                });
            }
            // What it waits for is left out: a URL or a path may be secret.
            if std::mem::take(&mut is_first) {
                tracing::info!(
                    "not ready yet; trying again for up to {}",
                    duration::format(self.allowed)
                );
            }
            let waited = self.start.elapsed();
            let longest = (waited / 20).clamp(Duration::from_secs(1), Duration::from_secs(5));
            let pause = (waited / 4).clamp(Duration::from_millis(50), longest);
            sleep(pause.min(self.left())).await;
        }
    }
}

pub struct Await {
    pub condition: Condition,
    pub timeout: Duration,
}

#[derive(Clone)]
pub enum Condition {
    Answers(Box<Endpoint<Pem>>),
    Accepts { address: String, port: u16 },
    Exists(AbsPath),
}

#[derive(Clone)]
pub struct Endpoint<P> {
    pub url: Url,
    pub statuses: Vec<RangeInclusive<u16>>,
    pub server_name: Option<String>,
    pub ca: Option<P>,
    /// The certificate and its key.
    pub client: Option<[P; 2]>,
}

#[derive(Clone)]
pub enum Pem {
    Text(Vec<u8>),
    /// Read at each attempt: the server that is awaited may be the one that writes it.
    File(AbsPath),
    /// Stands in a plan for what only a converge can know.
    Unknown,
}

#[async_trait]
impl Task for Await {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let deadline = Deadline::after(self.timeout);
        deadline
            .persist(|| {
                self.condition.check(
                    connection,
                    deadline.left().clamp(SHORTEST_ATTEMPT, LONGEST_ATTEMPT),
                )
            })
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        if let Condition::Exists(path) = &self.condition {
            effects.mark_uncertain(Subject::Tree(path.clone()));
        }
    }
}

impl Condition {
    /// One attempt.
    pub async fn check(
        &self,
        connection: &HostConnection,
        time_limit: Duration,
    ) -> Result<(), Failure> {
        match self {
            Self::Answers(endpoint) => endpoint.check(connection, time_limit).await,
            Self::Accepts { address, port } => {
                let silent =
                    |_| Failure::transient(format!("port {port} of {address} does not answer"));
                let connected = timeout(time_limit, connection.host.connect(address, *port))
                    .await
                    .map_err(silent)??;
                connected.map(drop).map_err(Failure::from)
            }
            Self::Exists(path) => match probe(connection, Probe::Stat(path.clone())).await? {
                Some(Answer::Entries(entries))
                    if entries.last().is_some_and(|entry| entry.stat.is_some()) =>
                {
                    Ok(())
                }
                _ => Err(Failure::transient(format!("{path} does not exist"))),
            },
        }
    }
}

impl Endpoint<Pem> {
    async fn trust(&self, connection: &HostConnection) -> Result<Trust, Failure> {
        let Some(ca) = &self.ca else {
            return Ok(Trust::System);
        };
        ca.load(connection).await.map(Trust::Bundle)
    }

    async fn identity(
        &self,
        connection: &HostConnection,
    ) -> Result<Option<ClientIdentity>, Failure> {
        let Some([cert, key]) = &self.client else {
            return Ok(None);
        };
        let (chain, key) = tokio::try_join!(cert.load(connection), key.load(connection))?;
        Ok(Some(ClientIdentity { chain, key }))
    }

    async fn check(
        &self,
        connection: &HostConnection,
        time_limit: Duration,
    ) -> Result<(), Failure> {
        let (trust, identity) =
            tokio::try_join!(self.trust(connection), self.identity(connection))?;
        let tls = Tls {
            trust,
            identity,
            server_name: self.server_name.clone(),
        };
        let request = Request::get(self.url.clone());
        let status = match Client::new(Route::Host(connection.host.clone()), tls, time_limit)
            .open(&request)
            .await
        {
            Ok(answer) => answer.status,
            // A server that is about to restart may still show its old certificate.
            Err(error @ HttpError::Tls { .. }) => {
                return Err(Failure::transient(error.to_string()));
            }
            Err(error) => return Err(error.into()),
        };
        if self
            .statuses
            .iter()
            .any(|wanted| wanted.contains(&status.as_u16()))
        {
            Ok(())
        } else {
            Err(Failure::transient(format!(
                "{} answers {status}",
                self.url.origin().ascii_serialization()
            )))
        }
    }
}

impl Pem {
    async fn load(&self, connection: &HostConnection) -> Result<Vec<u8>, Failure> {
        match self {
            Self::Text(pem) => Ok(pem.clone()),
            Self::File(path) => match connection.read_masked(vec![path.clone()]).await?.pop() {
                Some(Ok((pem, _))) if !pem.is_empty() => Ok(pem.to_vec()),
                Some(Err(failure)) => Err(Failure::transient(failure.message)),
                _ => Err(Failure::transient(format!("{path} is empty"))),
            },
            Self::Unknown => Err(Failure::new("the certificates for the check are not known")),
        }
    }
}

async fn probe(connection: &HostConnection, probe: Probe) -> Result<Option<Answer>, Failure> {
    connection
        .host
        .probe(vec![probe])
        .await?
        .pop()
        .transpose()
        .map_err(|error| Failure::transient(error.message))
}

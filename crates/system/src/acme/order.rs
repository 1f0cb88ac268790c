//! One order, from the account to the files.

use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use instant_acme::{
    Account, AuthorizationStatus, Error, Identifier, NewOrder, OrderStatus, RetryPolicy,
};
use kst_core::duration;
use kst_host::{Op, OutputSink};
use kst_pki::{Bundle, SigningRequest, Timestamp};
use kst_world::{Effects, Failure, HostConnection, Record, Subject, Task};
use tokio::time::{sleep, timeout};

use super::challenges::{Answer, Published};
use super::setback::Setback;
use super::transport::Transport;
use super::{LastOrder, Settings, account};
use crate::http::{Client, Route, Tls, Trust};
use crate::pending_files::PendingFiles;
use crate::readiness::Deadline;

const LONGEST_REQUEST: Duration = Duration::from_secs(30);
/// The library tries a request three times if its nonce is rejected. After that the order starts again.
const MOST_ATTEMPTS: usize = 20;
const BAD_NONCE: &str = "urn:ietf:params:acme:error:badNonce";
const NO_ACCOUNT: &str = "urn:ietf:params:acme:error:accountDoesNotExist";

/// Stores nothing, not even a new key, unless a good certificate arrives.
pub struct Order {
    pub settings: Settings,
    /// None in a plan.
    pub request: Option<SigningRequest>,
    pub record: Record<LastOrder>,
    pub files: PendingFiles,
    pub last: LastOrder,
    pub timeout: Duration,
}

#[async_trait]
impl Task for Order {
    async fn perform(
        &self,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let request = self
            .request
            .as_ref()
            .ok_or_else(|| Failure::new("a plan places no order"))?;
        let chain = self.obtain(request, connection, live).await?;
        let issued = Bundle::from_pem(chain).map_err(|error| {
            Failure::new(format!("cannot use the ACME server's answer: {error}"))
        })?;
        if issued.first().public_key != request.public_key {
            return Err(Failure::new("the ACME server has certified another key"));
        }
        let last = LastOrder {
            issuer: Some(issued.first().issuer.to_string()),
            retry_at: None,
            ..self.last.clone()
        };
        let record = self.record.write(&last);
        connection
            .apply([vec![record, Op::Barrier], self.files.filled(&issued)].concat())
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        self.files.effects(effects);
        effects.refresh(Subject::Path(self.record.path.clone()));
    }
}

impl Order {
    async fn transport(&self, connection: &HostConnection) -> Result<Transport, Failure> {
        let trust = match connection
            .read_masked(self.settings.ca_cert.iter().cloned().collect())
            .await?
            .pop()
        {
            Some(read) => Trust::Bundle(read?.0.to_vec()),
            None => Trust::System,
        };
        let tls = Tls {
            trust,
            ..Tls::default()
        };
        Ok(Transport::new(Client::new(
            Route::Host(connection.host.clone()),
            tls,
            LONGEST_REQUEST,
        )))
    }

    /// The chain, as PEM.
    async fn obtain(
        &self,
        request: &SigningRequest,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<String, Failure> {
        let (transport, deadline) = (
            self.transport(connection).await?,
            Deadline::after(self.timeout),
        );
        let late = || {
            Failure::new(format!(
                "the ACME server gave no certificate within {}",
                duration::format(self.timeout)
            ))
        };
        let mut account = None;
        for _ in 0..MOST_ATTEMPTS {
            let mut published = Published::default();
            let attempt = async {
                let account = match &account {
                    Some(account) => account,
                    None => {
                        account.insert(account::open(&self.settings, &transport, connection).await?)
                    }
                };
                self.attempt(account, request, &mut published, deadline, connection, live)
                    .await
            };
            let outcome = timeout(deadline.left(), attempt).await;
            published.withdraw(connection, live).await;
            let error = match outcome.map_err(|_| late())? {
                Ok(chain) => return Ok(chain),
                Err(Setback::Other(failure)) => return Err(failure),
                Err(Setback::Acme(error)) => error,
            };
            let wait = match &error {
                Error::Timeout(Some(time)) => Some(time.saturating_duration_since(Instant::now())),
                _ => transport
                    .take_retry_time()
                    .map(|time| time.duration_since(SystemTime::now()).unwrap_or_default()),
            };
            match (wait, &error) {
                (Some(wait), _) if wait < deadline.left() => sleep(wait).await,
                (Some(wait), _) => return Err(self.postpone(wait, &error, connection).await),
                (None, Error::Api(problem)) if problem.r#type.as_deref() == Some(BAD_NONCE) => {}
                (None, Error::Api(problem)) if problem.r#type.as_deref() == Some(NO_ACCOUNT) => {
                    account = None;
                    connection
                        .apply(vec![account::record(&self.settings, connection).remove()])
                        .await?;
                }
                (None, Error::Timeout(_)) => return Err(late()),
                (None, _) => return Err(Failure::new(format!("the order failed: {error}"))),
            }
        }
        Err(Failure::new(format!(
            "the ACME server has turned the order away {MOST_ATTEMPTS} times"
        )))
    }

    /// Keeps later runs from asking too soon.
    async fn postpone(
        &self,
        wait: Duration,
        error: &Error,
        connection: &HostConnection,
    ) -> Failure {
        let time = Timestamp::from(SystemTime::now() + wait);
        let last = LastOrder {
            retry_at: Some(time.unix()),
            ..self.last.clone()
        };
        let written = connection.apply(vec![self.record.write(&last)]).await;
        written.err().unwrap_or_else(|| {
            Failure::new(format!(
                "the ACME server takes no order before {time}: {error}"
            ))
        })
    }

    async fn attempt(
        &self,
        account: &Account,
        request: &SigningRequest,
        published: &mut Published,
        deadline: Deadline,
        connection: &HostConnection,
        live: OutputSink<'_>,
    ) -> Result<String, Setback> {
        let names = &request.identity.names;
        let identifiers = names
            .dns
            .iter()
            .cloned()
            .map(Identifier::Dns)
            .chain(names.ips.iter().copied().map(Identifier::Ip));
        let identifiers = Vec::from_iter(identifiers);
        let mut order = account.new_order(&NewOrder::new(&identifiers)).await?;
        let (kind, mut answers) = (self.settings.challenge_type(), Vec::new());
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization?;
            if authorization.status == AuthorizationStatus::Pending {
                let name = authorization.identifier().to_string();
                let missing = || {
                    Failure::new(format!(
                        "the ACME server offers no challenge of that kind for {name}"
                    ))
                };
                answers.push(Answer::to(
                    &authorization.challenge(kind.clone()).ok_or_else(missing)?,
                )?);
            }
        }
        if !answers.is_empty() {
            published
                .add(&self.settings, &answers, connection, live)
                .await?;
        }
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization?;
            if authorization.status == AuthorizationStatus::Pending
                && let Some(mut challenge) = authorization.challenge(kind.clone())
            {
                challenge.set_ready().await?;
            }
        }
        let polling = || RetryPolicy::new().backoff(1.3).timeout(deadline.left());
        match order.poll_ready(&polling()).await {
            Ok(OrderStatus::Ready) => {}
            Err(error) if order.state().status != OrderStatus::Invalid => return Err(error.into()),
            _ => return Err(refusal(&mut order).await.into()),
        }
        order.finalize_csr(request.der()).await?;
        Ok(order.poll_certificate(&polling()).await?)
    }
}

/// Only the challenge says why an order is invalid.
async fn refusal(order: &mut instant_acme::Order) -> Failure {
    let mut authorizations = order.authorizations();
    while let Some(Ok(mut authorization)) = authorizations.next().await {
        if let Ok(state) = authorization.refresh().await
            && let Some(problem) = state
                .challenges
                .iter()
                .find_map(|challenge| challenge.error.as_ref())
        {
            let detail = problem.detail.as_deref().unwrap_or("it gives no reason");
            return Failure::new(format!(
                "the ACME server refused the challenge for {}: {detail}",
                state.identifier()
            ));
        }
    }
    Failure::new("the ACME server refused a challenge")
}

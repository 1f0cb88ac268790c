//! Keeping the connection to one host, and passing on what it reports.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kst_core::HostName;
use kst_engine::graph::NodeId;
use kst_host::Watched;
use kst_world::{Failure, HostConnection};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep};

use super::loader::Loaded;
use super::subjects;
use crate::cli::pause::Paused;

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// For a host that cannot report.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

pub enum Report {
    /// From now on no change is missed, unless there is a reason why none is reported.
    Ready(Option<String>),
    Changed(Vec<NodeId>),
    PauseChanged,
    Lost(String),
}

pub struct Link {
    pub host: HostName,
    pub loaded: Arc<Loaded>,
    pub reports: Sender<(HostName, Report)>,
    /// Limits how many connect at a time.
    pub logins: Arc<Semaphore>,
}

impl Link {
    /// Never ends.
    pub async fn keep(self) {
        let mut wait = FIRST_WAIT;
        loop {
            let (connections, started) = (self.loaded.connections(), Instant::now());
            let permit = self.logins.acquire().await;
            let connection = connections.connection(&self.host).await;
            drop(permit);
            let failure = match connection {
                Ok(connection) => self.follow(&connection).await,
                Err(failure) => failure,
            };
            self.loaded.pool.forget(&self.host);
            self.report(Report::Lost(failure.message)).await;
            if started.elapsed() > LONGEST_WAIT {
                wait = FIRST_WAIT;
            }
            sleep(wait).await;
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    async fn report(&self, report: Report) {
        _ = self.reports.send((self.host.clone(), report)).await;
    }

    /// Until the connection is lost.
    async fn follow(&self, connection: &HostConnection) -> Failure {
        let subjects = subjects::of(&self.loaded.graph, &self.host);
        let pause = Watched::Path(Paused::record(&connection.state_dir).path);
        let watched = Vec::from_iter(subjects.keys().cloned().chain([pause]));
        let changes = connection.host.watch(&watched).await;
        let mut paused = Paused::of(connection).await.unwrap_or_default();
        let refusal = match changes {
            Err(lost) => return lost.into(),
            Ok(Err(refusal)) => refusal,
            Ok(Ok(mut changes)) => {
                self.report(Report::Ready(None)).await;
                loop {
                    let places = match changes.next().await {
                        Some(Ok(Ok(places))) => places,
                        Some(Ok(Err(refusal))) => break refusal,
                        Some(Err(lost)) => return lost.into(),
                        None => return Failure::new("the connection has ended"),
                    };
                    let nodes = places
                        .iter()
                        .filter_map(|place| subjects.get_index(*place as usize));
                    self.report(Report::Changed(
                        nodes.flat_map(|(_, nodes)| nodes).copied().collect(),
                    ))
                    .await;
                    if places.iter().any(|place| *place as usize == subjects.len()) {
                        _ = self.read_pause(connection, &mut paused).await;
                    }
                }
            }
        };
        self.report(Report::Ready(Some(Failure::from(refusal).message)))
            .await;
        loop {
            sleep(POLL_INTERVAL).await;
            if let Err(failure) = self.read_pause(connection, &mut paused).await
                && failure.is_link_lost()
            {
                return failure;
            }
        }
    }

    async fn read_pause(
        &self,
        connection: &HostConnection,
        last: &mut Option<Paused>,
    ) -> Result<(), Failure> {
        let paused = Paused::of(connection).await?;
        if paused != *last {
            *last = paused;
            self.report(Report::PauseChanged).await;
        }
        Ok(())
    }
}

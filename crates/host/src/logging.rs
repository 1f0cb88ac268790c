//! Logs what is asked of a host, whatever its back end.
//!
//! Paths, arguments, names of servers and the text of errors can hold secrets. So the log has only counts, times
//! and the names of kst's own tools.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use kst_core::{AbsPath, Facts};
use tracing::{Instrument, Span, debug, info};

use crate::{
    Account, Answer, Changes, Command, ErrorKind, Host, HostError, KeyRequest, LinkError, Op,
    Output, OutputSink, Probe, Replies, Reply, Running, Stopped, Stream, Watched,
};

pub struct Logged {
    pub host: Box<dyn Host>,
    pub span: Span,
}

impl Logged {
    async fn timed<T>(&self, request: &str, reply: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let reply = reply.await;
        debug!(parent: &self.span, elapsed = ?began.elapsed(), "{request} finished");
        reply
    }
}

#[async_trait]
impl Host for Logged {
    fn account(&self) -> &Account {
        self.host.account()
    }

    fn most_jobs(&self) -> usize {
        self.host.most_jobs()
    }

    fn fallback_reason(&self) -> Option<&str> {
        self.host.fallback_reason()
    }

    async fn facts(&self) -> Reply<Facts> {
        debug!(parent: &self.span, "facts");
        self.timed("facts", self.host.facts()).await
    }

    async fn lock(&self, state_dir: &AbsPath, holder: &str) -> Reply<()> {
        debug!(parent: &self.span, "lock");
        self.timed("lock", self.host.lock(state_dir, holder)).await
    }

    async fn unlock(&self) -> Reply<()> {
        debug!(parent: &self.span, "unlock");
        self.timed("unlock", self.host.unlock()).await
    }

    async fn keys(&self, requests: Vec<KeyRequest>) -> Replies<Vec<u8>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        debug!(parent: &self.span, requests = requests.len(), "keys");
        self.timed("keys", self.host.keys(requests)).await
    }

    async fn serve(&self, port: u16, pages: Vec<(String, String)>) -> Reply<Running> {
        info!(parent: &self.span, port, "listening");
        self.host.serve(port, pages).await
    }

    async fn watch(&self, watched: &[Watched]) -> Reply<Changes> {
        info!(parent: &self.span, paths = watched.len(), "watching");
        self.host.watch(watched).await
    }

    async fn probe(&self, probes: Vec<Probe>) -> Result<Vec<Result<Answer, HostError>>, LinkError> {
        if probes.is_empty() {
            return Ok(Vec::new());
        }
        debug!(parent: &self.span, paths = probes.len(), "probe");
        self.timed("probe", self.host.probe(probes)).await
    }

    async fn apply(&self, ops: Vec<Op>) -> Result<Result<(), Stopped>, LinkError> {
        debug!(parent: &self.span, operations = ops.len(), "apply");
        self.timed("apply", self.host.apply(ops)).await
    }

    async fn run(&self, command: Command, live: Option<OutputSink<'_>>) -> Reply<Output> {
        let program = match command.argv.first() {
            Some(program) if command.is_tool => format!("`{program}`"),
            _ => "a command".to_owned(),
        };
        info!(parent: &self.span, "running {program}");
        let began = Instant::now();
        let reply = self.host.run(command, live).await;
        let elapsed = began.elapsed();
        match &reply {
            Ok(Ok(Output { code, .. })) => {
                debug!(parent: &self.span, ?elapsed, code, "{program} finished")
            }
            Ok(Err(error)) if error.kind == ErrorKind::NotFound => {
                debug!(parent: &self.span, "{program} is not installed")
            }
            Ok(Err(_)) | Err(_) => debug!(parent: &self.span, ?elapsed, "{program} failed"),
        }
        reply
    }

    async fn connect(&self, name: &str, port: u16) -> Reply<Box<dyn Stream>> {
        debug!(parent: &self.span, "TCP connect");
        self.timed("TCP connect", self.host.connect(name, port))
            .await
    }

    async fn reboot(&self, time_limit: Duration) -> Reply<()> {
        info!(parent: &self.span, "rebooting");
        let reboot = self.host.reboot(time_limit).instrument(self.span.clone());
        self.timed("reboot", reboot).await
    }

    async fn close(&self) {
        self.timed("close", self.host.close()).await;
    }
}

//! `kst run`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::Args;
use futures_util::StreamExt;
use indexmap::IndexMap;
use kst_core::{HostName, duration, locked};
use kst_engine::Share;
use kst_host::{Channel, Command, ErrorKind};
use tokio::sync::Notify;

use super::connections::Connections;
use super::context::Context;
use super::exit::Exit;
use super::flags::batch_size;
use super::format::Format;
use super::network::Network;
use super::refusal::Refusal;
use crate::report::commands::{self, Ending, Ran};
use crate::report::{json, to_stdout};

/// From one host, on both streams together.
const MOST_OUTPUT: usize = 4 << 20;

#[derive(Args)]
pub struct RunCommand {
    /// `local`, anything ssh accepts, or an inventory host, group or pattern
    #[arg(required = true, value_name = "TARGET")]
    targets: Vec<String>,

    /// A program and its arguments, which no shell reads; for a script, write `sh -c 'SCRIPT'`
    #[arg(required = true, last = true, value_name = "COMMAND")]
    command: Vec<String>,

    /// End the command on a host after this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = time_limit)]
    timeout: Option<Duration>,

    /// Run on this many hosts at a time, each batch after the one before is done
    #[arg(long, value_name = "N|P%", value_parser = batch_size)]
    batch: Option<Share>,

    /// Start no more hosts once more than this many have failed [default: 0 with --batch, else all]
    #[arg(long, value_name = "N|P%")]
    max_fail: Option<Share>,

    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    let time = duration::parse(text).filter(|time| !time.is_zero());
    time.ok_or("write a time with its unit, such as 30s or 5m")
}

impl RunCommand {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        self.format.reporting_refusal(context, || {
            let (inventory, targets) = context.select(&self.targets)?;
            let network = Network::new(Arc::new(inventory), &context.globals, &targets)?;
            let hosts = network.runtime.block_on(self.on_all(
                &network,
                &targets,
                context.globals.jobs.get(),
            ));
            match self.format {
                Format::Text => to_stdout(&commands::text(&hosts)),
                Format::Json => self
                    .format
                    .print_hosts(hosts.iter().map(|(host, ran)| ran.json(host))),
                Format::Jsonl => {}
            }
            Ok(if network.is_interrupted() {
                Exit::Interrupted
            } else if hosts.values().all(Ran::has_succeeded) {
                Exit::Done
            } else {
                Exit::Failed
            })
        })
    }

    async fn on_all(
        &self,
        network: &Network,
        targets: &[HostName],
        jobs: usize,
    ) -> IndexMap<HostName, Ran> {
        let count = targets.len();
        let size = self.batch.map_or(count, |share| share.of(count)).max(1);
        let default = self.batch.map(|_| Share::Hosts(0));
        let most_failures = self
            .max_fail
            .or(default)
            .map_or(count, |share| share.of(count));
        let failures = Mutex::new(0);
        let on_one = async |host: &HostName| {
            let ran = if network.is_interrupted() || *locked(&failures) > most_failures {
                Ran::silent(Ending::Skipped)
            } else {
                self.on(network, host).await
            };
            *locked(&failures) += usize::from(!ran.has_succeeded());
            if self.format == Format::Jsonl {
                json::print_line(&ran.json(host));
            }
            network.connections.close(host).await;
            (host.clone(), ran)
        };
        let mut ended = IndexMap::new();
        for batch in targets.chunks(size) {
            let running = futures_util::stream::iter(batch)
                .map(&on_one)
                .buffer_unordered(jobs);
            ended.extend(running.collect::<Vec<_>>().await);
        }
        targets
            .iter()
            .filter_map(|host| ended.swap_remove_entry(host))
            .collect()
    }

    async fn on(&self, network: &Network, host: &HostName) -> Ran {
        let (ran, too_much) = (Mutex::new(Ran::silent(Ending::Skipped)), Notify::new());
        let keep = |channel: Channel, bytes: &[u8]| {
            let mut ran = locked(&ran);
            let room = MOST_OUTPUT - ran.stdout.len() - ran.stderr.len();
            let kept = match channel {
                Channel::Stdout => &mut ran.stdout,
                Channel::Stderr => &mut ran.stderr,
            };
            kept.extend(&bytes[..bytes.len().min(room)]);
            if bytes.len() > room {
                too_much.notify_one();
            }
        };
        let mut interrupt = network.interrupt.clone();
        let overflow = || Ending::Failed(format!("it printed more than {} MiB", MOST_OUTPUT >> 20));
        // Dropping the command ends it on the host.
        let mut ending = tokio::select! {
            ending = self.ending(&network.connections, host, &keep) => ending,
            () = too_much.notified() => overflow(),
            Ok(_) = interrupt.wait_for(|raised| *raised) => Ending::Failed("it was interrupted".into()),
        };
        if futures_util::FutureExt::now_or_never(too_much.notified()).is_some() {
            ending = overflow();
        }
        let ran = std::mem::replace(&mut *locked(&ran), Ran::silent(Ending::Skipped));
        Ran { ending, ..ran }
    }

    async fn ending(
        &self,
        connections: &Connections,
        host: &HostName,
        keep: kst_host::OutputSink<'_>,
    ) -> Ending {
        let connection = match connections.connection(host).await {
            Ok(connection) => connection,
            Err(failure) => return Ending::Unreachable(failure.message),
        };
        let command = Command {
            timeout: self.timeout,
            ..Command::new(&self.command)
        };
        match (connection.host.run(command, Some(keep)).await, self.timeout) {
            (Ok(Ok(output)), _) => Ending::Exited(output.code),
            (Ok(Err(error)), Some(limit)) if error.kind == ErrorKind::TimedOut => {
                Ending::Failed(format!("it did not end within {}", duration::format(limit)))
            }
            (Ok(Err(error)), _) => Ending::Failed(error.message),
            (Err(lost), _) => Ending::Unreachable(lost.0),
        }
    }
}

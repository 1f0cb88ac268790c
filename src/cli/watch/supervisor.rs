//! Deciding when to look at which hosts, and when to load the states again.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use indexmap::{IndexMap, IndexSet};
use kst_core::{HostName, ResourceRef, counted};
use kst_engine::Mode;
use serde_json::{Value, json};
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::events::Events;
use super::host::{Connection, Host};
use super::job::{Cause, Done, Job};
use super::link::{Link, Report};
use super::loader::{Loaded, Loader, Outcome, Reload, takes_turns};
use super::metrics::Metrics;
use crate::cli::refusal;
use crate::report::json;

/// Lets an editor or git finish writing.
const SETTLING_TIME: Duration = Duration::from_millis(300);
const MOST_QUEUED: usize = 1024;

pub struct Supervisor {
    mode: Mode,
    interval: Duration,
    loader: Loader,
    loaded: Arc<Loaded>,
    events: Events,
    metrics: Metrics,
    hosts: IndexMap<HostName, Host>,
    links: JoinSet<()>,
    jobs: JoinSet<Done>,
    /// Asked for, and when to begin.
    reload: Option<(Reload, Instant)>,
    loading: Option<(Reload, oneshot::Receiver<Outcome>)>,
    /// The mistakes that were told last.
    mistakes: Option<Value>,
    has_told_start: bool,
    /// Probes that wait for a change answer only after it, and are then asked once more.
    has_open_probes: bool,
}

impl Supervisor {
    pub fn new(
        mode: Mode,
        interval: Duration,
        loader: Loader,
        loaded: Loaded,
        events: Events,
        metrics: Metrics,
    ) -> Self {
        Self {
            mode,
            interval,
            loader,
            has_open_probes: has_open_probes(&loaded),
            loaded: Arc::new(loaded),
            events,
            metrics,
            hosts: IndexMap::new(),
            links: JoinSet::new(),
            jobs: JoinSet::new(),
            reload: None,
            loading: None,
            mistakes: None,
            has_told_start: false,
        }
    }

    /// Until an interrupt.
    pub async fn run(mut self, edits: Arc<Notify>) {
        let mut interrupt = self.loaded.run.interrupt.clone();
        let (mut reports, mut next_check) =
            (self.link_all(Cause::Start), Instant::now() + self.interval);
        loop {
            let now = Instant::now();
            if now >= next_check {
                next_check = now + self.interval;
                self.hosts
                    .values_mut()
                    .for_each(|host| host.make_due(Cause::Interval));
            }
            self.start_what_is_due(now);
            let waits = self
                .hosts
                .values()
                .flat_map(|host| [host.due.map(|_| host.not_before), host.backoff.next_end()]);
            let waits = waits.chain([self.reload.map(|(_, time)| time)]).flatten();
            let wake = waits
                .filter(|time| *time > now)
                .fold(next_check, Instant::min);
            tokio::select! {
                _ = async { interrupt.wait_for(|raised| *raised).await.is_ok() } => break,
                () = sleep_until(wake) => {}
                () = edits.notified() => self.ask_for(Reload::Files),
                Some((host, report)) = reports.recv() => self.take_report(&host, report),
                Some(done) = self.jobs.join_next() => self.take_findings(done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))),
                Some(outcome) = OptionFuture::from(self.loading.as_mut().map(|(_, outcome)| outcome)) => {
                    if let (Some((reload, _)), Ok(outcome)) = (self.loading.take(), outcome)
                        && let Some(cause) = self.take_states(reload, outcome)
                    {
                        reports = self.link_all(cause);
                    }
                }
            }
        }
        self.links.shutdown().await;
        while let Some(Ok(done)) = self.jobs.join_next().await {
            self.take_findings(done);
        }
        self.loaded.pool.retain(&[]).await;
    }

    /// Reports of earlier links are dropped with their channel, since they speak of another graph.
    fn link_all(&mut self, cause: Cause) -> mpsc::Receiver<(HostName, Report)> {
        let ((reports, received), loaded) = (mpsc::channel(MOST_QUEUED), &self.loaded);
        let (logins, mut old) = (
            Arc::new(Semaphore::new(loaded.run.pace.jobs.get())),
            std::mem::take(&mut self.hosts),
        );
        self.links = JoinSet::new();
        for name in &loaded.run.targets {
            let mut host = old
                .swap_remove(name)
                .unwrap_or_else(|| Host::new(name.clone()));
            if host.connection == Connection::Up {
                host.connection = Connection::Awaited;
            }
            host.suspects.clear();
            host.make_due(cause);
            self.hosts.insert(name.clone(), host);
            let link = Link {
                host: name.clone(),
                loaded: loaded.clone(),
                reports: reports.clone(),
                logins: logins.clone(),
            };
            self.links.spawn(link.keep());
        }
        old.keys().for_each(|name| self.metrics.forget(name));
        let loaded = loaded.clone();
        self.links
            .spawn(async move { loaded.pool.retain(&loaded.run.targets).await });
        received
    }

    fn ask_for(&mut self, reload: Reload) {
        let (earlier, time) = self
            .reload
            .unwrap_or((reload, Instant::now() + SETTLING_TIME));
        self.reload = Some((earlier.max(reload), time));
    }

    fn take_report(&mut self, name: &HostName, report: Report) {
        let Some(host) = self.hosts.get_mut(name) else {
            return;
        };
        let was = host.connection;
        match report {
            Report::Ready(unwatched) => {
                host.connection = Connection::Up;
                if was == Connection::Down {
                    self.events
                        .tell("connected", Some(name), "connected", json!({}));
                    host.make_due(Cause::Reconnect);
                }
                if let Some(reason) = unwatched {
                    host.make_due(Cause::Interval);
                    self.events.tell(
                        "unwatched",
                        Some(name),
                        &format!("checked only at each interval: {reason}"),
                        json!({}),
                    );
                }
            }
            Report::Changed(nodes) if nodes.is_empty() => {}
            Report::Changed(nodes) => {
                host.suspects.extend(nodes);
                host.make_due(Cause::Event);
            }
            Report::PauseChanged => {
                host.not_before = Instant::now();
                host.make_due(Cause::Resume);
            }
            Report::Lost(reason) => {
                host.connection = Connection::Down;
                if was != Connection::Down {
                    self.events.tell(
                        "unreachable",
                        Some(name),
                        &format!("unreachable: {reason}"),
                        json!({}),
                    );
                    self.metrics.set_state(name, host.state());
                }
            }
        }
        // The last facts of a lost host serve the others better than none.
        let has_news = match (was, host.connection) {
            (Connection::Down, Connection::Up) => {
                self.loaded.reads_facts || self.loaded.reads_reachability
            }
            (Connection::Up, Connection::Down) => self.loaded.reads_reachability,
            _ => false,
        };
        if has_news {
            self.ask_for(Reload::Facts);
        }
    }

    fn take_findings(
        &mut self,
        Done {
            job,
            findings,
            expiries,
        }: Done,
    ) {
        for (name, finding) in findings {
            if let Some(host) = self.hosts.get_mut(&name) {
                host.take(finding, &job, &self.events, &self.metrics);
            }
        }
        for name in &job.hosts {
            self.hosts
                .get_mut(name)
                .into_iter()
                .for_each(|host| host.is_busy = false);
        }
        for (node, time) in expiries {
            self.metrics.set_expiry(&job.loaded.graph[node], time);
        }
    }

    /// Gives the cause of the looks that follow, unless the states are invalid.
    fn take_states(&mut self, reload: Reload, outcome: Outcome) -> Option<Cause> {
        let loaded = match outcome {
            Ok(loaded) => loaded,
            Err((diagnostics, sources)) => {
                let mistakes = json::diagnostics(&diagnostics, &sources);
                if self.mistakes.replace(mistakes.clone()).as_ref() != Some(&mistakes) {
                    refusal::show(&diagnostics, &sources);
                    let message = "the states are invalid, so the last good ones stay in force";
                    self.events
                        .tell("invalid", None, message, json!({ "diagnostics": mistakes }));
                }
                self.metrics.states_valid.set(0);
                return None;
            }
        };
        if reload == Reload::Files {
            if self.mistakes.take().is_some() || loaded.digest != self.loaded.digest {
                self.events
                    .tell("reloaded", None, "reloaded the states", json!({}));
                self.metrics.forget_expiries();
            }
            self.metrics.states_valid.set(1);
            self.has_open_probes = has_open_probes(&loaded);
        }
        let cause = if loaded.digest == self.loaded.digest {
            Cause::SameStates
        } else {
            Cause::Reload
        };
        self.loaded = Arc::new(loaded);
        Some(cause)
    }

    fn start_what_is_due(&mut self, now: Instant) {
        if let Some((reload, _)) = self
            .reload
            .take_if(|(_, time)| *time <= now && self.loading.is_none())
        {
            self.loading = Some((reload, self.loader.load(reload)));
        }
        if self
            .hosts
            .values()
            .any(|host| host.connection == Connection::Awaited)
        {
            return;
        }
        for host in self.hosts.values_mut() {
            if (host.due.is_some() || host.backoff.next_end().is_some())
                && host.backoff.advance(now)
            {
                host.make_due(Cause::Retry);
            }
        }
        for group in self.groups(now) {
            let busy = self.hosts.values().filter(|host| host.is_busy).count();
            if busy < self.loaded.run.pace.jobs.get()
                && group.iter().all(|name| !self.hosts[name].is_busy)
            {
                self.start_job(&group);
            }
        }
        if self.jobs.is_empty() {
            if !std::mem::replace(&mut self.has_told_start, true) {
                self.events.tell(
                    "watching",
                    None,
                    &format!("watching {}", counted(self.hosts.len(), "host")),
                    json!({}),
                );
            }
            if std::mem::take(&mut self.has_open_probes) && self.mode == Mode::Converge {
                self.reload
                    .get_or_insert((Reload::Facts, now + SETTLING_TIME));
            }
        }
    }

    /// The hosts that are due, each with those that its repair may reach. Groups that would overlap are one.
    fn groups(&self, now: Instant) -> Vec<IndexSet<HostName>> {
        let (graph, mut groups) = (&self.loaded.graph, Vec::<IndexSet<HostName>>::new());
        let is_reloading = self.reload.is_some() || self.loading.is_some();
        let is_up = |name: &HostName| {
            let awaits_facts = is_reloading && self.loaded.run.held_back.contains_key(name);
            !awaits_facts
                && self
                    .hosts
                    .get(name)
                    .is_some_and(|host| host.connection == Connection::Up)
        };
        for host in self
            .hosts
            .values()
            .filter(|host| !host.is_busy && host.not_before <= now && is_up(&host.name))
        {
            let nodes = match host.due {
                None => continue,
                Some(Cause::Event) => graph.with_dependents(host.suspects.iter().copied()),
                Some(_) => graph.with_dependents(graph.hosts[&host.name].order.iter().copied()),
            };
            let mut group = IndexSet::from([host.name.clone()]);
            group.extend(
                nodes
                    .iter()
                    .map(|node| &graph[*node].host)
                    .filter(|name| **name != host.name && is_up(name))
                    .cloned(),
            );
            if nodes.iter().any(|node| takes_turns(&graph[*node])) {
                group.extend(
                    self.loaded
                        .taking_turns
                        .iter()
                        .filter(|name| is_up(name))
                        .cloned(),
                );
            }
            let overlapping =
                Vec::from_iter(groups.extract_if(.., |other| !other.is_disjoint(&group)));
            group.extend(overlapping.into_iter().flatten());
            groups.push(group);
        }
        groups
    }

    fn start_job(&mut self, group: &IndexSet<HostName>) {
        let mut job = Job {
            loaded: self.loaded.clone(),
            mode: self.mode,
            cause: Cause::Event,
            hosts: Vec::new(),
            suspects: HashSet::new(),
            left_alone: Vec::new(),
            reads_expiry: self.metrics.is_served,
        };
        for host in self
            .hosts
            .values_mut()
            .filter(|host| group.contains(&host.name))
        {
            host.is_busy = true;
            job.cause = job.cause.max(host.due.take().unwrap_or(Cause::Event));
            job.hosts.push(host.name.clone());
            job.suspects.extend(host.suspects.drain());
            job.left_alone
                .extend(host.backoff.waiting().map(|id| ResourceRef {
                    id: id.clone(),
                    host: host.name.clone(),
                }));
        }
        self.jobs.spawn(job.perform());
    }
}

fn has_open_probes(loaded: &Loaded) -> bool {
    loaded
        .graph
        .nodes()
        .any(|node| loaded.graph[node].is_waiting())
}

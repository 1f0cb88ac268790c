//! The progress area: what each host is doing, with the latest lines of its commands.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::terminal::{printable, progress_area_size, set_progress_area};
use kst_core::{HostName, ResourceId, locked};
use kst_engine::{Event, Listener};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const MOST_OUTPUT_LINES: usize = 5;

pub struct Progress {
    /// Only on a terminal.
    hosts: Option<Arc<Mutex<Hosts>>>,
}

/// Those that have started and not finished.
#[derive(Default)]
struct Hosts(IndexMap<HostName, Host>);

struct Host {
    /// A resource that is repaired at the end of the run is done twice.
    done: HashSet<ResourceId>,
    total: usize,
    jobs: IndexMap<ResourceId, Job>,
}

struct Job {
    doing: String,
    started: Instant,
    output: VecDeque<String>,
}

impl Progress {
    pub fn start() -> Self {
        if progress_area_size().is_none() {
            return Self { hosts: None };
        }
        let hosts = Arc::default();
        let watched = Arc::downgrade(&hosts);
        let thread = std::thread::Builder::new().spawn(move || keep_drawing(&watched));
        Self {
            hosts: thread.is_ok().then_some(hosts),
        }
    }
}

/// Drawing by the clock keeps a command that prints quickly from being slowed down by the terminal.
fn keep_drawing(hosts: &Weak<Mutex<Hosts>>) {
    loop {
        std::thread::sleep(REDRAW_INTERVAL);
        let Some(hosts) = hosts.upgrade() else { return };
        let hosts = locked(&hosts);
        if let Some(size) = progress_area_size()
            && !hosts.0.is_empty()
        {
            set_progress_area(&hosts.rows(size.rows), size.columns);
        }
    }
}

impl Listener for Progress {
    fn on_event(&self, event: Event) {
        if let Event::Output {
            host,
            resource,
            line,
        } = event
        {
            tracing::info!("{host} {resource} | {}", printable(line));
        }
        if let Some(hosts) = &self.hosts {
            locked(hosts).update(event);
        }
    }
}

impl Hosts {
    fn update(&mut self, event: Event) {
        match event {
            Event::Started { host, resources } => {
                self.0.insert(
                    host.clone(),
                    Host {
                        done: HashSet::new(),
                        total: resources,
                        jobs: IndexMap::new(),
                    },
                );
            }
            Event::Working {
                host,
                resource,
                doing,
            } => {
                let Some(host) = self.0.get_mut(host) else {
                    return;
                };
                let new = || Job {
                    doing: String::new(),
                    started: Instant::now(),
                    output: VecDeque::new(),
                };
                host.jobs.entry(resource.clone()).or_insert_with(new).doing = doing.to_owned();
            }
            Event::Output {
                host,
                resource,
                line,
            } => {
                let Some(job) = self
                    .0
                    .get_mut(host)
                    .and_then(|host| host.jobs.get_mut(resource))
                else {
                    return;
                };
                if job.output.len() == MOST_OUTPUT_LINES {
                    job.output.pop_front();
                }
                job.output.push_back(line.to_owned());
            }
            Event::Done { host, outcome } => {
                let Some(host) = self.0.get_mut(host) else {
                    return;
                };
                host.jobs.shift_remove(&outcome.id);
                host.done.insert(outcome.id.clone());
            }
            Event::Finished(host) => {
                self.0.shift_remove(&host.name);
                // At once, since the report may be printed next.
                if self.0.is_empty() {
                    set_progress_area(&[], 0);
                }
            }
        }
    }

    /// Where room is short, output is left out first, and then the last hosts.
    fn rows(&self, most: usize) -> Vec<String> {
        let jobs: usize = self.0.values().map(|host| host.jobs.len()).sum();
        let spare = most.saturating_sub(self.0.len() + jobs);
        let output_lines = spare / jobs.max(1);
        let mut rows = Vec::new();
        for (name, Host { done, total, jobs }) in &self.0 {
            let done = done.len();
            rows.push(format!("{name}: {done} of {} done", done.max(*total)));
            for (
                id,
                Job {
                    doing,
                    started,
                    output,
                },
            ) in jobs
            {
                rows.push(format!(
                    "  {id}: {doing} ({}s)",
                    started.elapsed().as_secs()
                ));
                let latest = output
                    .iter()
                    .skip(output.len().saturating_sub(output_lines));
                rows.extend(latest.map(|line| format!("    | {line}")));
            }
        }
        if rows.len() > most {
            rows.truncate(most.saturating_sub(1));
            rows.push(format!("… {} hosts are at work", self.0.len()));
        }
        rows
    }
}

//! `--timings`: the slowest resources of a run, and the chain that decided how long it took.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;
use kst_core::{HostName, first_few};
use kst_engine::{HostOutcome, Timing};
use serde_json::{Value, json};

use super::terminal::printable_line;

const MOST_SLOWEST: usize = 10;
const MOST_NAMED_RESOURCES: usize = 3;

pub struct Timings<'a> {
    /// The slowest first.
    jobs: Vec<Job<'a>>,
    /// Places in `jobs`. Each had to wait for the one before it, and the last was the last of all to finish.
    critical_path: Vec<usize>,
}

/// Resources that ran as one, such as the packages of one transaction.
struct Job<'a> {
    host: &'a HostName,
    started: Duration,
    length: Duration,
    members: Vec<&'a Timing>,
}

impl<'a> Timings<'a> {
    pub fn of(hosts: &'a [HostOutcome]) -> Self {
        let mut together: IndexMap<_, Vec<_>> = IndexMap::new();
        for host in hosts {
            for timing in &host.timings {
                together
                    .entry((&host.name, timing.started, timing.finished))
                    .or_default()
                    .push(timing);
            }
        }
        let mut jobs = Vec::new();
        for ((host, started, finished), members) in together {
            jobs.push(Job {
                host,
                started,
                length: finished.saturating_sub(started),
                members,
            });
        }
        jobs.sort_by_key(|job| Reverse(job.length));
        Self {
            critical_path: critical_path(&jobs),
            jobs,
        }
    }

    pub fn text(&self) -> String {
        if self.jobs.is_empty() {
            return "\nno resource had to act or to wait, so there are no timings\n".into();
        }
        let mut text = String::from("\nslowest resources:\n");
        text.extend(self.jobs.iter().take(MOST_SLOWEST).map(Job::line));
        text += "critical path:\n";
        text.extend(self.critical_path.iter().map(|at| self.jobs[*at].line()));
        text
    }

    pub fn json(&self) -> Value {
        let slowest = Value::from_iter(self.jobs.iter().map(Job::json));
        let path = Value::from_iter(self.critical_path.iter().map(|at| self.jobs[*at].json()));
        json!({ "slowest": slowest, "critical_path": path })
    }
}

fn critical_path(jobs: &[Job]) -> Vec<usize> {
    let mut jobs_of: HashMap<_, Vec<_>> = HashMap::new();
    for (at, job) in jobs.iter().enumerate() {
        for member in &job.members {
            jobs_of.entry((job.host, &member.id)).or_default().push(at);
        }
    }
    let finished = |at: &usize| jobs[*at].started + jobs[*at].length;
    let mut path = Vec::new();
    let mut next = (0..jobs.len()).max_by_key(finished);
    while let Some(at) = next {
        path.push(at);
        let awaited = jobs[at]
            .members
            .iter()
            .filter_map(|member| member.after.as_ref());
        let earlier = awaited
            .filter_map(|awaited| jobs_of.get(&(&awaited.host, &awaited.id)))
            .flatten();
        // A resource may run twice, and only a job that finished sooner can have been waited for.
        next = earlier
            .copied()
            .filter(|earlier| finished(earlier) < finished(&at))
            .max_by_key(finished);
    }
    path.reverse();
    path
}

impl Job<'_> {
    fn ids(&self) -> Vec<String> {
        self.members
            .iter()
            .map(|member| member.id.to_string())
            .collect()
    }

    fn line(&self) -> String {
        let (length, started) = (self.length.as_secs_f64(), self.started.as_secs_f64());
        let names = first_few(&self.ids(), MOST_NAMED_RESOURCES);
        printable_line(&format!(
            "  {length:7.2}s  from {started:6.2}s  {}  {names}",
            self.host
        ))
    }

    fn json(&self) -> Value {
        json!({
            "host": self.host.as_str(),
            "ids": self.ids(),
            "start_ms": self.started.as_millis(),
            "duration_ms": self.length.as_millis(),
        })
    }
}

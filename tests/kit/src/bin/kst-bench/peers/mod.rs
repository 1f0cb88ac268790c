//! kst beside the tools that people use today, on the same hosts. A judge that is none of them checks every run.

mod case;
mod plot;
mod results;
mod stage;
mod targets;
mod tool;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::measure::Table;
use crate::options::Options;
use case::{Case, Phase, Place, Workload};
use results::{Results, Timing};
use stage::Stage;
use tool::Tool;

pub fn names() -> [&'static str; case::ALL.len()] {
    case::ALL.map(|case| case.name)
}

pub fn compare(options: &Options, table: &mut Table) {
    let cases: Vec<_> = case::ALL
        .into_iter()
        .filter(|case| options.wants_case(case.name))
        .collect();
    if cases.is_empty() {
        return;
    }
    let (results, rehearsed, failures) = Default::default();
    let mut contest = Contest {
        stage: Stage::new(),
        results,
        least_cap: options.cap,
        rehearsed,
        failures,
    };
    println!(
        "{}\n\n{}",
        contest.stage.control.sh(tool::VERSIONS).trim(),
        Results::HEADING
    );
    for case in &cases {
        contest.hold(case, if options.no_peers { &[] } else { case.peers });
    }
    println!();
    if contest.failures > 0 {
        table.row(
            "peers that failed, whose rows do not count",
            contest.failures as f64,
            "",
            0.0,
        );
    }
    targets::judge(&contest.results, table);
    if cases.contains(&case::LINK) {
        targets::count_round_trips(&contest.stage, table);
    }
    if cases.contains(&case::MORE_FILES) {
        targets::weigh_agent(&contest.stage, table);
    }
    if let Some(path) = &options.plot {
        std::fs::write(path, plot::svg(&cases, &contest.results)).unwrap();
    }
}

struct Contest {
    stage: Stage,
    results: Results,
    least_cap: u64,
    rehearsed: HashSet<(Tool, Workload)>,
    /// Peers that failed, or left a host in another state than was declared.
    failures: usize,
}

impl Contest {
    fn hold(&mut self, case: &Case, peers: &[Tool]) {
        self.stage.make_ready(case.place);
        self.enter(case, Tool::Kst);
        println!("{}", self.results.row(case, Tool::Kst));
        if case.place != Place::Local {
            println!("{}", self.results.row(case, Tool::Floor));
        }
        for &tool in peers {
            if !case::ALL
                .iter()
                .any(|other| case.outgrows(other) && self.results.was_ended(other, tool))
            {
                self.failures +=
                    usize::from(catch_unwind(AssertUnwindSafe(|| self.enter(case, tool))).is_err());
                self.stage.reboot(case.place);
            }
            println!("{}", self.results.row(case, tool));
        }
    }

    fn enter(&mut self, case: &Case, tool: Tool) {
        if tool == Tool::Rsync {
            let (directory, last) = (format!("/opt/files-{}", case.size), case.size - 1);
            let fill =
                format!("for n in $(seq 0 {last}); do echo \"setting = $n\" >$n; done; sync -f .");
            self.stage.control.sh(&format!(
                "umask 022; mkdir {directory}; cd {directory}; {fill}"
            ));
        } else if self.rehearsed.insert((tool, case.workload)) || tool == Tool::Kst {
            self.rehearse(case, tool);
        }
        if case.phases(tool)[0] == Phase::Unchanged {
            self.stage.time(
                &Tool::Kst.script(case.workload, case.size, case.place),
                None,
            );
        }
        for &phase in case.phases(tool) {
            let timing = self.measure(case, tool, phase);
            self.results.set(case, tool, phase, timing);
            if self.results.was_ended(case, tool) {
                break;
            }
        }
    }

    /// Shows on the smallest size that the tool sets a host up and repairs it, even if it then passes the cap.
    fn rehearse(&self, case: &Case, tool: Tool) {
        let place = if case.place == Place::Local {
            Place::Local
        } else {
            Place::Near
        };
        // CFEngine has no range of one.
        let size = if tool == Tool::Cfengine { 2 } else { 1 };
        for spoil in ["bare", "drift"] {
            self.stage.judge(spoil, tool, case.workload, size, place);
            self.stage
                .time(&tool.script(case.workload, size, place), None);
            self.stage.judge("check", tool, case.workload, size, place);
        }
    }

    /// Repeats a run while it is quick. Unchanged runs take turns with their yardstick, so that a busy moment hits both.
    fn measure(&mut self, case: &Case, tool: Tool, phase: Phase) -> Timing {
        let stage = &self.stage;
        let judge = |verb| stage.judge(verb, tool, case.workload, case.size, case.place);
        let script = |tool: Tool| tool.script(case.workload, case.size, case.place);
        let seconds = case.cap.max(self.least_cap);
        let cap = (tool != Tool::Kst).then(|| Duration::from_secs(seconds));
        let yardstick = case.yardstick(tool).filter(|_| phase == Phase::Unchanged);
        let (most, patience) = repetitions(tool, phase);
        let before = (phase == Phase::Unchanged).then(|| judge("check"));
        let (mut runs, mut between, started) = (Vec::new(), Vec::new(), Instant::now());
        while runs.len() < most && (runs.is_empty() || started.elapsed() < patience) {
            match phase {
                Phase::First => _ = judge("bare"),
                Phase::OneChange => _ = judge("drift"),
                Phase::Unchanged => {}
            }
            if let Some((other, times)) = yardstick {
                between.extend((0..times).filter_map(|_| stage.time(&script(other), None)));
            }
            let Some(cost) = stage.time(&script(tool), cap) else {
                return Timing::Over(seconds);
            };
            runs.push(cost);
            if phase != Phase::Unchanged {
                judge("check");
            }
        }
        if let Some(before) = before {
            assert!(
                judge("check") == before,
                "{} wrote to an unchanged host: {}",
                tool.name(),
                case.title
            );
        }
        match yardstick {
            Some((Tool::Floor, _)) => {
                self.results
                    .set(case, Tool::Floor, phase, Timing::Runs(between))
            }
            Some(_) => self
                .results
                .set_kst_beside(case, tool, Timing::Runs(between)),
            None => {}
        }
        Timing::Runs(runs)
    }
}

/// The most runs, and the time after which no more are begun.
fn repetitions(tool: Tool, phase: Phase) -> (usize, Duration) {
    let (most, seconds) = match (tool, phase) {
        (Tool::Kst, Phase::Unchanged) => (21, 20),
        (Tool::Kst | Tool::Rsync, _) => (5, 28),
        (Tool::Puppet, Phase::Unchanged) => (5, 30),
        (_, Phase::Unchanged) => (5, 8),
        _ => (3, 2),
    };
    (most, Duration::from_secs(seconds))
}

//! kst beside the tools that people use today, on the same hosts. A judge that is none of them checks every run.

mod case;
mod plot;
mod results;
mod targets;
mod testbed;
mod tool;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use case::{Case, Phase, Place, Workload};
use results::{Results, Timing};
use testbed::Testbed;
use tool::Tool;

use crate::measure::Table;
use crate::options::Options;

pub fn names() -> [&'static str; case::ALL.len()] {
    case::ALL.map(|case| case.name)
}

pub fn peer_names() -> [String; tool::PEERS.len()] {
    tool::PEERS.map(Tool::key)
}

pub fn compare(options: &Options, table: &mut Table) {
    let cases: Vec<_> = case::ALL
        .into_iter()
        .filter(|case| options.wants_case(case.name))
        .collect();
    if cases.is_empty() {
        return;
    }
    let (results, warmed_up, failures) = Default::default();
    let mut comparison = Comparison {
        testbed: Testbed::new(),
        results,
        options,
        warmed_up,
        failures,
    };
    println!(
        "{}\n\n{}",
        comparison.testbed.control.sh(tool::VERSIONS).trim(),
        Results::HEADING
    );
    for case in &cases {
        comparison.run_case(case);
    }
    println!();
    if comparison.failures > 0 {
        table.row(
            "peers that failed, whose rows do not count",
            comparison.failures as f64,
            "",
            0.0,
        );
    }
    targets::judge(&comparison.results, table);
    if cases.contains(&case::LINK) {
        targets::count_round_trips(&comparison.testbed, table);
    }
    if cases.contains(&case::MORE_FILES) {
        targets::measure_agent(&comparison.testbed, table);
    }
    if let Some(path) = &options.plot {
        std::fs::write(path, plot::svg(&cases, &comparison.results)).unwrap();
    }
}

struct Comparison<'a> {
    testbed: Testbed,
    results: Results,
    options: &'a Options,
    warmed_up: HashSet<(Tool, Workload)>,
    /// Peers that failed, or left a host in another state than was declared.
    failures: usize,
}

impl Comparison<'_> {
    fn run_case(&mut self, case: &Case) {
        self.testbed.make_ready(case.place);
        self.run_tool(case, Tool::Kst);
        println!("{}", self.results.row(case, Tool::Kst));
        if case.place != Place::Local {
            println!("{}", self.results.row(case, Tool::Floor));
        }
        let options = self.options;
        for &tool in case
            .peers
            .iter()
            .filter(|peer| options.wants_peer(&peer.key()))
        {
            if !case::ALL
                .iter()
                .any(|other| case.outgrows(other) && self.results.was_ended(other, tool))
            {
                self.failures += usize::from(
                    catch_unwind(AssertUnwindSafe(|| self.run_tool(case, tool))).is_err(),
                );
                self.testbed.reboot(case.place);
            }
            println!("{}", self.results.row(case, tool));
        }
    }

    fn run_tool(&mut self, case: &Case, tool: Tool) {
        if tool == Tool::Rsync {
            let (directory, last) = (format!("/opt/files-{}", case.size), case.size - 1);
            let fill =
                format!("for n in $(seq 0 {last}); do echo \"setting = $n\" >$n; done; sync -f .");
            self.testbed.control.sh(&format!(
                "umask 022; mkdir {directory}; cd {directory}; {fill}"
            ));
        } else if self.warmed_up.insert((tool, case.workload)) || tool == Tool::Kst {
            self.warm_up(case, tool);
        }
        let phases = if self.options.first_run && tool != Tool::Kst {
            &[Phase::First]
        } else {
            case.phases(tool)
        };
        if phases[0] == Phase::Unchanged {
            self.testbed.time(
                &Tool::Kst.script(case.workload, case.size, case.place),
                None,
            );
        }
        for &phase in phases {
            let timing = self.measure(case, tool, phase);
            self.results.set(case, tool, phase, timing);
            if self.results.was_ended(case, tool) {
                break;
            }
        }
    }

    /// Shows on the smallest size that the tool sets a host up and repairs it, even if it then passes the cap.
    fn warm_up(&self, case: &Case, tool: Tool) {
        let place = if case.place == Place::Local {
            Place::Local
        } else {
            Place::Near
        };
        // CFEngine has no range of one.
        let size = if tool == Tool::Cfengine { 2 } else { 1 };
        for spoil in ["bare", "drift"] {
            self.testbed.judge(spoil, tool, case.workload, size, place);
            self.testbed
                .time(&tool.script(case.workload, size, place), None);
            self.testbed
                .judge("check", tool, case.workload, size, place);
        }
    }

    /// Repeats a run while it is quick. Unchanged runs take turns with their baseline, so that a busy moment hits both.
    fn measure(&mut self, case: &Case, tool: Tool, phase: Phase) -> Timing {
        let testbed = &self.testbed;
        let judge = |verb| testbed.judge(verb, tool, case.workload, case.size, case.place);
        let script = |tool: Tool| tool.script(case.workload, case.size, case.place);
        let seconds = case.cap.max(self.options.cap);
        let cap = (tool != Tool::Kst).then(|| Duration::from_secs(seconds));
        let baseline = if phase == Phase::Unchanged {
            case.baseline(tool)
        } else {
            None
        };
        let (most, time_limit) = repetitions(tool, phase);
        let before = (phase == Phase::Unchanged).then(|| judge("check"));
        let (mut runs, mut between, started) = (Vec::new(), Vec::new(), Instant::now());
        while runs.len() < most && (runs.is_empty() || started.elapsed() < time_limit) {
            match phase {
                Phase::First => _ = judge("bare"),
                Phase::OneChange => _ = judge("drift"),
                Phase::Unchanged => {}
            }
            if let Some((other, times)) = baseline {
                between.extend((0..times).filter_map(|_| testbed.time(&script(other), None)));
            }
            let Some(cost) = testbed.time(&script(tool), cap) else {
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
        match baseline {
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

//! What was measured, and its table.

use std::collections::HashMap;

use super::case::{Case, Phase};
use super::tool::Tool;
use crate::measure::Cost;

pub enum Timing {
    /// Never empty.
    Runs(Vec<Cost>),
    /// It was ended after this many seconds.
    Over(u64),
}

impl Timing {
    /// The median, or for a run that was ended, a lower bound.
    pub fn milliseconds(&self) -> f64 {
        match self {
            Timing::Runs(runs) => {
                let times = sorted(runs);
                times[(times.len() - 1) / 2].midpoint(times[times.len() / 2])
            }
            Timing::Over(seconds) => *seconds as f64 * 1000.0,
        }
    }

    pub fn mebibytes(&self) -> Option<f64> {
        let Timing::Runs(runs) = self else {
            return None;
        };
        runs.iter().map(|run| run.mebibytes).reduce(f64::max)
    }

    /// What goes before a figure that is derived from this.
    pub fn qualifier(&self) -> &'static str {
        if matches!(self, Timing::Over(_)) {
            "over "
        } else {
            ""
        }
    }

    pub fn brief(&self) -> String {
        match self {
            Timing::Over(seconds) => format!("over {seconds} s"),
            Timing::Runs(_) if self.milliseconds() < 1000.0 => {
                format!("{:.0} ms", self.milliseconds())
            }
            Timing::Runs(_) if self.milliseconds() < 10_000.0 => {
                format!("{:.2} s", self.milliseconds() / 1000.0)
            }
            Timing::Runs(_) => format!("{:.1} s", self.milliseconds() / 1000.0),
        }
    }

    /// With half the distance between the quartiles, and the number of runs.
    fn full(&self) -> String {
        match self {
            Timing::Runs(runs) if runs.len() > 1 => {
                let (times, quarter) = (sorted(runs), runs.len() / 4);
                let spread =
                    (times[runs.len() - 1 - quarter] - times[quarter]) / 2.0 / self.milliseconds();
                format!("{} ±{:.0}% ({})", self.brief(), spread * 100.0, runs.len())
            }
            Timing::Runs(_) => format!("{} (1)", self.brief()),
            Timing::Over(_) => self.brief(),
        }
    }
}

fn sorted(runs: &[Cost]) -> Vec<f64> {
    let mut times: Vec<_> = runs.iter().map(|run| run.milliseconds).collect();
    times.sort_by(f64::total_cmp);
    times
}

#[derive(Default)]
pub struct Results {
    timings: HashMap<(&'static str, Tool, Phase), Timing>,
    /// The unchanged runs of kst that took turns with a peer's.
    kst_beside: HashMap<(&'static str, Tool), Timing>,
}

impl Results {
    pub const HEADING: &str = "| workload | tool | first run | unchanged | one change | unchanged ÷ floor | memory |\n\
        |---|---|--:|--:|--:|--:|--:|";

    pub fn set(&mut self, case: &Case, tool: Tool, phase: Phase, timing: Timing) {
        self.timings.insert((case.name, tool, phase), timing);
    }

    pub fn get(&self, case: &Case, tool: Tool, phase: Phase) -> Option<&Timing> {
        self.timings.get(&(case.name, tool, phase))
    }

    pub fn fastest(&self, case: &Case, tools: &[Tool], phase: Phase) -> Option<(Tool, &Timing)> {
        let timed = tools
            .iter()
            .filter_map(|&tool| Some((tool, self.get(case, tool, phase)?)));
        timed.min_by(|(_, one), (_, other)| one.milliseconds().total_cmp(&other.milliseconds()))
    }

    pub fn set_kst_beside(&mut self, case: &Case, peer: Tool, timing: Timing) {
        self.kst_beside.insert((case.name, peer), timing);
    }

    /// The unchanged runs of kst that are closest in time to a peer's.
    pub fn kst_beside(&self, case: &Case, peer: Tool) -> Option<&Timing> {
        self.kst_beside
            .get(&(case.name, peer))
            .or_else(|| self.get(case, Tool::Kst, Phase::Unchanged))
    }

    pub fn was_ended(&self, case: &Case, tool: Tool) -> bool {
        Phase::ALL
            .iter()
            .any(|phase| matches!(self.get(case, tool, *phase), Some(Timing::Over(_))))
    }

    /// The most of all phases.
    pub fn mebibytes(&self, case: &Case, tool: Tool) -> Option<f64> {
        Phase::ALL
            .iter()
            .filter_map(|phase| self.get(case, tool, *phase)?.mebibytes())
            .reduce(f64::max)
    }

    pub fn row(&self, case: &Case, tool: Tool) -> String {
        let absent = if matches!(tool, Tool::Floor | Tool::Rsync) {
            ""
        } else {
            "not run"
        };
        let times = Phase::ALL.map(|phase| {
            self.get(case, tool, phase)
                .map_or(absent.into(), Timing::full)
        });
        let unchanged = if tool == Tool::Floor {
            None
        } else {
            self.get(case, tool, Phase::Unchanged)
        };
        let ratio = unchanged
            .zip(self.get(case, Tool::Floor, Phase::Unchanged))
            .map(|(own, floor)| {
                let ratio = own.milliseconds() / floor.milliseconds();
                format!(
                    "{}{ratio:.digits$}",
                    own.qualifier(),
                    digits = if ratio < 10.0 { 2 } else { 0 }
                )
            });
        let memory = self
            .mebibytes(case, tool)
            .map(|mebibytes| format!("{mebibytes:.0} MiB"));
        let (title, name) = match tool {
            Tool::Kst => (case.title, "**kst**".to_owned()),
            Tool::Floor => ("", format!("`{}`", tool.name())),
            _ => ("", tool.name().to_owned()),
        };
        let (times, ratio, memory) = (
            times.join(" | "),
            ratio.unwrap_or_default(),
            memory.unwrap_or_default(),
        );
        format!("| {title} | {name} | {times} | {ratio} | {memory} |")
    }
}

//! What kst is held to.

use super::case::{self, Case, Phase, Place, Workload};
use super::results::{Results, Timing};
use super::testbed::Testbed;
use super::tool::{STATES, Tool};
use crate::measure::Table;

/// A target whose cases were not run gets no row.
pub fn judge(results: &Results, table: &mut Table) {
    let mut judge = Judge { results, table };
    judge.first_run_ahead(&case::SERVER, 4.0);
    judge.first_run_ahead(&case::LINK, 4.0);
    judge.within(&case::SERVER, Phase::Unchanged, Tool::Floor, 1.3);
    judge.unchanged_ahead(&case::SERVER, &[Tool::Ansible], 200.0);
    judge.unchanged_ahead(
        &case::SERVER,
        &[Tool::Mitogen, Tool::Pyinfra, Tool::Salt],
        30.0,
    );
    judge.within(&case::FILES, Phase::Unchanged, Tool::Floor, 2.0);
    if let Some(mebibytes) = results.mebibytes(&case::FILES, Tool::Kst) {
        judge.table.row(
            "the controller's memory for 1,000 files",
            mebibytes,
            " MiB",
            50.0,
        );
    }
    judge.unchanged_ahead(&case::LOCAL, &[Tool::Cfengine], 10.0);
    judge.unchanged_ahead(&case::LOCAL, &[Tool::Puppet], 200.0);
    judge.within(&case::FILES, Phase::First, Tool::Rsync, 2.0);
    judge.within(&case::MORE_FILES, Phase::First, Tool::Rsync, 0.5);
    judge.within(&case::HOSTS, Phase::Unchanged, Tool::Floor, 1.5);
    if let Some(mebibytes) = results.mebibytes(&case::HOSTS, Tool::Kst) {
        judge.table.row(
            "the controller's memory for 100 hosts",
            mebibytes,
            " MiB",
            200.0,
        );
    }
    judge.growth(&case::FILES, &case::MORE_FILES);
    judge.growth(&case::LOCAL, &case::MORE_LOCAL);
    judge.growth(&case::FEW_HOSTS, &case::HOSTS);
}

struct Judge<'a> {
    results: &'a Results,
    table: &'a mut Table,
}

impl Judge<'_> {
    fn within(&mut self, case: &Case, phase: Phase, base: Tool, most: f64) -> Option<()> {
        let (own, other) = (
            self.results.get(case, Tool::Kst, phase)?,
            self.results.get(case, base, phase)?,
        );
        let run = if phase == Phase::First {
            "first run"
        } else {
            "unchanged"
        };
        let title = format!("{}, {run}: kst ÷ `{}`", case.title, base.name());
        self.table
            .row(&title, own.milliseconds() / other.milliseconds(), "×", most);
        Some(())
    }

    /// Against the fastest peer that was run.
    fn first_run_ahead(&mut self, case: &Case, least: f64) -> Option<()> {
        let (peer, timing) = self.results.fastest(case, case.peers, Phase::First)?;
        let own = self.results.get(case, Tool::Kst, Phase::First)?;
        let times = format!("{} against {}", timing.brief(), own.brief());
        let title = format!(
            "{}, first run: {}, the fastest peer, ÷ kst ({times})",
            case.title,
            peer.name()
        );
        self.table.at_least(
            &title,
            timing.milliseconds() / own.milliseconds(),
            "×",
            least,
        );
        Some(())
    }

    /// Against the fastest of `peers`.
    fn unchanged_ahead(&mut self, case: &Case, peers: &[Tool], least: f64) -> Option<()> {
        let (peer, timing) = self.results.fastest(case, peers, Phase::Unchanged)?;
        let role = if peers.len() > 1 {
            ", the fastest other SSH peer,"
        } else {
            ""
        };
        let own = self.results.kst_beside(case, peer)?;
        let times = format!("{} against {}", timing.brief(), own.brief());
        let title = format!(
            "{}, unchanged: {}{role} ÷ kst ({times})",
            case.title,
            peer.name()
        );
        self.table.at_least(
            &title,
            timing.milliseconds() / own.milliseconds(),
            "×",
            least,
        );
        Some(())
    }

    /// In the phase that grows the most.
    fn growth(&mut self, small: &Case, large: &Case) -> Option<()> {
        let worst = |of: fn(&Timing) -> Option<f64>| {
            let figure = |case, phase| of(self.results.get(case, Tool::Kst, phase)?);
            Phase::ALL
                .iter()
                .filter_map(|phase| Some(figure(large, *phase)? / figure(small, *phase)?))
                .reduce(f64::max)
        };
        let (time, memory) = (
            worst(|timing| Some(timing.milliseconds()))?,
            worst(Timing::mebibytes)?,
        );
        self.table.row(
            &format!("{} ÷ a tenth of that: time", large.title),
            time,
            "×",
            12.0,
        );
        self.table.row("the same: memory", memory, "×", 12.0);
        Some(())
    }
}

pub fn count_round_trips(testbed: &Testbed, table: &mut Table) {
    let cases = [
        ("10 files", Workload::Files, 10),
        ("10,000 files", Workload::Files, 10_000),
    ];
    for (title, workload, size) in
        cases
            .into_iter()
            .chain([("the typical server", Workload::Server, 10)])
    {
        // Its ledger would still list the resources of the case before.
        testbed.near.sh("rm -rf /var/lib/kst");
        testbed.time(&Tool::Kst.script(workload, size, Place::Near), None);
        let [floor, kst] = [Tool::Floor, Tool::Kst].map(|tool| {
            let script = format!(
                "export KST_HEARTBEAT=1h; {}",
                tool.script(workload, size, Place::Counted)
            );
            testbed
                .lockstep
                .round_trips(|| _ = testbed.time(&script, None))
        });
        table.row(
            &format!("round trips after the login for {title}, unchanged"),
            f64::from(kst - floor),
            "",
            2.0,
        );
    }
}

/// Over a first and an unchanged run of 10,000 files.
pub fn measure_agent(testbed: &Testbed, table: &mut Table) {
    testbed.judge("bare", Tool::Kst, Workload::Files, 0, Place::Near);
    for _ in 0..2 {
        testbed.time(
            &format!("kst converge -f {STATES}/kst/peak.kst --set size=10000 near"),
            None,
        );
    }
    let number = |script| testbed.near.sh(script).trim().parse::<f64>().unwrap();
    let bytes = number("stat -c %s /root/.cache/kst/agents/agent-*");
    let kibibytes = number("tr -dc '0-9\\n' </peak | sort -n | tail -n 1");
    table.row("the agent's upload", bytes / 1024.0 / 1024.0, " MiB", 3.0);
    table.row(
        "the agent's memory for 10,000 files",
        kibibytes / 1024.0,
        " MiB",
        20.0,
    );
}

//! The benchmarks. `tests/run bench [NAME…]` runs them against a release build and prints one row for each figure.

mod checking;
mod converging;
mod growth;
mod measure;
mod options;
mod peers;
mod stopwatch;
mod watching;

use std::process::ExitCode;

use measure::Table;
use options::Options;

type Benchmark = fn(&mut Table);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("tree", converging::unchanged_tree),
    ("source", converging::large_source),
    ("certificates", converging::new_certificates),
    ("parallel", converging::parallel_jobs),
    ("fleet", converging::hundred_hosts),
    ("run", converging::command_on_hundred_hosts),
    ("watch", watching::hundred_hosts),
    ("cluster", converging::unchanged_cluster),
    ("resources", checking::many_resources),
    ("inventory", checking::many_hosts),
    ("limits", checking::past_the_limits),
    ("growth", growth::all),
];

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, script, cap @ ..] = &arguments[..]
        && flag == stopwatch::FLAG
    {
        stopwatch::run(script, cap.first());
        return ExitCode::SUCCESS;
    }
    let own = BENCHMARKS.iter().map(|(name, _)| *name);
    let known: Vec<_> = [options::PEERS]
        .into_iter()
        .chain(peers::names())
        .chain(own)
        .collect();
    let options = match Options::parse(&arguments, &known, &peers::peer_names()) {
        Ok(options) => options,
        Err(message) => {
            eprintln!("{message}");
            return ExitCode::from(2);
        }
    };
    let mut table = Table::default();
    peers::compare(&options, &mut table);
    for (_, benchmark) in BENCHMARKS.iter().filter(|(name, _)| options.wants(name)) {
        benchmark(&mut table);
    }
    if table.all_met() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

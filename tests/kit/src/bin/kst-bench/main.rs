//! The benchmarks. `tests/run bench [NAME…]` runs them against a release build and prints one row for each figure.

mod checking;
mod converging;
mod measure;

use std::process::ExitCode;

use measure::Table;

type Benchmark = fn(&mut Table);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("files", converging::unchanged_files),
    ("tree", converging::unchanged_tree),
    ("source", converging::large_source),
    ("certificates", converging::new_certificates),
    ("fleet", converging::hundred_hosts),
    ("cluster", converging::unchanged_cluster),
    ("resources", checking::many_resources),
    ("inventory", checking::many_hosts),
    ("limits", checking::past_the_limits),
];

fn main() -> ExitCode {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("there is no benchmark {unknown}; there are {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut table = Table::begin();
    for (_, benchmark) in
        BENCHMARKS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name))
    {
        benchmark(&mut table);
    }
    if table.all_met() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

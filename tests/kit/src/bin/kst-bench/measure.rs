//! Timing a command, and the table of results.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub milliseconds: f64,
    /// The peak resident size of the process, or of its largest child.
    pub mebibytes: f64,
}

impl Cost {
    /// The median time and the highest memory.
    pub fn typical(runs: impl Iterator<Item = Cost>) -> Cost {
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by(|one, other| one.milliseconds.total_cmp(&other.milliseconds));
        Cost {
            mebibytes: runs.iter().map(|run| run.mebibytes).fold(0.0, f64::max),
            ..runs[runs.len() / 2]
        }
    }
}

pub enum Clock {
    Wall,
    /// User and system time, with that of the children that the command waited for.
    Processor,
}

pub fn once(command: &mut Command, code: i32, sign: &str) -> Cost {
    timed(command, code, sign, Clock::Wall)
}

/// Runs a command that must exit with `code` and print `sign`, so that a run that did nothing cannot look fast.
#[expect(
    clippy::zombie_processes,
    reason = "wait4 reaps it, and tells its peak memory"
)]
pub fn timed(command: &mut Command, code: i32, sign: &str, clock: Clock) -> Cost {
    let mut output = tempfile::tempfile().unwrap();
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone().unwrap())
        .stderr(output.try_clone().unwrap());
    forget_own_peak();
    let start = Instant::now();
    let child = command.spawn().unwrap();
    // SAFETY: rusage is plain data, and both pointers are to live values.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        assert!(libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) > 0);
        (status, usage)
    };
    let spent = |time: libc::timeval| time.tv_sec as f64 * 1000.0 + time.tv_usec as f64 / 1000.0;
    let milliseconds = match clock {
        Clock::Wall => start.elapsed().as_secs_f64() * 1000.0,
        Clock::Processor => spent(usage.ru_utime) + spent(usage.ru_stime),
    };
    let mut said = String::new();
    output
        .rewind()
        .and_then(|()| output.read_to_string(&mut said))
        .unwrap();
    let tail = &said[said.floor_char_boundary(said.len().saturating_sub(2000))..];
    assert!(
        libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == code && said.contains(sign),
        "{command:?}: status {status}\n{tail}"
    );
    Cost {
        milliseconds,
        mebibytes: usage.ru_maxrss as f64 / 1024.0,
    }
}

/// A child's peak memory starts at that of its parent.
fn forget_own_peak() {
    // SAFETY: the call takes no pointer.
    unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
}

/// The typical cost of each. They take turns, so that a busy moment hits all alike.
pub fn in_turn<const N: usize>(runs: usize, contenders: [&dyn Fn() -> Cost; N]) -> [Cost; N] {
    let rounds: Vec<_> = (0..runs)
        .map(|_| contenders.map(|contender| contender()))
        .collect();
    std::array::from_fn(|place| Cost::typical(rounds.iter().map(|round| round[place])))
}

/// The targets, each printed as soon as it is judged.
#[derive(Default)]
pub struct Table {
    rows: usize,
    missed: usize,
}

impl Table {
    pub fn row(&mut self, case: &str, result: f64, unit: &str, most: f64) {
        self.print(
            case,
            result,
            unit,
            &format!("at most {most}"),
            result <= most,
        );
    }

    pub fn at_least(&mut self, case: &str, result: f64, unit: &str, least: f64) {
        self.print(
            case,
            result,
            unit,
            &format!("at least {least}"),
            result >= least,
        );
    }

    fn print(&mut self, case: &str, result: f64, unit: &str, target: &str, met: bool) {
        if self.rows == 0 {
            println!("| case | result | target | |\n|---|--:|--:|---|");
        }
        self.rows += 1;
        self.missed += usize::from(!met);
        let digits = match result {
            _ if unit.is_empty() => 0,
            ..3.0 => 2,
            ..20.0 => 1,
            _ => 0,
        };
        println!(
            "| {case} | {result:.digits$}{unit} | {target}{unit} | {} |",
            if met { "met" } else { "**missed**" }
        );
    }

    /// How many times the cost of `base` that of `other` is.
    pub fn ratio(&mut self, case: &str, other: Cost, base: Cost, most: f64) {
        let case = format!(
            "{case} ({:.0} ms against {:.0} ms)",
            other.milliseconds, base.milliseconds
        );
        self.row(&case, other.milliseconds / base.milliseconds, "×", most);
    }

    pub fn all_met(&self) -> bool {
        self.missed == 0
    }
}

//! Timing a script inside a lab host, by a copy of this program there, so that entering the host is not counted.

use std::process::Command;
use std::time::Duration;

use kst_testkit::Outcome;

use crate::measure::{Cost, once};

/// `kst-bench --stopwatch SCRIPT [SECONDS]`
pub const FLAG: &str = "--stopwatch";

/// The half that runs in the host. At the cap it says nothing and leaves the script running.
pub fn run(script: &str, cap: Option<&String>) {
    if let Some(cap) = cap.map(|seconds| Duration::from_secs(seconds.parse().unwrap())) {
        std::thread::spawn(move || {
            std::thread::sleep(cap);
            std::process::exit(0);
        });
    }
    let cost = once(Command::new("sh").args(["-ec", script]), 0, "");
    println!("{} {}", cost.milliseconds, cost.mebibytes);
}

/// `copy` starts the host's copy of this program.
pub fn read(copy: &mut Command, script: &str, cap: Option<Duration>) -> Option<Cost> {
    copy.args([FLAG, script])
        .args(cap.map(|cap| cap.as_secs().to_string()));
    let printed = Outcome::of(copy, b"").unwrap();
    let (milliseconds, mebibytes) = printed.trim().split_once(' ')?;
    Some(Cost {
        milliseconds: milliseconds.parse().unwrap(),
        mebibytes: mebibytes.parse().unwrap(),
    })
}

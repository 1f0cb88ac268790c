//! However a lab ends, nothing of it stays.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kst_testkit::lab::{Lab, Outcome, eventually};

/// Set for the copy of this program that holds a lab until it is killed.
const HOLDER: &str = "KST_LAB_HOLDER";

/// A lab with a process on a host and one on this machine, whose command lines both hold the lab's path.
fn busy_lab() -> Lab {
    let lab = Lab::new();
    let script = format!("sh -c 'sleep 600; :' {} &", lab.path().display());
    lab.host("web1").sh(&script);
    Outcome::of(lab.command("sh").args(["-c", &script]), b"").unwrap();
    eventually("both processes run", || processes_naming(lab.path()) == 2);
    lab
}

fn processes_naming(path: &Path) -> usize {
    let count = Outcome::of(
        Command::new("pgrep").args(["--count", "--full"]).arg(path),
        b"",
    );
    count.stdout.trim().parse().unwrap()
}

fn assert_gone(path: &Path) {
    assert!(!path.exists());
    assert_eq!(processes_naming(path), 0);
    let mut find = Command::new("find");
    find.args(["/sys/fs/cgroup", "-maxdepth", "2", "-name"])
        .arg(path.file_name().unwrap());
    assert_eq!(Outcome::of(&mut find, b"").stdout, "");
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_dropped_lab_leaves_nothing() {
    let path = busy_lab().path().to_owned();
    assert_gone(&path);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn a_killed_test_leaves_nothing() {
    if std::env::var_os(HOLDER).is_some() {
        let lab = busy_lab();
        eprintln!("{}", lab.path().display());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut holder = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "a_killed_test_leaves_nothing"])
        .env(HOLDER, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(holder.stderr.take().unwrap()).lines();
    let path = PathBuf::from(lines.next().unwrap().unwrap());
    assert!(path.is_dir(), "{path:?}");
    holder.kill().unwrap();
    holder.wait().unwrap();
    eventually("the lab's directory is gone", || !path.exists());
    assert_gone(&path);
}

//! What `cargo package` puts into the `.crate`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kst_testkit::{Outcome, repository};

fn packaged() -> BTreeSet<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["package", "--list", "--allow-dirty", "--offline", "--package", "kst"]).current_dir(repository());
    Outcome::of(&mut cargo, b"").unwrap().lines().map(PathBuf::from).collect()
}

/// The files of the checkout that the compiler reports having read for kst, its build script and the agent.
fn read_by_the_build() -> BTreeSet<PathBuf> {
    let target = Path::new(env!("CARGO_BIN_EXE_kst")).ancestors().nth(2).unwrap().canonicalize().unwrap();
    let mut find = Command::new("find");
    let report = r".*/(kst-agent|kst-[0-9a-f]{16}(/build_script_build-\w+)?)\.d";
    find.arg(&target).args(["-regextype", "egrep", "-regex", report]);
    let reports = Outcome::of(&mut find, b"").unwrap();
    let rules: String = reports.lines().map(|report| fs::read_to_string(report).unwrap()).collect();

    // The reports are rules for make, in which a backslash keeps a space inside a name.
    let names = rules.replace("\\ ", "\0");
    let inputs = names.split_whitespace().map(|name| repository().join(name.replace('\0', " ")));
    let checkout = repository().canonicalize().unwrap();
    (inputs.filter_map(|input| input.canonicalize().ok()))
        .filter(|input| input.is_file() && !input.starts_with(&target))
        .filter_map(|input| Some(input.strip_prefix(&checkout).ok()?.to_owned()))
        .collect()
}

#[test]
fn the_crate_holds_all_that_the_build_reads() {
    let (packaged, read) = (packaged(), read_by_the_build());
    for known in ["src/lib.rs", "build/agent.rs", "src/host/agent/main.rs", "grammar/kst.pest", "stdlib/pki.kst"] {
        assert!(read.contains(Path::new(known)), "the compiler's reports do not name {known}");
    }
    let missing: Vec<_> = read.difference(&packaged).collect();
    assert!(missing.is_empty(), "the .crate lacks {missing:?}");
    for needed in ["Cargo.lock", "LICENSE-APACHE", "LICENSE-MIT"] {
        assert!(packaged.contains(Path::new(needed)), "the .crate lacks {needed}");
    }
}

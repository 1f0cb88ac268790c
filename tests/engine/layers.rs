//! One crate does not enforce layers, so this does: a stage knows only those before it in `src/lib.rs`.

use std::fs;
use std::path::{Path, PathBuf};

use kst_testkit::repository;
use regex::Regex;

fn sources(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] })
        .filter(|path| path.extension() == Some("rs".as_ref()))
        .collect()
}

/// The lines of code below a folder of `src` that fit a pattern.
fn offences(folder: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for path in sources(&repository().join("src").join(folder)) {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with("//") && pattern.is_match(line));
        found.extend(lines.map(|line| format!("{}: {}", path.display(), line.trim())));
    }
    found
}

#[test]
fn a_stage_knows_only_the_stages_before_it() {
    let library = fs::read_to_string(repository().join("src/lib.rs")).unwrap();
    let stages: Vec<_> = library.lines().filter_map(|line| line.strip_prefix("pub mod ")?.strip_suffix(';')).collect();
    assert!(stages.len() > 10, "{stages:?}");
    for (place, stage) in stages.iter().enumerate().take(stages.len() - 1) {
        let later = stages[place + 1..].join("|");
        assert_eq!(
            offences(stage, &format!(r"crate::(\{{(.*[ ,])?)?({later})\b")),
            [""; 0],
            "{stage} knows a later stage"
        );
    }
}

#[test]
fn kinds_and_certificates_do_no_io() {
    for folder in ["resource", "pki"] {
        assert_eq!(offences(folder, r"std::(fs|process|env)\b|\btokio::|\.await\b|now_utc"), [""; 0]);
    }
}

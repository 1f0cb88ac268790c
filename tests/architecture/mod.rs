//! Rules about the code that Cargo cannot enforce.

mod imports;

use std::fs;
use std::path::{Path, PathBuf};

use kst_testkit::repository;
use regex::Regex;

fn sources(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension() == Some("rs".as_ref()))
        .collect()
}

/// The lines of code below a folder of `crates` that fit a pattern.
fn offences(folder: &str, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let mut found = Vec::new();
    for path in sources(&repository().join("crates").join(folder)) {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//") && pattern.is_match(line));
        found.extend(lines.map(|line| format!("{}: {}", path.display(), line.trim())));
    }
    found
}

#[test]
fn kinds_and_certificates_do_no_io() {
    for folder in ["resource", "kinds", "pki"] {
        assert_eq!(
            offences(
                folder,
                r"std::(fs|process|env)\b|\btokio::|\.await\b|now_utc"
            ),
            [""; 0]
        );
    }
}

//! Runs kst, and looks for the marked secret in all that it prints, starts and stores.

use std::cell::RefCell;
use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use kst_testkit::Outcome;

use crate::safety::doorway::Doorway;
use crate::safety::tree::Tree;
use crate::safety::watch::{Action, Call, Ruling, watch};

/// Every secret begins with this.
pub const MARK: &str = "canarybird";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Output,
    ArgumentOnController,
    ArgumentOnHost,
    FileOnController,
}

pub struct Detector<'a> {
    doorway: &'a Doorway,
    spellings: AhoCorasick,
    excused: Vec<(Place, String)>,
    leaks: RefCell<BTreeSet<(Place, String)>>,
}

/// In base64 the spelling depends on the offset, and its ends on the neighbours.
fn spellings(text: &str) -> impl Iterator<Item = String> {
    let in_base64 = (0..3).map(|skipped| {
        let whole_groups = (text.len() - skipped) / 3 * 3;
        BASE64_STANDARD_NO_PAD.encode(&text[skipped..][..whole_groups])
    });
    [text.into(), hex::encode(text)]
        .into_iter()
        .chain(in_base64)
}

impl<'a> Detector<'a> {
    /// It looks for private keys too.
    pub fn new(doorway: &'a Doorway) -> Self {
        let spellings = spellings(MARK).chain(spellings("PRIVATE KEY-----"));
        let spellings = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .build(spellings)
            .unwrap();
        Self {
            doorway,
            spellings,
            excused: Vec::new(),
            leaks: RefCell::default(),
        }
    }

    /// Allows one secret in one place.
    pub fn excuse(&mut self, place: Place, secret: String) {
        self.excused.push((place, secret));
    }

    fn inspect(&self, place: Place, bytes: &[u8]) {
        for line in bytes
            .split(|byte| *byte == b'\n')
            .filter(|line| self.spellings.is_match(line))
        {
            let excused = self.excused.iter().filter(|(allowed, _)| *allowed == place);
            let line = String::from_utf8_lossy(line).trim().to_owned();
            let line = excused.fold(line, |line, (_, secret)| line.replace(secret, "…"));
            if self.spellings.is_match(&line) {
                self.leaks.borrow_mut().insert((place, line));
            }
        }
    }

    pub fn kst(&self, arguments: &[&str]) -> Outcome {
        let overhear = |call: &Call| {
            match (call.action, call.is_on_controller()) {
                (Action::Execute, true) => self.inspect(
                    Place::ArgumentOnController,
                    call.argv().join(" ").as_bytes(),
                ),
                (Action::Execute, false) => {
                    self.inspect(Place::ArgumentOnHost, call.argv().join(" ").as_bytes())
                }
                // A file may be gone again by the end.
                (_, true) if !call.is_output() && call.file().is_some() => {
                    self.inspect(Place::FileOnController, &call.data());
                }
                _ => {}
            }
            Ruling::Proceed
        };
        let doorway = self.doorway;
        self.heard(watch(
            &[Action::Execute, Action::Write],
            || doorway.kst(arguments),
            overhear,
        ))
    }

    /// Quicker than [`Self::kst`], for a command that starts and stores nothing.
    pub fn check(&self, format: &str) -> Outcome {
        self.heard(self.doorway.project.kst(&["check", "--format", format]))
    }

    fn heard(&self, outcome: Outcome) -> Outcome {
        assert!(
            matches!(outcome.code, Some(0..=2)) && !outcome.stderr.contains("Usage:"),
            "{outcome:?}"
        );
        self.inspect(
            Place::Output,
            format!("{}\n{}", outcome.stdout, outcome.stderr).as_bytes(),
        );
        outcome
    }

    /// All that was found so far, and all that is in the project, the home and the temporary directory now.
    pub fn leaks(self) -> BTreeSet<(Place, String)> {
        for (path, entry) in Tree::read(self.doorway.project.scratch()).0 {
            self.inspect(Place::FileOnController, path.as_os_str().as_encoded_bytes());
            self.inspect(Place::FileOnController, entry.content().unwrap_or_default());
        }
        self.leaks.into_inner()
    }
}

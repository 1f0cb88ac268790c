//! What the tests share: scratch projects, kst's JSON report, the contract of every kind, and the lab.

pub mod contract;
pub mod lab;
mod project;
mod report;
mod watching;

pub use lab::{Outcome, eventually};
pub use project::{Project, binary, repository};
pub use report::Report;
pub use watching::Watching;

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

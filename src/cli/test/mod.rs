//! `kst test`.

mod case;
mod given;
mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use kst_core::Diagnostic;
use kst_eval::Program;
use walkdir::{DirEntry, WalkDir};

use super::compile::States;
use super::context::Context;
use super::exit::Exit;
use super::refusal::{self, Refusal, cannot};
use crate::modules::{Policy, VENDORED};
use crate::report::to_stdout;
use case::Hosts;
use report::Case;

const ENDING: &str = "_test.kst";

#[derive(Args)]
pub struct RunTests {
    /// Files of tests, or directories to search [default: the project]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only the tests whose names contain this text
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    filter: String,
    /// Also converge each test twice on these hosts; what it declares stays there
    #[arg(long, value_name = "TARGET")]
    on: Vec<String>,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl RunTests {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let kinds = Arc::new(kst_kinds::builtin());
        let tools = context.for_loading(&kinds, Policy::Locked)?;
        let hosts = if self.on.is_empty() {
            None
        } else {
            Some(context.select(&self.on)?)
        };
        let hosts = hosts.map(|(inventory, targets)| Hosts {
            inventory: Arc::new(inventory),
            targets,
        });
        let mut cases = Vec::new();
        for path in self.files(context)? {
            let mut note = |name: &str, start: Instant, verdict| {
                let case = Case {
                    file: path.display().to_string(),
                    name: name.into(),
                    verdict,
                    time: start.elapsed(),
                };
                to_stdout(&case.text());
                cases.push(case);
            };
            let start = Instant::now();
            let (program, found) = Program::load(&path, tools.clone());
            let tests = Vec::from_iter(
                program
                    .modules()
                    .iter()
                    .take(1)
                    .flat_map(|module| module.tests.values().cloned()),
            );
            let (errors, warnings): (Vec<_>, Vec<_>) =
                found.into_iter().partition(Diagnostic::is_error);
            refusal::show(&warnings, &context.sources);
            if errors
                .iter()
                .any(|error| !tests.iter().any(|test| test.holds(error)))
            {
                note("(the file)", start, case::failure(context, &errors));
                continue;
            }
            let states = States {
                program: Arc::new(program),
                kinds: kinds.clone(),
                fleet: case::no_fleet(),
                test: None,
            };
            for test in tests
                .iter()
                .filter(|test| test.name.text.contains(&self.filter))
            {
                let (start, own) = (
                    Instant::now(),
                    Vec::from_iter(errors.iter().filter(|it| test.holds(it)).cloned()),
                );
                let verdict = if own.is_empty() {
                    case::run(context, &states, test, hosts.as_ref())?
                } else {
                    case::failure(context, &own)
                };
                note(&test.name.text, start, verdict);
            }
        }
        if cases.is_empty() {
            let help = format!(
                "write `test \"name\" {{ … }}` in a file whose name ends in `{ENDING}`, or change `--filter`"
            );
            return Err(Diagnostic::error("there are no tests to run")
                .help(help)
                .into());
        }
        to_stdout(&report::summary(&cases));
        if let Some(path) = &self.junit {
            std::fs::write(path, report::junit(&cases))
                .map_err(|error| cannot("write", path, error))?;
        }
        Ok(if report::failed(&cases) == 0 {
            Exit::Done
        } else {
            Exit::Failed
        })
    }

    fn files(&self, context: &Context) -> Result<Vec<PathBuf>, Diagnostic> {
        let project = context
            .manifest
            .as_ref()
            .map_or(context.globals.project_dir(), |it| it.directory());
        // Tests may lie beside the directory `states`.
        let default = [Path::new(".").join(if context.globals.file.is_some() {
            project
        } else {
            Path::new("")
        })];
        let is_searched = |entry: &DirEntry| {
            entry.depth() == 0
                || entry.file_name() != VENDORED
                    && !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let mut files = Vec::new();
        for root in if self.paths.is_empty() {
            &default[..]
        } else {
            &self.paths
        } {
            for entry in WalkDir::new(root)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_searched)
            {
                let entry = entry.map_err(|error| cannot("search", root, error))?;
                let (path, is_named) = (
                    entry.path(),
                    entry
                        .file_name()
                        .as_encoded_bytes()
                        .ends_with(ENDING.as_bytes()),
                );
                if path.is_file() && (is_named || entry.depth() == 0) {
                    files.push(path.strip_prefix(".").unwrap_or(path).to_owned());
                }
            }
        }
        Ok(files)
    }
}

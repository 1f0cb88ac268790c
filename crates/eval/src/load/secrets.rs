//! The commands of `secret_from`, each run once for all hosts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use kst_core::value::Value;
use kst_core::{decode, locked};

use crate::compute::{Fault, Outcome};

#[derive(Default)]
pub struct SecretCommands {
    are_allowed: AtomicBool,
    /// By directory and words. The lock is held while one runs, since it may ask for a passphrase.
    answers: Mutex<HashMap<(PathBuf, Vec<String>), Outcome>>,
}

impl SecretCommands {
    pub fn allow(&self) {
        self.are_allowed.store(true, Ordering::Relaxed);
    }

    /// None unless they have been allowed.
    pub fn answer(&self, directory: &Path, words: Vec<String>) -> Option<Outcome> {
        let mut answers = self
            .are_allowed
            .load(Ordering::Relaxed)
            .then(|| locked(&self.answers))?;
        let entry = answers.entry((Path::new(".").join(directory), words));
        Some(
            entry
                .or_insert_with_key(|(directory, words)| run(directory, words))
                .clone(),
        )
    }
}

fn run(directory: &Path, words: &[String]) -> Outcome {
    let (program, arguments) = words
        .split_first()
        .ok_or_else(|| Fault::content("the command is empty"))?;
    let printed =
        kst_data::program::output(Command::new(program).args(arguments).current_dir(directory))
            .and_then(decode);
    let failed = |why: &dyn std::fmt::Display| {
        Fault::content(format!("cannot get a secret from `{program}`: {why}"))
            .help("run the command by hand, and log in if it asks for that")
    };
    let text = printed.map_err(|error| failed(&error))?;
    // A text of several lines, such as a key, keeps its last line break.
    match Some(text.trim_end_matches(['\r', '\n']))
        .filter(|line| !line.contains('\n'))
        .unwrap_or(&text)
    {
        "" => Err(failed(&"it printed nothing")),
        secret => Ok(Value::from(secret).into_secret()),
    }
}

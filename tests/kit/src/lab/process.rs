//! Running programs and waiting for what they do.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

/// Long enough for a machine that is busy with other things.
const PATIENCE: Duration = Duration::from_secs(600);

/// How a program ended.
#[derive(Debug)]
#[must_use]
pub struct Outcome {
    pub command: String,
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end. Files stand in for pipes, which a process left in the background would hold open.
    pub fn of(command: &mut Command, input: &[u8]) -> Outcome {
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        let status = (command.stdin(stdin))
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap())
            .status();
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let command = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        Outcome {
            code: status
                .unwrap_or_else(|error| panic!("cannot run {command}: {error}"))
                .code(),
            command,
            stdout: text(stdout),
            stderr: text(stderr),
        }
    }

    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    /// The standard output, or a panic with all the output if the program failed.
    #[track_caller]
    pub fn unwrap(self) -> String {
        let Outcome {
            command,
            code,
            stdout,
            stderr,
        } = self;
        assert!(
            code == Some(0),
            "exit code {code:?} from {command}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        );
        stdout
    }
}

fn text(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Polls until `holds`; panics, naming `what` was awaited, if that takes minutes.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        let pause = start.elapsed() / 8;
        std::thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(250)));
    }
}

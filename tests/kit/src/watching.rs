//! A running `kst watch`, and the events that it prints.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;

use crate::Project;

const PATIENCE: Duration = Duration::from_secs(180);

/// Dropping it kills kst.
pub struct Watching {
    child: Child,
    events: Receiver<Value>,
}

impl Watching {
    pub fn spawn(project: &Project, arguments: &[&str]) -> Self {
        let mut command = project.command(&[&["watch", "--format", "jsonl"], arguments].concat());
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let ((sender, events), output) = (
            mpsc::channel(),
            BufReader::new(child.stdout.take().unwrap()),
        );
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { child, events }
    }

    /// Waits until the first converge is over.
    pub fn start(project: &Project, arguments: &[&str]) -> Self {
        let watching = Self::spawn(project, arguments);
        watching.until("watching");
        watching
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        self.events
            .recv_timeout(PATIENCE)
            .expect("kst watch says nothing more")
    }

    /// The next event, which must be of this kind.
    #[track_caller]
    pub fn expect(&self, kind: &str) -> Value {
        let event = self.next();
        assert_eq!(event["event"], kind, "{event}");
        event
    }

    /// Passes over other events, but for failures.
    #[track_caller]
    pub fn until(&self, kind: &str) -> Value {
        loop {
            let event = self.next();
            if event["event"] == kind {
                return event;
            }
            assert_ne!(event["event"], "failed", "{event}");
        }
    }

    /// Those that have arrived.
    pub fn drain(&self) -> Vec<Value> {
        self.events.try_iter().collect()
    }

    /// Ends it as a service manager would, and gives its exit code.
    pub fn stop(mut self) -> Option<i32> {
        // SAFETY: it takes two integers, and the child has not been waited for.
        unsafe { libc::kill(self.pid() as i32, libc::SIGTERM) };
        self.child.wait().unwrap().code()
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

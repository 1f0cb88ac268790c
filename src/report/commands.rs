//! What `kst run` prints.

use indexmap::IndexMap;
use kst_core::{HostName, counted};
use serde_json::{Value, json};

use super::printable_line;

#[derive(PartialEq, Eq, Hash)]
pub enum Ending {
    Exited(i32),
    /// It did not start, or kst ended it.
    Failed(String),
    Unreachable(String),
    Skipped,
}

/// A command on one host.
#[derive(PartialEq, Eq, Hash)]
pub struct Ran {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Ran {
    pub fn silent(ending: Ending) -> Self {
        let (stdout, stderr) = Default::default();
        Self {
            ending,
            stdout,
            stderr,
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    fn status(&self) -> &'static str {
        match self.ending {
            Ending::Exited(0) => "ok",
            Ending::Exited(_) | Ending::Failed(_) => "failed",
            Ending::Unreachable(_) => "unreachable",
            Ending::Skipped => "skipped",
        }
    }

    pub fn json(&self, host: &HostName) -> Value {
        let (code, error) = match &self.ending {
            Ending::Exited(code) => (Some(code), None),
            Ending::Failed(error) | Ending::Unreachable(error) => (None, Some(error)),
            Ending::Skipped => (None, None),
        };
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        json!({ "name": host.as_str(), "status": self.status(), "code": code, "error": error, "stdout": stdout, "stderr": stderr })
    }
}

/// Hosts with the same result stand together.
pub fn text(hosts: &IndexMap<HostName, Ran>) -> String {
    let (mut alike, mut counts) = (IndexMap::<_, Vec<_>>::new(), IndexMap::<_, usize>::new());
    for (host, ran) in hosts {
        alike.entry(ran).or_default().push(host.as_str());
        *counts.entry(ran.status()).or_default() += 1;
    }
    let mut text = String::new();
    for (ran, names) in alike {
        let note = match &ran.ending {
            Ending::Exited(0) => String::new(),
            Ending::Exited(code) => format!(": exited with {code}"),
            Ending::Failed(error) | Ending::Unreachable(error) => {
                format!(": {}: {error}", ran.status())
            }
            Ending::Skipped => ": skipped".into(),
        };
        text += &printable_line(&(names.join(", ") + &note));
        for (margin, printed) in [("  ", &ran.stdout), ("! ", &ran.stderr)] {
            let printed = String::from_utf8_lossy(printed);
            text.extend(
                printed
                    .lines()
                    .map(|line| printable_line(&format!("{margin}{line}"))),
            );
        }
        text.push('\n');
    }
    let counts = Vec::from_iter(
        counts
            .iter()
            .map(|(status, count)| format!("{count} {status}")),
    );
    format!(
        "{text}{}: {}\n",
        counted(hosts.len(), "host"),
        counts.join(", ")
    )
}

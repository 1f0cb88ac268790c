//! One fact: a script, and how to read what it prints.

use kst_host::Command;
use kst_world::{Failure, HostConnection};
use serde_json::Value;

const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(60);

pub struct Detail {
    pub name: &'static str,
    pub(super) script: &'static str,
    pub(super) read: fn(&str) -> Result<Value, String>,
}

impl Detail {
    pub async fn gather(&self, connection: &HostConnection) -> Result<Value, Failure> {
        let command = Command {
            timeout: Some(TIME_LIMIT),
            ..Command::tool(["sh", "-ec", self.script])
        };
        let read = match connection.host.run(command, None).await? {
            Ok(output) if output.truncated => Err("it is too large".into()),
            Ok(output) if output.code == 0 => (self.read)(&String::from_utf8_lossy(&output.stdout)),
            Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
            Err(error) => Err(error.message),
        };
        read.map_err(|reason| {
            Failure::new(format!("cannot gather `facts.{}`: {reason}", self.name))
        })
    }
}

pub fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect())
}

//! A client for QEMU's guest agent, through which a test enters a guest without SSH.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Outcome, eventually};

pub(super) struct GuestAgent(BufReader<UnixStream>);

impl GuestAgent {
    /// Fails if the agent does not answer soon.
    pub fn connect(socket: &Path) -> io::Result<GuestAgent> {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(1);
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(Duration::from_secs(2)))?;
        let mut agent = GuestAgent(BufReader::new(stream));
        // The answers to earlier connections that gave up may still be on their way.
        let id = CONNECTIONS.fetch_add(1, Ordering::Relaxed);
        let mut answer = agent.call("guest-sync", json!({ "id": id }))?;
        while answer["return"] != id {
            answer = agent.receive()?;
        }
        let stream = agent.0.get_ref();
        stream.set_read_timeout(Some(Duration::from_secs(180)))?;
        Ok(agent)
    }

    pub fn run(mut self, script: &str) -> io::Result<Outcome> {
        let command = json!({
            "path": "/bin/sh",
            "arg": ["-ec", script],
            "env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8"],
            "capture-output": true,
        });
        let started = self.call("guest-exec", command)?;
        let (process, mut status) = (&started["return"], Value::Null);
        assert!(process.is_object(), "{started}");
        eventually("the guest's command ends", || {
            status = self.call("guest-exec-status", process.clone()).unwrap()["return"].take();
            status["exited"] == true
        });
        let text = |name: &str| {
            let bytes = BASE64_STANDARD.decode(status[name].as_str().unwrap_or_default());
            String::from_utf8_lossy(&bytes.unwrap()).into_owned()
        };
        Ok(Outcome {
            command: script.to_owned(),
            code: status["exitcode"].as_i64().map(|code| code as i32),
            stdout: text("out-data"),
            stderr: text("err-data"),
        })
    }

    fn call(&mut self, name: &str, arguments: Value) -> io::Result<Value> {
        let request = format!("{}\n", json!({ "execute": name, "arguments": arguments }));
        self.0.get_mut().write_all(request.as_bytes())?;
        self.receive()
    }

    fn receive(&mut self) -> io::Result<Value> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

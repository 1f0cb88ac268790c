//! `kst-agent HEARTBEAT_MILLISECONDS [NAME]`: the native back end on standard input and output.
//!
//! With a name, it has just been uploaded, and first installs itself under that name. This is the root of a crate of
//! its own, which `build/agent.rs` compiles from the files that it shares with kst.
#![allow(dead_code, reason = "the shared files hold the controller's half too")]

mod cache;

#[path = "../../base"]
mod base {
    mod facts;
    mod mutex;
    mod path;

    pub use facts::{Facts, OsFacts};
    pub use mutex::locked;
    pub use path::AbsPath;
}

#[path = ".."]
mod host {
    pub mod convention;
    mod fingerprint;
    mod janitor;
    mod mounts;
    pub mod native;
    mod primitive;
    mod survey;
    mod wire;

    pub use fingerprint::Fingerprint;
    pub use mounts::{MOUNT_TABLE, Mounts};
    pub use primitive::*;
}

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use host::convention::{AGENT_SERVED, GREETING};

fn main() -> ExitCode {
    // Its file is named by a digest, which tells someone reading `top` nothing.
    // SAFETY: the name is a terminated string of fewer than 16 bytes.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"kst-agent".as_ptr()) };
    let (error, code) = match greet() {
        Ok((input, output, heartbeat)) => {
            (host::native::serve(input, output, Some(heartbeat)).err().map(Box::from), AGENT_SERVED)
        }
        Err(error) => (Some(error), 1),
    };
    if let Some(error) = error {
        let _ = writeln!(io::stderr(), "kst-agent: {error}");
    }
    code.into()
}

fn greet() -> Result<(File, File, Duration), Box<dyn Error>> {
    let mut arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let program = arguments.next().unwrap_or_default();
    let heartbeat = Duration::from_millis(arguments.next().ok_or("only kst starts this program")?.parse()?);
    if let Some(name) = arguments.next() {
        cache::install(&program, &name)?;
    }
    std::env::set_current_dir("/")?;
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("\n{GREETING} agent\n").as_bytes())?;
    Ok((input, output, heartbeat))
}

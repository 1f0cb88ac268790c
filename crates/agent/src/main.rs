//! `kst-agent HEARTBEAT_MILLISECONDS [NAME]`: the native back end on standard input and output.
//!
//! With a name, it has just been uploaded, and first installs itself under that name.

use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use kst_agent::convention::{AGENT_SERVED, GREETING, PROTOCOL_MARK};
use kst_agent::native;

fn main() -> ExitCode {
    // Keeps the linker from dropping it.
    std::hint::black_box(&PROTOCOL_MARK);
    // Its file is named by a digest, which tells someone reading `top` nothing.
    // SAFETY: the name is a terminated string of fewer than 16 bytes.
    unsafe { libc::prctl(libc::PR_SET_NAME, c"kst-agent".as_ptr()) };
    let (error, code) = match greet() {
        Ok((input, output, heartbeat)) => (
            native::serve(input, output, Some(heartbeat))
                .err()
                .map(Box::from),
            AGENT_SERVED,
        ),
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
    let heartbeat = Duration::from_millis(
        arguments
            .next()
            .ok_or("only kst starts this program")?
            .parse()?,
    );
    if let Some(name) = arguments.next() {
        native::install(&program, &name)?;
    }
    std::env::set_current_dir("/")?;
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(format!("\n{GREETING} agent\n").as_bytes())?;
    Ok((input, output, heartbeat))
}

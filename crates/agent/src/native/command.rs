//! Running a command of the controller's, as the user that it names.

use super::call::Call;
use super::failure::Outcome;
use super::names::Names;
use super::process::Launcher;
use crate::{Channel, Command, ErrorKind, HostError};

/// Returns the exit code.
pub fn run(
    command: &Command,
    launcher: &Launcher,
    call: &Call,
    sink: impl FnMut(Channel, &[u8]),
) -> Outcome<i32> {
    let Some(name) = &command.user else {
        return launcher.run(command, None, call, sink);
    };
    match (Names { launcher, call }).user(name) {
        None => Err(HostError::cannot(
            ErrorKind::Other,
            "run a command as",
            name,
            "there is no such user",
        )),
        user => launcher.run(command, user, call, sink),
    }
}

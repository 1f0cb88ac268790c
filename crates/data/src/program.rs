//! Files that may instead be programs which print their content: inventory scripts and password helpers.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use kst_core::{LoadError, limits, read_at_most};

/// The execute bit alone proves nothing: some file systems set it on every file.
pub fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.metadata()
        .is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && matches!(&start, [b'#', b'!', ..] | b"\x7fELF" | b"\xcf\xfa\xed\xfe")
}

/// The bytes of a data file, up to the limit.
pub fn read(path: &Path) -> Result<Vec<u8>, LoadError> {
    read_at_most(File::open(path)?, limits::DATA_BYTES)
}

/// What a program prints, up to the limit of a data file. Its errors go straight to the user.
pub fn run(path: &Path, arguments: &[&str]) -> Result<Vec<u8>, LoadError> {
    // A bare name would be looked up on PATH.
    output(Command::new(Path::new(".").join(path)).args(arguments))
}

/// The same for any command.
pub fn output(command: &mut Command) -> Result<Vec<u8>, LoadError> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.take().map_or(Ok(Vec::new()), |stdout| {
        read_at_most(stdout, limits::DATA_BYTES)
    });
    if output.is_err() {
        child.kill()?;
    }
    let (status, output) = (child.wait()?, output?);
    if status.success() {
        Ok(output)
    } else {
        Err(io::Error::other(format!("the program failed ({status})")).into())
    }
}

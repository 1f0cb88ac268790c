//! Reading and replacing the files that `kst secret` works on.

use std::io;
use std::path::Path;

use kst_core::{Diagnostic, limits, read_at_most};
use kst_data::program;

use crate::cli::refusal::cannot;
use crate::cli::replacement::Replacement;

pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    program::read(path).map_err(|error| cannot("read", path, error))
}

pub fn check_writable(path: &Path) -> Result<(), Diagnostic> {
    Replacement::of(path)
        .map(drop)
        .map_err(|error| cannot("write", path, error))
}

pub fn save(path: &Path, encrypted: &[u8]) -> Result<(), Diagnostic> {
    Replacement::of(path)
        .and_then(|new| new.commit(encrypted))
        .map_err(|error| cannot("write", path, error))
}

pub fn read_input() -> Result<Vec<u8>, Diagnostic> {
    read_at_most(io::stdin(), limits::DATA_BYTES)
        .map_err(|error| cannot("read", Path::new("standard input"), error))
}

//! Saving adopted files beside the states.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use kst_host::Digest;

use super::draft::{Draft, FileCopy};

const FOLDER: &str = "files";

/// Gives each draft that has a copy its `source`, and returns those. No file of the project is replaced.
pub fn save(drafts: &mut [Draft], project: &Path) -> Result<Vec<String>, String> {
    let mut sources = Vec::new();
    for draft in drafts {
        let Some(copy) = &draft.copy else { continue };
        let mut source = format!("{FOLDER}{}", draft.id.name);
        let mut saved = put(&project.join(&source), copy);
        // Another host's file of that name, or an earlier version.
        if saved
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
        {
            source = format!(
                "{FOLDER}/{:.8}{}",
                Digest::of(&copy.bytes).to_string(),
                draft.id.name
            );
            saved = put(&project.join(&source), copy);
        }
        saved.map_err(|error| {
            format!("cannot write {}: {error}", project.join(&source).display())
        })?;
        draft
            .attributes
            .insert(0, ("source", source.as_str().into()));
        sources.push(source);
    }
    Ok(sources)
}

fn put(path: &Path, copy: &FileCopy) -> io::Result<()> {
    if path.is_file() && *fs::read(path)? == *copy.bytes {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if copy.is_restricted { 0o600 } else { 0o644 };
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)?;
    file.write_all(&copy.bytes)
        .inspect_err(|_| _ = fs::remove_file(path))
}

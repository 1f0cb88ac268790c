//! The directory of cached agents, which is the current one.

use std::fs::{self, File};
use std::io;
use std::time::Duration;

use crate::convention::agent_name;

/// After this, an upload is taken to be what a killed run left.
const LONGEST_UPLOAD: Duration = Duration::from_secs(3600);

pub fn install(upload: &str, name: &str) -> io::Result<()> {
    if agent_name(&fs::read(upload)?) != name {
        return Err(io::Error::other("the upload is damaged"));
    }
    File::open(upload)?.sync_all()?;
    fs::rename(upload, name)?;
    let _ = tidy(name);
    Ok(())
}

/// Spares the newest other agent, so that a team with two versions of kst does not upload on every run.
fn tidy(own: &str) -> io::Result<()> {
    let mut others = Vec::new();
    for entry in fs::read_dir(".")? {
        let entry = entry?;
        let (name, age) = (
            entry.file_name(),
            entry.metadata()?.modified()?.elapsed().unwrap_or_default(),
        );
        match name.to_str() {
            Some(text) if text.starts_with("agent-") && text != own => others.push((age, name)),
            Some(text) if text.starts_with("upload-") && age > LONGEST_UPLOAD => {
                fs::remove_file(name)?
            }
            _ => {}
        }
    }
    others.sort();
    others
        .into_iter()
        .skip(1)
        .try_for_each(|(_, name)| fs::remove_file(name))
}

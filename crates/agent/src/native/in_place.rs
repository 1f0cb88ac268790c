//! Rewriting a bind-mounted file, which cannot be renamed over.
//!
//! The old content is saved first as `NAME.old`, and then `NAME.path` names the file. While that record exists the file
//! may be torn, and whoever takes the lock next puts the old content back.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;

use kst_base::AbsPath;

use super::attributes;
use super::failure::{Attempt, Outcome, if_present};
use super::temporary::without_following;
use super::unsynced::make_private_directory;
use crate::Permissions;
use crate::convention::{IN_PLACE_DIRECTORY, short_name};

pub fn directory(state_dir: &AbsPath) -> Outcome<AbsPath> {
    let directory = state_dir.join(IN_PLACE_DIRECTORY);
    make_private_directory(state_dir)?;
    make_private_directory(&directory)?;
    Ok(directory)
}

pub fn rewrite(
    path: &AbsPath,
    candidate: &AbsPath,
    permissions: Permissions,
    state_dir: &AbsPath,
) -> Outcome {
    without_following()
        .write(true)
        .open(path)
        .trying("write", path)?;
    let record = Record {
        directory: directory(state_dir)?,
        name: short_name(path.as_path().as_os_str()),
    };
    record
        .save(path)
        .inspect_err(|_| drop(record.discard()))
        .trying("save the old content of", path)?;
    // Permissions first: the new content may be meant for fewer eyes.
    let written = attributes::set_at(path, permissions).and_then(|_| overwrite(path, candidate));
    if written.is_err() {
        overwrite(path, &record.file("old")).trying("restore", path)?;
    }
    // Writing clears set-id bits.
    let written = written.and_then(|()| attributes::set_at(path, permissions));
    record
        .discard()
        .and(written)
        .map(drop)
        .trying("write", path)
}

/// Undoes the rewrites that a killed run left unfinished.
pub fn recover(state_dir: &AbsPath) -> Outcome {
    let directory = state_dir.join(IN_PLACE_DIRECTORY);
    let Some(entries) = if_present(fs::read_dir(&directory)).trying("list", &directory)? else {
        return Ok(());
    };
    for entry in entries {
        let file_name = entry.trying("list", &directory)?.file_name();
        let Some(name) = file_name
            .to_str()
            .and_then(|name| name.strip_suffix(".path"))
        else {
            continue;
        };
        let record = Record {
            directory: directory.clone(),
            name: name.to_owned(),
        };
        let named = fs::read(record.file("path")).trying("read", record.file("path"))?;
        // A record that was itself cut short comes from before the file was touched.
        let path = AbsPath::new(OsStr::from_bytes(&named)).ok();
        if let Some(path) = path.filter(|path| short_name(path.as_path().as_os_str()) == name) {
            if_present(overwrite(&path, &record.file("old"))).trying("restore", &path)?;
        }
        record.discard().trying("remove", record.file("path"))?;
    }
    Ok(())
}

/// Truncates last, so the old content still has its blocks if the disk fills up.
fn overwrite(path: &AbsPath, content: &AbsPath) -> io::Result<()> {
    let mut content = without_following().read(true).open(content)?;
    let mut file = without_following().write(true).open(path)?;
    let length = io::copy(&mut content, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}

struct Record {
    directory: AbsPath,
    name: String,
}

impl Record {
    fn file(&self, extension: &str) -> AbsPath {
        self.directory.join(format!("{}.{extension}", self.name))
    }

    fn save(&self, path: &AbsPath) -> io::Result<()> {
        self.store("old", &mut without_following().read(true).open(path)?)?;
        self.store("path", &mut path.as_bytes())
    }

    fn store(&self, extension: &str, content: &mut impl Read) -> io::Result<()> {
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.file(extension))?;
        io::copy(content, &mut file)?;
        file.sync_all()?;
        File::open(&self.directory)?.sync_all()
    }

    fn discard(&self) -> io::Result<()> {
        if_present(fs::remove_file(self.file("path")))?;
        File::open(&self.directory)?.sync_all()?;
        if_present(fs::remove_file(self.file("old"))).map(drop)
    }
}

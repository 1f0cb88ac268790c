//! What is at many paths, from a few calls of `stat`. Links are followed here, on the controller.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use kst_agent::convention::MOST_LINKS;
use kst_core::AbsPath;

use super::record::{Ended, Record};
use super::script::{Line, batches};
use super::worker::Worker;
use crate::{Entry, ErrorKind, FileKind, HostError, Stat};

const END_OF_PATH: &[u8] = b"//\n";

#[derive(Default)]
pub struct Paths {
    known: HashMap<AbsPath, Result<Option<Stat>, HostError>>,
    targets: HashMap<AbsPath, PathBuf>,
}

enum Unresolved {
    /// The host has yet to be asked about this path and those above it.
    Unknown(AbsPath),
    Failed(HostError),
}

impl Paths {
    /// Takes a round trip for each level of links.
    pub async fn entries(
        &mut self,
        worker: &mut Worker,
        asked: &[&AbsPath],
    ) -> Result<Vec<Result<Vec<Entry>, HostError>>, Ended> {
        loop {
            let (mut answers, mut wanted) = (Vec::with_capacity(asked.len()), BTreeSet::new());
            for path in asked {
                match self.chain(path) {
                    Ok(entries) => answers.push(Ok(entries)),
                    Err(Unresolved::Failed(error)) => answers.push(Err(error)),
                    Err(Unresolved::Unknown(path)) => wanted.extend(path.ancestors().chain([path])),
                }
            }
            wanted.retain(|path| !self.known.contains_key(path));
            if wanted.is_empty() {
                return if answers.len() == asked.len() {
                    Ok(answers)
                } else {
                    Err(Ended)
                };
            }
            self.fetch(worker, &Vec::from_iter(wanted)).await?;
        }
    }

    async fn fetch(&mut self, worker: &mut Worker, paths: &[AbsPath]) -> Result<(), Ended> {
        let lines = batches(paths)
            .flat_map(|some| ["targets", "describe"].map(|function| naming(function, some)));
        let records = worker.ask(lines.collect::<Vec<_>>()).await?;
        let mut doubtful = Vec::new();
        for (some, [targets, described]) in batches(paths).zip(records.as_chunks().0) {
            self.note_targets(targets);
            let mut found: HashMap<_, _> = self
                .stats(&described.printed)
                .ok_or(Ended)?
                .into_iter()
                .collect();
            // Unless each missing path is accounted for as absent, each is asked about alone.
            let absences = described
                .stderr
                .lines()
                .filter(|line| tells_of_absence(line))
                .count();
            let explained = found.len() + absences == some.len();
            for path in some {
                match found.remove(path) {
                    None if !explained => doubtful.push(path),
                    stat => drop(self.known.insert(path.clone(), Ok(stat))),
                }
            }
        }
        let records = worker
            .ask(
                doubtful
                    .iter()
                    .map(|path| Line::new("describe").path(path))
                    .collect::<Vec<_>>(),
            )
            .await?;
        for (path, record) in doubtful.into_iter().zip(records) {
            let stat = match record.trying("look at", path) {
                Ok(printed) => Ok(Some(
                    self.stats(&printed)
                        .and_then(|mut stats| stats.pop())
                        .ok_or(Ended)?
                        .1,
                )),
                Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
                Err(error) => Err(error),
            };
            self.known.insert(path.clone(), stat);
        }
        Ok(())
    }

    /// Takes in a record of the function `targets`.
    pub fn note_targets(&mut self, record: &Record) {
        for (path, target) in record
            .printed
            .split(|byte| *byte == 0)
            .filter_map(split_path)
        {
            let target = OsStr::from_bytes(target.strip_suffix(b"\n").unwrap_or(target));
            self.targets
                .extend(AbsPath::new(OsStr::from_bytes(path)).map(|path| (path, target.into())));
        }
    }

    /// Reads the output of `stat`.
    pub fn stats(&self, mut printed: &[u8]) -> Option<Vec<(AbsPath, Stat)>> {
        let mut stats = Vec::new();
        while let Some((line, rest)) = split_path(printed) {
            let mut fields = line.splitn(5, |byte| *byte == b' ');
            let mut number =
                |radix| u64::from_str_radix(std::str::from_utf8(fields.next()?).ok()?, radix).ok();
            let (mode, uid, gid, size) = (number(16)?, number(10)?, number(10)?, number(10)?);
            let path = AbsPath::new(OsStr::from_bytes(fields.next()?)).ok()?;
            let kind = match mode >> 12 {
                0o10 => FileKind::File,
                0o04 => FileKind::Directory,
                0o12 => FileKind::Symlink {
                    target: self.target(&path).to_string_lossy().into_owned(),
                },
                _ => FileKind::Special,
            };
            let (uid, gid) = (uid.try_into().ok()?, gid.try_into().ok()?);
            stats.push((
                path,
                Stat {
                    kind,
                    mode: (mode & 0o7777) as u32,
                    uid,
                    gid,
                    size,
                },
            ));
            printed = rest;
        }
        Some(stats)
    }

    fn target(&self, link: &AbsPath) -> &Path {
        self.targets
            .get(link)
            .map_or(Path::new(""), PathBuf::as_path)
    }

    fn chain(&self, asked: &AbsPath) -> Result<Vec<Entry>, Unresolved> {
        let mut entries = Vec::with_capacity(1);
        let mut path = self.locate(AbsPath::root(), asked.as_path(), &mut 0)?;
        loop {
            let stat = self.stat(&path, Path::new(""))?.cloned();
            let is_link = stat.as_ref().is_some_and(Stat::is_link);
            entries.push(Entry {
                path: path.clone(),
                stat,
            });
            if !is_link || entries.len() == MOST_LINKS {
                return Ok(entries);
            }
            path = self.locate(path.join(".."), self.target(&path), &mut 0)?;
        }
    }

    /// Resolves every link in `path` but one at its end.
    fn locate(
        &self,
        mut here: AbsPath,
        path: &Path,
        links: &mut usize,
    ) -> Result<AbsPath, Unresolved> {
        let mut names = path.iter();
        while let Some(name) = names.next() {
            here = here.join(name);
            while names.as_path() != ""
                && self
                    .stat(&here, names.as_path())?
                    .is_some_and(Stat::is_link)
            {
                *links += 1;
                if *links > MOST_LINKS {
                    let reason = "Too many levels of symbolic links";
                    return Err(Unresolved::Failed(HostError::cannot(
                        ErrorKind::Other,
                        "look at",
                        here,
                        reason,
                    )));
                }
                here = self.locate(here.join(".."), self.target(&here), links)?;
            }
        }
        Ok(here)
    }

    /// `below` is likely to be needed next, and is asked for in the same round.
    fn stat(&self, path: &AbsPath, below: &Path) -> Result<Option<&Stat>, Unresolved> {
        match self.known.get(path) {
            Some(known) => known
                .as_ref()
                .map(Option::as_ref)
                .map_err(|error| Unresolved::Failed(error.clone())),
            None => Err(Unresolved::Unknown(
                Some(path.join(below))
                    .filter(|far| far.starts_with(path))
                    .unwrap_or(path.clone()),
            )),
        }
    }
}

pub fn naming(function: &'static str, paths: &[AbsPath]) -> Line {
    Line::new(function).words(paths.iter().map(AbsPath::as_bytes))
}

fn tells_of_absence(line: &str) -> bool {
    line.ends_with(": No such file or directory") || line.ends_with(": Not a directory")
}

fn split_path(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes
        .windows(END_OF_PATH.len())
        .position(|window| window == END_OF_PATH)?;
    Some((&bytes[..end], &bytes[end + END_OF_PATH.len()..]))
}

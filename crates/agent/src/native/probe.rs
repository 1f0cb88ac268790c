//! Looking at files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use kst_base::AbsPath;

use super::call::Call;
use super::directory::Directory;
use super::failure::{Attempt, Outcome, if_present};
use super::reader::Reader;
use crate::convention::MOST_LINKS;
use crate::wire::Response;
use crate::{
    Answer, Digest, Entry, FileKind, HostError, Listed, MOUNT_TABLE, Mounts, Probe, Reach, Stat,
};

pub fn answer(probes: Vec<Probe>, call: &Call) -> Outcome {
    let mut prober = Prober {
        call,
        reader: Reader::new(),
        directories: HashMap::new(),
        latest: None,
        mounts: None,
    };
    for probe in probes {
        let answer = match probe {
            Probe::Stat(path) => prober
                .entries(&path)
                .trying("look at", &path)
                .map(Answer::Entries),
            Probe::Hash(path) => prober.hash(&path).map(Answer::Digest),
            Probe::Examine(path) => prober.examine(&path),

            Probe::Read { path, limit } => prober
                .read(&path, limit)
                .map(|()| Answer::Bytes(Vec::new())),
            Probe::Walk { path, reach } => prober
                .walk(path, reach)
                .map(|()| Answer::Listing(Vec::new())),
        };
        call.queue(answer.map_or_else(Response::Failed, Response::Answer))?;
    }
    Ok(())
}

pub fn stat(path: &AbsPath) -> io::Result<Option<Stat>> {
    if_present(fs::symlink_metadata(path).and_then(|metadata| describe(path, &metadata)))
}

fn describe(path: &AbsPath, metadata: &Metadata) -> io::Result<Stat> {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => FileKind::File,
        kind if kind.is_dir() => FileKind::Directory,
        kind if kind.is_symlink() => FileKind::Symlink {
            target: fs::read_link(path)?.to_string_lossy().into_owned(),
        },
        _ => FileKind::Special,
    };
    Ok(Stat {
        kind,
        mode: metadata.mode() & 0o7777,
        uid: metadata.uid(),
        gid: metadata.gid(),
        size: metadata.len(),
    })
}

struct Prober<'a> {
    call: &'a Call,
    reader: Reader,
    /// Resolved parents, which the probes of a batch mostly share.
    directories: HashMap<AbsPath, AbsPath>,
    /// Of the file that was last hashed the quick way.
    latest: Option<Directory>,
    mounts: Option<Mounts>,
}

impl Prober<'_> {
    fn hash(&mut self, path: &AbsPath) -> Outcome<Digest> {
        self.reader.digest(path, |_| self.call.is_wanted())
    }

    /// None for all but a regular file that can be read.
    fn hash_quickly(&mut self, path: &AbsPath) -> Option<(Stat, Digest)> {
        self.latest
            .take_if(|latest| Some(latest.path.as_bytes()) != path.ancestor_keys().next());
        let directory = self
            .latest
            .get_or_insert_with(|| Directory::open(path.join("..")));
        let (stat, file) = directory.regular_file(path.as_path().file_name()?)?;
        Some((
            stat,
            self.reader
                .digest_opened(file, path, |_| self.call.is_wanted())
                .ok()?,
        ))
    }

    fn examine(&mut self, asked: &AbsPath) -> Outcome<Answer> {
        let path = self.in_real_parent(asked).trying("look at", asked)?;
        if let Some((stat, digest)) = self.hash_quickly(&path) {
            return Ok(Answer::Examined(
                vec![Entry {
                    path,
                    stat: Some(stat),
                }],
                Some(digest),
            ));
        }
        let entries = self.entries(asked).trying("look at", asked)?;
        let exists = entries.first().is_some_and(|entry| entry.stat.is_some());
        Ok(Answer::Examined(
            entries,
            exists.then(|| self.hash(asked).ok()).flatten(),
        ))
    }

    fn read(&mut self, path: &AbsPath, limit: u64) -> Outcome {
        let too_large = || HostError::too_large(path, limit);
        // Files of /sys claim a page whatever they hold, so only larger sizes are believed.
        if fs::metadata(path)
            .is_ok_and(|metadata| metadata.is_file() && metadata.len() > limit.max(1 << 16))
        {
            return Err(too_large());
        }
        let mut left = limit;
        self.reader.chunks(path, |chunk| {
            left = left.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
            self.call.queue(Response::Data(chunk.to_vec()))
        })
    }

    /// Sends entries as it meets them; the controller sorts.
    fn walk(&mut self, top: AbsPath, reach: Reach) -> Outcome {
        let mount_points = if reach == Reach::Children {
            HashSet::new()
        } else {
            self.mount_points(&top)?
        };
        let mut waiting = vec![top];
        while let Some(directory) = waiting.pop() {
            for entry in fs::read_dir(&directory).trying("list", &directory)? {
                let path = directory.join(entry.trying("list", &directory)?.file_name());
                let Some(mut listed) = self.list(path, reach)? else {
                    continue;
                };
                listed.is_mount = mount_points.contains(&listed.path);
                if reach != Reach::Children
                    && listed.stat.kind == FileKind::Directory
                    && !listed.is_mount
                {
                    waiting.push(listed.path.clone());
                }
                self.call.queue(Response::Listed(listed))?;
            }
        }
        Ok(())
    }

    /// Those below `top`, spelt as it is. A host without `/proc` tells of none.
    fn mount_points(&mut self, top: &AbsPath) -> Outcome<HashSet<AbsPath>> {
        if self.mounts.is_none() {
            let table = if_present(fs::read(MOUNT_TABLE)).trying("read", MOUNT_TABLE)?;
            self.mounts = Some(Mounts::parse(&table.unwrap_or_default()));
        }
        let real = resolve(AbsPath::root(), top.as_path(), &mut 0).trying("list", top)?;
        let points = self
            .mounts
            .iter()
            .flat_map(|mounts| mounts.points_below(&real));
        Ok(points
            .filter_map(|point| Some(top.join(point.below(&real)?)))
            .collect())
    }

    /// None if it has vanished.
    fn list(&mut self, path: AbsPath, reach: Reach) -> Outcome<Option<Listed>> {
        let is_hashed = reach == Reach::HashedTree;
        if is_hashed && let Some((stat, digest)) = self.hash_quickly(&path) {
            return Ok(Some(Listed {
                path,
                stat,
                digest: Some(digest),
                is_mount: false,
            }));
        }
        let Some(stat) = stat(&path).trying("look at", &path)? else {
            return Ok(None);
        };
        let digest = (is_hashed && stat.kind == FileKind::File)
            .then(|| self.hash(&path))
            .transpose()?;
        Ok(Some(Listed {
            path,
            stat,
            digest,
            is_mount: false,
        }))
    }

    fn entries(&mut self, asked: &AbsPath) -> io::Result<Vec<Entry>> {
        let mut path = self.in_real_parent(asked)?;
        let mut entries = Vec::with_capacity(1);
        loop {
            let stat = stat(&path)?;
            let is_link = stat.as_ref().is_some_and(Stat::is_link);
            entries.push(Entry {
                path: path.clone(),
                stat,
            });
            if !is_link || entries.len() == MOST_LINKS {
                return Ok(entries);
            }
            let (target, beside) = (
                fs::read_link(&path)?,
                path.parent().unwrap_or_else(AbsPath::root),
            );
            path = match (target.parent(), target.file_name()) {
                (Some(parent), Some(name)) => resolve(beside, parent, &mut 0)?.join(name),
                _ => resolve(beside, &target, &mut 0)?,
            };
            path = AbsPath::new(path.as_path()).map_err(io::Error::other)?;
        }
    }

    fn in_real_parent(&mut self, path: &AbsPath) -> io::Result<AbsPath> {
        let Some((parent, name)) = path.ancestor_keys().next().zip(path.as_path().file_name())
        else {
            return Ok(path.clone());
        };
        let real = match self.directories.get(parent) {
            Some(real) => real,
            None => {
                let real = resolve(
                    AbsPath::root(),
                    Path::new(OsStr::from_bytes(parent)),
                    &mut 0,
                )?;
                self.directories.entry(path.join("..")).or_insert(real)
            }
        };
        if real.as_bytes() == parent {
            return Ok(path.clone());
        }
        AbsPath::new(real.join(name).as_path()).map_err(io::Error::other)
    }
}

/// Follows `path` from a real directory as the kernel would, but goes on where nothing exists yet.
fn resolve(from: AbsPath, path: &Path, links: &mut usize) -> io::Result<AbsPath> {
    let mut here = if path.is_absolute() {
        AbsPath::root()
    } else {
        from
    };
    for name in path
        .as_os_str()
        .as_bytes()
        .split(|byte| *byte == b'/')
        .filter(|name| !name.is_empty())
    {
        let next = here.join(OsStr::from_bytes(name));
        here = match if_present(fs::read_link(&next)) {
            Ok(Some(_)) if *links == MOST_LINKS => return Err(rustix::io::Errno::LOOP.into()),
            Ok(Some(target)) => {
                *links += 1;
                resolve(here, &target, links)?
            }
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => return Err(error),
            _ => next,
        };
    }
    Ok(here)
}

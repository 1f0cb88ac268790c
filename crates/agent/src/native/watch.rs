//! Telling which of some paths may have changed, with inotify.
//!
//! A path is watched through each directory on the way to it, since any of them can be renamed, removed or replaced by
//! a link. After an event the way is walked again, and only then is the change reported. So whatever happens before
//! the new watches are in place is seen by the look that follows the report.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::call::Call;
use super::failure::{Attempt, Outcome, cancelled};
use crate::convention::MOST_LINKS;
use crate::wire::{self, Response};
use crate::{ErrorKind, HostError, Watched};

/// How often it looks whether it is still wanted.
const POLL_INTERVAL: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};
/// Lets a program finish a save of several steps, and bounds the work that a busy neighbour causes.
const SETTLING_TIME: Duration = Duration::from_millis(20);
const MOST_PER_REPORT: usize = 50_000;

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW)
    .union(WatchFlags::EXCL_UNLINK);

type Places = BTreeSet<u32>;

/// Who cares about each entry of one directory. No name stands for all of them.
type Interests = HashMap<Option<OsString>, Places>;

struct Watcher {
    inotify: OwnedFd,
    watched: Vec<Watched>,
    /// By watch descriptor.
    directories: HashMap<i32, Interests>,
    /// For each place, the directories in which it has an interest, each with the name.
    interests: HashMap<u32, Vec<(i32, Option<OsString>)>>,
}

pub fn report(call: &Call) -> Outcome {
    let mut encoded = Vec::new();
    while let Some(bytes) = call.receive_data()? {
        encoded.extend(bytes);
    }
    let mut watcher = Watcher {
        inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .trying("start", "inotify")?,
        watched: wire::decode_watched(&encoded).ok_or_else(cancelled)?,
        directories: HashMap::new(),
        interests: HashMap::new(),
    };
    watcher.arm(&watcher.everything())?;
    call.send(Response::Ready)?;
    while !call.is_cancelled() {
        if poll(
            &mut [PollFd::new(&watcher.inotify, PollFlags::IN)],
            Some(&POLL_INTERVAL),
        ) != Ok(1)
        {
            continue;
        }
        sleep(SETTLING_TIME);
        let changed = watcher.changes();
        watcher.arm(&changed)?;
        for some in Vec::from_iter(changed).chunks(MOST_PER_REPORT) {
            call.send(Response::Changed(some.into()))?;
        }
    }
    Ok(())
}

impl Watcher {
    fn everything(&self) -> Places {
        (0..).take(self.watched.len()).collect()
    }

    /// Takes the events that are waiting, or one buffer's worth if they keep coming.
    fn changes(&mut self) -> Places {
        let (mut buffer, mut changed) = (vec![MaybeUninit::uninit(); 1 << 18], Places::new());
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let interests = self.directories.get(&event.wd());
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                changed = self.everything();
            } else if let (Some(interests), Some(name)) = (interests, event.file_name()) {
                let names = [Some(OsStr::from_bytes(name.to_bytes()).into()), None];
                changed.extend(
                    names
                        .iter()
                        .filter_map(|name| interests.get(name))
                        .flatten(),
                );
            } else if event.events().contains(ReadFlags::IGNORED)
                && let Some(gone) = self.directories.remove(&event.wd())
            {
                // It was removed or unmounted.
                changed.extend(gone.into_values().flatten());
            }
            if events.is_buffer_empty() {
                break;
            }
        }
        changed
    }

    fn arm(&mut self, places: &Places) -> Outcome {
        let mut left = BTreeSet::new();
        for &place in places {
            left.extend(self.withdraw(place));
            match self.watched[place as usize].clone() {
                Watched::Path(path) => _ = self.follow(path.as_path(), place)?,
                Watched::Tree(path) => {
                    let top = self.follow(path.as_path(), place)?;
                    self.descend(top, place)?;
                }
            }
        }
        for descriptor in left {
            if self
                .directories
                .get(&descriptor)
                .is_some_and(HashMap::is_empty)
            {
                self.directories.remove(&descriptor);
                _ = inotify::remove_watch(&self.inotify, descriptor);
            }
        }
        Ok(())
    }

    /// Gives the directories in which the place had an interest.
    fn withdraw(&mut self, place: u32) -> Vec<i32> {
        let interests = self.interests.remove(&place).unwrap_or_default();
        for (descriptor, name) in &interests {
            if let Some(names) = self.directories.get_mut(descriptor)
                && names
                    .get_mut(name)
                    .is_some_and(|places| places.remove(&place) && places.is_empty())
            {
                names.remove(name);
            }
        }
        interests
            .into_iter()
            .map(|(descriptor, _)| descriptor)
            .collect()
    }

    /// Does nothing for what is no directory that can be read.
    fn add(&mut self, directory: &Path, name: Option<OsString>, place: u32) -> Outcome {
        match inotify::add_watch(&self.inotify, directory, EVENTS) {
            Ok(descriptor) => {
                self.directories
                    .entry(descriptor)
                    .or_default()
                    .entry(name.clone())
                    .or_default()
                    .insert(place);
                self.interests
                    .entry(place)
                    .or_default()
                    .push((descriptor, name));
                Ok(())
            }
            Err(Errno::NOSPC) => Err(HostError::cannot(
                ErrorKind::TooLarge,
                "watch",
                directory.display(),
                "the host allows no more watches; raise fs.inotify.max_user_watches",
            )),
            Err(_) => Ok(()),
        }
    }

    /// Watches each name on the way, as the kernel would resolve it. Gives where the way ends.
    fn follow(&mut self, path: &Path, place: u32) -> Outcome<PathBuf> {
        let (mut here, mut rest, mut links) = (PathBuf::from("/"), path.to_owned(), 0);
        loop {
            let mut components = rest.components();
            let (first, mut next) = (components.next(), components.as_path().to_owned());
            match first {
                None => return Ok(here),
                Some(Component::RootDir) => here = "/".into(),
                Some(Component::ParentDir) => _ = here.pop(),
                Some(Component::Normal(name)) => {
                    self.add(&here, Some(name.into()), place)?;
                    match fs::read_link(here.join(name)) {
                        Ok(target) if links < MOST_LINKS => {
                            (next, links) = (target.join(next), links + 1)
                        }
                        _ => here.push(name),
                    }
                }
                Some(_) => {}
            }
            rest = next;
        }
    }

    fn descend(&mut self, top: PathBuf, place: u32) -> Outcome {
        let mut waiting = vec![top];
        while let Some(directory) = waiting.pop() {
            self.add(&directory, None, place)?;
            let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
            waiting.extend(
                entries
                    .filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()))
                    .map(|entry| entry.path()),
            );
        }
        Ok(())
    }
}

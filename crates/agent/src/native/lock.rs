//! The lock of a state directory: an `flock`, which the kernel releases when its holder dies.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use kst_base::{AbsPath, locked};

use super::failure::{Attempt, Outcome};
use super::in_place;
use super::unsynced::make_private_directory;
use crate::HostError;
use crate::convention::{LOCK_FILE, LOCK_HEADER};

/// A run that has just ended may need a moment to let go.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Locks {
    default_state_dir: AbsPath,
    held: Mutex<Vec<(AbsPath, File)>>,
}

impl Locks {
    pub fn new(default_state_dir: AbsPath) -> Self {
        Self {
            default_state_dir,
            held: Mutex::default(),
        }
    }

    pub fn state_dir(&self) -> AbsPath {
        locked(&self.held)
            .first()
            .map_or(&self.default_state_dir, |(directory, _)| directory)
            .clone()
    }

    pub fn take(&self, state_dir: &AbsPath, holder: &str) -> Outcome {
        let mut held = locked(&self.held);
        if held.iter().any(|(directory, _)| directory == state_dir) {
            return Ok(());
        }
        make_private_directory(state_dir)?;
        let mut options = File::options();
        options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .custom_flags(libc::O_NOFOLLOW);
        let mut file = options
            .open(state_dir.join(LOCK_FILE))
            .trying("lock", state_dir)?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_TIMEOUT => {
                    std::thread::sleep(LOCK_TIMEOUT / 50)
                }
                Err(TryLockError::WouldBlock) => {
                    let mut record = Vec::new();
                    let _ = file.take(1024).read_to_end(&mut record);
                    return Err(HostError::busy(
                        state_dir,
                        &String::from_utf8_lossy(&record),
                    ));
                }
                taken => break taken.trying("lock", state_dir)?,
            }
        }
        // The name is a courtesy: a full disk must not keep out the run that would make room.
        let record = format!("{LOCK_HEADER}{holder}\n");
        let _ = file
            .write_all(record.as_bytes())
            .and_then(|()| file.set_len(record.len() as u64));
        in_place::recover(state_dir)?;
        held.push((state_dir.clone(), file));
        Ok(())
    }

    /// Unlocks explicitly, since a child between fork and exec shares the descriptor.
    pub fn release(&self) {
        for (_, file) in locked(&self.held).drain(..) {
            let _ = file.unlock();
        }
    }
}

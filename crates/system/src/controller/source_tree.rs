//! A directory beside the states.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use kst_data::Keyring;
use kst_host::Content;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::answers::answer_for;
use super::decryption::{self, Encrypted};
use super::digests::upload_source;
use super::disk::{blocking, unreadable};
use super::member::{Body, Member};

/// Symlinks in it are members themselves and are not followed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceTree {
    pub root: PathBuf,
    pub encrypted: Encrypted,
}

impl Observation for SourceTree {
    type Output = Arc<[Member]>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Arc<[Member]>> {
        let mut answers = Vec::new();
        for source in batch {
            let (slot, source, keyring) = (
                answer_for(connection, source.clone()),
                source.clone(),
                decryption::keyring(connection),
            );
            answers.push(
                slot.get_or_init(|| blocking(move || source.scan(&keyring)))
                    .await
                    .clone(),
            );
        }
        for members in answers.iter().flatten() {
            decryption::note_decrypted(connection, members.iter().filter_map(Member::secret));
        }
        Ok(answers)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

impl SourceTree {
    fn scan(&self, keyring: &Keyring) -> Result<Arc<[Member]>, Failure> {
        let (mut members, mut pending) = (Vec::new(), vec![(self.root.clone(), PathBuf::new())]);
        while let Some((directory, relative)) = pending.pop() {
            for entry in fs::read_dir(&directory).map_err(unreadable(&directory))? {
                let entry = entry.map_err(unreadable(&directory))?;
                let path = relative.join(entry.file_name());
                let (mode, body) = self.describe(&entry, keyring)?;
                if body == Body::Directory {
                    pending.push((entry.path(), path.clone()));
                }
                members.push(Member { path, mode, body });
            }
        }
        members.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        Ok(members.into())
    }

    /// As in git, all that counts of a mode is whether the file is executable: the rest is the checkout's umask.
    fn describe(&self, entry: &fs::DirEntry, keyring: &Keyring) -> Result<(u32, Body), Failure> {
        let path = entry.path();
        let refuse = |reason| unreadable(&path)(io::Error::other(reason));
        let found = entry.metadata().map_err(unreadable(&path))?;
        if found.is_dir() {
            Ok((0o755, Body::Directory))
        } else if found.is_file() {
            let content = decryption::load(&path, self.encrypted, keyring, |file| {
                upload_source(&path, file)
            })?;
            let mode = if found.permissions().mode() & 0o100 == 0 {
                0o644
            } else {
                0o755
            };
            let mode = if matches!(content, Content::Secret(_)) {
                mode & 0o700
            } else {
                mode
            };
            Ok((mode, Body::File(content)))
        } else if found.is_symlink() {
            let target = fs::read_link(&path)
                .map_err(unreadable(&path))?
                .into_os_string()
                .into_string();
            Ok((
                0o777,
                Body::Symlink(target.map_err(|_| refuse("the link's target is not UTF-8"))?),
            ))
        } else {
            Err(refuse("it is neither a file, a directory nor a symlink"))
        }
    }
}

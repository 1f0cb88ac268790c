//! Requests to a host and their answers.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kst_base::AbsPath;
use kst_keys::{Algorithm, Handle, KeyId, Scheme};
use serde::{Deserialize, Serialize};
use sha2::Digest as _;

/// Who kst is on the host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    pub home: AbsPath,
    /// `/var/lib/kst` for root, else `$XDG_STATE_HOME/kst`.
    pub state_dir: AbsPath,
    /// `$KUBECONFIG` there.
    pub kubeconfig: Option<String>,
}

/// SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A question that changes nothing.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Probe {
    /// Answered by [`Answer::Entries`]: the path itself and, while that is a symlink, each entry it leads to.
    /// A loop ends the list after 40 links, on a link.
    Stat(AbsPath),
    /// Of a regular file, through symlinks. Answered by [`Answer::Digest`].
    Hash(AbsPath),
    /// [`Probe::Stat`] and [`Probe::Hash`] in one look. Answered by [`Answer::Examined`].
    Examine(AbsPath),

    /// A regular file, through symlinks; [`ErrorKind::TooLarge`] past the limit. Answered by [`Answer::Bytes`].
    Read { path: AbsPath, limit: u64 },
    /// Answered by [`Answer::Listing`]: what is below a directory, sorted by path. Follows no symlink below it,
    /// and enters no mount point.
    Walk { path: AbsPath, reach: Reach },
}

impl Probe {
    pub fn path(&self) -> &AbsPath {
        match self {
            Self::Stat(path)
            | Self::Hash(path)
            | Self::Examine(path)
            | Self::Read { path, .. }
            | Self::Walk { path, .. } => path,
        }
    }
}

/// Work with private keys, of which none leaves the host unsealed. Each is answered by bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum KeyRequest {
    /// As [`Probe::Read`]. The file's digest, followed by its text with a handle in place of each key.
    Read {
        path: AbsPath,
        limit: u64,
    },
    /// The handle of a new key, which lasts as long as the connection unless a write stores it.
    Generate(Algorithm),
    Sign {
        key: Handle,
        scheme: Scheme,
        message: Vec<u8>,
    },
    /// The public key to which others seal keys for this host.
    Recipient,
    Seal {
        key: Handle,
        recipient: Vec<u8>,
    },
    /// From then on, handles with this id can be written here.
    Unseal {
        id: KeyId,
        sealed: Vec<u8>,
    },
}

/// Something on a host that may change.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Watched {
    /// What is at the path, and what it leads to through symlinks.
    Path(AbsPath),
    /// The same, and all that is below it.
    Tree(AbsPath),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reach {
    Children,
    Tree,
    /// The tree, with the digest of each regular file.
    HashedTree,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Entries(Vec<Entry>),
    Digest(Digest),
    /// With no digest wherever [`Probe::Hash`] would fail.
    Examined(Vec<Entry>, Option<Digest>),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Listing(Vec<Listed>),
}

/// What is at a path, not following a symlink there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The path with the symlinks in its existing parents resolved.
    pub path: AbsPath,
    /// None only if nothing is there. "Could not look" is an error.
    pub stat: Option<Stat>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    /// Below the path that was asked for, as that was spelt.
    pub path: AbsPath,
    pub stat: Stat,
    pub digest: Option<Digest>,
    /// Whether something is mounted here. [`Reach::Children`] does not tell.
    pub is_mount: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub kind: FileKind,
    /// The twelve permission bits.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
}

impl Stat {
    pub fn is_link(&self) -> bool {
        self.link_target().is_some()
    }

    /// What it points to, if it is a symlink.
    pub fn link_target(&self) -> Option<&str> {
        if let FileKind::Symlink { target } = &self.kind {
            Some(target)
        } else {
            None
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Directory,
    Symlink {
        target: String,
    },
    /// A device, socket or pipe.
    Special,
}

/// What is not given stays as it is. A new file is `0644` and a new directory `0755`, whatever the umask.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permissions {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

/// A change to the file system. None follows a symlink at its own path; those that create make missing parents.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Op<C = Content> {
    /// Atomic. Keeps the owner, mode, ACL and extended attributes of the file it replaces, except where given.
    Write {
        path: AbsPath,
        content: C,
        permissions: Permissions,
        expect: Expect,
        /// A command that must accept the candidate first; `%s` in an argument is its path.
        validate: Option<Command>,
    },
    /// Only sets the permissions if the directory is there.
    MakeDir {
        path: AbsPath,
        permissions: Permissions,
    },
    /// On a symlink, only the owner.
    SetPermissions {
        path: AbsPath,
        permissions: Permissions,
    },
    /// Atomic; replaces a link or a file.
    Symlink { path: AbsPath, target: String },
    /// A file, a link or an empty directory. Nothing there is no error.
    Remove { path: AbsPath },
    /// With everything below it.
    RemoveTree { path: AbsPath },
    /// Everything so far reaches the disk before anything that follows.
    Barrier,
    /// The next so many operations are writes that belong together, as a key and its certificate do. All are staged
    /// before any is renamed, and if a rename fails, those before it get their old content back. A failure counts as
    /// this operation's.
    Together(usize),
}

impl<C> Op<C> {
    pub fn path(&self) -> Option<&AbsPath> {
        match self {
            Self::Write { path, .. }
            | Self::MakeDir { path, .. }
            | Self::SetPermissions { path, .. }
            | Self::Symlink { path, .. }
            | Self::Remove { path }
            | Self::RemoveTree { path } => Some(path),
            Self::Barrier | Self::Together(_) => None,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum Content {
    Bytes(Arc<[u8]>),
    /// From an encrypted file of the project. It is never shown, and never reaches the controller's disk.
    Secret(Arc<[u8]>),
    /// Text with the handles of keys, in whose place the host puts the keys.
    Masked(Arc<[u8]>),
    /// A file on the controller, streamed. The write fails if it no longer has this digest.
    Upload {
        file: PathBuf,
        digest: Digest,
        size: u64,
    },
    /// Another file on the host. The write fails if it does not have this digest.
    Copy {
        from: AbsPath,
        digest: Digest,
        size: u64,
    },
    /// Stands in a plan for what only a converge can know, such as a new key. No host accepts it.
    Unknown,
}

impl Content {
    pub fn bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bytes(bytes.as_ref().into())
    }

    /// For text that may hold handles.
    pub fn masked(text: impl AsRef<[u8]>) -> Self {
        let (text, mut has_handle) = (text.as_ref(), false);
        kst_keys::replace_keys(text, &mut |block| {
            has_handle |= Handle::from_pem(block).is_some();
            None
        });
        if has_handle {
            Self::Masked(text.into())
        } else {
            Self::bytes(text)
        }
    }

    /// That of masked text is known only if it is a single key.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Masked(text) => Handle::from_pem(text)
                .filter(|handle| handle.to_pem().as_bytes() == &**text)
                .map(|handle| Digest(handle.id.0)),
            Self::Bytes(bytes) | Self::Secret(bytes) => Some(Digest::of(bytes)),
            Self::Upload { digest, .. } | Self::Copy { digest, .. } => Some(*digest),
            Self::Unknown => None,
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) | Self::Secret(bytes) | Self::Masked(bytes) => bytes.len() as u64,
            Self::Upload { size, .. } | Self::Copy { size, .. } => *size,
            Self::Unknown => 0,
        }
    }
}

/// Never the bytes: they may be a key.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Content({} bytes)", self.size())
    }
}

/// What a write must find at its path, or fail with [`ErrorKind::Conflict`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expect {
    Anything,
    Nothing,
    Digest(Digest),
}

/// The operation at `index` failed, and none after it took effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stopped {
    pub index: usize,
    pub error: HostError,
}

/// A program to run, with no shell in between. It is looked up in `PATH`, to which the `sbin` directories are added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    pub cwd: Option<AbsPath>,
    /// Added to the environment; never passed as arguments.
    pub env: Vec<(String, String)>,
    /// Runs as this user, with their groups and home.
    pub user: Option<String>,
    #[serde(with = "serde_bytes")]
    pub stdin: Vec<u8>,
    /// Past it the process group is ended, with [`ErrorKind::TimedOut`].
    pub timeout: Option<Duration>,
    /// Whether kst itself chose the program, so that its name is no secret and may be logged.
    #[serde(skip)]
    pub is_tool: bool,
}

impl Command {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// A system tool whose output kst reads, and which therefore must not be translated.
    /// The name of the program is logged, so it must not come from the states.
    pub fn tool(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            is_tool: true,
            ..Self::new(argv)
        }
        .env("LC_ALL", "C")
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Channel {
    Stdout,
    Stderr,
}

/// How a command ended. Each stream keeps its last 16 MiB.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// 128 plus the signal, if one ended it.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Whether the start of stdout was dropped.
    pub truncated: bool,
}

/// A request that the host could not carry out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostError {
    pub kind: ErrorKind,
    /// Says what was tried, on what, and why it failed.
    pub message: String,
    /// What a `validate` command printed. Kept apart, since it may quote a secret.
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// No such file, or no such program.
    NotFound,
    PermissionDenied,
    TooLarge,
    Conflict,
    /// The `validate` command refused the candidate.
    Rejected,
    Busy,
    TimedOut,
    /// A connection could not be made.
    Unreachable,
    /// This back end cannot do that.
    Unsupported,
    Other,
}

impl HostError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            output: String::new(),
        }
    }

    pub fn no_write() -> Self {
        Self::new(ErrorKind::Other, "only writes can be made together")
    }

    /// For a failure among writes that belong together, with how it went to take back those before it.
    pub fn after_restoring(mut self, restored: Result<(), HostError>) -> Self {
        if let Err(error) = restored {
            self.message += &format!("; a file that belongs with it stays changed: {error}");
        }
        self
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

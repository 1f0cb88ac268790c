//! Names and wording on which all back ends agree.

use std::ffi::OsStr;
use std::fmt::Display;
use std::time::Duration;

use kst_base::AbsPath;

use super::{Account, Digest, ErrorKind, HostError, Permissions, Stat};

/// Starts each line that the start-up script or the agent says to the controller. All other lines are noise.
pub const GREETING: &str = "kst-greeting-5f1c";
/// The exit code of an agent that did start, however it then ended.
pub const AGENT_SERVED: u8 = 42;

/// Is in the bytes of every agent, so that kst can tell whether a file speaks its protocol without running it.
pub static PROTOCOL_MARK: [u8; 16] = {
    let sources: [&[u8]; 6] = [
        env!("CARGO_PKG_VERSION").as_bytes(),
        include_bytes!("wire.rs"),
        include_bytes!("primitive.rs"),
        include_bytes!("../../base/src/facts.rs"),
        include_bytes!("../../keys/src/algorithm.rs"),
        include_bytes!("../../keys/src/handle.rs"),
    ];
    // FNV-1a, which is short enough to run at compile time.
    let (mut hash, mut source) = (0x6c62272e07bb014262b821756295c58d_u128, 0);
    while source < sources.len() {
        let mut rest = sources[source];
        while let [byte, more @ ..] = rest {
            (hash, rest) = ((hash ^ *byte as u128).wrapping_mul((1 << 88) + 0x13b), more);
        }
        source += 1;
    }
    hash.to_le_bytes()
};

pub const NEW_FILE_MODE: u32 = 0o644;
pub const NEW_DIRECTORY_MODE: u32 = 0o755;
/// As many as Linux follows.
pub const MOST_LINKS: usize = 40;
/// Of what a `validate` command prints, the last this many bytes are kept.
pub const VALIDATION_OUTPUT_BYTES: usize = 16 << 10;

/// In the state directory: held with `flock`, and holding [`LOCK_HEADER`] and the holder.
pub const LOCK_FILE: &str = "lock";
pub const LOCK_HEADER: &str = "kst lock 1\n";
/// In the state directory: the old content of files that are being rewritten in place.
pub const IN_PLACE_DIRECTORY: &str = "in-place-1";

const SYSTEM_PATH: [&str; 6] = [
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/sbin",
    "/usr/bin",
    "/sbin",
    "/bin",
];

/// The file that an agent is cached in.
pub fn agent_name(program: &[u8]) -> String {
    format!("agent-{}", Digest::of(program))
}

/// `variable` reads the host's environment.
pub fn account(uid: u32, gid: u32, variable: impl Fn(&str) -> Option<String>) -> Account {
    let path = |name| AbsPath::new(variable(name)?).ok();
    let home = path("HOME").unwrap_or_else(|| AbsPath::fixed(if uid == 0 { "/root" } else { "/" }));
    let state_dir = match uid {
        0 => AbsPath::fixed("/var/lib/kst"),
        _ => path("XDG_STATE_HOME")
            .unwrap_or_else(|| home.join(".local/state"))
            .join("kst"),
    };
    Account {
        uid,
        gid,
        home,
        state_dir,
        kubeconfig: variable("KUBECONFIG").filter(|value| !value.is_empty()),
    }
}

/// The `PATH` of commands: the login's own, then the system's directories.
pub fn search_path(inherited: &str) -> String {
    let own: Vec<&str> = inherited
        .split(':')
        .filter(|directory| !directory.is_empty())
        .collect();
    let missing = SYSTEM_PATH
        .into_iter()
        .filter(|directory| !own.contains(directory));
    own.iter()
        .copied()
        .chain(missing)
        .collect::<Vec<_>>()
        .join(":")
}

/// Short whatever the length of `name`.
pub fn short_name(name: &OsStr) -> String {
    Digest::of(name.as_encoded_bytes())
        .to_string()
        .chars()
        .take(16)
        .collect()
}

/// The same for each run, so that a run replaces what a killed one left. Hidden from globs and from `run-parts`.
pub fn temporary_name(name: &OsStr, slot: u32) -> String {
    format!(".kst-{}-{slot}.tmp", short_name(name))
}

/// The mode of a rewritten file. As with chown, set-id bits do not pass to a new owner unless they are asked for.
pub fn mode_after(old: &Stat, given: Permissions) -> u32 {
    let changes = |new: Option<u32>, old| new.is_some_and(|new| new != old);
    let lost = if changes(given.uid, old.uid) || changes(given.gid, old.gid) {
        0o6000
    } else {
        0
    };
    given.mode.unwrap_or(old.mode & !lost)
}

/// The arguments of a `validate` command for one candidate.
pub fn with_candidate(argv: &[String], candidate: &AbsPath) -> Vec<String> {
    argv.iter()
        .map(|argument| argument.replace("%s", &candidate.to_string()))
        .collect()
}

impl HostError {
    pub fn cannot(
        kind: ErrorKind,
        action: &str,
        subject: impl Display,
        reason: impl Display,
    ) -> Self {
        Self::new(kind, format!("cannot {action} {subject}: {reason}"))
    }

    pub fn empty_command() -> Self {
        Self::new(ErrorKind::Other, "the command is empty")
    }

    pub fn cannot_reboot() -> Self {
        Self::new(
            ErrorKind::Unsupported,
            "kst cannot reboot the machine that it runs on",
        )
    }

    pub fn conflict(path: &AbsPath) -> Self {
        Self::cannot(
            ErrorKind::Conflict,
            "write",
            path,
            "something else changed it during this run",
        )
    }

    pub fn source_changed(path: &AbsPath) -> Self {
        Self::cannot(
            ErrorKind::Conflict,
            "write",
            path,
            "its source changed during this run",
        )
    }

    pub fn needs_agent(action: &str) -> Self {
        Self::new(
            ErrorKind::Unsupported,
            format!("the shell back end cannot {action}"),
        )
    }

    pub fn lost_key() -> Self {
        Self::new(
            ErrorKind::Conflict,
            "a private key went away during this run; run again",
        )
    }

    pub fn too_large(path: &AbsPath, limit: u64) -> Self {
        Self::cannot(
            ErrorKind::TooLarge,
            "read",
            path,
            format_args!("it is larger than {limit} bytes"),
        )
    }

    pub fn timed_out(program: &str, timeout: Duration) -> Self {
        Self::new(
            ErrorKind::TimedOut,
            format!("`{program}` did not finish within {timeout:?} and was ended"),
        )
    }

    pub fn rejected(path: &AbsPath, argv: &[String], code: i32, output: &[u8]) -> Self {
        let program = argv.first().map_or("", String::as_str);
        let tail = output
            .get(output.len().saturating_sub(VALIDATION_OUTPUT_BYTES)..)
            .unwrap_or_default();
        Self {
            kind: ErrorKind::Rejected,
            message: format!("`{program}` refused the new content of {path} with exit code {code}"),
            output: String::from_utf8_lossy(tail).into_owned(),
        }
    }

    /// `record` is the content of the lock file.
    pub fn busy(state_dir: &AbsPath, record: &str) -> Self {
        let holder = record
            .strip_prefix(LOCK_HEADER)
            .map(str::trim)
            .filter(|holder| !holder.is_empty());
        let holder = holder.unwrap_or("it has not said who it is");
        Self::new(
            ErrorKind::Busy,
            format!("another run holds the lock of {state_dir}: {holder}"),
        )
    }
}

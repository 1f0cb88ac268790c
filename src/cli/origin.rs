//! Who makes a run, and from which commit.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use kst_engine::journal::{Origin, Revision};
use time::OffsetDateTime;

use super::context::Context;

pub fn origin(context: &Context, command: &'static str) -> Arc<Origin> {
    let directory = entry_directory(context);
    Arc::new(Origin {
        by: operator(),
        command,
        cause: None,
        started: OffsetDateTime::now_utc(),
        revision: LazyLock::new(Box::new(move || revision(&directory?)) as _),
    })
}

pub fn entry_directory(context: &Context) -> Option<PathBuf> {
    let entry = context
        .globals
        .entry()
        .ok()
        .and_then(|entry| std::path::absolute(entry).ok());
    entry.as_deref().and_then(Path::parent).map(PathBuf::from)
}

/// `user@controller`.
pub fn operator() -> String {
    let user = ["USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok());
    let uid = rustix::process::getuid().as_raw().to_string();
    let user = user
        .or_else(|| local_account(&uid))
        .unwrap_or_else(|| format!("uid {uid}"));
    format!(
        "{user}@{}",
        rustix::system::uname().nodename().to_string_lossy()
    )
}

/// For containers and timers, which set neither variable.
fn local_account(uid: &str) -> Option<String> {
    let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
    let account = accounts
        .lines()
        .find(|account| account.split(':').nth(2) == Some(uid))?;
    account.split(':').next().map(String::from)
}

/// None outside a checkout, before its first commit, and without git.
pub fn revision(directory: &Path) -> Option<Revision> {
    let mut git = Command::new("git");
    git.args([
        "--no-optional-locks",
        "status",
        "--porcelain=v2",
        "--branch",
        "--",
        ".",
    ])
    .current_dir(directory);
    let status = git.stdin(Stdio::null()).output().ok()?.stdout;
    let status = String::from_utf8_lossy(&status);
    let commit = status
        .lines()
        .find_map(|line| line.strip_prefix("# branch.oid "))
        .filter(|oid| *oid != "(initial)")?;
    Some(Revision {
        commit: commit.into(),
        modified: status.lines().any(|line| !line.starts_with('#')),
    })
}

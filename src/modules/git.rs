//! Getting the files of one commit, with the user's own git and so with the user's credentials.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

/// No setting of the user's or of the module's may alter the files, or their digest would differ between machines.
const AS_COMMITTED: &str = "* -text -filter -ident -working-tree-encoding\n";

/// Writes the files of `revision` into `destination`, and gives the commit. A relative `url` starts at `base`.
pub fn export(url: &str, base: &Path, revision: &str, destination: &Path) -> io::Result<String> {
    let clone = tempfile::tempdir()?;
    run(git()
        .current_dir(base)
        .args(["clone", "--quiet", "--bare", "--template=", "--", url])
        .arg(clone.path()))?;
    let in_clone = || {
        let mut command = git();
        command.env("GIT_DIR", clone.path());
        command
    };
    let commit = run(in_clone().args([
        "rev-parse",
        "--verify",
        "--quiet",
        "--end-of-options",
        &format!("{revision}^{{commit}}"),
    ]))
    .map_err(|_| io::Error::other(format!("the repository has no `{revision}`")))?;
    std::fs::create_dir_all(clone.path().join("info"))?;
    std::fs::write(clone.path().join("info/attributes"), AS_COMMITTED)?;
    let checkout = [
        "-c",
        "core.symlinks=true",
        "read-tree",
        "--reset",
        "-u",
        &commit,
    ];
    run(in_clone()
        .env("GIT_WORK_TREE", destination)
        .current_dir(destination)
        .args(checkout))?;
    Ok(commit)
}

pub fn git() -> Command {
    let mut git = Command::new("git");
    // In a hook, these name the user's own repository.
    for name in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    ] {
        git.env_remove(name);
    }
    git.args(["-c", "protocol.ext.allow=never"])
        .stdin(Stdio::null());
    git
}

pub fn run(command: &mut Command) -> io::Result<String> {
    let output = command
        .output()
        .map_err(|error| io::Error::other(format!("cannot run git: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(
            said.split_whitespace().collect::<Vec<_>>().join(" "),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

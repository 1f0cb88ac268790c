//! The files of one commit, in the state directory. Nothing of a commit is checked out before its signature holds.

use std::ffi::OsString;
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use kst_core::AbsPath;
use kst_host::Digest;

use crate::modules::git::{git, run};

pub struct Checkout {
    pub directory: PathBuf,
    pub commit: String,
    /// Another pull would change the files under this one.
    _lock: File,
}

impl Checkout {
    /// The error is a line for the user.
    pub fn fetch(
        state_dir: &AbsPath,
        url: &str,
        revision: &str,
        signers: Option<&Path>,
    ) -> Result<Self, String> {
        let directory = state_dir
            .as_path()
            .join(format!("pull/{:.16}", Digest::of(url).to_string()));
        let unusable = |error: io::Error| format!("cannot use {}: {error}", directory.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .map_err(unusable)?;
        let lock = File::open(&directory).map_err(unusable)?;
        lock.try_lock()
            .map_err(|_| "another pull of this repository is running")?;
        let in_checkout = || {
            let mut git = git();
            git.env("GIT_DIR", directory.join(".git"))
                .env("GIT_WORK_TREE", &directory)
                .env("GIT_TERMINAL_PROMPT", "0");
            git
        };
        run(in_checkout().args(["init", "--quiet", "--template="])).map_err(unusable)?;
        run(in_checkout().args(["fetch", "--quiet", "--no-tags", "--", url, revision]))
            .map_err(|error| format!("cannot fetch `{revision}`: {error}"))?;
        let commit = run(in_checkout().args(["rev-parse", "--verify", "FETCH_HEAD^{commit}"]))
            .map_err(unusable)?;
        if let Some(signers) = signers {
            verify(in_checkout(), &commit, signers)?;
        }
        for step in [
            &["checkout", "--quiet", "--force", "--detach", &commit][..],
            &["clean", "-ffdxq"],
        ] {
            run(in_checkout().current_dir(&directory).args(step)).map_err(unusable)?;
        }
        Ok(Self {
            directory,
            commit,
            _lock: lock,
        })
    }
}

fn verify(mut git: Command, commit: &str, signers: &Path) -> Result<(), String> {
    let mut allowed = OsString::from("gpg.ssh.allowedSignersFile=");
    allowed.push(std::path::absolute(signers).unwrap_or_default());
    // git picks the program by the kind of signature, and gpg would accept any key of the account's keyring.
    for setting in [
        "gpg.openpgp.program=false",
        "gpg.x509.program=false",
        "gpg.minTrustLevel=fully",
    ] {
        git.args(["-c", setting]);
    }
    match run(git.arg("-c").arg(allowed).args(["verify-commit", commit]))
        .map_err(|error| error.to_string())
    {
        Ok(_) => Ok(()),
        Err(said) if said.is_empty() => Err(format!("commit {commit:.12} has no SSH signature")),
        Err(said) => Err(format!(
            "commit {commit:.12} is not signed by a key in {}: {said}",
            signers.display()
        )),
    }
}

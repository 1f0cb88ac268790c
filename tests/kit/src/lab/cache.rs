//! Finds what `tests/run setup` installed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use super::Outcome;

pub(super) struct Cache {
    pub root: PathBuf,
    pub programs: PathBuf,
}

pub(super) fn locate() -> &'static Cache {
    static CACHE: OnceLock<Cache> = OnceLock::new();
    CACHE.get_or_init(|| {
        let paths = Outcome::of(Command::new(script("cache")).arg("locate"), b"").unwrap();
        let (root, programs) = paths.trim_end().split_once('\n').unwrap();
        Cache {
            root: root.into(),
            programs: programs.into(),
        }
    })
}

/// The directory of a part of the cache that only some tests need. The first call on a machine builds it.
pub fn part(name: &str) -> PathBuf {
    let built = Command::new(script("cache"))
        .arg(name)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(built.status.success(), "{name} could not be installed");
    String::from_utf8(built.stdout).unwrap().trim_end().into()
}

pub(super) fn script(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../lab/scripts")).join(name)
}

/// The directory on this machine that holds etcd, helm and the Kubernetes programs.
pub fn programs() -> &'static Path {
    &locate().programs
}

/// One of [`programs`].
pub fn program(name: &str) -> PathBuf {
    let path = programs().join(name);
    assert!(path.is_file(), "the lab has no program {name}");
    path
}

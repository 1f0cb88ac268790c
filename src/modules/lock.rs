//! `kst.lock`, which pins each module from git to a commit and to the digest of its files.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use kst_core::{Diagnostic, SourceMap};
use serde::{Deserialize, Serialize};

use crate::manifest::{Origin, read_toml};

pub const NAME: &str = "kst.lock";
const VERSION: u32 = 1;
const HEADING: &str = "# Written by `kst modules update`. Commit it, and do not edit it.\n";

/// By the names that lead to the module from the project, such as `web` or `web+common`.
pub type Pins = BTreeMap<String, Pin>;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub commit: String,
    pub digest: String,
    pub from: Origin,
}

#[derive(Serialize, Deserialize)]
struct Lock {
    version: u32,
    #[serde(default)]
    modules: Pins,
}

pub fn read(directory: &Path, sources: &SourceMap) -> Result<Pins, Diagnostic> {
    let advice = "restore it from version control, or delete it and run `kst modules update`";
    let read =
        read_toml::<Lock>(&directory.join(NAME), sources).map_err(|error| error.help(advice))?;
    let Some((_, Lock { version, modules })) = read else {
        return Ok(Pins::new());
    };
    if version != VERSION {
        return Err(Diagnostic::error(format!("{NAME} is from a newer kst")).help("upgrade kst"));
    }
    // It becomes a directory's name and an argument of git.
    let is_commit =
        |text: &str| text.len() >= 40 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    match modules.iter().find(|(_, pin)| !is_commit(&pin.commit)) {
        Some((name, _)) => {
            Err(Diagnostic::error(format!("{NAME} has no whole commit for `{name}`")).help(advice))
        }
        None => Ok(modules),
    }
}

pub fn write(directory: &Path, modules: Pins) -> io::Result<()> {
    let text = toml::to_string(&Lock {
        version: VERSION,
        modules,
    })
    .map_err(io::Error::other)?;
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(directory)?;
    write!(file, "{HEADING}{text}")?;
    Ok(file.persist(directory.join(NAME)).map(drop)?)
}

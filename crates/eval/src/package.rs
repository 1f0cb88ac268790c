//! The project and the shared modules that it uses, each with the files that it may read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kst_core::real_path;

use crate::compute::{Fault, Outcome};
use crate::place::Place;

const OUTSIDE: &str = "a module cannot read a file outside its own directory";
const WAY_IN: &str = "pass the file to it in a parameter of the type `SourcePath`";

/// The project, or one of the modules in a `kst.toml`.
#[derive(Debug, Default)]
pub struct Package {
    /// The real path of a module's directory, outside which it may read nothing. None for the project.
    pub root: Option<PathBuf>,
    /// The modules that its own `kst.toml` names.
    pub modules: BTreeMap<String, Arc<Package>>,
}

impl Package {
    /// The module and the file that an import such as `web/nginx` names.
    pub fn import(&self, written: &str) -> Option<(&Arc<Package>, PathBuf)> {
        let (name, inside) = written.split_once('/')?;
        let module = self.modules.get(name)?;
        let file = format!("{}.kst", inside.trim_end_matches(".kst"));
        Some((module, module.root.as_ref()?.join(file)))
    }

    /// Fails if the place is outside a module, and below none of the paths that it has been `given`.
    pub(crate) fn confine(&self, place: &Place, given: &[PathBuf]) -> Outcome<()> {
        let (Some(root), Place::Disk(path)) = (&self.root, place) else {
            return Ok(());
        };
        // A path that does not exist keeps its `..`, and may come to exist.
        let real = real_path(path);
        let is_inside = |allowed: &PathBuf| {
            real.starts_with(allowed) && !real.iter().any(|part| part == Path::new(".."))
        };
        if is_inside(root) || given.iter().any(is_inside) {
            return Ok(());
        }
        Err(Fault::content(OUTSIDE).help(WAY_IN))
    }

    /// Resolves a `SourcePath` that is written in `directory`.
    pub(crate) fn source_path(
        &self,
        directory: &Place,
        written: &str,
        given: &[PathBuf],
    ) -> Result<String, String> {
        match self.confine(&directory.join(written), given) {
            Ok(()) => directory.source_path(written),
            Err(_) => Err(format!("{OUTSIDE}; {WAY_IN}")),
        }
    }
}

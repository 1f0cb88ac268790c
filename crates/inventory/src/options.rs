//! Where the inventory and its data come from.

use std::path::PathBuf;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Files, directories and scripts. Without any, the inventory in `project_dir` is used, if there is one.
    pub paths: Vec<PathBuf>,
    /// The directory of the entry file.
    pub project_dir: PathBuf,
    /// `KEY=VALUE`, over all other data.
    pub sets: Vec<String>,
}

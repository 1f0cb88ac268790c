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
    /// None keeps kst's own rules for data.
    pub ansible: Option<AnsibleRules>,
}

#[derive(Debug, Clone, Default)]
pub struct AnsibleRules {
    /// Where the playbook is, beside which `group_vars` and `host_vars` are read.
    pub directory: PathBuf,
    pub merges_maps: bool,
    /// The variables that `ansible.cfg` stands for, below all other data.
    pub defaults: Vec<(&'static str, String)>,
}

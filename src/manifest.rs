//! `kst.toml`: a team's usual flags, and the modules that a project or a module uses.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kst_core::{Diagnostic, LoadError, Source, SourceMap, limits};
use kst_inventory::AnsibleConfig;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Spanned;

pub const NAME: &str = "kst.toml";

pub struct Manifest {
    pub source: Arc<Source>,
    pub settings: Settings,
    /// With Ansible's rules: its settings, and the directory of its playbook.
    pub ansible: Option<(AnsibleConfig, PathBuf)>,
}

/// Paths are relative to the file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(alias = "entry")]
    pub file: Option<PathBuf>,
    #[serde(default)]
    pub inventory: Paths,
    #[serde(default)]
    pub sudo: bool,
    #[serde(default)]
    pub keys_stay: bool,
    pub ssh_config: Option<PathBuf>,
    #[serde(default)]
    pub age_identity: Paths,
    #[serde(default)]
    pub vault_password_file: Paths,
    #[serde(default)]
    pub data: Data,
    #[serde(default)]
    pub modules: BTreeMap<String, Spanned<Origin>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    #[serde(default)]
    pub rules: Rules,
    /// Where Ansible's playbook is, if not beside this file.
    pub directory: Option<PathBuf>,
    /// Its `ansible.cfg`, if not in that directory.
    pub config: Option<PathBuf>,
    /// That of the plays, which goes before the one in `ansible.cfg`.
    pub remote_user: Option<String>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    #[default]
    Kst,
    Ansible,
}

#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "write a path, or a list of paths")]
pub enum Paths {
    #[default]
    None,
    One(PathBuf),
    Several(Vec<PathBuf>),
}

/// Where a module comes from, as written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    pub path: Option<PathBuf>,
    pub git: Option<String>,
    pub tag: Option<String>,
    pub branch: Option<String>,
    pub rev: Option<String>,
}

impl Manifest {
    /// None if the directory has none.
    pub fn read(directory: &Path, sources: &SourceMap) -> Result<Option<Self>, Diagnostic> {
        let read = read_toml(&directory.join(NAME), sources)?;
        let Some((source, settings)) = read else {
            return Ok(None);
        };
        let mut manifest = Self {
            source,
            settings,
            ansible: None,
        };
        let data = &manifest.settings.data;
        if data.rules == Rules::Ansible {
            let directory = manifest.path(data.directory.as_deref().unwrap_or(Path::new("")));
            let beside = Some(directory.join("ansible.cfg")).filter(|path| path.exists());
            let config = data
                .config
                .as_ref()
                .map(|path| manifest.path(path))
                .or(beside);
            let config = config
                .map(|path| AnsibleConfig::read(&path, sources))
                .transpose()?;
            let config = config
                .unwrap_or_default()
                .with_remote_user(data.remote_user.clone());
            manifest.ansible = Some((config, directory));
        }
        Ok(Some(manifest))
    }

    /// That of the project around a file.
    pub fn around(file: &Path, sources: &SourceMap) -> Result<Option<Self>, Diagnostic> {
        let directory = file
            .ancestors()
            .skip(1)
            .find(|above| above.join(NAME).is_file());
        directory.map_or(Ok(None), |directory| Self::read(directory, sources))
    }

    pub fn directory(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    /// `~` is the home directory, as it would be on a command line.
    pub fn path(&self, written: &Path) -> PathBuf {
        match (written.strip_prefix("~"), std::env::home_dir()) {
            (Ok(inside), Some(home)) => home.join(inside),
            _ => self.directory().join(written),
        }
    }

    pub fn paths(&self, written: &Paths) -> Vec<PathBuf> {
        match written {
            Paths::None => Vec::new(),
            Paths::One(path) => vec![self.path(path)],
            Paths::Several(paths) => paths.iter().map(|path| self.path(path)).collect(),
        }
    }
}

/// None if there is no such file.
pub fn read_toml<T: DeserializeOwned>(
    path: &Path,
    sources: &SourceMap,
) -> Result<Option<(Arc<Source>, T)>, Diagnostic> {
    let source = match sources.load(path, limits::SOURCE_BYTES) {
        Ok(source) => source,
        Err(LoadError::Io(error))
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
        {
            return Ok(None);
        }
        Err(error) => {
            return Err(Diagnostic::error(format!(
                "cannot read {}: {error}",
                path.display()
            )));
        }
    };
    match toml::from_str(&source.text) {
        Ok(parsed) => Ok(Some((source, parsed))),
        Err(error) => Err(Diagnostic::error(error.message())
            .label(source.span(error.span().unwrap_or_default()), "here")),
    }
}

//! The settings of `ansible.cfg` that mean something to kst.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kst_core::{Diagnostic, SourceMap, limits};

use crate::options::AnsibleRules;

/// Each section and key with the variable that overrides it.
const VARIABLES: [(&str, &str, &str); 9] = [
    ("defaults", "remote_user", "ansible_user"),
    ("defaults", "remote_port", "ansible_port"),
    ("defaults", "transport", "ansible_connection"),
    ("defaults", "ansible_managed", "ansible_managed"),
    ("privilege_escalation", "become", "ansible_become"),
    ("privilege_escalation", "become_user", "ansible_become_user"),
    (
        "privilege_escalation",
        "become_method",
        "ansible_become_method",
    ),
    ("ssh_connection", "ssh_args", "ansible_ssh_args"),
    (
        "ssh_connection",
        "ssh_common_args",
        "ansible_ssh_common_args",
    ),
];

#[derive(Debug, Clone, Default)]
pub struct AnsibleConfig {
    directory: PathBuf,
    /// By section and key.
    values: HashMap<(String, String), String>,
}

impl AnsibleConfig {
    pub fn read(path: &Path, sources: &SourceMap) -> Result<Self, Diagnostic> {
        let source = sources
            .load(path, limits::SOURCE_BYTES)
            .map_err(|error| crate::files::unreadable(path, error))?;
        let (mut values, mut section, mut last) =
            (HashMap::<_, String>::new(), String::new(), None);
        for (line, start) in source.text.lines().zip(source.line_starts()) {
            let text = line.split(" ;").next().unwrap_or_default().trim();
            let continued = last
                .as_ref()
                .filter(|_| line.starts_with([' ', '\t']))
                .and_then(|key| values.get_mut(key));
            if text.is_empty() || text.starts_with(['#', ';']) {
                continue;
            } else if let Some(value) = continued {
                *value = format!("{value}\n{text}");
            } else if let Some((name, _)) =
                text.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                (section, last) = (name.to_owned(), None);
            } else if let Some((key, value)) = text.split_once(['=', ':']) {
                let key = last.insert((section.clone(), key.trim().to_lowercase()));
                values.insert(key.clone(), value.trim().to_owned());
            } else {
                let error = Diagnostic::error("this line is no section and no setting")
                    .label(source.span(*start..start + line.len()), "here");
                return Err(error.help("write `key = value`"));
            }
        }
        Ok(Self {
            directory: path.parent().unwrap_or(Path::new("")).to_owned(),
            values,
        })
    }

    pub fn with_remote_user(mut self, user: Option<String>) -> Self {
        self.values
            .extend(user.map(|it| (("defaults".into(), "remote_user".into()), it)));
        self
    }

    fn get(&self, section: &str, key: &str) -> Option<&str> {
        let value = self.values.get(&(section.to_owned(), key.to_owned()))?;
        let unquoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        Some(unquoted.unwrap_or(value)).filter(|value| !value.is_empty())
    }

    fn paths(&self, key: &str, separator: char) -> Vec<PathBuf> {
        let path =
            |written: &str| match (Path::new(written).strip_prefix("~"), std::env::home_dir()) {
                (Ok(inside), Some(home)) => home.join(inside),
                _ => self.directory.join(written),
            };
        let written = self
            .get("defaults", key)
            .into_iter()
            .flat_map(|value| value.split(separator));
        written
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(path)
            .collect()
    }

    pub fn inventory(&self) -> Vec<PathBuf> {
        self.paths("inventory", ',')
    }

    pub fn vault_password_file(&self) -> Vec<PathBuf> {
        self.paths("vault_password_file", '\n')
    }

    pub fn roles_path(&self) -> Vec<PathBuf> {
        self.paths("roles_path", ':')
    }

    pub fn collections_path(&self) -> Vec<PathBuf> {
        [
            self.paths("collections_path", ':'),
            self.paths("collections_paths", ':'),
        ]
        .concat()
    }

    /// `directory` is that of the playbook.
    pub fn rules(&self, directory: PathBuf) -> AnsibleRules {
        let plain = VARIABLES
            .into_iter()
            .filter_map(|(section, key, name)| Some((name, self.get(section, key)?.to_owned())));
        let key = self
            .paths("private_key_file", '\n')
            .pop()
            .map(|path| ("ansible_private_key_file", path.display().to_string()));
        AnsibleRules {
            directory,
            merges_maps: self.get("defaults", "hash_behaviour") == Some("merge"),
            defaults: plain.chain(key).collect(),
        }
    }
}

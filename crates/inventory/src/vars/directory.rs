//! `group_vars` and `host_vars`: for each name, files or a directory of files.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use kst_core::Diagnostic;
use kst_data::{Dialect, Node};

use crate::files::{self, Files};

const ANSIBLE_EXTENSIONS: [&str; 4] = ["", ".yml", ".yaml", ".json"];
const OWN_EXTENSIONS: [&str; 9] = [
    ".toml",
    ".sops.yml",
    ".sops.yaml",
    ".sops.json",
    ".age",
    ".yml.age",
    ".yaml.age",
    ".json.age",
    ".toml.age",
];

/// Each directory's entries by name, lowest directory first. Names are looked up here and never joined to a path.
#[derive(Debug, Default)]
pub struct Directories(Vec<HashMap<String, Item>>);

#[derive(Debug)]
struct Item {
    path: PathBuf,
    layers: OnceLock<Result<Vec<Node>, Diagnostic>>,
}

impl Directories {
    pub fn new(bases: &[&Path], name: &str) -> Result<Self, Diagnostic> {
        let (mut directories, mut seen) = (Vec::new(), HashSet::new());
        // A directory that is reached twice counts at its higher place.
        for path in bases
            .iter()
            .rev()
            .map(|base| base.join(name))
            .filter(|path| path.symlink_metadata().is_ok())
        {
            if seen.insert(
                path.canonicalize()
                    .map_err(|error| files::unreadable(&path, error))?,
            ) {
                let item = |path: PathBuf| {
                    Some((
                        key(path.file_name()?.to_str()?),
                        Item {
                            path,
                            layers: OnceLock::new(),
                        },
                    ))
                };
                directories.insert(
                    0,
                    files::list(&path)?.into_iter().filter_map(item).collect(),
                );
            }
        }
        Ok(Self(directories))
    }

    /// The maps of a group or a host, lowest first, each with the number of its directory.
    pub fn layers(&self, name: &str, files: &Files) -> Result<Vec<(usize, Node)>, Diagnostic> {
        let mut layers = Vec::new();
        for (number, directory) in self.0.iter().enumerate() {
            let find = |extension: &&str| directory.get(&format!("{name}{extension}"));
            let mut rivals = ANSIBLE_EXTENSIONS.iter().filter_map(find);
            let chosen = rivals.next();
            for (ignored, chosen) in rivals.zip(chosen.iter().cycle()) {
                let (ignored, chosen) = (ignored.path.display(), chosen.path.display());
                let warning = Diagnostic::warning(format!(
                    "{ignored} is ignored, as in Ansible, because of {chosen}"
                ));
                files.warn(warning.help(format!("put both into a directory named {name}")));
            }
            for item in chosen
                .into_iter()
                .chain(OWN_EXTENSIONS.iter().filter_map(find))
            {
                let loaded = item
                    .layers
                    .get_or_init(|| load(&item.path, name, files))
                    .clone()?;
                layers.extend(loaded.into_iter().map(|layer| (number, layer)));
            }
        }
        Ok(layers)
    }
}

/// The name with its extension in lower case, so that `web.YML` is not passed over.
fn key(file_name: &str) -> String {
    let lowered = |extension: &&str| {
        let (name, end) =
            file_name.split_at_checked(file_name.len().checked_sub(extension.len())?)?;
        end.eq_ignore_ascii_case(extension)
            .then(|| format!("{name}{extension}"))
    };
    ANSIBLE_EXTENSIONS
        .iter()
        .chain(&OWN_EXTENSIONS)
        .rev()
        .find_map(lowered)
        .unwrap_or_default()
}

fn load(path: &Path, name: &str, files: &Files) -> Result<Vec<Node>, Diagnostic> {
    let is_data = |path: &Path| {
        matches!(
            &*files::format_extension(path),
            "" | "yml" | "yaml" | "json" | "toml"
        )
    };
    let mut layers = Vec::new();
    for path in files::walk(path, is_data)? {
        let text = files.read(&path)?;
        let is_blank = text.source.text.trim().is_empty();
        let node = files.parse(
            &text,
            Dialect::Variables,
            |reader| match &*files::format_extension(&path) {
                _ if is_blank || path.ends_with(name) => reader.yaml(),
                "json" => reader.json(),
                "toml" => reader.toml(),
                _ => reader.yaml(),
            },
        )?;
        if node.entries().is_some() {
            layers.push(node);
        } else if !node.is_null() {
            return Err(Diagnostic::error("a data file is a map of variables")
                .label(node.span, "this is not a map")
                .help("in YAML, write each as `name: value`, with a space after the colon"));
        }
    }
    Ok(layers)
}

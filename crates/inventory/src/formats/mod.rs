//! Finding inventories, telling their format and reading them into a roster. Knows nothing of layered data.

mod ini;
mod python;
mod range;
mod structured;

use std::path::{Path, PathBuf};

use kst_core::Diagnostic;
use kst_data::{Dialect, Node, program};

use super::Options;
use super::files::{self, Files, Text};
use super::roster::{Roster, UNGROUPED};

pub const DEFAULT_NAMES: [&str; 4] = [
    "inventory.ini",
    "inventory.yaml",
    "inventory.yml",
    "inventory",
];

/// The inventories that were named, or else the project's own.
pub fn locate(options: &Options) -> Result<Vec<PathBuf>, Diagnostic> {
    if options.paths.iter().any(|path| path.as_os_str().is_empty()) {
        return Err(Diagnostic::error("the inventory's path is empty")
            .help("is a variable after -i unset?"));
    }
    if !options.paths.is_empty() {
        return Ok(options.paths.clone());
    }
    let candidates = DEFAULT_NAMES
        .iter()
        .map(|name| options.project_dir.join(name));
    let found: Vec<_> = candidates
        .filter(|path| path.symlink_metadata().is_ok())
        .collect();
    match &found[..] {
        [one, other, ..] => {
            let message = format!(
                "both {} and {} could be the inventory",
                one.display(),
                other.display()
            );
            Err(Diagnostic::error(message)
                .help("choose with -i, which may be given more than once"))
        }
        _ => Ok(found),
    }
}

/// Whether loading the inventory would run a program.
pub fn has_script(options: &Options) -> bool {
    let paths = locate(options).unwrap_or_default();
    paths
        .iter()
        .flat_map(|path| files::walk(path, is_inventory))
        .flatten()
        .any(|file| program::is_program(&file))
}

pub fn read(paths: &[PathBuf], files: &Files) -> Result<Roster, Vec<Diagnostic>> {
    let (mut roster, mut errors) = (Roster::default(), Vec::new());
    for path in paths {
        match files::walk(path, is_inventory) {
            Ok(found) => errors.extend(
                found
                    .iter()
                    .filter_map(|path| read_one(path, files, &mut roster).err())
                    .flatten(),
            ),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() {
        roster.finish().map_err(|error| vec![error])
    } else {
        Err(errors)
    }
}

/// Whether something in an inventory directory is an inventory.
fn is_inventory(path: &Path) -> bool {
    const OTHER_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];
    const OTHER_EXTENSIONS: [&str; 12] = [
        "bak", "cfg", "kst", "md", "orig", "pyc", "pyo", "retry", "rpm", "rst", "swp", "txt",
    ];
    !OTHER_NAMES.iter().any(|name| path.ends_with(name))
        && !OTHER_EXTENSIONS.contains(&&*files::format_extension(path))
}

fn read_one(path: &Path, files: &Files, roster: &mut Roster) -> Result<(), Vec<Diagnostic>> {
    let one = |error| vec![error];
    if program::is_program(path) {
        return read_script(path, files, roster).map_err(one);
    }
    if let Some(list) = path
        .to_str()
        .filter(|text| text.contains(',') && !path.exists())
    {
        return read_list(list, files, roster).map_err(one);
    }
    let text = files.read(path).map_err(one)?;
    let document = match Format::of(&text) {
        Format::Ini => {
            return files.parse(&text, Dialect::VariablesWithoutReferences, |reader| {
                ini::read(reader, files, roster)
            });
        }
        Format::Yaml => files.parse(&text, Dialect::Variables, |reader| reader.yaml()),
        Format::Toml => files.parse(&text, Dialect::Variables, |reader| reader.toml()),
        Format::Json => generated(&text, files),
    };
    document
        .and_then(|document| structured::read(&document, files, roster))
        .map(drop)
        .map_err(one)
}

/// `-i web1,web2`.
fn read_list(list: &str, files: &Files, roster: &mut Roster) -> Result<(), Diagnostic> {
    let text = files.add("-i", list.to_owned());
    let mut hosts = list
        .split(',')
        .map(str::trim)
        .filter(|host| !host.is_empty());
    hosts.try_for_each(|host| {
        range::add_hosts(
            roster,
            host,
            text.source.span(0..list.len()),
            UNGROUPED,
            None,
        )
    })
}

/// JSON is what programs write, from text that is not the team's own, so it cannot refer to the team's data.
fn generated(text: &Text, files: &Files) -> Result<Node, Diagnostic> {
    files.parse(text, Dialect::VariablesWithoutReferences, |reader| {
        reader.json()
    })
}

fn read_script(path: &Path, files: &Files, roster: &mut Roster) -> Result<(), Diagnostic> {
    let ask = |arguments: &[&str]| {
        let command = PathBuf::from(format!("{} {}", path.display(), arguments.join(" ")));
        let output = program::run(path, arguments).map_err(|error| {
            Diagnostic::error(format!("cannot run `{}`: {error}", command.display()))
        })?;
        generated(&files.open(&command, output)?, files)
    };
    for host in structured::read(&ask(&["--list"])?, files, roster)? {
        structured::add_host_vars(roster, &host, &ask(&["--host", &host])?)?;
    }
    Ok(())
}

enum Format {
    Ini,
    Yaml,
    Json,
    Toml,
}

impl Format {
    /// By the extension, else by the first line that says anything.
    fn of(text: &Text) -> Self {
        let mut lines = text
            .source
            .text
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim());
        let first = lines
            .find(|line| !line.is_empty() && !line.starts_with(';'))
            .unwrap_or_default();
        match &*files::format_extension(&text.source.path) {
            "ini" => Self::Ini,
            "yaml" | "yml" => Self::Yaml,
            "json" => Self::Json,
            "toml" => Self::Toml,
            _ if first.starts_with('{') => Self::Json,
            _ if first.starts_with("---") || first.starts_with("%YAML") => Self::Yaml,
            _ if first
                .split_whitespace()
                .next()
                .is_some_and(|word| word.ends_with(':') && !word.ends_with("::")) =>
            {
                Self::Yaml
            }
            _ => Self::Ini,
        }
    }
}

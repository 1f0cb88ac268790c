//! `kst init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use kst_core::Diagnostic;

use super::exit::Exit;
use super::flags::DEFAULT_ENTRIES;
use super::refusal::{Refusal, cannot};
use crate::report::{printable, to_stdout};

const SITE: &str = include_str!("site.kst");
const INVENTORY: &str = include_str!("inventory.ini");
/// The project's name in [`SITE`], which stays where the directory suggests none.
const DEFAULT_NAME: &str = "starter";
const LONGEST_NAME: usize = 60;

#[derive(Args)]
pub struct Init {
    /// Where the project goes; it is made if it is missing
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
}

impl Init {
    pub fn run(self) -> Result<Exit, Refusal> {
        if let Some(entry) = self.first_present(&DEFAULT_ENTRIES) {
            let error = Diagnostic::error(format!(
                "there is a project already: {} exists",
                entry.display()
            ));
            return Err(error
                .help("nothing was written; start another with `kst init DIR`")
                .into());
        }
        fs::create_dir_all(&self.directory)
            .map_err(|error| cannot_make(&self.directory, &error))?;
        self.create(
            DEFAULT_ENTRIES[0],
            &SITE.replacen(DEFAULT_NAME, &self.project_name(), 1),
        )?;
        match self.first_present(&kst_inventory::DEFAULT_NAMES) {
            Some(inventory) => say("kept", &inventory),
            None => self.create(kst_inventory::DEFAULT_NAMES[0], INVENTORY)?,
        }
        to_stdout(&format!(
            "\nNext:\n{}  kst plan local      # shows what would change\n  \
             kst converge local  # writes ~/kst-demo/hello.txt\n",
            self.cd_line()
        ));
        Ok(Exit::Done)
    }

    fn path(&self, name: &str) -> PathBuf {
        if self.directory == Path::new(".") {
            name.into()
        } else {
            self.directory.join(name)
        }
    }

    /// A link that leads nowhere counts.
    fn first_present(&self, names: &[&str]) -> Option<PathBuf> {
        names
            .iter()
            .map(|name| self.path(name))
            .find(|path| path.symlink_metadata().is_ok())
    }

    fn create(&self, name: &str, text: &str) -> Result<(), Diagnostic> {
        let path = self.path(name);
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written
            .map(|()| say("created", &path))
            .map_err(|error| cannot_make(&path, &error))
    }

    fn project_name(&self) -> String {
        let directory = fs::canonicalize(&self.directory).unwrap_or_default();
        let name = directory
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase();
        let words = name
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let name = words.collect::<Vec<_>>().join("-");
        if name.is_empty() {
            DEFAULT_NAME.into()
        } else {
            format!("{name:.LONGEST_NAME$}")
        }
    }

    /// The line that takes a shell to the project, unless it is there.
    fn cd_line(&self) -> String {
        let directory = self.directory.to_string_lossy();
        match shlex::try_quote(&directory) {
            Ok(word) if directory != "." => format!("  cd {}\n", printable(&word)),
            _ => String::new(),
        }
    }
}

fn say(verb: &str, path: &Path) {
    to_stdout(&format!("{verb} {}\n", printable(&path.to_string_lossy())));
}

fn cannot_make(path: &Path, error: &io::Error) -> Diagnostic {
    cannot("make", path, error).help("name a directory that you can write to")
}

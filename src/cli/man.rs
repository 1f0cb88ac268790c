//! `kst man`.

use std::path::PathBuf;

use clap::{Args, Command};

use super::exit::Exit;
use super::refusal::{Refusal, cannot};

#[derive(Args)]
pub struct Man {
    /// Where to write kst.1 and a page for each command, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Man {
    pub fn run(self, kst: Command) -> Result<Exit, Refusal> {
        std::fs::create_dir_all(&self.directory)
            .and_then(|()| clap_mangen::generate_to(kst, &self.directory))
            .map_err(|error| cannot("write to", &self.directory, error))?;
        Ok(Exit::Done)
    }
}

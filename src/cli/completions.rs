//! `kst completions`.

use clap::{Args, Command};
use clap_complete::Shell;

use super::exit::Exit;
use crate::report::to_stdout;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut kst: Command) -> Exit {
        // Not straight to stdout: the generator panics when a pipe closes.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut kst, "kst", &mut script);
        to_stdout(&script);
        Exit::Done
    }
}

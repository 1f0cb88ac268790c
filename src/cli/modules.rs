//! `kst modules`.

use std::path::Path;

use clap::{Args, Subcommand};
use kst_core::{Diagnostic, counted};

use super::context::Context;
use super::exit::Exit;
use super::refusal::{Refusal, cannot};
use crate::modules::{self, Policy, VENDORED, lock};
use crate::report::to_stdout;

#[derive(Args)]
pub struct Modules {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Fetch the modules in kst.toml, and pin their commits in kst.lock
    Update {
        /// Only these; the others keep their commits [default: all]
        #[arg(value_name = "MODULE")]
        names: Vec<String>,
    },
    /// Copy the pinned modules into kst_modules/, which runs then use
    Vendor,
}

impl Modules {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let missing = || {
            Diagnostic::error("there is no kst.toml here").help(
                "name modules in it: `[modules]`, then `web = { git = \"URL\", tag = \"v1.0\" }`",
            )
        };
        let manifest = context.manifest.as_ref().ok_or_else(missing)?;
        let (known, directory) = (
            &manifest.settings.modules,
            Path::new(".").join(manifest.directory()),
        );
        let policy = match &self.action {
            Action::Update { names } => {
                match names.iter().find(|name| !known.contains_key(*name)) {
                    Some(name) => {
                        return Err(
                            Diagnostic::error(format!("kst.toml has no module `{name}`"))
                                .suggest(name, known.keys().map(String::as_str))
                                .into(),
                        );
                    }
                    None => Policy::Update(names),
                }
            }
            Action::Vendor => Policy::Complete,
        };
        let resolved = modules::resolve(manifest, policy, &context.sources)?;
        lock::write(&directory, resolved.pins.clone())
            .map_err(|error| cannot("write", &directory.join(lock::NAME), error))?;
        for (name, pin) in &resolved.pins {
            let old = resolved
                .old
                .get(name)
                .filter(|old| old.commit != pin.commit);
            let from = old
                .map(|old| format!("{:.12} → ", old.commit))
                .unwrap_or_default();
            to_stdout(&format!("{name}: {from}{:.12}\n", pin.commit));
        }
        if policy == Policy::Complete || directory.join(VENDORED).exists() {
            resolved
                .vendor(&directory)
                .map_err(|error| cannot("write", &directory.join(VENDORED), error))?;
            to_stdout(&format!(
                "copied {} into {VENDORED}/\n",
                counted(resolved.pins.len(), "module")
            ));
        }
        Ok(Exit::Done)
    }
}

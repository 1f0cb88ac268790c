//! `kst lsp`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use kst_core::{Diagnostic, SourceMap};
use kst_data::Keyring;
use kst_eval::{Program, Unsaved};
use kst_inventory::Inventory;

use super::context::{Context, STACK_BYTES};
use super::exit::Exit;
use super::flags::{DEFAULT_ENTRIES, Globals};
use super::project::Project;
use crate::lsp::{self, Checked, Checker};
use crate::manifest::Manifest;
use crate::modules::Policy;
use crate::report::to_stderr;

#[derive(Args)]
pub struct Lsp {
    /// Accepted because many editors pass it; there is no other transport
    #[arg(long = "stdio", hide = true)]
    _stdio: bool,
}

impl Lsp {
    pub fn run(self, context: &Context) -> Exit {
        // Made before the flags are copied, so that no kst.toml can name a program that gives a password.
        let keyring = context.globals.keyring();
        let checker = AsCheck {
            globals: context.globals.clone(),
            keyring,
        };
        match lsp::serve(checker) {
            Ok(()) => Exit::Done,
            Err(error) => {
                to_stderr(&format!("kst lsp: {error}\n"));
                Exit::Failed
            }
        }
    }
}

struct AsCheck {
    globals: Globals,
    /// Kept between checks, so that a password helper is asked once.
    keyring: Arc<Keyring>,
}

impl Checker for AsCheck {
    fn entry_for(&self, file: &Path) -> Option<PathBuf> {
        let named = || {
            let manifest = Manifest::around(file, &SourceMap::default()).ok()??;
            Some(manifest.path(manifest.settings.file.as_ref()?))
        };
        let mut candidates = file
            .ancestors()
            .skip(1)
            .flat_map(|above| DEFAULT_ENTRIES.map(|entry| above.join(entry)));
        self.globals
            .file
            .clone()
            .or_else(named)
            .or_else(|| candidates.find(|entry| entry.is_file()))
    }

    fn check(&self, file: &Path, project: &Path, unsaved: &Unsaved) -> Checked {
        let checked = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread
                .spawn_scoped(scope, || self.check_here(file, project, unsaved))
                .ok()?
                .join()
                .ok()
        });
        checked.unwrap_or_else(|| Checked {
            diagnostics: vec![
                Diagnostic::error("kst failed while checking this file")
                    .help("run `kst check` to see why"),
            ],
            ..Checked::default()
        })
    }
}

impl AsCheck {
    fn check_here(&self, file: &Path, project: &Path, unsaved: &Unsaved) -> Checked {
        let sources = Arc::<SourceMap>::default();
        let kinds = Arc::new(kst_kinds::builtin());
        let mut context = Context {
            sources: sources.clone(),
            ..Context::new(self.globals.clone())
        };
        let tools = Manifest::around(project, &sources).and_then(|manifest| {
            manifest
                .iter()
                .for_each(|manifest| context.globals.take_defaults(manifest));
            context.manifest = manifest;
            context.for_loading(&kinds, Policy::Offline)
        });
        let tools = match tools {
            Ok(tools) => tools,
            Err(error) => {
                return Checked {
                    diagnostics: vec![error],
                    sources,
                    modules: Vec::new(),
                };
            }
        };
        let (program, found) = Program::load_with(file, tools, unsaved);
        let modules = program
            .modules()
            .iter()
            .map(|module| module.source.path.clone())
            .collect();
        let options = context.globals.inventory_options(Some(project));
        // Opening a file must not run the project's code, and typing must not call a cloud's API.
        if kst_inventory::has_script(&options) {
            return Checked {
                diagnostics: found,
                sources,
                modules,
            };
        }
        let chosen =
            Inventory::load(&options, &sources, &self.keyring).and_then(|mut inventory| {
                Ok((
                    inventory.select_or_all(&[]).map_err(|error| vec![error])?,
                    inventory,
                ))
            });
        let diagnostics = match chosen {
            Ok((hosts, inventory)) => {
                Project::new(program, kinds, inventory, found)
                    .compile(&hosts, &Arc::default())
                    .diagnostics
            }
            Err(more) => [found, more].concat(),
        };
        Checked {
            diagnostics,
            sources,
            modules,
        }
    }
}

//! The states of the entry file, with the inventory.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use kst_core::{Diagnostic, HostName};
use kst_eval::Program;
use kst_inventory::Inventory;
use kst_resource::Kinds;

use super::compile::{Compiled, FactsByHost, States};
use super::context::Context;
use super::refusal::Refusal;
use crate::modules::Policy;

#[derive(Clone)]
pub struct Project {
    pub states: States,
    pub inventory: Arc<Inventory>,
    /// What loading the program found, which holds for every host.
    pub found: Vec<Diagnostic>,
}

impl Project {
    pub fn new(
        program: Program,
        kinds: Arc<Kinds>,
        inventory: Inventory,
        found: Vec<Diagnostic>,
    ) -> Self {
        let inventory = Arc::new(inventory);
        Self {
            states: States {
                program: Arc::new(program),
                kinds,
                fleet: inventory.clone(),
                test: None,
            },
            inventory,
            found,
        }
    }

    /// Loads the states and the inventory, and has `choose` pick the targets.
    pub fn load(
        context: &Context,
        choose: impl FnOnce(&mut Inventory) -> Result<Vec<HostName>, Diagnostic>,
    ) -> Result<(Self, Vec<HostName>), Refusal> {
        let keyring = context.globals.keyring();
        let kinds = Arc::new(kst_kinds::builtin());
        let tools = context.for_loading(&kinds, Policy::Locked)?;
        let entry = context.globals.entry()?;
        if entry
            .to_str()
            .is_some_and(|name| name.parse::<usize>().is_ok())
            && !entry.exists()
        {
            let error = Diagnostic::error(format!("there is no entry file `{}`", entry.display()));
            return Err(error
                .help(
                    "`-f` names the entry file; `--jobs` says how many hosts to work on at a time",
                )
                .into());
        }
        let (program, mut found) = Program::load(entry, tools);
        let chosen = context
            .inventory(&keyring)
            .and_then(|mut inventory| Ok((choose(&mut inventory)?, inventory)));
        match chosen {
            Ok((targets, inventory)) => Ok((Self::new(program, kinds, inventory, found), targets)),
            Err(Refusal::Invalid(more)) => {
                found.extend(more);
                Err(found.into())
            }
            Err(other) => Err(other),
        }
    }

    /// States that kst has written itself, which need nothing of the project but its inventory.
    pub fn of_text(context: &Context, inventory: Inventory, text: String) -> Self {
        let (kinds, entry) = (Arc::new(kst_kinds::builtin()), Path::new("(built in)"));
        let tools = kst_eval::Context {
            sources: context.sources.clone(),
            schemas: kinds.schemas().clone(),
            keyring: context.globals.keyring(),
            package: Arc::default(),
        };
        let (program, found) = Program::load_with(entry, tools, &[(entry.into(), text)].into());
        Self::new(program, kinds, inventory, found)
    }

    /// The graph of the targets and of every host that they refer to, before any probe has answered.
    pub fn compile(&self, targets: &[HostName], facts: &Arc<FactsByHost>) -> Compiled {
        let mut compiled = self.states.compile(targets, facts, &Default::default());
        let mut general = [self.found.clone(), self.inventory.warnings()].concat();
        // What did not load may hold the read.
        if self.inventory.has_overrides()
            && compiled.mistakes.is_empty()
            && !self.found.iter().any(Diagnostic::is_error)
        {
            let read = self
                .states
                .program
                .variables_read(compiled.lacking.is_empty());
            general.extend(self.inventory.unread_overrides(read, targets));
        }
        compiled.diagnostics =
            IndexSet::<_>::from_iter(general.into_iter().chain(compiled.diagnostics))
                .into_iter()
                .collect();
        compiled
    }
}

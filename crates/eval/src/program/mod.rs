//! A project's files, loaded and checked once, and evaluated for any number of hosts.

mod files;
mod loader;
mod module;
mod place;
mod variables;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

pub(super) use files::Files;
pub use files::Unsaved;
pub(super) use loader::defined_twice;
pub(super) use module::each_statement;
pub use module::{Alias, DefinedState, Global, Import, Module, ModuleId};
pub(super) use place::Place;
pub use place::{standard_alias, standard_modules, standard_text};
pub use variables::VariablesRead;

use super::surroundings::{Roster, Surroundings};
use super::template::HostViews;
use super::{Fleet, walk};
use kst_core::catalog::Catalog;
use kst_core::schema::{Schema, Schemas};
use kst_core::{Diagnostic, Facts, HostName, SourceMap, Span, locked};
use kst_data::Keyring;

#[derive(Clone)]
pub struct Context {
    pub sources: Arc<SourceMap>,
    pub schemas: Arc<Schemas>,
    pub keyring: Arc<Keyring>,
}

/// Loading and evaluating need a stack of 64 MiB for the deepest input that the limits allow, in a debug build.
pub struct Program {
    pub(super) files: Files,
    pub(super) modules: Vec<Module>,
    pub(super) states: HashMap<Arc<str>, Arc<DefinedState>>,
    pub(super) common: Schema,
    /// The places of the mistakes that loading reported. Evaluation does not report them again.
    pub(super) faulty: HashSet<Span>,
    /// The places of its warnings.
    pub(super) warned: HashSet<Span>,
    /// Loading stopped at a limit, so there is nothing to evaluate.
    pub(super) halted: bool,
    shared: Mutex<Option<Shared>>,
}

/// What the evaluations of a fleet's hosts have in common.
#[derive(Clone)]
struct Shared {
    roster: Arc<Roster>,
    facts: Arc<HashMap<HostName, Facts>>,
    views: Arc<HostViews>,
}

#[derive(Debug, Clone)]
pub struct Evaluation {
    pub catalog: Catalog,
    /// Only what [`Program::load`] has not reported.
    pub diagnostics: Vec<Diagnostic>,
    /// The hosts whose facts were read but not given. With them, another evaluation may want more.
    pub facts_wanted: Vec<HostName>,
}

impl Program {
    /// Parses the entry file and its imports, and checks all that needs no host.
    ///
    /// A program with mistakes can still be evaluated, which finds the mistakes that are independent of them.
    pub fn load(entry: &Path, context: Context) -> (Self, Vec<Diagnostic>) {
        Self::load_with(entry, context, &Unsaved::new())
    }

    pub fn load_with(entry: &Path, context: Context, unsaved: &Unsaved) -> (Self, Vec<Diagnostic>) {
        let files = Files::new(context, unsaved);
        let mut loader = loader::Loader::new(&files);
        if let Err(fault) = loader.load(&Place::Disk(entry.to_owned()), None) {
            loader.diagnostics.push(fault.unplaced());
        }
        let loader::Loader {
            modules,
            states,
            mut diagnostics,
            ..
        } = loader;
        let (faulty, warned, shared) = Default::default();
        let mut program = Self {
            files,
            modules,
            states,
            common: Schema::common(),
            faulty,
            warned,
            halted: false,
            shared,
        };
        let checked = walk::check(&program);
        diagnostics.extend(checked.diagnostics);
        program.halted = checked.halted;
        let place = |diagnostic: &Diagnostic| diagnostic.labels.first().map(|label| label.span);
        diagnostics.sort_by_key(|diagnostic| (diagnostic.severity, place(diagnostic)));
        program.faulty = diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
            .filter_map(place)
            .collect();
        program.warned = diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.is_error())
            .filter_map(place)
            .collect();
        (program, diagnostics)
    }

    /// The entry file first. Empty if it could not be read.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The modules whose names an import of this one offers: itself, and for an index those that it imports.
    pub fn offered_by(&self, id: ModuleId) -> impl Iterator<Item = (ModuleId, &Module)> {
        let imports = self.modules[id]
            .imports
            .iter()
            .filter(move |_| self.modules[id].file.is_index());
        [id].into_iter()
            .chain(imports.filter_map(|import| import.module))
            .map(|id| (id, &self.modules[id]))
    }

    /// The names of one sort that an import of this module offers.
    pub(super) fn names_offered_by<T: 'static>(
        &self,
        id: ModuleId,
        table: fn(&Module) -> &IndexMap<Arc<str>, T>,
    ) -> impl Iterator<Item = &str> {
        self.offered_by(id)
            .flat_map(move |(_, module)| table(module).keys())
            .map(|name| &**name)
    }

    /// The state whose uses have this kind in their ids.
    pub fn state(&self, kind: &str) -> Option<&DefinedState> {
        self.states.get(kind).map(|state| &**state)
    }

    pub fn evaluate(
        &self,
        host: &HostName,
        fleet: &Arc<dyn Fleet>,
        facts: &Arc<HashMap<HostName, Facts>>,
    ) -> Evaluation {
        let Shared { roster, views, .. } = self.shared(fleet, facts);
        walk::evaluate(self, Surroundings::new(host, &roster, facts), &views)
    }

    fn shared(&self, fleet: &Arc<dyn Fleet>, facts: &Arc<HashMap<HostName, Facts>>) -> Shared {
        let mut kept = locked(&self.shared);
        let roster = match &*kept {
            Some(shared) if Arc::ptr_eq(&shared.roster.fleet, fleet) => {
                if Arc::ptr_eq(&shared.facts, facts) {
                    return shared.clone();
                }
                shared.roster.clone()
            }
            _ => Arc::new(Roster::new(fleet.clone())),
        };
        kept.insert(Shared {
            roster,
            facts: facts.clone(),
            views: Arc::default(),
        })
        .clone()
    }
}

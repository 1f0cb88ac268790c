//! All that a project's files define.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::Diagnostic;
use kst_core::schema::{Schema, Schemas};

use super::loader::Loader;
use super::{DefinedState, Files, Module, ModuleId};
use crate::place::Place;

pub struct Definitions {
    pub files: Files,
    /// The entry file first. Empty if it could not be read.
    pub modules: Vec<Module>,
    /// The attributes that every resource takes.
    pub common: Schema,
    pub waiting: Arc<Schema>,
    pub prelude: HashMap<&'static str, Arc<DefinedState>>,
    states: HashMap<Arc<str>, Arc<DefinedState>>,
}

impl Definitions {
    /// Parses the entry file and its imports.
    pub fn load(entry: &Path, files: Files) -> (Self, Vec<Diagnostic>) {
        let mut loader = Loader::new(&files);
        if let Err(fault) =
            loader.load(&Place::Disk(entry.to_owned()), None, &files.context.package)
        {
            loader.diagnostics.push(fault.unplaced());
        }
        let prelude = loader.load_prelude();
        let Loader {
            modules,
            states,
            diagnostics,
            ..
        } = loader;
        (
            Self {
                files,
                modules,
                common: Schema::common(),
                waiting: Arc::new(Schema::waiting()),
                prelude,
                states,
            },
            diagnostics,
        )
    }

    /// The built-in kinds.
    pub fn schemas(&self) -> &Schemas {
        &self.files.context.schemas
    }

    /// The state whose uses have this kind in their ids.
    pub fn state(&self, kind: &str) -> Option<&DefinedState> {
        self.states.get(kind).map(|state| &**state)
    }

    /// The modules whose names an import of this one offers: itself, and for an index those that it imports.
    pub fn offered_by(&self, id: ModuleId) -> impl Iterator<Item = (ModuleId, &Module)> {
        let module = &self.modules[id];
        let imports = if module.file.is_index() {
            module.imports.as_slice()
        } else {
            &[]
        };
        let parts = imports.iter().filter_map(|import| import.module);
        [id].into_iter()
            .chain(parts)
            .map(|id| (id, &self.modules[id]))
    }

    /// The names of one sort that an import of this module offers.
    pub fn names_offered_by<T: 'static>(
        &self,
        id: ModuleId,
        table: fn(&Module) -> &IndexMap<Arc<str>, T>,
    ) -> impl Iterator<Item = &str> {
        self.offered_by(id)
            .flat_map(move |(_, module)| table(module).keys())
            .map(|name| &**name)
    }
}

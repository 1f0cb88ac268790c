//! Which definition a name means.

use std::sync::Arc;

use foldhash::HashMap;
use kst_core::value::Type;
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Expr, ExprKind, Function};

use super::frame::{Binding, Frame};
use super::reporter::Reporter;
use super::usage::Usage;
use crate::host_data::is_builtin;
use crate::load::{Alias, DefinedState, Definitions, Global, Import, Module, ModuleId};

/// A sort of thing that a module defines by name.
pub trait Definition: Sized {
    /// The one of this name, with the place of its name.
    fn named<'a>(module: &'a Module, name: &str) -> Option<(&'a Self, Span)>;
}

impl Definition for Global {
    fn named<'a>(module: &'a Module, name: &str) -> Option<(&'a Self, Span)> {
        module
            .globals
            .get(name)
            .map(|global| (global, global.name.span))
    }
}

impl Definition for DefinedState {
    fn named<'a>(module: &'a Module, name: &str) -> Option<(&'a Self, Span)> {
        module
            .states
            .get(name)
            .map(|state| (&**state, state.definition.name.span))
    }
}

impl Definition for Function {
    fn named<'a>(module: &'a Module, name: &str) -> Option<(&'a Self, Span)> {
        module
            .functions
            .get(name)
            .map(|function| (&**function, function.name.span))
    }
}

impl Definition for Alias {
    fn named<'a>(module: &'a Module, name: &str) -> Option<(&'a Self, Span)> {
        module.types.get(name).map(|alias| (alias, alias.name.span))
    }
}

/// The outcome of looking for a definition.
pub enum Lookup<'a, T> {
    Found(ModuleId, &'a T),
    /// It may be in something that failed to load, which has been reported.
    Unloaded,
    Missing,
}

/// A value that is computed when it is first needed.
pub enum Lazy<T> {
    InProgress,
    Done(T),
}

/// The types of a function.
pub struct Signature {
    pub parameters: Vec<Type>,
    pub result: Type,
}

pub struct Scope<'a> {
    definitions: &'a Definitions,
    pub frame: Frame,
    /// The `let`s outside any block, by the place of their name.
    pub globals: HashMap<Span, Lazy<Binding>>,
    /// By the place of the function's name.
    pub signatures: HashMap<Span, Arc<Signature>>,
    /// Comprehensions over unknown values under way.
    pub comprehensions: usize,
    /// Kept only while checking without a host.
    pub usage: Option<Usage>,
}

impl<'a> Scope<'a> {
    pub fn new(definitions: &'a Definitions, usage: Option<Usage>) -> Self {
        Self {
            definitions,
            frame: Frame::default(),
            globals: HashMap::default(),
            signatures: HashMap::default(),
            comprehensions: 0,
            usage,
        }
    }

    pub fn module(&self) -> &'a Module {
        &self.definitions.modules[self.frame.module]
    }

    /// The source text of a span in the current module.
    pub fn written(&self, span: Span) -> &'a str {
        self.module()
            .source
            .text
            .get(span.range())
            .unwrap_or_default()
    }

    pub fn note_use(&mut self, defined: Span) {
        if let Some(usage) = &mut self.usage {
            usage.note_use(defined);
        }
    }

    /// Looks in the current module, then in those that it imports without an alias.
    pub fn find<T: Definition>(
        &mut self,
        name: &str,
        span: Span,
        reporter: &mut Reporter,
    ) -> Lookup<'a, T> {
        if let Some((found, _)) = T::named(self.module(), name) {
            return Lookup::Found(self.frame.module, found);
        }
        let mut first = None;
        for import in self.open_imports() {
            let Some((id, found, defined)) = self.offered::<T>(import, name) else {
                continue;
            };
            self.note_use(import.path.span);
            let (first_id, _, first_defined) = *first.get_or_insert((id, found, defined));
            if first_id != id {
                let error = Diagnostic::error(format!("two imports define `{name}`"))
                    .label(span, "which one is meant?")
                    .label(first_defined, "defined here")
                    .label(defined, "and here");
                reporter.report(error.help(format!("say which: `{}.{name}`", import.qualifier())));
            }
        }
        first.map_or(Lookup::Missing, |(id, found, _)| Lookup::Found(id, found))
    }

    pub fn find_in<T: Definition>(&mut self, import: &Import, name: &str) -> Lookup<'a, T> {
        self.note_use(import.path.span);
        match self.offered(import, name) {
            Some((id, found, _)) => Lookup::Found(id, found),
            None if self.may_be_unloaded_in(import, name) => Lookup::Unloaded,
            None => Lookup::Missing,
        }
    }

    pub fn offered<T: Definition>(
        &self,
        import: &Import,
        name: &str,
    ) -> Option<(ModuleId, &'a T, Span)> {
        self.definitions
            .offered_by(import.module?)
            .find_map(|(id, module)| {
                let (found, defined) = T::named(module, name)?;
                Some((id, found, defined))
            })
    }

    /// The imports without an alias.
    pub fn open_imports(&self) -> impl Iterator<Item = &'a Import> + use<'a> {
        self.module()
            .imports
            .iter()
            .filter(|import| import.alias.is_none())
    }

    /// Whether a name that is not found may be defined in text that failed to load.
    pub fn may_be_unloaded(&self, name: &str) -> bool {
        self.module().broken_words.contains(name)
            || self
                .open_imports()
                .any(|import| self.may_be_unloaded_in(import, name))
    }

    fn may_be_unloaded_in(&self, import: &Import, name: &str) -> bool {
        let Some(id) = import.module else { return true };
        self.definitions.offered_by(id).any(|(_, module)| {
            module.broken_words.contains(name)
                || module.file.is_index() && module.imports.iter().any(|part| part.module.is_none())
        })
    }

    pub fn import_named(&self, qualifier: &str) -> Option<&'a Import> {
        let named = self
            .module()
            .imports
            .iter()
            .filter(|import| import.qualifier() == qualifier);
        named.min_by_key(|import| import.alias.is_none())
    }

    /// The import that `expr` names, if it is the `k8s` of `k8s.version`.
    pub fn as_import(&self, expr: &Expr) -> Option<&'a Import> {
        let ExprKind::Name(name) = &expr.kind else {
            return None;
        };
        let import = self.import_named(name)?;
        let is_hidden = self.is_bound(name) || import.alias.is_none() && is_builtin(name);
        (!is_hidden).then_some(import)
    }

    pub fn is_bound(&self, name: &str) -> bool {
        self.frame.get(name).is_some()
            || self.module().globals.contains_key(name)
            || self
                .open_imports()
                .any(|import| self.offered::<Global>(import, name).is_some())
    }

    pub fn is_kind(&self, name: &str) -> bool {
        self.definitions.schemas().contains_key(name) || self.module().states.contains_key(name)
    }
}

//! Which definitions are used, as the walk without a host finds out, and the warnings about the others.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Name, StatementKind};

use crate::load::{Module, ModuleId, each_statement};

/// One state using another, or one function calling another.
pub struct StateUse {
    pub caller: User,
    pub callee: User,
    pub span: Span,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum User {
    /// By its kind.
    State(Arc<str>),
    Function(Arc<str>, Span),
}

#[derive(Default)]
pub struct Usage {
    /// The names of the bindings and the paths of the imports that are used.
    used: HashSet<Span>,
    locals: Vec<Name>,
    /// The latest `let` of each name inside a block.
    latest_locals: HashMap<Arc<str>, Span>,
    /// Whose body is being walked.
    current: Option<User>,
    pub state_uses: Vec<StateUse>,
}

impl Usage {
    pub fn enter(&mut self, user: User) {
        self.latest_locals.clear();
        self.current = Some(user);
    }

    pub fn note_use(&mut self, defined: Span) {
        self.used.insert(defined);
    }

    pub fn note_local(&mut self, name: &Name) {
        self.locals.push(name.clone());
        self.latest_locals.insert(name.text.clone(), name.span);
    }

    pub fn note_state_use(&mut self, callee: &Arc<str>, span: Span) {
        self.note(User::State(callee.clone()), span);
    }

    pub fn note_call(&mut self, callee: &Name, span: Span) {
        self.note(User::Function(callee.text.clone(), callee.span), span);
    }

    fn note(&mut self, callee: User, span: Span) {
        if let Some(caller) = self.current.clone() {
            self.state_uses.push(StateUse {
                caller,
                callee,
                span,
            });
        }
    }

    pub fn latest_local(&self, name: &str) -> Option<Span> {
        self.latest_locals.get(name).copied()
    }

    /// A warning for each unused binding and import that is not part of a mistake in `reported`.
    pub fn warnings(&self, modules: &[Module], reported: &[Diagnostic]) -> Vec<Diagnostic> {
        // Text that did not parse may hold the use.
        let parsed: HashSet<_> = modules
            .iter()
            .filter(|it| it.parsed_cleanly)
            .map(|it| it.source.id)
            .collect();
        let is_unused = |span: Span| parsed.contains(&span.file) && !self.used.contains(&span);
        let has_effects = |module| has_effects(module, modules, &mut HashSet::default());
        // The bindings at the top of an imported file, or of one that only defines things, are there for others.
        let entry = modules.first().filter(|entry| {
            entry.states.is_empty() && entry.functions.is_empty() || has_effects(entry)
        });
        let globals = entry.into_iter().flat_map(|entry| entry.globals.values());
        let mut warnings = Vec::new();
        for name in globals.map(|global| &global.name).chain(&self.locals) {
            if is_unused(name.span) && !name.text.starts_with('_') {
                let warning = Diagnostic::warning(format!("`{}` is never used", name.text))
                    .label(name.span, "defined here")
                    .help(format!("remove it, or call it `_{}` to keep it", name.text));
                warnings.push(warning);
            }
        }
        let importers = modules.iter().filter(|module| !module.file.is_index());
        for import in importers.flat_map(|module| &module.imports) {
            if is_unused(import.path.span)
                && import.module.is_some_and(|id| !has_effects(&modules[id]))
            {
                let warning =
                    Diagnostic::warning(format!("nothing of \"{}\" is used", import.path.text));
                warnings.push(
                    warning
                        .label(import.path.span, "imported here")
                        .help("remove the import"),
                );
            }
        }
        warnings.retain(|warning| !is_explained(warning, reported));
        warnings
    }
}

/// A name that is misspelt where it is used is one mistake, not two.
fn is_explained(warning: &Diagnostic, reported: &[Diagnostic]) -> bool {
    let suggestion = warning
        .message
        .split('`')
        .nth(1)
        .map(|name| format!("`{name}`?"));
    reported.iter().any(|error| {
        let help = error.help.as_ref().zip(suggestion.as_ref());
        error
            .labels
            .iter()
            .any(|label| label.span == warning.labels[0].span)
            || help.is_some_and(|(help, suggestion)| help.ends_with(suggestion))
    })
}

/// Whether importing the module does anything by itself.
fn has_effects(module: &Module, modules: &[Module], visited: &mut HashSet<ModuleId>) -> bool {
    let mut found =
        !module.parsed_cleanly || module.imports.iter().any(|import| import.module.is_none());
    each_statement(&module.file.statements, &mut |statement| {
        found |= matches!(
            statement.kind,
            StatementKind::Resource(_) | StatementKind::Assert { .. }
        );
    });
    let mut imported = module.imports.iter().filter_map(|import| import.module);
    found || imported.any(|id| visited.insert(id) && has_effects(&modules[id], modules, visited))
}

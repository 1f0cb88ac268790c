//! The checks that need no host: every branch and every state, recursion, and what is never used.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Name, Parameter, StatementKind};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::Walker;
use crate::program::each_statement;
use crate::template::HostViews;
use crate::{DefinedState, Module, ModuleId, Program};

/// Attributes that a use of a state needs for itself.
const RESERVED: [&str; 6] = ["name", "ensure", "when", "requires", "before", "run_before"];
const LONGEST_CYCLE_SHOWN: usize = 8;

/// What the walk without a host finds out along the way.
#[derive(Default)]
pub struct Survey {
    /// The names of the bindings and the paths of the imports that are used.
    used: HashSet<Span>,
    locals: Vec<Name>,
    /// The latest `let` of each name inside a block.
    pub ended: HashMap<Arc<str>, Span>,
    pub project: Option<Span>,
    /// The state whose body is being walked.
    within: Option<Arc<str>>,
    /// One state using another.
    calls: Vec<(Arc<str>, Arc<str>, Span)>,
}

impl Survey {
    pub fn note_local(&mut self, name: &Name) {
        self.locals.push(name.clone());
        self.ended.insert(name.text.clone(), name.span);
    }

    pub fn note_call(&mut self, state: &DefinedState, span: Span) {
        self.calls.extend(
            self.within
                .clone()
                .map(|caller| (caller, state.kind.clone(), span)),
        );
    }
}

pub struct Checked {
    pub diagnostics: Vec<Diagnostic>,
    /// A limit was passed, which every host would pass again.
    pub halted: bool,
}

pub fn check(program: &Program) -> Checked {
    let views = HostViews::default();
    let mut walker = Walker::new(program, None, &views);
    for (id, module) in program.modules.iter().enumerate() {
        walker.file(id);
        module
            .types
            .values()
            .for_each(|alias| drop(walker.alias(id, alias, alias.name.span)));
    }
    for state in program
        .modules
        .iter()
        .flat_map(|module| module.states.values())
    {
        walker.survey.ended.clear();
        walker.survey.within = Some(state.kind.clone());
        walker.at_top_of(state.module, |walker| walker.check_state(state));
    }
    walker.check_recursion();
    if !walker.halted {
        walker.warn_of_unused();
    }
    Checked {
        diagnostics: walker.diagnostics,
        halted: walker.halted,
    }
}

impl Walker<'_> {
    pub(super) fn note_use(&mut self, defined: Span) {
        if self.is_checking() {
            self.survey.used.insert(defined);
        }
    }

    fn check_state(&mut self, state: &DefinedState) {
        self.frame = self.state_frame(state, None, None);
        self.enclosing.common.ensure = None;
        self.enclosing.outputs = Some(IndexMap::new());
        self.check_distinct(&state.definition.parameters);
        for parameter @ Parameter { name, .. } in &state.definition.parameters {
            if RESERVED.contains(&&*name.text) {
                let error =
                    Diagnostic::error(format!("a parameter cannot be called `{}`", name.text));
                let help = format!(
                    "every use of a state has its `{}` already: remove the parameter",
                    name.text
                );
                self.report(error.label(name.span, "here").help(help));
            }
            let ty = self.ty(&parameter.ty);
            if let Some(default) = &parameter.default {
                self.default_of(parameter, default, &ty);
            }
            self.frame
                .bind(&name.text, name.span, Value::unknown(ty).into());
        }
        self.block(&state.definition.body);
    }

    fn check_recursion(&mut self) {
        let calls = std::mem::take(&mut self.survey.calls);
        let mut graph = DiGraph::<(), ()>::new();
        let mut nodes = HashMap::new();
        for (caller, callee, _) in &calls {
            let [from, to] = [caller, callee]
                .map(|kind| *nodes.entry(kind).or_insert_with(|| graph.add_node(())));
            graph.add_edge(from, to, ());
        }
        let mut component = HashMap::new();
        for (index, members) in kosaraju_scc(&graph).into_iter().enumerate() {
            component.extend(members.into_iter().map(|node| (node, index)));
        }
        let component_of = |kind| nodes.get(kind).and_then(|node| component.get(node));
        let mut cycles: IndexMap<_, Diagnostic> = IndexMap::new();
        for (caller, callee, span) in calls
            .iter()
            .filter(|(from, to, _)| component_of(from) == component_of(to))
        {
            let error = cycles.entry(component_of(caller)).or_insert_with(|| {
                Diagnostic::error(format!("the state `{caller}` uses itself"))
                    .help("states cannot be recursive: repeat things with `for`")
            });
            if error.labels.len() < LONGEST_CYCLE_SHOWN {
                *error = error
                    .clone()
                    .label(*span, format!("`{caller}` uses `{callee}` here"));
            }
        }
        cycles
            .into_values()
            .for_each(|error| drop(self.report(error)));
    }

    fn warn_of_unused(&mut self) {
        let modules = &self.program.modules;
        // Text that did not parse may hold the use.
        let sound: HashSet<_> = modules
            .iter()
            .filter(|it| it.parsed_cleanly)
            .map(|it| it.source.id)
            .collect();
        let is_unused =
            |span: Span| sound.contains(&span.file) && !self.survey.used.contains(&span);
        // The bindings at the top of an imported file, or of one that only defines things, are there for others.
        let entry = modules.first().filter(|entry| {
            has_effects(entry, modules, &mut HashSet::new()) || entry.states.is_empty()
        });
        let globals = entry
            .into_iter()
            .flat_map(|entry| entry.globals.values())
            .map(|global| &global.name);
        let bindings = globals
            .chain(&self.survey.locals)
            .filter(|name| is_unused(name.span) && !name.text.starts_with('_'));
        let mut warnings: Vec<_> = bindings
            .map(|name| {
                Diagnostic::warning(format!("`{}` is never used", name.text))
                    .label(name.span, "defined here")
                    .help(format!("remove it, or call it `_{}` to keep it", name.text))
            })
            .collect();
        let users = modules.iter().filter(|module| !module.file.is_index());
        for import in users
            .flat_map(|module| &module.imports)
            .filter(|it| is_unused(it.path.span))
        {
            if import
                .module
                .is_some_and(|id| !has_effects(&modules[id], modules, &mut HashSet::new()))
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
        // A name that is misspelt where it is used is one mistake, not two.
        let is_offered = |warning: &Diagnostic| {
            let name = warning
                .message
                .split('`')
                .nth(1)
                .map(|name| format!("`{name}`?"));
            let mut errors = self.diagnostics.iter();
            errors.any(|error| {
                error
                    .labels
                    .iter()
                    .any(|label| label.span == warning.labels[0].span)
                    || error
                        .help
                        .as_ref()
                        .zip(name.as_ref())
                        .is_some_and(|(help, name)| help.ends_with(name))
            })
        };
        warnings.retain(|warning| !is_offered(warning));
        self.diagnostics.extend(warnings);
    }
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

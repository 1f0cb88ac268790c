//! What a name stands for.

use std::collections::HashSet;
use std::mem::{replace, take};

use kst_core::catalog::Footing;
use kst_core::value::{Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Expr, ExprKind, Name};

use super::scope::{Binding, Frame, Mention, Slot};
use super::{Walker, blank};
use crate::surroundings::{host_field_type, is_builtin};
use crate::{BUILTINS, Global, Import, Module, ModuleId, functions, hints};

/// The outcome of looking for a definition.
pub enum Lookup<T> {
    Found(T),
    /// It may be in something that failed to load, which has been reported.
    Lost,
    Missing,
}

/// Picks a definition of one sort out of a module, with the place of its name.
pub type Table<'a, T> = fn(&'a Module, &str) -> Option<(&'a T, Span)>;

fn globals<'a>(module: &'a Module, name: &str) -> Option<(&'a Global, Span)> {
    module
        .globals
        .get(name)
        .map(|global| (global, global.name.span))
}

impl<'a> Walker<'a> {
    /// Looks in the current module, then in those that it imports without an alias.
    pub(super) fn find<T>(
        &mut self,
        name: &str,
        span: Span,
        table: Table<'a, T>,
    ) -> Lookup<(ModuleId, &'a T)> {
        let module = self.module();
        if let Some((found, _)) = table(module, name) {
            return Lookup::Found((self.frame.module, found));
        }
        let mut first: Option<(ModuleId, &T, Span)> = None;
        for import in module
            .imports
            .iter()
            .filter(|import| import.alias.is_none())
        {
            let Some((id, (found, defined))) = self.offered(import, name, table) else {
                continue;
            };
            self.note_use(import.path.span);
            if let Some((_, _, other)) = first.filter(|(other, ..)| *other != id) {
                let error = Diagnostic::error(format!("two imports define `{name}`"))
                    .label(span, "which one is meant?")
                    .label(other, "defined here")
                    .label(defined, "and here");
                self.report(error.help(format!("say which: `{}.{name}`", import.qualifier())));
            }
            first = first.or(Some((id, found, defined)));
        }
        first.map_or(Lookup::Missing, |(id, found, _)| Lookup::Found((id, found)))
    }

    pub(super) fn offered<T>(
        &self,
        import: &Import,
        name: &str,
        table: Table<'a, T>,
    ) -> Option<(ModuleId, (&'a T, Span))> {
        self.program
            .offered_by(import.module?)
            .find_map(|(id, module)| Some((id, table(module, name)?)))
    }

    fn is_lost_in(&self, import: &Import, name: &str) -> bool {
        let is_lost = |(_, module): (_, &Module)| {
            module.broken_words.contains(name)
                || module.file.is_index() && module.imports.iter().any(|part| part.module.is_none())
        };
        import
            .module
            .is_none_or(|id| self.program.offered_by(id).any(is_lost))
    }

    /// Whether a name that is not found may be defined in text that failed to load.
    pub(super) fn may_be_lost(&self, name: &str) -> bool {
        let mut open = self
            .module()
            .imports
            .iter()
            .filter(|import| import.alias.is_none());
        self.module().broken_words.contains(name)
            || open.any(|import| self.is_lost_in(import, name))
    }

    pub(super) fn import_named(&self, qualifier: &str) -> Option<&'a Import> {
        let named = self
            .module()
            .imports
            .iter()
            .filter(|import| import.qualifier() == qualifier);
        named.min_by_key(|import| import.alias.is_none())
    }

    pub(super) fn find_in<T>(
        &mut self,
        import: &Import,
        name: &str,
        table: Table<'a, T>,
    ) -> Lookup<(ModuleId, &'a T)> {
        self.note_use(import.path.span);
        match self.offered(import, name, table) {
            Some((id, (found, _))) => Lookup::Found((id, found)),
            None if self.is_lost_in(import, name) => Lookup::Lost,
            None => Lookup::Missing,
        }
    }

    pub(super) fn is_bound(&self, name: &str) -> bool {
        let mut open = self
            .module()
            .imports
            .iter()
            .filter(|import| import.alias.is_none());
        self.frame.get(name).is_some()
            || self.module().globals.contains_key(name)
            || open.any(|import| self.offered(import, name, globals).is_some())
    }

    /// The import that `expr` names, if it is the `k8s` of `k8s.version`.
    pub(super) fn as_import(&self, expr: &Expr) -> Option<&'a Import> {
        let ExprKind::Name(name) = &expr.kind else {
            return None;
        };
        self.import_named(name)
            .filter(|import| !self.is_bound(name) && (import.alias.is_some() || !is_builtin(name)))
    }

    pub(super) fn name(&mut self, name: &str, span: Span) -> Value {
        if let Some(local) = self.frame.get(name) {
            if local.binding.leaves_no_trace() && !self.is_checking() {
                return local.binding.value.clone();
            }
            let (defined, binding) = (local.span, local.binding.clone());
            return self.use_binding(defined, binding);
        }
        match self.find(name, span, globals) {
            // `let vars = merge(defaults, vars)` means the built-in one on its right.
            Lookup::Found((_, global))
                if is_builtin(name)
                    && matches!(self.globals.get(&global.name.span), Some(Slot::UnderWay)) => {}
            Lookup::Found((module, global)) => return self.use_global(module, global, span),
            Lookup::Lost | Lookup::Missing => {}
        }
        if is_builtin(name) {
            self.builtin(name, span)
        } else {
            self.unknown_name(name, span)
        }
    }

    pub(super) fn builtin(&mut self, name: &str, span: Span) -> Value {
        let value = match (&mut self.surroundings, name) {
            (Some(surroundings), _) => surroundings.builtin(name),
            (None, "host") => Ok(Value::unknown(Type::Host)),
            (None, "hosts") => Ok(blank()),
            (None, "groups") => Ok(Value::unknown(Type::map(Type::list(Type::Host)))),
            (None, _) => host_field_type(name).map(Value::unknown),
        };
        self.attempt(value, span, &Value::Null)
            .unwrap_or_else(blank)
    }

    pub(super) fn imported_name(&mut self, import: &Import, name: &Name) -> Value {
        match (self.find_in(import, &name.text, globals), import.module) {
            (Lookup::Found((module, global)), _) => self.use_global(module, global, name.span),
            (Lookup::Missing, Some(id)) => {
                let module = &self.program.modules[id];
                let error = Diagnostic::error(format!(
                    "`{}` has no binding `{}`",
                    import.qualifier(),
                    name.text
                ))
                .label(
                    name.span,
                    format!("not defined in {}", module.source.path.display()),
                );
                let states = || self.program.names_offered_by(id, |module| &module.states);
                let bindings = self.program.names_offered_by(id, |module| &module.globals);
                let error = if states().any(|state| *state == *name.text) {
                    error.help(format!(
                        "it is a state: refer to one use of it, as in `{}[\"name\"]`",
                        name.text
                    ))
                } else {
                    error.suggest(&name.text, bindings.chain(states()))
                };
                self.report(error)
            }
            _ => blank(),
        }
    }

    fn use_binding(&mut self, defined: Span, binding: Binding) -> Value {
        self.note_use(defined);
        self.meter.count(binding.mentions.len());
        self.mentions.extend(binding.mentions);
        if let Some(watched) = &mut self.watched {
            watched.extend(binding.given);
        }
        binding.value
    }

    fn use_global(&mut self, module: ModuleId, global: &Global, span: Span) -> Value {
        match self.global(module, global) {
            Some(binding) => self.use_binding(global.name.span, binding),
            None => self.report(
                Diagnostic::error(format!(
                    "`{}` is defined in terms of itself",
                    global.name.text
                ))
                .label(span, "used here")
                .label(global.name.span, "while this is computed")
                .help("a name has one value: give the new value a new name"),
            ),
        }
    }

    /// Evaluates a `let` outside any block, once. None while that is under way.
    pub(super) fn global(&mut self, module: ModuleId, global: &Global) -> Option<Binding> {
        match self.globals.get(&global.name.span) {
            Some(Slot::Bound(binding)) => return Some(binding.clone()),
            Some(Slot::UnderWay) => return None,
            None => self.globals.insert(global.name.span, Slot::UnderWay),
        };
        let binding = self.at_top_of(module, |walker| walker.binding(&global.value));
        self.globals
            .insert(global.name.span, Slot::Bound(binding.clone()));
        Some(binding)
    }

    /// Walks as if at the top of a module, whatever is under way.
    pub(super) fn at_top_of<T>(
        &mut self,
        module: ModuleId,
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        // After a failed assertion the doubt stays, wherever the walk goes.
        let doubtful = self.is_checking() || self.doubtful && self.footing == Footing::Firm;
        let outer = (
            replace(&mut self.frame, Frame::new(module)),
            take(&mut self.enclosing),
            replace(&mut self.footing, Footing::Firm),
            replace(&mut self.doubtful, doubtful),
        );
        let result = walk(self);
        (self.frame, self.enclosing, self.footing, self.doubtful) = outer;
        result
    }

    /// Evaluates an expression whose value is kept under a name.
    pub(super) fn binding(&mut self, expr: &Expr) -> Binding {
        let (value, mentions) = self.mentioning(|walker| walker.expr(expr));
        // Without a host only the type is kept: code may test a binding first, and use it only where that is safe.
        let value = if self.is_checking() {
            Value::unknown(value.outline())
        } else {
            value
        };
        Binding {
            value,
            mentions,
            given: None,
        }
    }

    /// Also returns the resources whose fields were read.
    pub(super) fn mentioning<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (T, Vec<Mention>) {
        let mark = self.mentions.len();
        let result = walk(self);
        if self.mentions.len() == mark {
            return (result, Vec::new());
        }
        let mut mentions = self.mentions.split_off(mark);
        if mentions.len() > 1 {
            let mut seen = HashSet::new();
            mentions.retain(|mention| seen.insert(mention.resource.clone()));
        }
        (result, mentions)
    }

    fn unknown_name(&mut self, name: &str, span: Span) -> Value {
        if !self.is_checking() && self.program.faulty.contains(&span) || self.may_be_lost(name) {
            return blank();
        }
        let error =
            Diagnostic::error(format!("unknown name `{name}`")).label(span, "not defined here");
        let error = if let Some(defined) = self
            .survey
            .ended
            .get(name)
            .filter(|defined| defined.file == span.file)
        {
            error
                .label(*defined, "this one ends with its block")
                .help(format!("to choose a value, write `let {name} = if … {{ a }} else {{ b }}` outside the block"))
        } else if let Some(hint) = hints::name(name) {
            error.help(hint)
        } else if self.import_named(name).is_some() {
            error.help(format!(
                "`{name}` is an import: name something in it, as in `{name}.x`"
            ))
        } else if self.is_kind(name) {
            error.help(format!(
                "a reference is written `{name}[\"name\"]`; text goes in quotes"
            ))
        } else if let Some(function) = functions::named(name) {
            error.help(format!(
                "it is a function: call it as `{}`",
                function.signature()
            ))
        } else if name.len() > 1
            && !name.contains(char::is_lowercase)
            && !self.is_bound(&name.to_lowercase())
        {
            error.help(format!("to leave it for a shell, write `\\${{{name}}}`; `env(\"{name}\")` is the controller's"))
        } else {
            // The built-in names are so short that many words are two slips away from one.
            let builtins = BUILTINS.map(|(builtin, _)| builtin).into_iter();
            let builtins = builtins.filter(|builtin| strsim::osa_distance(builtin, name) == 1);
            let globals = self.module().globals.keys().map(|key| &**key);
            let known = self.frame.names().chain(globals).chain(builtins);
            error
                .help(format!(
                    "text goes in quotes, \"{name}\"; inventory data is `vars.{name}`"
                ))
                .suggest(name, known)
        };
        self.report(error)
    }
}

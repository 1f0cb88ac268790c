//! Reading the entry file and everything that it imports.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::{Diagnostic, Span, limits};
use kst_syntax::ast::{Name, State, Statement, StatementKind};
use kst_syntax::parse;

use super::module::each_statement;
use super::{Alias, DefinedState, Files, Global, Import, Module, ModuleId};
use crate::compute::{Fault, Location, Outcome};
use crate::package::Package;
use crate::place::{Place, prelude, standard_alias};
use crate::reserved::is_reserved;

/// The built-in types.
pub const TYPE_NAMES: [&str; 19] = [
    "String",
    "Int",
    "Bool",
    "Duration",
    "Path",
    "SourcePath",
    "Url",
    "Ip",
    "Cidr",
    "Port",
    "Mode",
    "Secret",
    "Host",
    "Any",
    "Enum",
    "Pattern",
    "List",
    "Map",
    "Ref",
];

pub struct Loader<'a> {
    files: &'a Files,
    pub modules: Vec<Module>,
    pub states: HashMap<Arc<str>, Arc<DefinedState>>,
    pub diagnostics: Vec<Diagnostic>,
    loaded: HashMap<Place, ModuleId>,
    /// The modules being loaded, outermost first, each with the import that it is at.
    chain: Vec<(ModuleId, Span)>,
}

pub fn defined_twice(name: &Name, first: Span) -> Diagnostic {
    Diagnostic::error(format!("`{}` is defined twice", name.text))
        .label(name.span, "defined again here")
        .label(first, "first defined here")
        .help("a name cannot be given a new value: choose another, or write `let x = if … { a } else { b }`")
}

impl<'a> Loader<'a> {
    pub fn new(files: &'a Files) -> Self {
        let (states, loaded) = Default::default();
        Self {
            files,
            modules: Vec::new(),
            states,
            diagnostics: Vec::new(),
            loaded,
            chain: Vec::new(),
        }
    }

    /// `prefix` goes before the kinds of the module's states.
    pub fn load(
        &mut self,
        place: &Place,
        prefix: Option<&str>,
        package: &Arc<Package>,
    ) -> Outcome<ModuleId> {
        let identity = place.identity();
        if let Some(id) = self.loaded.get(&identity) {
            return Ok(*id);
        }
        if self.chain.len() > limits::NESTING {
            return Err(Fault::content(format!(
                "imports are nested deeper than the limit of {}",
                limits::NESTING
            )));
        }
        let source = if self.chain.is_empty() {
            self.files.entry(place)?
        } else {
            self.files.source(place)?
        };
        let (file, mistakes) = parse(&source);
        let id = self.modules.len();
        self.loaded.insert(identity, id);
        let mut module = Module {
            source,
            imports: Vec::new(),
            states: IndexMap::new(),
            functions: IndexMap::new(),
            tests: IndexMap::new(),
            package: package.clone(),
            types: IndexMap::new(),
            globals: IndexMap::new(),
            directory: place.directory(),
            broken_words: HashSet::new(),
            parsed_cleanly: mistakes.is_empty(),
            file,
        };
        self.diagnostics.extend(mistakes);
        let statements = std::mem::take(&mut module.file.statements);
        statements
            .iter()
            .for_each(|statement| self.define(&mut module, id, statement, prefix));
        if !module.parsed_cleanly {
            note_broken(&statements, &module.source.text, &mut module.broken_words);
        }
        module.file.statements = statements;
        let mut imports = std::mem::take(&mut module.imports);
        let prefix_of_parts = if module.file.is_index() { prefix } else { None };
        self.modules.push(module);
        for import in &mut imports {
            self.chain.push((id, import.path.span));
            import.module = self.import(import, (&place.directory(), package), prefix_of_parts);
            self.chain.pop();
        }
        self.modules[id].imports = imports;
        Ok(id)
    }

    /// Loads as much of the prelude as is used. It comes last, so that a user's state of the same name keeps its id.
    pub fn load_prelude(&mut self) -> HashMap<&'static str, Arc<DefinedState>> {
        let mut used = HashSet::new();
        for module in &self.modules {
            note_kinds(&module.file.statements, &mut used);
        }
        let load = |name: &'static str| {
            let place = Place::Standard("std".into()).import(&format!("std/prelude/{name}"));
            let id = self.load(&place, None, &Arc::default()).ok()?;
            Some((name, self.modules[id].states.get(name)?.clone()))
        };
        prelude()
            .filter(|name| used.contains(*name))
            .filter_map(load)
            .collect()
    }

    /// The parts of an index take its `prefix`.
    fn import(
        &mut self,
        import: &Import,
        (directory, package): (&Place, &Arc<Package>),
        prefix: Option<&str>,
    ) -> Option<ModuleId> {
        let (package, place) = match package.import(&import.path.text) {
            Some((module, path)) => (module, Place::Disk(path)),
            None => (package, directory.import(&import.path.text)),
        };
        let prefix = match &place {
            Place::Standard(path) => Some(standard_alias(path.to_str().unwrap_or_default())),
            Place::Disk(_) => import.alias.as_ref().map(|alias| &*alias.text).or(prefix),
        };
        let id = match &place {
            Place::Standard(_) => self.load(&place, prefix, &Arc::default()),
            Place::Disk(_) => package
                .confine(&place, &[])
                .and_then(|()| self.load(&place, prefix, package)),
        };
        let id = id
            .map_err(|fault| {
                self.diagnostics
                    .push(fault.placed(&Location::at(import.path.span), &[]))
            })
            .ok()?;
        let Some(start) = self.chain.iter().position(|(module, _)| *module == id) else {
            return Some(id);
        };
        let cycle = self.chain.iter().skip(start);
        let names = cycle.clone().map(|(module, _)| *module).chain([id]);
        let names: Vec<_> = names
            .map(|module| self.modules[module].source.path.display().to_string())
            .collect();
        let error = Diagnostic::error(format!("imports form a cycle: {}", names.join(" → ")))
            .help("move what these files share into one that imports none of them");
        self.diagnostics
            .push(cycle.rev().fold(error, |error, (_, span)| {
                error.label(*span, "imported here")
            }));
        None
    }

    fn define(
        &mut self,
        module: &mut Module,
        id: ModuleId,
        statement: &Statement,
        prefix: Option<&str>,
    ) {
        let mistake = match &statement.kind {
            StatementKind::Let { name, value } => {
                let global = Global {
                    name: name.clone(),
                    value: value.clone(),
                };
                let first = module
                    .globals
                    .entry(name.text.clone())
                    .or_insert(global)
                    .name
                    .span;
                (first != name.span).then(|| defined_twice(name, first))
            }
            StatementKind::Type { name, .. } if TYPE_NAMES.contains(&&*name.text) => {
                Some(built_in_name(name, "type"))
            }
            StatementKind::Type { name, ty } => {
                let alias = Alias {
                    name: name.clone(),
                    ty: ty.clone(),
                };
                let first = module
                    .types
                    .entry(name.text.clone())
                    .or_insert(alias)
                    .name
                    .span;
                (first != name.span).then(|| defined_twice(name, first).help("rename one of them"))
            }
            StatementKind::State(state) => match module.states.get(&state.name.text) {
                Some(first) => Some(
                    defined_twice(&state.name, first.definition.name.span)
                        .help("rename one of them"),
                ),
                // A kind such as `mysql.user` is always named with its module.
                None if is_reserved(&state.name.text) && !(state.is_kind && prefix.is_some()) => {
                    Some(built_in_name(&state.name, "kind"))
                }
                None => {
                    let defined = self.state(state, module, id, prefix);
                    module.states.insert(state.name.text.clone(), defined);
                    None
                }
            },
            StatementKind::Function(function) => {
                let name = &function.name;
                let first = module
                    .functions
                    .entry(name.text.clone())
                    .or_insert(function.clone())
                    .name
                    .span;
                (first != name.span).then(|| defined_twice(name, first).help("rename one of them"))
            }
            StatementKind::Test(test) => {
                let first = module
                    .tests
                    .entry(test.name.text.clone())
                    .or_insert(test.clone())
                    .name
                    .span;
                (first != test.name.span)
                    .then(|| defined_twice(&test.name, first).help("rename one of them"))
            }
            StatementKind::Import { path, alias } => {
                let same = |import: &&Name| {
                    alias
                        .as_ref()
                        .is_some_and(|alias| alias.text == import.text)
                };
                let first = module
                    .imports
                    .iter()
                    .filter_map(|import| import.alias.as_ref())
                    .find(same);
                let mistake = first
                    .zip(alias.as_ref())
                    .map(|(first, alias)| defined_twice(alias, first.span));
                if mistake.is_none() {
                    module.imports.push(Import {
                        path: path.clone(),
                        alias: alias.clone(),
                        module: None,
                    });
                }
                mistake.map(|mistake| mistake.help("rename one of them"))
            }
            _ => None,
        };
        self.diagnostics.extend(mistake);
    }

    fn state(
        &mut self,
        state: &Arc<State>,
        module: &Module,
        id: ModuleId,
        prefix: Option<&str>,
    ) -> Arc<DefinedState> {
        let name = &state.name.text;
        let plain = prefix.map_or_else(|| name.to_string(), |prefix| format!("{prefix}.{name}"));
        let kind = if self.states.contains_key(&*plain) {
            format!("{}.{name}", module.source.path.with_extension("").display()).into()
        } else {
            plain.into()
        };
        let mut outputs = Vec::new();
        each_statement(&state.body.statements, &mut |statement| {
            if let StatementKind::Output { name, .. } = &statement.kind {
                outputs.push(name.clone());
            }
        });
        let defined = Arc::new(DefinedState {
            kind,
            module: id,
            definition: state.clone(),
            outputs,
        });
        self.states.insert(defined.kind.clone(), defined.clone());
        defined
    }
}

fn built_in_name(name: &Name, what: &str) -> Diagnostic {
    Diagnostic::error(format!("`{}` is a built-in {what}", name.text))
        .label(name.span, "here")
        .help("choose another name")
}

fn note_kinds(statements: &[Statement], kinds: &mut HashSet<Arc<str>>) {
    each_statement(statements, &mut |statement| match &statement.kind {
        StatementKind::Resource(resource) if resource.kind.module.is_none() => {
            kinds.insert(resource.kind.name.text.clone());
        }
        StatementKind::State(state) => note_kinds(&state.body.statements, kinds),
        StatementKind::Test(test) => note_kinds(&test.body.statements, kinds),
        _ => {}
    });
}

fn note_broken(statements: &[Statement], text: &str, words: &mut HashSet<Box<str>>) {
    each_statement(statements, &mut |statement| match &statement.kind {
        StatementKind::Broken => {
            let written = text.get(statement.span.range()).unwrap_or_default();
            words.extend(
                written
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .map(Box::from),
            );
        }
        StatementKind::State(state) => note_broken(&state.body.statements, text, words),
        _ => {}
    });
}

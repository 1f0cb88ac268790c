//! One `.kst` file and what it defines.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::Source;
use kst_syntax::ast::{self, Expr, Name, Statement, StatementKind, TypeExpr};

use crate::package::Package;
use crate::place::Place;

/// An index into [`crate::Program::modules`].
pub type ModuleId = usize;

#[derive(Debug)]
pub struct Module {
    pub source: Arc<Source>,
    pub file: ast::File,
    pub imports: Vec<Import>,
    pub states: IndexMap<Arc<str>, Arc<DefinedState>>,
    pub functions: IndexMap<Arc<str>, Arc<ast::Function>>,
    pub tests: IndexMap<Arc<str>, Arc<ast::Test>>,
    pub types: IndexMap<Arc<str>, Alias>,
    /// The `let`s outside any block.
    pub globals: IndexMap<Arc<str>, Global>,
    pub(crate) directory: Place,
    pub(crate) package: Arc<Package>,
    /// The words in statements that did not parse. One of them may define a name that seems unknown.
    pub(crate) broken_words: HashSet<Box<str>>,
    pub(crate) parsed_cleanly: bool,
}

#[derive(Debug)]
pub struct Import {
    pub path: Name,
    pub alias: Option<Name>,
    /// None if it could not be loaded.
    pub module: Option<ModuleId>,
}

/// A `state` or a `kind`.
#[derive(Debug)]
pub struct DefinedState {
    /// The kind in the ids of its uses, such as `k8s.server`. It is the same in every file, whatever alias is used.
    pub kind: Arc<str>,
    pub module: ModuleId,
    pub definition: Arc<ast::State>,
    pub outputs: Vec<Name>,
}

#[derive(Debug)]
pub struct Alias {
    pub name: Name,
    pub ty: Arc<TypeExpr>,
}

#[derive(Debug)]
pub struct Global {
    pub name: Name,
    pub value: Arc<Expr>,
}

impl Module {
    pub fn is_standard(&self) -> bool {
        matches!(self.directory, Place::Standard(_))
    }
}

impl Import {
    /// What stands before the dot in `k8s.server`: the alias, else the file's name.
    pub fn qualifier(&self) -> &str {
        let file_name = || {
            self.path
                .text
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .trim_end_matches(".kst")
        };
        self.alias
            .as_ref()
            .map_or_else(file_name, |alias| &alias.text)
    }
}

/// Visits each statement, and those in its `if`, `for` and `on` blocks.
pub fn each_statement<'a>(statements: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in statements {
        visit(statement);
        match &statement.kind {
            StatementKind::If {
                branches,
                otherwise,
            } => {
                for block in branches.iter().map(|(_, block)| block).chain(otherwise) {
                    each_statement(&block.statements, visit);
                }
            }
            StatementKind::For { body, .. } | StatementKind::On { body, .. } => {
                each_statement(&body.statements, visit)
            }
            _ => {}
        }
    }
}

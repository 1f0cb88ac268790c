//! The resources that a reference could name.

use std::collections::HashSet;
use std::path::PathBuf;

use kst_syntax::ast::{ExprKind, Statement, StatementKind};

use super::imports::Loader;
use crate::reference::{Class, Module, Topic};

/// Those in the module and in every file that it leads to, by their names as written.
pub fn of_kind(loader: &Loader, module: &Module, kind: &str) -> Vec<Topic> {
    let seen = HashSet::from([module.source.path.clone()]);
    let mut search = Search {
        loader,
        kind,
        seen,
        ahead: Vec::new(),
        found: Vec::new(),
    };
    search.block(module, &module.file.statements);
    while let Some(module) = search.ahead.pop() {
        search.block(&module, &module.file.statements);
    }
    search.found
}

struct Search<'a> {
    loader: &'a Loader<'a>,
    kind: &'a str,
    seen: HashSet<PathBuf>,
    ahead: Vec<Module>,
    found: Vec<Topic>,
}

impl Search<'_> {
    fn block(&mut self, module: &Module, statements: &[Statement]) {
        for statement in statements {
            match &statement.kind {
                StatementKind::Resource(resource) if *resource.kind.name.text == *self.kind => {
                    let written = module.source.printable()[resource.name.span.range()]
                        .trim_matches(['"', '\'']);
                    if matches!(
                        resource.name.kind,
                        ExprKind::String(_) | ExprKind::Interpolation(_)
                    ) {
                        let topic =
                            Topic::new(Class::Resource, written, module.quote(statement.span), "");
                        self.found.push(topic.at(resource.name.span));
                    }
                }
                // The resources of the standard library are inside states, and not for others to name.
                StatementKind::Import { path, .. } if !path.text.starts_with("std/") => {
                    let imported = self.loader.import(&module.source.path, &path.text);
                    self.ahead.extend(
                        imported.filter(|module| self.seen.insert(module.source.path.clone())),
                    );
                }
                _ => statement
                    .blocks()
                    .iter()
                    .for_each(|block| self.block(module, &block.statements)),
            }
        }
    }
}

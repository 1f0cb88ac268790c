//! Blocks, and the statements that steer what is declared.

use std::mem::replace;
use std::sync::Arc;

use kst_core::catalog::Footing;
use kst_core::value::{Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Block, Each, Expr, ExprKind, Name, Statement, StatementKind};

use super::Walker;
use super::report::Now;
use crate::ModuleId;
use crate::compute::{Cause, printed, turns};
use crate::program::defined_twice;

const PROJECT_NAME: &str = "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}";

impl Walker<'_> {
    /// Walks a file, unless that has been done.
    pub(super) fn file(&mut self, module: ModuleId) {
        if let Some(found) = self
            .program
            .modules
            .get(module)
            .filter(|_| self.imported.insert(module))
        {
            self.at_top_of(module, |walker| walker.statements(&found.file.statements));
        }
    }

    pub(super) fn block(&mut self, block: &Block) {
        let height = self.frame.height();
        let outer = (replace(&mut self.frame.block_start, height), self.doubtful);
        self.frame.blocks += 1;
        self.depth += 1;
        self.statements(&block.statements);
        self.depth -= 1;
        self.frame.blocks -= 1;
        (self.frame.block_start, self.doubtful) = outer;
        self.frame.unbind_to(height);
    }

    fn statements(&mut self, statements: &[Statement]) {
        let mut has_failed_assertion = false;
        for statement in statements {
            if !self.work(1, statement.span) {
                return;
            }
            let mark = self.mentions.len();
            match &statement.kind {
                // A failed assertion explains much of what follows it, but not another assertion that fails.
                StatementKind::Assert { condition, message } => {
                    let counts = !self.doubtful || has_failed_assertion;
                    has_failed_assertion |= self.assert(condition, message, counts);
                    self.doubtful |= has_failed_assertion;
                }
                _ => self.statement(statement),
            }
            self.mentions.truncate(mark);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Resource(resource) => self.resource(resource),
            StatementKind::Let { name, value } => self.bind(name, value),
            StatementKind::If {
                branches,
                otherwise,
            } => self.branch(branches, otherwise.as_ref()),
            StatementKind::For { each, body } => self.repeat(each, body),
            StatementKind::On { hosts, body } => match self.is_on(hosts) {
                Some(true) => self.block(body),
                Some(false) => {}
                None => self.doubtfully(|walker| walker.block(body)),
            },
            StatementKind::Output { name, value } => self.output(name, value),
            StatementKind::Import { path, .. } if self.frame.blocks == 0 => {
                let import = self
                    .module()
                    .imports
                    .iter()
                    .find(|import| import.path.span == path.span);
                match import.and_then(|import| import.module) {
                    Some(module) => self.file(module),
                    None => self.made.incomplete = true,
                }
            }
            StatementKind::Project { name } if self.frame.blocks == 0 => {
                self.project(name, statement.span)
            }
            StatementKind::State(_) | StatementKind::Type { .. } if self.frame.blocks == 0 => {}
            StatementKind::Import { path, .. } => self.misplaced("import", path.span),
            StatementKind::State(state) => self.misplaced("state", state.name.span),
            StatementKind::Type { name, .. } => self.misplaced("type", name.span),
            StatementKind::Project { name } => self.misplaced("project", name.span),
            StatementKind::Broken => self.made.incomplete = true,
            StatementKind::Assert { .. } => {}
        }
    }

    fn misplaced(&mut self, keyword: &str, span: Span) {
        let help = match keyword {
            "import" => {
                "import it at the top; to apply it to some hosts only, make a state of it and use that here"
            }
            _ => "move it to the top level of the file",
        };
        self.made.incomplete = true;
        self.report(
            Diagnostic::error(format!("`{keyword}` cannot stand inside a block"))
                .label(span, "here")
                .help(help),
        );
    }

    fn bind(&mut self, name: &Name, expr: &Expr) {
        if self.frame.blocks == 0 {
            match self
                .module()
                .globals
                .get(&name.text)
                .filter(|global| global.name.span == name.span)
            {
                Some(global) => drop(self.global(self.frame.module, global)),
                None => drop(self.binding(expr)),
            }
            return;
        }
        let binding = self.binding(expr);
        if let Some(first) = self.frame.in_this_block(&name.text) {
            self.report(defined_twice(name, first.span));
        } else if self.is_checking() {
            self.survey.note_local(name);
        }
        self.frame.bind(&name.text, name.span, binding);
    }

    fn branch(&mut self, branches: &[(Arc<Expr>, Block)], otherwise: Option<&Block>) {
        let before = (self.doubtful, self.footing);
        let mut last = otherwise;
        for (condition, block) in branches {
            let test = self.condition(condition);
            match self.now(test, condition.span, "an `if` statement") {
                Now::Known(test) if test.as_bool() == Some(true) => {
                    last = Some(block);
                    break;
                }
                Now::Known(_) => {}
                Now::Unknown(_) => {
                    (self.doubtful, self.footing) = (true, Footing::Possible);
                    self.block(block);
                }
                Now::TooLate => {
                    self.made.incomplete = true;
                    last = None;
                    break;
                }
            }
        }
        last.into_iter().for_each(|block| self.block(block));
        (self.doubtful, self.footing) = before;
    }

    fn repeat(&mut self, each: &Each, body: &Block) {
        let span = each.over.span;
        let (over, mentions) = self.mentioning(|walker| walker.iterable(each));
        match self.now(over, span, "a `for` statement") {
            Now::Known(over) => {
                let count = over.as_list().map_or(0, <[_]>::len);
                if !self.make_room(count.saturating_mul(self.sure_resources(body)), span) {
                    return;
                }
                let Ok(turns) = turns(&over) else { return };
                for pair in turns {
                    if !self.work(1, span) {
                        return;
                    }
                    self.turn(each, pair, &mentions, |walker| walker.block(body));
                }
            }
            Now::Unknown(over) => {
                self.made.incomplete = true;
                let pair = self.unknown_turn(&over, span);
                self.doubtfully(|walker| {
                    walker.turn(each, pair, &mentions, |walker| walker.block(body))
                });
            }
            Now::TooLate => self.made.incomplete = true,
        }
    }

    /// How many resources a block declares at least, as far as its text shows. A loop that is bound to pass the limit
    /// is refused before its first turn.
    fn sure_resources(&self, block: &Block) -> usize {
        let count = |statement: &Statement| match &statement.kind {
            StatementKind::Resource(resource) => usize::from(
                resource.kind.module.is_none()
                    && self
                        .program
                        .files
                        .context
                        .schemas
                        .contains_key(&*resource.kind.name.text),
            ),
            StatementKind::For { each, body } => {
                literal_length(&each.over).saturating_mul(self.sure_resources(body))
            }
            _ => 0,
        };
        block
            .statements
            .iter()
            .map(count)
            .fold(0, usize::saturating_add)
    }

    /// Returns whether it failed. A failure is reported only if it `counts`.
    fn assert(&mut self, condition: &Expr, message: &Expr, counts: bool) -> bool {
        let outer = self.watched.replace(Vec::new());
        let test = self.condition(condition);
        let mut arguments = replace(&mut self.watched, outer).unwrap_or_default();
        let holds = match self.now(test, condition.span, "an assertion") {
            Now::Known(test) => test.as_bool() == Some(true),
            Now::Unknown(_) | Now::TooLate => true,
        };
        if holds && !self.is_checking() {
            return false;
        }
        let text = self.expr(message);
        if let Err((cause, error)) = self.conformed(&text, &Type::String, "message", message) {
            self.complain(cause, error);
        }
        if holds || !counts {
            return false;
        }
        let shown = if text.is_secret() {
            Some(Value::HIDDEN.into())
        } else {
            printed(&text)
        };
        let error = Diagnostic::error(format!(
            "assertion failed: {}",
            shown.unwrap_or("(its message is not known)".into())
        ));
        arguments.sort();
        arguments.dedup();
        let error = arguments
            .into_iter()
            .fold(error, |error, given| error.label(given, "given here"));
        let error = error.label(condition.span, "this is false");
        // Two assertions may blame one argument, and each has its own thing to say.
        if self.reported.insert((
            message.span,
            self.enclosing.calls.first().map(|call| call.span),
        )) {
            self.reported.remove(&(
                error.labels[0].span,
                self.enclosing.calls.first().map(|call| call.span),
            ));
            self.report(error);
        }
        true
    }

    fn project(&mut self, name: &Expr, statement: Span) {
        let value = self.expr(name);
        let error = if self.frame.module != 0 {
            Diagnostic::error("`project` belongs in the entry file")
                .label(statement, "this file is imported")
        } else if let Some(first) = self.survey.project.replace(statement) {
            Diagnostic::error("the project is named twice")
                .label(statement, "again here")
                .label(first, "first here")
        } else if value.is_secret() {
            Diagnostic::error("the name of a project cannot be secret")
                .label(name.span, "this is secret")
        } else {
            match self.conformed(&value, &Type::Pattern(PROJECT_NAME.into()), "project", name) {
                Ok(value) => {
                    if let Now::Known(Value::String(name)) =
                        self.now(value, name.span, "the name of a project")
                    {
                        self.made.project = Some(name);
                    }
                    return;
                }
                Err((_, error)) => {
                    error.help("use up to 64 letters, digits, dots, dashes and underscores")
                }
            }
        };
        self.complain(Cause::Type, error);
    }
}

/// The length of a list or a range that is written out; else zero.
fn literal_length(list: &Expr) -> usize {
    match &list.kind {
        ExprKind::List(items) => items.len(),
        ExprKind::Call {
            function,
            arguments,
        } if &*function.text == "range" => match arguments.as_slice() {
            [start, end] => match (&start.kind, &end.kind) {
                (ExprKind::Int(start), ExprKind::Int(end)) => {
                    end.saturating_sub(*start).try_into().unwrap_or(0)
                }
                _ => 0,
            },
            _ => 0,
        },
        _ => 0,
    }
}

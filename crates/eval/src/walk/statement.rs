//! Files, blocks and statements. Every function that walks one inside another is in this file.

use std::mem::replace;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use kst_core::catalog::Applicability;
use kst_core::schema::{Schema, Schemas};
use kst_core::value::{Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{
    Block, Each, Expr, ExprKind, Name, Resource, Statement, StatementKind, Test,
};

use super::common::Common;
use super::context::{ASSERTION, EvalContext, Now};
use super::expression::{self, evaluate};
use super::kinds::Kind;
use super::reporter::placeholder;
use super::state::{Outputs, StateCall};
use super::typecheck::conformed;
use super::types::TypeResolver;
use super::{collections, defined, given, on, resource};
use crate::compute::{Cause, printed};
use crate::load::{DefinedState, ModuleId, defined_twice};
use crate::operation::iterations;

const PROJECT_NAME: &str = "[A-Za-z0-9][A-Za-z0-9_.-]{0,63}";

#[derive(Default)]
pub struct Interpreter {
    pub types: TypeResolver,
    /// The files that have been walked.
    imported: HashSet<ModuleId>,
    /// What the uses of states around a resource give it.
    inherited: Common,
    /// Those of the innermost use of a state. None outside any.
    outputs: Option<Outputs>,
    /// The latest `project` statement.
    project: Option<Span>,
    /// The kinds that have been used, by the place of their name.
    schemas: HashMap<Span, Arc<Schema>>,
    body: Body,
}

/// What the innermost block that is no `if`, `for` or `on` belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Body {
    #[default]
    Other,
    /// A kind, to get its parts.
    KindParts,
    /// A kind, to test the arguments of one use.
    KindAssertions,
}

impl Interpreter {
    pub fn new(cx: &mut EvalContext) -> Self {
        let mut interpreter = Self::default();
        interpreter.types.resolve_signatures(cx);
        interpreter
    }

    /// Walks a file, unless that has been done.
    pub fn file(&mut self, cx: &mut EvalContext, id: ModuleId) {
        if let Some(module) = cx.definitions.modules.get(id)
            && self.imported.insert(id)
        {
            cx.at_top_of(id, |cx| self.statements(cx, &module.file.statements));
        }
    }

    /// Walks the body of a state or a kind whose parameters are in scope. The parts of a kind count as its outputs.
    pub fn state_body(
        &mut self,
        cx: &mut EvalContext,
        state: &DefinedState,
        mut common: Common,
    ) -> Outputs {
        let (in_order, sequence) = (
            std::mem::take(&mut common.in_order),
            &mut cx.catalog.sequence,
        );
        let around = (sequence.is_active, sequence.has_steps);
        (sequence.is_active, sequence.has_steps) = (around.0 || in_order, in_order);
        let inherited = replace(&mut self.inherited, common);
        let outputs = self.outputs.replace(Outputs::new());
        let body = replace(
            &mut self.body,
            if state.definition.is_kind {
                Body::KindParts
            } else {
                Body::Other
            },
        );
        self.block(cx, &state.definition.body);
        (self.inherited, self.body) = (inherited, body);
        (cx.catalog.sequence.is_active, cx.catalog.sequence.has_steps) = around;
        replace(&mut self.outputs, outputs).unwrap_or_default()
    }

    fn block(&mut self, cx: &mut EvalContext, block: &Block) {
        let outer = cx.scope.frame.open_block();
        cx.nested(|cx| self.statements(cx, &block.statements));
        cx.scope.frame.close_block(outer);
    }

    fn statements(&mut self, cx: &mut EvalContext, statements: &[Statement]) {
        let was_speculative = cx.reporter.speculative;
        for statement in statements {
            if !cx.work(1, statement.span) {
                break;
            }
            cx.catalog.sequence.start_statement();
            let (dependencies, edges) =
                (cx.dependencies.resources.len(), self.inherited.edges.len());
            match &statement.kind {
                StatementKind::Assert { .. }
                    if self.body == Body::KindParts && !cx.is_checking() => {}
                StatementKind::Assert { .. } if cx.is_in_test_itself() && cx.is_beside_test() => {}
                // A failed assertion explains much of what follows it, but not another assertion that fails.
                StatementKind::Assert { condition, message } => {
                    cx.reporter.speculative |=
                        assertion_fails(cx, condition, message, !was_speculative);
                }
                _ => self.statement(cx, statement),
            }
            cx.dependencies.resources.truncate(dependencies);
            self.inherited.edges.truncate(edges);
        }
        cx.reporter.speculative = was_speculative;
    }

    fn statement(&mut self, cx: &mut EvalContext, statement: &Statement) {
        let is_at_top = cx.scope.frame.is_at_top();
        match &statement.kind {
            StatementKind::Resource(resource) => self.resource(cx, resource),
            StatementKind::Let { name, value } if is_at_top => bind_global(cx, name, value),
            StatementKind::Let { name, value } => bind_local(cx, name, value),
            StatementKind::If {
                branches,
                otherwise,
            } => self.branch(cx, branches, otherwise.as_ref()),
            StatementKind::For { each, body } => self.repeat(cx, each, body),
            StatementKind::On { hosts, body } => {
                match self.deciding(cx, |cx| on::applies(cx, hosts)) {
                    Some(true) => self.block(cx, body),
                    Some(false) => {}
                    None => cx.speculatively(|cx| self.block(cx, body)),
                }
            }
            StatementKind::Output { name, value } => self.output(cx, name, value),
            StatementKind::Import { path, .. } if is_at_top => self.import(cx, path),
            StatementKind::Project { name } if is_at_top => self.project(cx, name, statement.span),
            StatementKind::Test(test) if is_at_top => self.test(cx, test),
            StatementKind::Part { name, value } => self.part(cx, name, value),
            StatementKind::State(_) | StatementKind::Type { .. } | StatementKind::Function(_)
                if is_at_top => {}
            StatementKind::Function(function) => misplaced(cx, "fn", function.name.span),
            StatementKind::Test(test) => misplaced(cx, "test", test.name.span),
            StatementKind::Import { path, .. } => misplaced(cx, "import", path.span),
            StatementKind::State(state) => misplaced(cx, state.keyword(), state.name.span),
            StatementKind::Type { name, .. } => misplaced(cx, "type", name.span),
            StatementKind::Project { name } => misplaced(cx, "project", name.span),
            StatementKind::Broken => cx.catalog.incomplete = true,
            StatementKind::Assert { .. } => {}
        }
    }

    /// Evaluates what decides about a block. Until the statement ends, resources come after the probes that it read.
    fn deciding<T>(
        &mut self,
        cx: &mut EvalContext,
        decide: impl FnOnce(&mut EvalContext) -> T,
    ) -> T {
        let start = cx.dependencies.resources.len();
        let result = decide(cx);
        let answers = cx.dependencies.resources[start..]
            .iter()
            .filter(|it| it.is_answer);
        self.inherited
            .edges
            .extend(answers.map(|it| it.clone().into_edge()));
        result
    }

    fn test(&mut self, cx: &mut EvalContext, test: &Test) {
        if cx.target.as_ref().is_some_and(|target| {
            target
                .test
                .is_none_or(|it| it.test.name.span != test.name.span)
        }) {
            return;
        }
        let own = test.body.part("given");
        if let Some(expr) = own.filter(|_| cx.is_checking()) {
            given::evaluate(cx, expr);
        }
        let is_given = |statement: &&Statement| matches!(&statement.kind, StatementKind::Part { value, .. } if own.is_some_and(|own| Arc::ptr_eq(own, value)));
        let statements = test
            .body
            .statements
            .iter()
            .filter(|statement| !is_given(statement));
        cx.is_in_test = true;
        self.block(
            cx,
            &Block {
                statements: statements.cloned().collect(),
                span: test.body.span,
            },
        );
        cx.is_in_test = false;
    }

    fn part(&mut self, cx: &mut EvalContext, name: &Name, expr: &Expr) {
        match (self.body, defined::part_type(&name.text)) {
            (Body::KindAssertions, _) => {}
            (Body::KindParts, Some(ty)) => {
                let value = evaluate(cx, expr);
                let value = conformed(cx, &value, &ty, &name.text, expr)
                    .unwrap_or_else(|(cause, error)| cx.reporter.raise(cause, error));
                self.outputs
                    .get_or_insert_default()
                    .insert(name.text.clone(), (name.span, value));
            }
            (_, ty) => {
                let home = if ty.is_some() {
                    "directly inside a `kind`"
                } else {
                    "directly inside a `test`, once"
                };
                let error = Diagnostic::error(format!("`{}` belongs {home}", name.text))
                    .label(name.span, "here");
                cx.reporter
                    .report(error.help(format!("to name a value, write `let {} = …`", name.text)));
            }
        }
    }

    fn use_kind(&mut self, cx: &mut EvalContext, call: StateCall, resource: &Resource) {
        let kind = call.state;
        let (place, statements) = (kind.definition.name.span, &kind.definition.body.statements);
        // A kind that holds a resource has been reported, and could use itself.
        if self.body != Body::Other {
            return;
        }
        if !self.schemas.contains_key(&place) {
            let Some(mut frame) = defined::later_frame(cx, &mut self.types, kind) else {
                return;
            };
            let schema = cx.at_top_of(kind.module, |cx| {
                let parts = cx.in_frame(&mut frame, |cx| {
                    self.state_body(cx, kind, Common::default())
                });
                defined::schema_of(cx, kind, parts)
            });
            self.schemas.insert(place, schema);
        }
        let schema = self.schemas[&place].clone();
        defined::declare(cx, &schema, call, resource, |cx| {
            if statements
                .iter()
                .any(|statement| matches!(statement.kind, StatementKind::Assert { .. }))
            {
                self.body = Body::KindAssertions;
                self.block(cx, &kind.definition.body);
                self.body = Body::Other;
            }
        });
    }

    fn resource(&mut self, cx: &mut EvalContext, resource: &Resource) {
        match resource::header(cx, resource, &self.inherited) {
            Some((Kind::Builtin(schema), header)) => {
                resource::declare(cx, schema, resource, header)
            }
            Some((Kind::State(state), header)) => {
                match StateCall::bind(cx, &mut self.types, state, resource, header) {
                    Some(call) if state.definition.is_kind => self.use_kind(cx, call, resource),
                    Some(call) => call.run(cx, |cx, common| self.state_body(cx, state, common)),
                    None => {}
                }
            }
            None => {}
        }
    }

    fn import(&mut self, cx: &mut EvalContext, path: &Name) {
        let mut imports = cx.scope.module().imports.iter();
        match imports
            .find(|import| import.path.span == path.span)
            .and_then(|import| import.module)
        {
            Some(module) => self.file(cx, module),
            None => cx.catalog.incomplete = true,
        }
    }

    fn branch(
        &mut self,
        cx: &mut EvalContext,
        branches: &[(Arc<Expr>, Block)],
        otherwise: Option<&Block>,
    ) {
        let before = (cx.reporter.speculative, cx.catalog.applicability);
        let mut taken = otherwise;
        for (condition, block) in branches {
            let test = self.deciding(cx, |cx| expression::condition(cx, condition));
            match cx.require_now(test, condition.span, "an `if` statement") {
                Now::Known(test) if test.as_bool() == Some(true) => {
                    taken = Some(block);
                    break;
                }
                Now::Known(_) => {}
                // This block may not run, and neither may any after it.
                Now::Unknown(_) => {
                    (cx.reporter.speculative, cx.catalog.applicability) =
                        (true, Applicability::Possible);
                    self.block(cx, block);
                }
                Now::TooLate => {
                    cx.catalog.incomplete = true;
                    taken = None;
                    break;
                }
            }
        }
        if let Some(block) = taken {
            self.block(cx, block);
        }
        (cx.reporter.speculative, cx.catalog.applicability) = before;
    }

    fn repeat(&mut self, cx: &mut EvalContext, each: &Each, body: &Block) {
        let span = each.over.span;
        let (over, dependencies) =
            cx.tracking(|cx| self.deciding(cx, |cx| evaluate(cx, &each.over)));
        let over = collections::iterable(cx, each, over);
        let mut iteration = |cx: &mut EvalContext, pair| {
            collections::iteration(cx, each, pair, &dependencies, |cx| self.block(cx, body));
        };
        match cx.require_now(over, span, "a `for` statement") {
            Now::Known(over) => {
                let count = over.as_list().map_or(0, <[_]>::len);
                let least = count.saturating_mul(least_resources(body, cx.definitions.schemas()));
                if !resource::has_room_for(cx, least, span) {
                    return;
                }
                for pair in iterations(&over).into_iter().flatten() {
                    if !cx.work(1, span) {
                        return;
                    }
                    iteration(cx, pair);
                }
            }
            Now::Unknown(over) => {
                cx.catalog.incomplete = true;
                let pair = collections::unknown_pair(cx, &over, span);
                cx.speculatively(|cx| iteration(cx, pair));
            }
            Now::TooLate => cx.catalog.incomplete = true,
        }
    }

    fn output(&mut self, cx: &mut EvalContext, name: &Name, expr: &Expr) {
        let value = expression::binding(cx, expr).value;
        let Some(outputs) = &mut self.outputs else {
            let error = Diagnostic::error("`output` belongs inside a state")
                .label(name.span, "outside any state");
            cx.reporter
                .report(error.help("a file shares its values with `let`"));
            return;
        };
        if cx.catalog.applicability == Applicability::Possible {
            outputs.insert(name.text.clone(), (name.span, placeholder()));
        } else if let Some((first, _)) = outputs.insert(name.text.clone(), (name.span, value)) {
            cx.reporter.raise(
                Cause::Content,
                defined_twice(name, first).help("an output is set once in each use"),
            );
        }
    }

    fn project(&mut self, cx: &mut EvalContext, name: &Expr, statement: Span) {
        let value = evaluate(cx, name);
        let is_imported = cx.scope.frame.module != 0;
        // A test may import a whole site.
        if is_imported && !cx.definitions.modules[0].tests.is_empty() {
            return;
        }
        let error = if is_imported {
            Diagnostic::error("`project` belongs in the entry file")
                .label(statement, "this file is imported")
        } else if let Some(first) = self.project.replace(statement) {
            Diagnostic::error("the project is named twice")
                .label(statement, "again here")
                .label(first, "first here")
        } else if value.is_secret() {
            Diagnostic::error("the name of a project cannot be secret")
                .label(name.span, "this is secret")
        } else {
            match conformed(
                cx,
                &value,
                &Type::Pattern(PROJECT_NAME.into()),
                "project",
                name,
            ) {
                Ok(value) => {
                    if let Now::Known(Value::String(name)) =
                        cx.require_now(value, name.span, "the name of a project")
                    {
                        cx.catalog.project = Some(name);
                    }
                    return;
                }
                Err((_, error)) => {
                    error.help("use up to 64 letters, digits, dots, dashes and underscores")
                }
            }
        };
        cx.reporter.report(error);
    }
}

fn misplaced(cx: &mut EvalContext, keyword: &str, span: Span) {
    let help = match keyword {
        "import" => {
            "import it at the top; to apply it to some hosts only, make a state of it and use that here"
        }
        _ => "move it to the top level of the file",
    };
    let error = Diagnostic::error(format!("`{keyword}` cannot stand inside a block"));
    cx.reporter.report(error.label(span, "here").help(help));
    cx.catalog.incomplete = true;
}

fn bind_global(cx: &mut EvalContext, name: &Name, expr: &Expr) {
    match cx.scope.module().globals.get(&name.text) {
        Some(global) if global.name.span == name.span => {
            expression::global(cx, cx.scope.frame.module, global);
        }
        // Loading has reported the second definition, whose value may have mistakes of its own.
        _ => {
            expression::binding(cx, expr);
        }
    }
}

fn bind_local(cx: &mut EvalContext, name: &Name, expr: &Expr) {
    let binding = expression::binding(cx, expr);
    if let Some(first) = cx.scope.frame.in_this_block(&name.text) {
        cx.reporter.report(defined_twice(name, first.span));
    } else if let Some(usage) = &mut cx.scope.usage {
        usage.note_local(name);
    }
    cx.scope.frame.bind(&name.text, name.span, binding);
}

/// A failure is reported, and returned, only if it `counts`.
fn assertion_fails(cx: &mut EvalContext, condition: &Expr, message: &Expr, counts: bool) -> bool {
    let outer = cx.dependencies.arguments.replace(Vec::new());
    let test = expression::condition(cx, condition);
    let mut arguments = replace(&mut cx.dependencies.arguments, outer).unwrap_or_default();
    let holds = match cx.require_now(test, condition.span, ASSERTION) {
        Now::Known(test) => test.as_bool() == Some(true),
        Now::Unknown(_) | Now::TooLate => {
            cx.open_assertions += usize::from(cx.is_in_test_itself());
            true
        }
    };
    if holds && !cx.is_checking() {
        return false;
    }
    let text = evaluate(cx, message);
    if let Err((cause, error)) = conformed(cx, &text, &Type::String, "message", message) {
        cx.reporter.raise(cause, error);
    }
    if holds || !counts {
        return false;
    }
    let shown = if text.is_secret() {
        Some(Value::HIDDEN.into())
    } else {
        printed(&text)
    };
    let shown = shown.unwrap_or("(its message is not known)".into());
    let mut error = Diagnostic::error(format!("assertion failed: {shown}"));
    arguments.sort();
    arguments.dedup();
    for given in arguments {
        error = error.label(given, "given here");
    }
    // Two assertions may blame one argument, and each has its own thing to say.
    cx.reporter
        .report_once_for(message.span, error.label(condition.span, "this is false"));
    true
}

/// How many resources a block declares at least, as far as its text shows. A loop that is bound to pass the limit is
/// refused before its first iteration.
fn least_resources(block: &Block, schemas: &Schemas) -> usize {
    let count = |statement: &Statement| match &statement.kind {
        StatementKind::Resource(Resource { kind, .. }) => {
            usize::from(kind.module.is_none() && schemas.contains_key(&*kind.name.text))
        }
        StatementKind::For { each, body } => {
            literal_length(&each.over).saturating_mul(least_resources(body, schemas))
        }
        _ => 0,
    };
    block
        .statements
        .iter()
        .map(count)
        .fold(0, usize::saturating_add)
}

/// The length of a list or a range that is written out; else zero.
fn literal_length(list: &Expr) -> usize {
    match &list.kind {
        ExprKind::List(items) => items.len(),
        ExprKind::Call {
            module: None,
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

//! Writes a parsed template again, with a call of the runtime wherever Ansible's Jinja differs from MiniJinja's.

use std::ops::Range;

use minijinja::machinery::ast::{
    BinOpKind, Call, CallArg, CompareOpKind, Expr, Macro, Spanned, Stmt, UnaryOpKind,
};
use minijinja::machinery::{Span, parse};
use minijinja::{Error, Value};

use crate::header::Settings;

/// Starts the name of each function of the runtime.
pub const PREFIX: &str = "__kst_";

#[derive(Default)]
pub struct Lowered {
    pub text: String,
    /// For each expression, where it is in `text` and where it was written. Inner ones come first.
    places: Vec<(Range<usize>, Range<usize>)>,
    /// The variables that it may read.
    pub names: Vec<String>,
    pub filters: Vec<String>,
    pub tests: Vec<String>,
    pub lookups: Vec<String>,
}

impl Lowered {
    /// `is_data` is for the Jinja in a variable, in whose `{{ }}` a backslash is no escape.
    pub fn new(source: &str, settings: &Settings, is_data: bool) -> Result<Self, Error> {
        let mut writer = Writer {
            out: Self::default(),
            source,
            newline: settings.newline(),
            is_data,
            keeps_backslashes: false,
            captures: 0,
        };
        writer.statement(&parse(source, "", settings.syntax()?)?);
        Ok(writer.out)
    }

    /// Where the innermost expression around this part of `text` was written.
    pub fn original(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let mut around = self.places.iter();
        let found = around.find(|(own, _)| own.start <= range.start && range.end <= own.end);
        found.map(|(_, written)| written.clone())
    }
}

/// The name of a filter, a test, a lookup or a module, without that of its collection.
pub fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The value of a literal in the `{{ }}` of a variable or a task.
pub fn constant(value: &Value, span: Span, source: &str) -> Value {
    let written = source
        .get(range(span))
        .filter(|it| value.as_str().is_some() && it.contains('\\'));
    match written.and_then(|it| it.get(1..it.len() - 1)) {
        Some(inner) => inner.into(),
        None => value.clone(),
    }
}

fn range(span: Span) -> Range<usize> {
    span.start_offset as usize..span.end_offset as usize
}

struct Writer<'a> {
    out: Lowered,
    source: &'a str,
    newline: &'a str,
    is_data: bool,
    keeps_backslashes: bool,
    /// How many macros and other blocks whose output is a value are around the current statement.
    captures: usize,
}

impl Writer<'_> {
    fn push(&mut self, text: &str) -> &mut Self {
        self.out.text.push_str(text);
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.push("\"")
            .push(&text.replace('\\', r"\\").replace('"', "\\\""))
            .push("\"")
    }

    /// Starts a call of the runtime.
    fn open(&mut self, function: &str) -> &mut Self {
        self.push(PREFIX).push(function).push("(")
    }

    fn wrapped(&mut self, function: &str, expr: &Expr) -> &mut Self {
        self.placed(expr.span(), |this| this.open(function).expr(expr).push(")"))
    }

    /// An operand that must have a value.
    fn used(&mut self, expr: &Expr) -> &mut Self {
        self.wrapped("use", expr)
    }

    fn placed(&mut self, span: Span, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start = self.out.text.len();
        write(self);
        self.out
            .places
            .push((start..self.out.text.len(), range(span)));
        self
    }

    fn body(&mut self, statements: &[Stmt]) -> &mut Self {
        statements.iter().for_each(|it| _ = self.statement(it));
        self
    }

    fn captured(&mut self, statements: &[Stmt]) -> &mut Self {
        self.captures += 1;
        self.body(statements).captures -= 1;
        self
    }

    fn printer(&self) -> &'static str {
        if self.captures == 0 { "emit" } else { "print" }
    }

    fn statement(&mut self, statement: &Stmt) -> &mut Self {
        match statement {
            Stmt::Template(it) => self.body(&it.children),
            Stmt::EmitRaw(it) => {
                let text = it
                    .raw
                    .replace("\r\n", "\n")
                    .replace('\r', "\n")
                    .replace('\n', self.newline);
                self.push("{{ ").string(&text).push(" }}")
            }
            Stmt::EmitExpr(it) => {
                self.keeps_backslashes = self.is_data;
                let printer = self.printer();
                self.push("{{ ")
                    .wrapped(printer, &it.expr)
                    .keeps_backslashes = false;
                self.push(" }}")
            }
            Stmt::ForLoop(it) => {
                self.push("{% for ")
                    .target(&it.target)
                    .push(" in ")
                    .wrapped("each", &it.iter);
                if let Some(filter) = &it.filter_expr {
                    self.push(" if ").used(filter);
                }
                self.push(if it.recursive { " recursive %}" } else { " %}" })
                    .body(&it.body);
                if !it.else_body.is_empty() {
                    self.push("{% else %}").body(&it.else_body);
                }
                self.push("{% endfor %}")
            }
            Stmt::IfCond(it) => {
                let mut branch = it;
                self.push("{% if ")
                    .used(&it.expr)
                    .push(" %}")
                    .body(&it.true_body);
                while let [Stmt::IfCond(next)] = &branch.false_body[..] {
                    branch = next;
                    self.push("{% elif ")
                        .used(&next.expr)
                        .push(" %}")
                        .body(&next.true_body);
                }
                self.push("{% else %}")
                    .body(&branch.false_body)
                    .push("{% endif %}")
            }
            Stmt::WithBlock(it) => {
                self.push("{% with ");
                for (index, (target, value)) in it.assignments.iter().enumerate() {
                    self.push(if index == 0 { "" } else { ", " })
                        .target(target)
                        .push(" = ")
                        .expr(value);
                }
                self.push(" %}").body(&it.body).push("{% endwith %}")
            }
            Stmt::Set(it) => {
                let keeper = if matches!(it.target, Expr::GetAttr(_)) {
                    "keep"
                } else {
                    "own"
                };
                self.push("{% set ")
                    .target(&it.target)
                    .push(" = ")
                    .wrapped(keeper, &it.expr)
                    .push(" %}")
            }
            Stmt::SetBlock(it) => {
                self.capture(&it.body)
                    .push("{% set ")
                    .target(&it.target)
                    .push(" = ");
                self.subject(it.filter.as_ref()).push(" %}")
            }
            Stmt::FilterBlock(it) => self
                .capture(&it.body)
                .push("{{ ")
                .wrapped("print", &it.filter)
                .push(" }}"),
            Stmt::AutoEscape(it) => {
                self.push("{% autoescape ").used(&it.enabled).push(" %}");
                self.body(&it.body).push("{% endautoescape %}")
            }
            Stmt::Block(it) => {
                self.push("{% block ").push(it.name).push(if it.required {
                    " required %}"
                } else {
                    " %}"
                });
                self.captured(&it.body).push("{% endblock %}")
            }
            Stmt::Import(it) => self
                .push("{% import ")
                .wrapped("template", &it.expr)
                .push(" as ")
                .target(&it.name)
                .push(" %}"),
            Stmt::FromImport(it) => {
                self.push("{% from ")
                    .wrapped("template", &it.expr)
                    .push(" import ");
                for (name, alias) in &it.names {
                    self.target(name)
                        .push(" as ")
                        .target(alias.as_ref().unwrap_or(name))
                        .push(", ");
                }
                self.push(" %}")
            }
            Stmt::Extends(it) => self
                .push("{% extends ")
                .wrapped("template", &it.name)
                .push(" %}"),
            Stmt::Include(it) => {
                let finder = if it.ignore_missing {
                    "optional"
                } else {
                    "template"
                };
                self.push("{% include ")
                    .wrapped(finder, &it.name)
                    .push(" %}")
            }
            Stmt::Macro(it) => {
                self.push("{% macro ")
                    .push(it.name)
                    .parameters(it)
                    .push(" %}");
                self.captured(&it.body).push("{% endmacro %}")
            }
            Stmt::CallBlock(it) => {
                self.push("{% call")
                    .parameters(&it.macro_decl)
                    .push(" ")
                    .call(&it.call)
                    .push(" %}");
                self.captured(&it.macro_decl.body).push("{% endcall %}")
            }
            Stmt::Continue(_) => self.push("{% continue %}"),
            Stmt::Break(_) => self.push("{% break %}"),
            Stmt::Do(it) => self.push("{% do ").open("use").call(&it.call).push(") %}"),
        }
    }

    /// Has [`Self::subject`] stand for the output of these statements.
    fn capture(&mut self, statements: &[Stmt]) -> &mut Self {
        self.push("{% set ")
            .push(PREFIX)
            .push("body %}")
            .captured(statements)
            .push("{% endset %}")
    }

    fn subject(&mut self, expr: Option<&Expr>) -> &mut Self {
        match expr {
            Some(expr) => self.expr(expr),
            None => self.push(PREFIX).push("body"),
        }
    }

    fn parameters(&mut self, definition: &Macro) -> &mut Self {
        let required = definition
            .args
            .len()
            .saturating_sub(definition.defaults.len());
        self.push("(");
        for (index, name) in definition.args.iter().enumerate() {
            self.target(name);
            if let Some(default) = index.checked_sub(required) {
                self.push("=").expr(&definition.defaults[default]);
            }
            self.push(", ");
        }
        self.push(")")
    }

    fn target(&mut self, target: &Expr) -> &mut Self {
        let names = match target {
            Expr::Var(it) => return self.push(it.id),
            Expr::GetAttr(it) => return self.target(&it.expr).push(".").push(it.name),
            Expr::List(it) => &it.items,
            Expr::Tuple(it) => &it.items,
            other => return self.expr(other),
        };
        self.push("(");
        names
            .iter()
            .for_each(|name| _ = self.target(name).push(", "));
        self.push(")")
    }

    fn items(&mut self, items: &[Expr]) -> &mut Self {
        items.iter().for_each(|item| _ = self.expr(item).push(", "));
        self
    }

    /// Each is followed by a comma.
    fn arguments(&mut self, arguments: &[CallArg]) -> &mut Self {
        for argument in arguments {
            match argument {
                CallArg::Pos(value) => self.expr(value),
                CallArg::Kwarg(name, value) => self.push(name).push("=").expr(value),
                CallArg::PosSplat(value) => self.push("*").used(value),
                CallArg::KwargSplat(value) => self.push("**").used(value),
            };
            self.push(", ");
        }
        self
    }

    fn call(&mut self, call: &Spanned<Call>) -> &mut Self {
        if let (Expr::Var(function), Some(CallArg::Pos(Expr::Const(name)))) =
            (&call.expr, call.args.first())
            && matches!(function.id, "lookup" | "query" | "q")
        {
            let name = name.value.to_string();
            self.out.names.extend(
                matches!(short_name(&name), "vars" | "varnames").then(|| "vars".to_owned()),
            );
            self.out.lookups.push(short_name(&name).to_owned());
        }
        match &call.expr {
            Expr::Var(function) => self.push(function.id).push("("),
            Expr::GetAttr(it) if matches!(&it.expr, Expr::Var(owner) if owner.id == "self") => {
                self.push("self.").push(it.name).push("(")
            }
            Expr::GetAttr(it) => self
                .open("method")
                .string(it.name)
                .push(", ")
                .expr(&it.expr)
                .push(", "),
            other => self.used(other).push("("),
        };
        self.arguments(&call.args).push(")")
    }

    fn expr(&mut self, expr: &Expr) -> &mut Self {
        self.placed(expr.span(), |this| match expr {
            Expr::Var(it) => {
                this.out.names.push(it.id.to_owned());
                this.push(it.id)
            }
            Expr::Const(it) => {
                let value = if this.keeps_backslashes {
                    constant(&it.value, it.span(), this.source)
                } else {
                    it.value.clone()
                };
                match value.as_str() {
                    Some(text) => this.string(text),
                    None => this.push(&format!("{value:?}")),
                }
            }
            Expr::Slice(it) => {
                this.open("slice").expr(&it.expr);
                for bound in [&it.start, &it.stop, &it.step] {
                    match bound {
                        Some(bound) => this.push(", ").used(bound),
                        None => this.push(", none"),
                    };
                }
                this.push(")")
            }
            Expr::UnaryOp(it) => {
                let operator = if matches!(it.op, UnaryOpKind::Not) {
                    "(not "
                } else {
                    "(-"
                };
                this.push(operator).used(&it.expr).push(")")
            }
            Expr::BinOp(it) => this.binary(it.op, &it.left, &it.right),
            Expr::Compare(it) => {
                let mut left = &it.expr;
                this.push("(true");
                for link in &it.ops {
                    let operator = match link.op {
                        CompareOpKind::Eq => BinOpKind::Eq,
                        CompareOpKind::Ne => BinOpKind::Ne,
                        CompareOpKind::Lt => BinOpKind::Lt,
                        CompareOpKind::Lte => BinOpKind::Lte,
                        CompareOpKind::Gt => BinOpKind::Gt,
                        CompareOpKind::Gte => BinOpKind::Gte,
                        CompareOpKind::In | CompareOpKind::NotIn => BinOpKind::In,
                    };
                    // Each middle operand is written twice, which nesting must not multiply.
                    if this.out.text.len() > kst_core::limits::DATA_BYTES * 4 {
                        return this.push(" and [");
                    }
                    this.push(if matches!(link.op, CompareOpKind::NotIn) {
                        " and not "
                    } else {
                        " and "
                    });
                    this.binary(operator, left, &link.expr);
                    left = &link.expr;
                }
                this.push(")")
            }
            Expr::IfExpr(it) => {
                this.push("(")
                    .expr(&it.true_expr)
                    .push(" if ")
                    .used(&it.test_expr)
                    .push(" else ");
                match &it.false_expr {
                    Some(other) => this.expr(other).push(")"),
                    None => this.open("nothing").push("))"),
                }
            }
            Expr::Filter(it) => {
                this.out.filters.push(short_name(it.name).to_owned());
                this.open("filter")
                    .string(it.name)
                    .push(", ")
                    .subject(it.expr.as_ref());
                this.push(", ").arguments(&it.args).push(")")
            }
            Expr::Test(it) => {
                this.out.tests.push(short_name(it.name).to_owned());
                this.open("test")
                    .string(it.name)
                    .push(", ")
                    .expr(&it.expr)
                    .push(", ")
                    .arguments(&it.args)
                    .push(")")
            }
            Expr::GetAttr(it) => this
                .open("item")
                .expr(&it.expr)
                .push(", ")
                .string(it.name)
                .push(")"),
            Expr::GetItem(it) => this
                .open("item")
                .expr(&it.expr)
                .push(", ")
                .expr(&it.subscript_expr)
                .push(")"),
            Expr::Call(it) => this.call(it),
            Expr::List(it) => this.open("own").push("[").items(&it.items).push("])"),
            Expr::Tuple(it) => this.push("(").items(&it.items).push(")"),
            Expr::Map(it) => {
                this.open("own").push("{");
                for (key, value) in it.keys.iter().zip(&it.values) {
                    this.used(key).push(": ").expr(value).push(", ");
                }
                this.push("})")
            }
        })
    }

    fn binary(&mut self, operator: BinOpKind, left: &Expr, right: &Expr) -> &mut Self {
        let (symbol, is_native) = match operator {
            BinOpKind::ScAnd => {
                return self
                    .push("(")
                    .used(left)
                    .push(" and ")
                    .expr(right)
                    .push(")");
            }
            BinOpKind::ScOr => return self.push("(").used(left).push(" or ").expr(right).push(")"),
            BinOpKind::Eq => ("==", true),
            BinOpKind::Ne => ("!=", true),
            BinOpKind::Add => ("+", true),
            BinOpKind::Sub => ("-", true),
            BinOpKind::Mul => ("*", true),
            BinOpKind::Div => ("/", true),
            BinOpKind::FloorDiv => ("//", true),
            BinOpKind::Pow => ("**", true),
            BinOpKind::Lt => ("<", false),
            BinOpKind::Lte => ("<=", false),
            BinOpKind::Gt => (">", false),
            BinOpKind::Gte => (">=", false),
            BinOpKind::Rem => ("%", false),
            BinOpKind::Concat => ("~", false),
            BinOpKind::In => ("in", false),
        };
        if is_native {
            self.push("(").used(left).push(symbol).used(right).push(")")
        } else {
            self.open("operator")
                .string(symbol)
                .push(", ")
                .used(left)
                .push(", ")
                .used(right)
                .push(")")
        }
    }
}

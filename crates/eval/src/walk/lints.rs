//! Text that is valid but means something else than its author thought.

use std::sync::LazyLock;

use kst_core::value::conform::Step;
use kst_core::value::{Shapes, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{BinaryOperator, Expr, ExprKind};
use regex::Regex;

use super::context::EvalContext;
use super::typecheck::narrowed;
use crate::hints;
use crate::host_data::is_builtin;

/// Reports `{{ x }}` in a string in double quotes. Go templates, as in `{{ .Name }}`, are left alone.
pub fn is_jinja(cx: &mut EvalContext, text: &str, string: Span) -> bool {
    static JINJA: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\{\{-?\s*([A-Za-z_][^{}\n]*?)\s*-?\}\}"#).ok());
    if cx.passed_check() || !text.contains("{{") {
        return false;
    }
    let written = cx.scope.written(string);
    let Some(found) = JINJA.as_ref().and_then(|jinja| jinja.captures(text)) else {
        return false;
    };
    if !written.starts_with('"') {
        return false;
    }
    let Some(offset) = written.find(&found[0]) else {
        return false;
    };
    let start = string.range().start + offset;
    let span = Span::new(string.file, start..start + found[0].len());
    let inner = &found[1];
    let is_path = inner.chars().all(|c| is_word(c) || c == '.')
        && !cx.scope.module().source.is_concealed(start);
    let example = match inner.split('.').next() {
        Some(root) if is_path && (cx.scope.is_bound(root) || is_builtin(root)) => inner.to_owned(),
        _ if is_path => format!("vars.{inner}"),
        _ => "…".to_owned(),
    };
    let error = Diagnostic::error("`{{ … }}` is not interpolation here")
        .label(span, "this would stay as it is");
    cx.reporter.report(error.help(format!(
        "write `${{{example}}}`; to keep the braces, use a raw string in single quotes"
    )));
    true
}

/// Reports `groups.kube-master`, which parses as a subtraction.
pub fn is_dashed_name(cx: &mut EvalContext, left: &Expr, right: &Expr) -> bool {
    if left.span.end.saturating_add(1) != right.span.start {
        return false;
    }
    let mut first = left;
    while let ExprKind::Binary {
        operator: BinaryOperator::Subtract,
        left,
        right,
    } = &first.kind
    {
        if left.span.end.saturating_add(1) != right.span.start {
            return false;
        }
        first = left;
    }
    let (start, of) = match &first.kind {
        ExprKind::Field { of, name } => (name.span, Some(cx.scope.written(of.span))),
        ExprKind::Name(_) => (first.span, None),
        _ => return false,
    };
    let rest = cx
        .scope
        .module()
        .source
        .text
        .get(start.range().start..)
        .unwrap_or_default();
    let name = rest
        .split(|c| !is_word(c) && c != '-')
        .next()
        .unwrap_or_default();
    let is_operand = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            || word.is_empty()
            || cx.scope.is_bound(word)
            || is_builtin(word)
            || cx.scope.import_named(word).is_some()
            || rest
                .get(name.len()..)
                .is_some_and(|after| after.starts_with('('))
                && name.ends_with(word)
    };
    if of != Some("groups") && name.split('-').skip(1).all(is_operand) {
        return false;
    }
    let span = Span::new(
        start.file,
        start.range().start..start.range().start + name.len(),
    );
    let error = Diagnostic::error("a name cannot contain a dash")
        .label(span, "this reads as a subtraction");
    cx.reporter.report(match of {
        Some(of) => error.help(format!("write `{of}[\"{name}\"]`")),
        None => error.help(format!(
            "text goes in quotes, \"{name}\"; a binding would be `{}`",
            name.replace('-', "_")
        )),
    });
    true
}

/// Reports `file[0]` where `file` is a binding as well as a kind.
pub fn indexes_hidden_binding(cx: &mut EvalContext, of: &Expr, index: &Expr) -> bool {
    let (ExprKind::Name(word), ExprKind::Int(_)) = (&of.kind, &index.kind) else {
        return false;
    };
    let local = cx.scope.frame.get(word).map(|local| local.span);
    let global = cx
        .scope
        .module()
        .globals
        .get(word)
        .map(|global| global.name.span);
    let Some(defined) = local.or(global) else {
        return false;
    };
    cx.scope.note_use(defined);
    let error = Diagnostic::error(format!("`{word}[…]` is always a reference to a resource"))
        .label(of.span, "this is a kind")
        .help(format!("rename the binding, or write `({word})[…]`"));
    cx.reporter.report(error);
    true
}

/// Warns of `["apt-get update"]`. It is no error, because the path of a program may have a space.
pub fn warn_if_unsplit(cx: &mut EvalContext, command: &Value, expr: &Expr) {
    let Value::List(words) = command else { return };
    let Some(Value::String(program)) = words.first() else {
        return;
    };
    let span = narrowed(expr, &[Step::Index(0)]).span;
    let Some((first, rest)) = program.trim().split_once(char::is_whitespace) else {
        return;
    };
    // As in `/opt/My App/run`.
    let is_one_path = first.contains('/')
        && rest.contains('/')
        && !rest.starts_with(['/', '-'])
        && !rest.contains(" /");
    if is_one_path || cx.reporter.earlier.warnings.contains(&span) {
        return;
    }
    let help = if hints::needs_shell(program) {
        "split the words, or give a script to a shell: `[\"sh\", \"-c\", \"…\"]`".to_owned()
    } else if words.len() == 1 {
        format!(
            "split the words: `{:?}`",
            program.split_whitespace().collect::<Vec<_>>()
        )
    } else {
        "split the words: the program and each argument are an item of their own".to_owned()
    };
    let warning = Diagnostic::warning("the name of this program has a space in it");
    cx.reporter.report(
        warning
            .label(span, "no shell splits this into words")
            .help(help),
    );
}

/// Warns of `"12" == 12` and `"yes" == true`.
pub fn warn_if_never_equal(cx: &mut EvalContext, [left, right]: &[Value; 2], span: Span) {
    let spells = |text: &Value, other: &Value| match (text, other.shapes()) {
        (Value::String(text), Shapes::INT) => text.parse::<i64>().is_ok(),
        (Value::String(text), Shapes::BOOL) => {
            ["yes", "no", "true", "false"].contains(&&*text.to_lowercase())
        }
        (Value::Unknown(_), Shapes::INT | Shapes::BOOL) => text.shapes() == Shapes::STRING,
        _ => false,
    };
    let is_known = |value: &Value| value.as_unknown().is_none();
    let was_checked = cx.reporter.earlier.warnings.contains(&span);
    if (spells(left, right) || spells(right, left))
        && (is_known(left) || is_known(right))
        && !was_checked
    {
        let warning =
            Diagnostic::warning(format!("{} never equals {}", left.shapes(), right.shapes()));
        cx.reporter.report(
            warning
                .label(span, "compared here")
                .help("convert one side with `int`, `bool` or `string`"),
        );
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

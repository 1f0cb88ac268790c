//! Text that fits the grammar but breaks a rule of the language.

use kst_core::limits::NESTING;
use kst_core::{Diagnostic, Span};

use super::context::{Context, Finding};
use super::habit;
use crate::ast::{Expr, ExprKind};
use crate::tree::Node;

pub fn too_deep(context: &Context, mark: Node) -> Finding {
    let opener = context
        .text
        .floor_char_boundary(mark.start.saturating_sub(1));
    let diagnostic = Diagnostic::error(format!(
        "brackets and blocks are nested more than {NESTING} deep"
    ))
    .label(context.span(opener..mark.start), "one level too many")
    .help("give the inner parts names with `let`, or move them into a state");
    Finding {
        diagnostic,
        reach: usize::MAX,
        unbalances_braces: true,
    }
}

pub fn too_tall(span: Span) -> Diagnostic {
    Diagnostic::error(format!("this expression is nested more than {NESTING} deep"))
        .label(span, "each operator, field, bracket and enclosing block counts as a level")
        .help("give parts of it names with `let`; for a long chain of `+`, use `join` or `flatten` on a list")
}

pub fn reserved_name(context: &Context, word: Node) -> Diagnostic {
    Diagnostic::error(format!(
        "expected a name, found the keyword `{}`",
        context.token(word.start)
    ))
    .label(context.span(word.range()), "cannot be used as a name")
    .help("choose another name")
}

pub fn computed_import(context: &Context, path: Node) -> Diagnostic {
    Diagnostic::error("the path of an import cannot be computed")
        .label(context.span(path.range()), "has `${…}` in it")
        .help("import each file by its own path, and choose between their states with `if`")
}

pub fn computed_test_name(context: &Context, name: Node) -> Diagnostic {
    Diagnostic::error("the name of a test cannot be computed")
        .label(context.span(name.range()), "has `${…}` in it")
        .help("write it out; a `for` inside the test can go through several cases")
}

pub fn chained_comparison(context: &Context, operator: Node) -> Diagnostic {
    Diagnostic::error("comparisons cannot be chained")
        .label(
            context.span(operator.range()),
            "this would compare the bool on its left",
        )
        .help("join two comparisons: `low < x && x < high`")
}

pub fn crowded_comprehension(context: &Context, clause: Node) -> Diagnostic {
    Diagnostic::error("a map with `for` has exactly one entry")
        .label(context.token_span(clause.start), "this map has others")
        .help("build two maps and join them: `merge({ a = 1 }, { \"${k}\" = v for k, v in m })`")
}

pub fn not_a_function(context: &Context, callee: &Expr, arguments: Node) -> Diagnostic {
    let ExprKind::Field { of, name } = &callee.kind else {
        return Diagnostic::error("only a function can be called")
            .label(
                context.token_span(arguments.start),
                "what comes before this is not the name of a function",
            )
            .help("put an operator or a comma before the `(`");
    };
    let subject = Some(&context.text[of.span.range()])
        .filter(|text| text.len() <= 40)
        .unwrap_or("value");
    let name_text = &context.text[name.span.range()];
    let help = match (name_text, arguments.children.peek()) {
        ("items" | "iteritems", _) => {
            format!("loop over the map itself: `for key, value in {subject}`")
        }
        ("get", _) => format!("index it and give a default: `{subject}[\"key\"] ?? default`"),
        (_, None) => format!("the subject is the first argument: `{name_text}({subject})`"),
        (_, Some(_)) => format!("the subject is the first argument: `{name_text}({subject}, …)`"),
    };
    Diagnostic::error("values have no methods")
        .label(name.span, "called as a method")
        .help(help)
}

pub fn bad_field(context: &Context, field: Node) -> Finding {
    habit::near(context, field.start).unwrap_or_else(|| {
        let after = field.start + 1;
        let (help, label) = match context.token(after) {
            digits if digits.starts_with(|c: char| c.is_ascii_digit()) => (
                format!("index a list with `[{digits}]`, or a map with `[\"{digits}\"]`"),
                "not a name",
            ),
            _ => (
                "write a field as `host.name`, or any key as `vars[\"some key\"]`".to_owned(),
                "a name must follow",
            ),
        };
        Diagnostic::error(format!(
            "expected the name of a field after `.`, found {}",
            context.found(after)
        ))
        .label(context.span(field.range()), label)
        .help(help)
        .into()
    })
}

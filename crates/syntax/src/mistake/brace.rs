//! Braces that do not pair up. The grammar notices far from the cause; indentation shows what was meant.

use kst_core::Diagnostic;

use super::context::{Context, Finding, Place};
use crate::lines;
use crate::tree::{Node, Rule};

pub fn unclosed(context: &Context, braces: Node) -> Finding {
    let next = lines::skip_gap(context.text, braces.end);
    let suspects = braces
        .children
        .flattened()
        .filter(is_braces)
        .chain([braces]);
    // The innermost of those that the indentation ends first.
    let ended = suspects.filter_map(|inner| Some((outdent_in(context, inner)?, inner)));
    let (open, before) =
        match ended.min_by_key(|(outdent, inner)| (*outdent, std::cmp::Reverse(inner.start))) {
            Some((outdent, inner)) => (inner, outdent),
            None => (braces, next),
        };
    let opening = context.token_span(open.start);
    let error = Diagnostic::error("this `{` is never closed").label(opening, "opened here");
    let mut finding = Finding {
        diagnostic: error.clone(),
        reach: 0,
        unbalances_braces: open.start != braces.start,
    };
    finding.diagnostic = if before == context.text.len() {
        finding.unbalances_braces = true;
        error.help("add `}` at the end of the file")
    } else if before == next && looks_inside(context, open, next) {
        (finding.reach, finding.unbalances_braces) =
            (lines::around(context.source, next).end + 1, true);
        context.extend_over_indented_lines(&mut finding, open.start);
        nested_statement(context, open, before)
    } else {
        error
            .label(
                context.token_span(before),
                "by its indentation, this is outside it",
            )
            .help(format!(
                "add `}}` before line {}",
                context.source.line(before)
            ))
    };
    finding
}

fn looks_inside(context: &Context, braces: Node, at: usize) -> bool {
    !lines::starts_line(context.text, at)
        || indentation(context, at) > indentation(context, braces.start)
}

fn nested_statement(context: &Context, braces: Node, at: usize) -> Diagnostic {
    let help = match context.token(at) {
        "if" => {
            "choose the value instead: `mode = if private { \"0600\" } else { null }`; `null` means not given"
        }
        "for" => {
            "build the value with `[… for item in list]`, or put the `for` around the whole resource"
        }
        "let" => "move the `let` above the resource",
        _ => "close the `{` first; to order two resources, use `requires`",
    };
    let (whole, part) = if braces.rule == Rule::body {
        ("resource", "attributes")
    } else {
        ("map", "entries")
    };
    Diagnostic::error(format!("a {whole} holds only {part}, not statements"))
        .label(context.token_span(at), "a statement starts here")
        .label(context.token_span(braces.start), "inside these braces")
        .help(help)
}

pub fn stray(context: &Context, mark: Node) -> Finding {
    let closed_early = all_braces(context)
        .filter(|braces| braces.end <= mark.start)
        .filter(|braces| {
            let closer = braces.end - 1;
            context.text[..braces.end].ends_with('}')
                && lines::starts_line(context.text, closer)
                && indentation(context, closer) > indentation(context, braces.start)
        });
    let error = Diagnostic::error("this `}` closes nothing")
        .label(context.span(mark.range()), "no `{` is open here");
    match closed_early.last() {
        Some(braces) => error
            .label(
                context.span(braces.end - 1..braces.end),
                "by its indentation, this is the extra one",
            )
            .help(format!(
                "remove the `}}` on line {}",
                context.source.line(braces.end - 1)
            )),
        None => error.help("remove it, or add the `{` that it should close"),
    }
    .into()
}

/// `name = value`, indented as if the resource above it were still open.
pub fn misplaced_attribute(context: &Context, mark: Node) -> Option<Finding> {
    let start = context.unit.start;
    if context.unit.place != Place::Statement || mark.rule != Rule::no_resource_name {
        return None;
    }
    context
        .rest_of_line(mark.start)
        .trim_start()
        .strip_prefix('=')?;
    let body = all_braces(context)
        .take_while(|braces| braces.start < start)
        .filter(|it| it.rule == Rule::body)
        .last()?;
    if lines::skip_gap(context.text, body.end) != start
        || indentation(context, start) <= indentation(context, body.start)
    {
        return None;
    }
    let diagnostic = Diagnostic::error("this attribute is outside its resource")
        .label(context.token_span(start), "")
        .label(
            context.span(body.end - 1..body.end),
            "the resource ends here",
        )
        .help("move that `}` below the last attribute");
    let mut finding = Finding {
        diagnostic,
        reach: 0,
        unbalances_braces: true,
    };
    context.extend_over_indented_lines(&mut finding, body.start);
    Some(finding)
}

fn all_braces<'a>(context: &Context<'a>) -> impl Iterator<Item = Node<'a>> {
    context.tree.roots().flattened().filter(is_braces)
}

fn is_braces(node: &Node) -> bool {
    matches!(
        node.rule,
        Rule::block | Rule::body | Rule::map | Rule::record_type
    )
}

/// The first thing inside `braces`, their own `}` included, that is indented as if it were outside.
fn outdent_in(context: &Context, braces: Node) -> Option<usize> {
    let own = indentation(context, braces.start);
    let starts_line = |offset: &usize| lines::starts_line(context.text, *offset);
    let parts = braces
        .children
        .filter(|part| part.start < part.end)
        .map(|part| part.start)
        .filter(starts_line);
    // Where nothing is indented, indentation says nothing.
    let outside = parts
        .skip_while(|at| indentation(context, *at) == own)
        .find(|at| indentation(context, *at) <= own);
    let closer = context.text[..braces.end]
        .strip_suffix('}')
        .map(str::len)
        .filter(starts_line);
    outside.or(closer.filter(|at| indentation(context, *at) < own))
}

fn indentation(context: &Context, offset: usize) -> usize {
    lines::indentation(context.source, offset)
}

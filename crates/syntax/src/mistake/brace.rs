//! Braces that do not pair up. The grammar notices far from the cause; indentation shows what was meant.

use kst_core::Diagnostic;

use super::{Finding, Place, Scene};
use crate::lines;
use crate::tree::{Node, Rule};

pub fn unclosed(scene: &Scene, braces: Node) -> Finding {
    let next = lines::skip_gap(scene.text, braces.end);
    let suspects = braces
        .children
        .flattened()
        .filter(is_braces)
        .chain([braces]);
    // The innermost of those that the indentation ends first.
    let ended = suspects.filter_map(|inner| Some((outdent_in(scene, inner)?, inner)));
    let (open, before) =
        match ended.min_by_key(|(outdent, inner)| (*outdent, std::cmp::Reverse(inner.start))) {
            Some((outdent, inner)) => (inner, outdent),
            None => (braces, next),
        };
    let opening = scene.token_span(open.start);
    let error = Diagnostic::error("this `{` is never closed").label(opening, "opened here");
    let mut finding = Finding {
        diagnostic: error.clone(),
        reach: 0,
        upsets_braces: open.start != braces.start,
    };
    finding.diagnostic = if before == scene.text.len() {
        finding.upsets_braces = true;
        error.help("add `}` at the end of the file")
    } else if before == next && looks_inside(scene, open, next) {
        (finding.reach, finding.upsets_braces) = (lines::around(scene.source, next).end + 1, true);
        scene.take_in_indented_lines(&mut finding, open.start);
        nested_statement(scene, open, before)
    } else {
        error
            .label(
                scene.token_span(before),
                "by its indentation, this is outside it",
            )
            .help(format!(
                "add `}}` before line {}",
                scene.source.line(before)
            ))
    };
    finding
}

fn looks_inside(scene: &Scene, braces: Node, at: usize) -> bool {
    !lines::starts_line(scene.text, at) || indentation(scene, at) > indentation(scene, braces.start)
}

fn nested_statement(scene: &Scene, braces: Node, at: usize) -> Diagnostic {
    let help = match scene.token(at) {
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
        .label(scene.token_span(at), "a statement starts here")
        .label(scene.token_span(braces.start), "inside these braces")
        .help(help)
}

pub fn stray(scene: &Scene, mark: Node) -> Finding {
    let closed_early = all_braces(scene)
        .filter(|braces| braces.end <= mark.start)
        .filter(|braces| {
            let closer = braces.end - 1;
            scene.text[..braces.end].ends_with('}')
                && lines::starts_line(scene.text, closer)
                && indentation(scene, closer) > indentation(scene, braces.start)
        });
    let error = Diagnostic::error("this `}` closes nothing")
        .label(scene.span(mark.range()), "no `{` is open here");
    match closed_early.last() {
        Some(braces) => error
            .label(
                scene.span(braces.end - 1..braces.end),
                "by its indentation, this is the extra one",
            )
            .help(format!(
                "remove the `}}` on line {}",
                scene.source.line(braces.end - 1)
            )),
        None => error.help("remove it, or add the `{` that it should close"),
    }
    .into()
}

/// `name = value`, indented as if the resource above it were still open.
pub fn misplaced_attribute(scene: &Scene, mark: Node) -> Option<Finding> {
    let start = scene.unit.start;
    if scene.unit.place != Place::Statement || mark.rule != Rule::no_resource_name {
        return None;
    }
    scene
        .rest_of_line(mark.start)
        .trim_start()
        .strip_prefix('=')?;
    let body = all_braces(scene)
        .take_while(|braces| braces.start < start)
        .filter(|it| it.rule == Rule::body)
        .last()?;
    if lines::skip_gap(scene.text, body.end) != start
        || indentation(scene, start) <= indentation(scene, body.start)
    {
        return None;
    }
    let diagnostic = Diagnostic::error("this attribute is outside its resource")
        .label(scene.token_span(start), "")
        .label(scene.span(body.end - 1..body.end), "the resource ends here")
        .help("move that `}` below the last attribute");
    let mut finding = Finding {
        diagnostic,
        reach: 0,
        upsets_braces: true,
    };
    scene.take_in_indented_lines(&mut finding, body.start);
    Some(finding)
}

fn all_braces<'a>(scene: &Scene<'a>) -> impl Iterator<Item = Node<'a>> {
    scene.tree.roots().flattened().filter(is_braces)
}

fn is_braces(node: &Node) -> bool {
    matches!(
        node.rule,
        Rule::block | Rule::body | Rule::map | Rule::record_type
    )
}

/// The first thing inside `braces`, their own `}` included, that is indented as if it were outside.
fn outdent_in(scene: &Scene, braces: Node) -> Option<usize> {
    let own = indentation(scene, braces.start);
    let starts_line = |offset: &usize| lines::starts_line(scene.text, *offset);
    let parts = braces
        .children
        .filter(|part| part.start < part.end)
        .map(|part| part.start)
        .filter(starts_line);
    // Where nothing is indented, indentation says nothing.
    let outside = parts
        .skip_while(|at| indentation(scene, *at) == own)
        .find(|at| indentation(scene, *at) <= own);
    let closer = scene.text[..braces.end]
        .strip_suffix('}')
        .map(str::len)
        .filter(starts_line);
    outside.or(closer.filter(|at| indentation(scene, *at) < own))
}

fn indentation(scene: &Scene, offset: usize) -> usize {
    lines::indentation(scene.source, offset)
}

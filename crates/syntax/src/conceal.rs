//! Keeps the literals in `secret(…)` out of the source lines that errors quote.

use std::ops::Range;

use kst_core::Source;

use super::lines;
use super::tree::{Node, Nodes, Rule, Tree};

const FUNCTION: &str = "secret";

pub fn secrets(source: &Source, tree: &Tree) {
    if !source.text.contains(FUNCTION) {
        return;
    }
    in_calls(source, tree.roots());
    if tree.roots().flattened().any(|node| node.rule.is_mistake()) {
        // After a lost quote the tree may take a secret for code, or for part of another string.
        by_appearance(source, 0..source.text.len());
    } else {
        tree.comments
            .iter()
            .for_each(|comment| by_appearance(source, comment.range()));
    }
}

fn in_calls(source: &Source, mut nodes: Nodes) {
    while let Some(node) = nodes.next() {
        let names_secret = node.rule == Rule::word && source.text[node.range()] == *FUNCTION;
        match nodes.next_if(|rule| names_secret && rule == Rule::arguments) {
            Some(arguments) => in_arguments(source, arguments),
            None => in_calls(source, node.children),
        }
    }
}

fn in_arguments(source: &Source, arguments: Node) {
    for node in arguments.children.flattened() {
        match node.rule {
            Rule::plain_string => source.conceal(node.start + 1..node.end - 1),
            Rule::number
            | Rule::short_text
            | Rule::long_text
            | Rule::raw_text
            | Rule::long_raw_text => source.conceal(node.range()),
            // Probably a secret whose quotes are missing or wrong.
            rule if rule.is_mistake() => {
                source.conceal(arguments.start + 1..node.end);
                if rule != Rule::unclosed || node.start < node.end {
                    source.conceal(node.start..lines::around(source, node.end).end);
                }
            }
            _ => {}
        }
    }
}

/// Conceals from the first quote to the last in whatever looks like a call.
fn by_appearance(source: &Source, within: Range<usize>) {
    let text = &source.text[within.clone()];
    let mut calls = text
        .match_indices(FUNCTION)
        .filter_map(|(at, _)| text[at + FUNCTION.len()..].trim_start().strip_prefix('('))
        .map(|arguments| text.len() - arguments.len())
        .peekable();
    while let Some(start) = calls.next() {
        // Stopping at the next call keeps this linear; a string that is open there is concealed up to it.
        let end = calls.peek().copied().unwrap_or(text.len());
        if let Some(quoted) = quoted_part(&text[start..end]) {
            source.conceal(within.start + start + quoted.start..within.start + start + quoted.end);
        }
    }
}

fn quoted_part(arguments: &str) -> Option<Range<usize>> {
    let mut part: Option<Range<usize>> = None;
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(character) = arguments[at..].chars().next() {
        let rest = &arguments[at..];
        let quotes = [
            ("\"\"\"", "\"\"\""),
            ("'''", "'''"),
            ("\"", "\""),
            ("'", "'"),
            ("“", "”"),
            ("‘", "’"),
        ];
        if let Some((opening, closing)) = quotes
            .into_iter()
            .find(|(opening, _)| rest.starts_with(opening))
        {
            let start = at + opening.len();
            let end = start + string_length(&arguments[start..], closing);
            part = Some(part.map_or(start, |part| part.start)..end);
            if opening.len() == 1 && arguments[start..end].contains('\n') {
                break;
            }
            at = arguments.ceil_char_boundary((end + closing.len()).min(arguments.len()));
            continue;
        }
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth == 0 => break,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        at += character.len_utf8();
    }
    part
}

fn string_length(text: &str, closing: &str) -> usize {
    let escaped = |at: usize| {
        closing.starts_with('"') && (at - text[..at].trim_end_matches('\\').len()) % 2 == 1
    };
    text.match_indices(closing)
        .map(|(at, _)| at)
        .find(|at| !escaped(*at))
        .unwrap_or(text.len())
}

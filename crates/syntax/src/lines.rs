//! Questions about lines: where they start, how far they are indented, what is written above them.

use std::ops::Range;

use kst_core::{Source, Span};

/// The line that holds `offset`, without its line break.
pub fn around(source: &Source, offset: usize) -> Range<usize> {
    let (starts, number) = (source.line_starts(), source.line(offset));
    let end = starts
        .get(number)
        .map_or(source.text.len(), |next| next - 1);
    starts[number - 1]..end
}

/// The white space that `line` starts with.
pub fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The width of the margin of the line that holds `offset`.
pub fn indentation(source: &Source, offset: usize) -> usize {
    margin(&source.text[around(source, offset)]).len()
}

/// Whether only white space comes before `offset` on its line.
pub fn starts_line(text: &str, offset: usize) -> bool {
    let before = text[..offset].trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with('\n')
}

/// The lines after the one that holds `offset`, each with its own offset.
pub fn after(source: &Source, offset: usize) -> impl Iterator<Item = (usize, &str)> {
    let starts = source.line_starts().iter().skip(source.line(offset));
    starts.map(|start| (*start, source.text[*start..].lines().next().unwrap_or("")))
}

/// The first offset from `offset` on that is neither white space nor in a comment.
pub fn skip_gap(text: &str, offset: usize) -> usize {
    let mut rest = text[offset..].trim_start_matches([' ', '\t', '\r', '\n']);
    while rest.starts_with('#') {
        rest = rest
            .split_once('\n')
            .map_or("", |(_, rest)| rest)
            .trim_start_matches([' ', '\t', '\r', '\n']);
    }
    text.len() - rest.len()
}

/// The text of the `##` comments on the lines right above `offset`.
pub fn doc_above(text: &str, comments: &[Span], offset: usize) -> Option<String> {
    let earlier = &comments[..comments.partition_point(|comment| comment.range().start < offset)];
    let mut below = offset;
    let mut lines = Vec::new();
    for comment in earlier.iter().rev().map(|comment| comment.range()) {
        let between = text.get(comment.end..below)?;
        let adjacent = between.trim_end_matches([' ', '\t']).strip_suffix('\n');
        if !adjacent.is_some_and(|rest| rest.chars().all(|c| c != '\n' && c.is_whitespace()))
            || !starts_line(text, comment.start)
        {
            break;
        }
        below = comment.start;
        lines.extend(
            text[comment]
                .strip_prefix("##")
                .map(|line| line.strip_prefix(' ').unwrap_or(line)),
        );
    }
    lines.reverse();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

//! The lines and the indentation of a string in triple quotes.

use std::ops::Range;

use super::lines;
use super::tree::{Node, Rule};

/// Each line of one stretch of text in `string`, and whether it is blank up to a line break or the closing quotes.
pub fn lines_of<'a>(
    text: &'a str,
    string: Node,
    part: Node,
) -> impl Iterator<Item = (Range<usize>, bool)> + use<'a> {
    let last_part = part.end + string.rule.quotes().map_or(0, str::len) >= string.end;
    let (mut start, end) = (part.start, part.end);
    text[start..end].split('\n').map(move |line| {
        let breaks = start + line.len() < end;
        let content = if breaks {
            line.strip_suffix('\r').unwrap_or(line)
        } else {
            line
        };
        let range = start..start + content.len();
        start += line.len() + 1;
        (
            range,
            (breaks || last_part) && lines::margin(content) == content,
        )
    })
}

/// The white space that all lines with text start with, the line of the opening quotes aside. `None` without any.
pub fn common_margin<'a>(text: &'a str, string: Node) -> Option<&'a str> {
    let parts = string
        .children
        .filter(|part| matches!(part.rule, Rule::long_text | Rule::long_raw_text));
    let filled = parts
        .flat_map(|part| lines_of(text, string, part).skip(1))
        .filter(|(_, blank)| !blank);
    filled
        .map(|(line, _)| lines::margin(&text[line]))
        .reduce(shared_start)
}

/// As much of the white space `margin` as `line` starts with.
pub fn shared_start<'m>(margin: &'m str, line: &str) -> &'m str {
    &margin[..margin
        .bytes()
        .zip(line.bytes())
        .take_while(|(ours, theirs)| ours == theirs)
        .count()]
}

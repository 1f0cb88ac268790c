//! Lines of a text and changes to it by offset. New lines end as their neighbours do.

use std::ops::Range;

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// Without the line ending.
    pub text: &'a str,
    /// Where the next line starts.
    pub next: usize,
}

impl Line<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.split_inclusive('\n').scan(0, |next, whole| {
        let start = std::mem::replace(next, *next + whole.len());
        Some(Line {
            start,
            text: without_ending(whole),
            next: *next,
        })
    })
}

pub fn without_ending(line: &str) -> &str {
    line.strip_suffix('\n')
        .map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

/// Empty for a range that is not in the text.
pub fn slice(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

pub fn from(text: &str, start: usize) -> &str {
    slice(text, start..text.len())
}

pub fn line_at(text: &str, offset: usize) -> Line<'_> {
    let start = slice(text, 0..offset)
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let whole = from(text, start)
        .split_inclusive('\n')
        .next()
        .unwrap_or_default();
    Line {
        start,
        text: without_ending(whole),
        next: start + whole.len(),
    }
}

/// Counted from 1.
pub fn line_number(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

pub fn indentation(line: &str) -> &str {
    slice(
        line,
        0..line.len() - line.trim_start_matches([' ', '\t']).len(),
    )
}

/// Whether only indentation precedes the offset on its line.
pub fn starts_line(text: &str, offset: usize) -> bool {
    let before = slice(text, 0..offset).trim_end_matches(|c: char| c.is_whitespace() && c != '\n');
    before.is_empty() || before.ends_with('\n')
}

/// The line ending nearest before the offset, else the first in the text.
pub fn ending_near(text: &str, offset: usize) -> &'static str {
    let newline = slice(text, 0..offset)
        .rfind('\n')
        .or_else(|| text.find('\n'));
    if newline.is_some_and(|at| slice(text, 0..at).ends_with('\r')) {
        "\r\n"
    } else {
        "\n"
    }
}

/// New text for a range.
pub struct Splice {
    pub range: Range<usize>,
    pub new: String,
}

/// Each `\n` in `new` becomes the line ending that is in use there.
pub fn splice(text: &str, range: Range<usize>, new: &str) -> Splice {
    let new = if new.contains('\n') {
        new.replace('\n', ending_near(text, range.start))
    } else {
        new.to_owned()
    };
    Splice { range, new }
}

/// Inserts whole lines, each ended by `\n`, where a line starts or at the end of the text.
pub fn insert_lines(text: &str, offset: usize, new: &str) -> Splice {
    let unended = offset == text.len() && !text.is_empty() && !text.ends_with('\n');
    splice(
        text,
        offset..offset,
        &[if unended { "\n" } else { "" }, new].concat(),
    )
}

/// None if two overlap. Insertions at one offset keep their order.
pub fn apply(text: &str, splices: impl IntoIterator<Item = Splice>) -> Option<String> {
    let mut splices: Vec<_> = splices.into_iter().collect();
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let (mut result, mut position) = (String::with_capacity(text.len()), 0);
    for Splice { range, new } in splices {
        result.extend([text.get(position..range.start)?, &new]);
        position = range.end;
    }
    Some(result + text.get(position..)?)
}

/// Removes ranges, given in order. They may overlap.
pub fn remove(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let (mut kept, mut position) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        kept.push_str(slice(text, position..range.start));
        position = position.max(range.end);
    }
    kept + from(text, position)
}

//! A template's text with our checks added, and the way back to the places as they were written.

use std::ops::Range;

use super::scan::{self, Tag, Token};

pub struct Guarded {
    pub text: String,
    stretches: Vec<Stretch>,
}

/// Text that was copied as it is.
struct Stretch {
    start: usize,
    original: Range<usize>,
}

impl Guarded {
    /// Also turns CRLF into LF.
    pub fn new(original: &str, tags: &[Tag]) -> Self {
        let loops = tags.iter().flat_map(scan::comprehended);
        let loops = loops.flat_map(|over| [(over.start, "("), (over.end, ") | kst_turns ")]);
        let insertions = tags.iter().flat_map(insertions).chain(loops);
        let mut edits: Vec<(usize, Option<&str>)> =
            insertions.map(|(at, it)| (at, Some(it))).collect();
        edits.extend(original.match_indices("\r\n").map(|(at, _)| (at, None)));
        edits.sort_by_key(|(at, _)| *at);
        let mut guarded = Self {
            text: String::with_capacity(original.len()),
            stretches: Vec::new(),
        };
        let mut copied = 0;
        for (at, insertion) in edits.into_iter().chain([(original.len(), Some(""))]) {
            if at > copied {
                guarded.stretches.push(Stretch {
                    start: guarded.text.len(),
                    original: copied..at,
                });
                guarded.text.push_str(&original[copied..at]);
            }
            guarded.text.push_str(insertion.unwrap_or_default());
            copied = at + usize::from(insertion.is_none());
        }
        guarded
    }

    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let following = self
                .stretches
                .partition_point(|stretch| stretch.start <= at);
            let stretch = following
                .checked_sub(1)
                .and_then(|index| self.stretches.get(index));
            stretch.map_or(0, |Stretch { start, original }| {
                original.end.min(original.start + at - start)
            })
        };
        place(range.start)..place(range.end)
    }
}

/// What to add to one tag, in the order of the text. The filters are in `filters`.
fn insertions(tag: &Tag) -> Vec<(usize, &'static str)> {
    let (Some(first), Some(last)) = (tag.tokens.first(), tag.tokens.last()) else {
        return Vec::new();
    };
    let end = last.range().end;
    let wrapped = |from: &Token, filter| vec![(from.start, "("), (end, filter)];
    match tag.keyword() {
        // `<name … />` calls a component, which is no expression.
        _ if tag.prints && first.text != "<" => wrapped(first, ") | kst_print "),
        "set" | "set_global" => match tag.tokens.get(2..4) {
            Some([Token { text: "=", .. }, value]) if value.text != "<" => {
                wrapped(value, ") | kst_keep ")
            }
            _ => Vec::new(),
        },
        "for" => vec![(end, " %}{% if 0 | kst_turn %}{% endif ")],
        "if" | "elif" => {
            let untested = scan::reads(tag).into_iter().filter(|read| !read.is_tested);
            untested
                .flat_map(|read| [(read.range.start, "("), (read.range.end, " | kst_defined)")])
                .collect()
        }
        _ => Vec::new(),
    }
}

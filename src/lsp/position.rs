//! Between kst's byte offsets and the protocol's lines and UTF-16 units.

use kst_core::Source;

use super::protocol::{Position, Range};

pub fn range(source: &Source, bytes: std::ops::Range<usize>) -> Range {
    Range {
        start: position(source, bytes.start),
        end: position(source, bytes.end),
    }
}

fn position(source: &Source, offset: usize) -> Position {
    let offset = source.text.floor_char_boundary(offset);
    let line = source.line(offset) - 1;
    let before = &source.text[source.line_starts()[line]..offset];
    Position {
        line: line as u32,
        character: before.encode_utf16().count() as u32,
    }
}

/// A position past the end of its line, or of the file, means that end.
pub fn offset(source: &Source, position: Position) -> usize {
    let Some(&start) = source.line_starts().get(position.line as usize) else {
        return source.text.len();
    };
    let line = source.text[start..].lines().next().unwrap_or_default();
    let mut units = 0;
    let reached = line.char_indices().find(|(_, character)| {
        units += character.len_utf16();
        units > position.character as usize
    });
    start + reached.map_or(line.len(), |(at, _)| at)
}

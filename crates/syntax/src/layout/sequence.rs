//! Items between brackets: on one line, or each on its own with their values aligned.

use std::ops::Range;

use super::printer::{Line, Printer};

/// A longer key does not push the values of its neighbours to the right.
const WIDEST_ALIGNED_KEY: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Brackets {
    Round,
    Square,
    Curly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commas {
    /// Also after the last item, when each has its own line.
    Always,
    /// Only between items on one line.
    Inline,
    Never,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    OneLine,
    Expanded,
}

pub struct Sequence {
    pub brackets: Brackets,
    pub commas: Commas,
    /// From bracket to bracket.
    pub range: Range<usize>,
    pub items: Vec<Item>,
    /// The indentation of the closing bracket; by default that of the line that opens it.
    pub level: Option<usize>,
    /// By default, as the author had it.
    pub shape: Option<Shape>,
}

pub struct Item {
    pub range: Range<usize>,
    /// The width of what comes before the aligned part.
    pub key_width: usize,
}

impl Sequence {
    pub fn new(
        brackets: Brackets,
        commas: Commas,
        range: Range<usize>,
        items: impl Iterator<Item = Item>,
    ) -> Self {
        Self {
            brackets,
            commas,
            range,
            items: items.collect(),
            level: None,
            shape: None,
        }
    }
}

impl From<Range<usize>> for Item {
    fn from(range: Range<usize>) -> Self {
        Self {
            range,
            key_width: 0,
        }
    }
}

impl Printer<'_> {
    /// `print` is given the number of an item and the spaces that align it.
    pub(super) fn sequence(
        &mut self,
        sequence: &Sequence,
        mut print: impl FnMut(&mut Self, usize, &str),
    ) {
        let (open, close, inner_space) = match sequence.brackets {
            Brackets::Round => ("(", ")", ""),
            Brackets::Square => ("[", "]", ""),
            Brackets::Curly => ("{", "}", " "),
        };
        self.write(open);
        let commented = self.has_comment_before(sequence.range.end);
        if sequence.items.is_empty() && !commented {
            return self.write(close);
        }
        if sequence
            .shape
            .unwrap_or_else(|| self.authors_shape(sequence))
            == Shape::OneLine
        {
            for index in 0..sequence.items.len() {
                self.write(match (index, sequence.commas) {
                    (0, _) => inner_space,
                    (_, Commas::Never) => " ",
                    _ => ", ",
                });
                print(self, index, "");
            }
            self.write(inner_space);
            return self.write(close);
        }
        let (level, outer_item) = (sequence.level.unwrap_or(self.line_level), self.item_level);
        self.state = Line::Opening;
        for (index, (item, padding)) in sequence
            .items
            .iter()
            .zip(self.paddings(&sequence.items))
            .enumerate()
        {
            self.start_item(item.range.start, level + 1);
            print(self, index, &" ".repeat(padding));
            if sequence.commas == Commas::Always {
                self.write(",");
            }
        }
        self.comments_before(sequence.range.end, level + 1);
        self.new_line(level);
        self.item_level = outer_item;
        self.write(close);
    }

    /// Braces open up when anything in them spans lines. Other brackets hug an item that does.
    fn authors_shape(&self, sequence: &Sequence) -> Shape {
        let Sequence { range, items, .. } = sequence;
        let ends = std::iter::once(range.start).chain(items.iter().map(|item| item.range.end));
        let starts = items.iter().map(|item| item.range.start).chain([range.end]);
        let broken = match sequence.brackets {
            Brackets::Curly => self.spans_lines(range.clone()),
            _ => ends
                .zip(starts)
                .any(|(end, start)| self.spans_lines(end..start)),
        };
        if broken || self.has_comment_before(range.start) {
            Shape::Expanded
        } else {
            Shape::OneLine
        }
    }

    /// The shape that all the braces of an `if` share.
    pub(super) fn shared_shape(&self, whole: Range<usize>) -> Shape {
        if self.spans_lines(whole) {
            Shape::Expanded
        } else {
            Shape::OneLine
        }
    }

    /// Items are aligned with their neighbours up to the nearest blank line.
    fn paddings(&self, items: &[Item]) -> Vec<usize> {
        let together = |above: &Item, below: &Item| {
            let first = self
                .comments
                .partition_point(|comment| comment.range().start < above.range.end);
            let comments = self.comments[first..]
                .iter()
                .map(|comment| comment.range().start);
            let mut starts = comments
                .take_while(|start| *start < below.range.start)
                .chain([below.range.start]);
            !starts.any(|start| self.follows_blank_line(start))
        };
        let runs = items.chunk_by(together).flat_map(|run| {
            let widths = run.iter().map(|item| item.key_width);
            let widest = widths
                .clone()
                .filter(|width| *width <= WIDEST_ALIGNED_KEY)
                .max()
                .unwrap_or(0);
            widths.map(move |width| widest.saturating_sub(width))
        });
        runs.collect()
    }
}

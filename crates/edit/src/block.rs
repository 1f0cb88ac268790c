//! Lines between two marker comments.

use std::ops::Range;

use super::buffer::{Buffer, Step};
use super::{Datum, EditError, Finding, Placement};

#[derive(Debug, Clone)]
pub struct BlockEdit {
    begin: String,
    end: String,
    /// Each line ended by `\n`. None removes the block with its markers.
    body: Option<String>,
    placement: Placement,
}

impl BlockEdit {
    /// `comment` starts a comment, or is a whole one with `%s` for its text.
    /// None if a line of the content is one of the block's own markers.
    pub fn new(
        name: &str,
        comment: &str,
        content: Option<&str>,
        placement: Placement,
    ) -> Option<Self> {
        let name = name.replace('\n', "\\n").replace('\r', "\\r");
        let marker = |word: &str| match comment.split_once("%s") {
            Some((open, close)) => format!("{open}{word} {name}{close}"),
            None => format!("{} {word} {name}", comment.trim_end()),
        };
        let (begin, end) = (marker("BEGIN"), marker("END"));
        let ended = |line: &str| format!("{}\n", line.trim_end_matches('\r'));
        let body: Option<String> = content.map(|content| content.lines().map(ended).collect());
        let clash = body
            .iter()
            .flat_map(|body| body.lines())
            .any(|line| is(line, &begin) || is(line, &end));
        (!clash).then_some(Self {
            begin,
            end,
            body,
            placement,
        })
    }

    /// From the bottom of the file upwards.
    pub(super) fn steps(&self, buffer: &mut Buffer) -> Result<Vec<Step>, EditError> {
        Ok(match (&self.body, self.find(buffer)?.as_slice()) {
            (None, bodies) => bodies
                .iter()
                .rev()
                .map(|body| Step::Splice(body.start - 1..body.end + 1, String::new()))
                .collect(),
            (Some(body), []) => vec![
                self.placement
                    .insert(buffer, format!("{}\n{body}{}\n", self.begin, self.end)),
            ],
            (Some(body), [old]) if buffer.text(old.clone()).lines().eq(body.lines()) => Vec::new(),
            (Some(body), [old]) => vec![Step::Splice(old.clone(), body.clone())],
            (Some(_), [_, second, ..]) => {
                return Err(broken(second.start - 1, "begins the block a second time"));
            }
        })
    }

    pub(super) fn check(&self, buffer: &mut Buffer) -> Result<Finding, EditError> {
        Ok(Finding {
            changes: !self.steps(buffer)?.is_empty(),
            is_new: self.find(buffer)?.is_empty(),
            warning: None,
        })
    }

    pub(super) fn occurrences(&self, buffer: &mut Buffer) -> Result<Vec<Datum>, EditError> {
        let bodies = self.find(buffer)?.into_iter();
        Ok(bodies
            .map(|body| Datum::Text(buffer.text(body).replace("\r\n", "\n")))
            .collect())
    }

    /// The lines between each pair of markers. A lone marker is an error: guessing where the block ends could delete
    /// someone else's lines.
    fn find(&self, buffer: &mut Buffer) -> Result<Vec<Range<usize>>, EditError> {
        let markers = [&self.begin, &self.end]
            .map(|marker| buffer.find(marker.trim(), |line| is(line, marker)));
        let mut markers = markers.concat();
        markers.sort_unstable();
        let (mut bodies, mut open) = (Vec::new(), None);
        for position in markers {
            match (is(buffer.line(position), &self.begin), open) {
                (true, None) => open = Some(position),
                (true, Some(_)) => break,
                (false, None) => {
                    return Err(broken(position, "ends the block, but no line begins it"));
                }
                (false, Some(begin)) => {
                    bodies.push(begin + 1..position);
                    open = None;
                }
            }
        }
        open.map_or(Ok(bodies), |begin| {
            Err(broken(begin, "begins the block, but no line ends it"))
        })
    }
}

fn is(line: &str, marker: &str) -> bool {
    line.trim() == marker.trim()
}

fn broken(position: usize, problem: &'static str) -> EditError {
    EditError::Markers {
        line: position + 1,
        problem,
    }
}

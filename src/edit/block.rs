//! Lines between two marker comments.

use super::lines::{self, Line, lines};
use super::{EditError, Placement};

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
    pub fn new(name: &str, comment: &str, content: Option<&str>, placement: Placement) -> Option<Self> {
        let name = name.replace('\n', "\\n").replace('\r', "\\r");
        let marker = |word: &str| match comment.split_once("%s") {
            Some((open, close)) => format!("{open}{word} {name}{close}"),
            None => format!("{} {word} {name}", comment.trim_end()),
        };
        let (begin, end) = (marker("BEGIN"), marker("END"));
        let ended = |line: &str| format!("{}\n", line.trim_end_matches('\r'));
        let body: Option<String> = content.map(|content| content.lines().map(ended).collect());
        let clash = body.iter().flat_map(|body| body.lines()).any(|line| is(line, &begin) || is(line, &end));
        (!clash).then_some(Self { begin, end, body, placement })
    }

    pub(super) fn removal(self) -> Self {
        Self { body: None, ..self }
    }

    pub(super) fn apply(&self, text: &str) -> Result<Option<String>, EditError> {
        Ok(match (&self.body, self.find(text)?.as_slice()) {
            (None, []) => None,
            (None, blocks) => Some(lines::remove(text, blocks.iter().map(|(begin, end)| begin.start..end.next))),
            (Some(body), []) => Some(self.placement.insert(text, &format!("{}\n{body}{}\n", self.begin, self.end))),
            (Some(body), [(begin, end)]) => {
                let inside = begin.next..end.start;
                let same = lines::slice(text, inside.clone()).lines().eq(body.lines());
                (!same).then(|| lines::splice(text, inside, body))
            }
            (Some(_), [_, (second, _), ..]) => return Err(broken(text, second, "begins the block a second time")),
        })
    }

    /// A lone marker is an error: guessing where the block ends could delete someone else's lines.
    fn find<'a>(&self, text: &'a str) -> Result<Vec<(Line<'a>, Line<'a>)>, EditError> {
        let (mut blocks, mut open) = (Vec::new(), None);
        for line in lines(text) {
            if is(line.text, &self.begin) {
                if open.is_some() {
                    break;
                }
                open = Some(line);
            } else if is(line.text, &self.end) {
                let begin = open.take().ok_or_else(|| broken(text, &line, "ends the block, but no line begins it"))?;
                blocks.push((begin, line));
            }
        }
        open.map_or(Ok(blocks), |begin| Err(broken(text, &begin, "begins the block, but no line ends it")))
    }
}

fn is(line: &str, marker: &str) -> bool {
    line.trim() == marker.trim()
}

fn broken(text: &str, line: &Line, problem: &'static str) -> EditError {
    EditError::Markers { line: lines::line_number(text, line.start), problem }
}

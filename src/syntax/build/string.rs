//! Strings: escapes, interpolation, and the indentation of those that span lines.

use std::ops::Range;
use std::sync::Arc;

use super::Builder;
use crate::syntax::ast::{Expr, ExprKind, Piece};
use crate::syntax::tree::{Node, Rule};
use crate::syntax::{lines, mistake};

impl<'a> Builder<'a> {
    pub(super) fn string(&mut self, node: Node) -> ExprKind {
        if node.rule == Rule::plain_string {
            return ExprKind::String(self.source.text[node.start + 1..node.end - 1].into());
        }
        let margin = self.common_margin(node);
        let (mut pieces, mut sound) = (Vec::new(), true);
        for part in node.children {
            match part.rule {
                Rule::interpolation => pieces.push(Piece::Expr(self.interpolation(part))),
                Rule::unterminated => {
                    self.mark(part, Some(node));
                    sound = false;
                }
                _ => match self.text_part(node, part, margin) {
                    Some(text) if text.is_empty() => {}
                    Some(text) => pieces.push(Piece::Text(text.into())),
                    None => sound = false,
                },
            }
        }
        match pieces.as_slice() {
            _ if !sound => ExprKind::Broken,
            [] => ExprKind::String("".into()),
            [Piece::Text(text)] => ExprKind::String(text.clone()),
            _ => ExprKind::Interpolation(pieces),
        }
    }

    fn interpolation(&mut self, node: Node) -> Arc<Expr> {
        let is_mark = |inner: &Node| matches!(inner.rule, Rule::no_value | Rule::unclosed_interpolation);
        match node.children.clone().find(is_mark) {
            Some(mark) => {
                self.derail(node.start, |scene| mistake::bad_interpolation(scene, node, mark));
                self.broken(node.range())
            }
            None => self.sole_expression(node),
        }
    }

    /// Each line of a stretch of text, and whether it is blank from one line break to the next or to the closing quotes.
    fn lines_of(&self, string: Node, part: Node) -> impl Iterator<Item = (Range<usize>, bool)> + use<'a> {
        let text = &self.source.text;
        let last_part = part.end + string.rule.quotes().map_or(0, str::len) >= string.end;
        let (mut start, end) = (part.start, part.end);
        text[start..end].split('\n').map(move |line| {
            let breaks = start + line.len() < end;
            let content = if breaks { line.strip_suffix('\r').unwrap_or(line) } else { line };
            let range = start..start + content.len();
            start += line.len() + 1;
            (range, (breaks || last_part) && lines::margin(content) == content)
        })
    }

    fn common_margin(&self, string: Node) -> &'a str {
        let parts = string.children.filter(|part| matches!(part.rule, Rule::long_text | Rule::long_raw_text));
        let filled = parts.flat_map(|part| self.lines_of(string, part).skip(1)).filter(|(_, blank)| !blank);
        filled.map(|(line, _)| lines::margin(&self.source.text[line])).reduce(shared_start).unwrap_or("")
    }

    /// The value of the text between two interpolations, or `None` after a bad escape.
    fn text_part(&mut self, string: Node, part: Node, margin: &str) -> Option<String> {
        let first_part = part.start == string.start + string.rule.quotes().map_or(0, str::len);
        let mut value = String::with_capacity(part.end - part.start);
        let mut break_owed = false;
        for (mut line, blank) in self.lines_of(string, part) {
            if break_owed {
                value.push('\n');
            }
            let (opens, closes) = (line.start == part.start, line.end == part.end);
            break_owed = !(opens && first_part && blank);
            if blank && (if opens { first_part && !closes } else { closes }) {
                continue;
            }
            if !opens {
                line.start += shared_start(margin, &self.source.text[line.clone()]).len();
            }
            match part.rule {
                Rule::raw_text | Rule::long_raw_text => value.push_str(&self.source.text[line]),
                _ => self.unescape(line, &mut value)?,
            }
        }
        Some(value)
    }

    fn unescape(&mut self, line: Range<usize>, value: &mut String) -> Option<()> {
        let mut rest = &self.source.text[line.clone()];
        while let Some((plain, escape)) = rest.split_once('\\') {
            value.push_str(plain);
            let Some((character, after)) = escaped(escape) else {
                let at = line.end - escape.len() - 1;
                self.report(at, |scene| mistake::bad_escape(scene, at));
                return None;
            };
            value.push(character);
            rest = after;
        }
        value.push_str(rest);
        Some(())
    }
}

/// The character that the text after a backslash stands for, and the text after that.
fn escaped(text: &str) -> Option<(char, &str)> {
    let (letter, rest) = text.split_at_checked(1)?;
    let character = match letter {
        "n" => '\n',
        "t" => '\t',
        "r" => '\r',
        "\"" => '"',
        "\\" => '\\',
        "$" => '$',
        "u" => {
            let (digits, rest) = rest.strip_prefix('{')?.split_once('}')?;
            let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
            return Some((char::from_u32(code)?, rest));
        }
        _ => return None,
    };
    Some((character, rest))
}

/// As much of the white space `margin` as `line` starts with.
fn shared_start<'m>(margin: &'m str, line: &str) -> &'m str {
    &margin[..margin.bytes().zip(line.bytes()).take_while(|(ours, theirs)| ours == theirs).count()]
}

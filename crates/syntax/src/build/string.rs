//! Strings: escapes, interpolation, and the indentation of those that span lines.

use std::ops::Range;
use std::sync::Arc;

use super::Builder;
use crate::ast::{Expr, ExprKind, Piece};
use crate::tree::{Node, Rule};
use crate::{long_string, mistake};

impl Builder<'_> {
    pub(super) fn string(&mut self, node: Node) -> ExprKind {
        if node.rule == Rule::plain_string {
            return ExprKind::String(self.source.text[node.start + 1..node.end - 1].into());
        }
        let margin = long_string::common_margin(&self.source.text, node).unwrap_or("");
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
        let is_mark =
            |inner: &Node| matches!(inner.rule, Rule::no_value | Rule::unclosed_interpolation);
        match node.children.clone().find(is_mark) {
            Some(mark) => {
                self.derail(node.start, |scene| {
                    mistake::bad_interpolation(scene, node, mark)
                });
                self.broken(node.range())
            }
            None => self.sole_expression(node),
        }
    }

    /// The value of the text between two interpolations, or `None` after a bad escape.
    fn text_part(&mut self, string: Node, part: Node, margin: &str) -> Option<String> {
        let mut value = String::with_capacity(part.end - part.start);
        if part.rule == Rule::short_text {
            return self.unescape(part.range(), &mut value).map(|()| value);
        }
        let first_part = part.start == string.start + string.rule.quotes().map_or(0, str::len);
        let mut break_owed = false;
        for (mut line, blank) in long_string::lines_of(&self.source.text, string, part) {
            if break_owed {
                value.push('\n');
            }
            let (opens, closes) = (line.start == part.start, line.end == part.end);
            break_owed = !(opens && first_part && blank);
            if blank && (if opens { first_part && !closes } else { closes }) {
                continue;
            }
            if !opens {
                line.start +=
                    long_string::shared_start(margin, &self.source.text[line.clone()]).len();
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
            let code = u32::from_str_radix(digits, 16)
                .ok()
                .filter(|_| !digits.starts_with('+'))?;
            return Some((char::from_u32(code)?, rest));
        }
        _ => return None,
    };
    Some((character, rest))
}

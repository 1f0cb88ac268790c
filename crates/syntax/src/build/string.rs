//! The text of strings: escapes, and the indentation of those that span lines.

use std::ops::Range;

use super::builder::Builder;
use crate::tree::{Node, Rule};
use crate::{long_string, mistake};

impl Builder<'_> {
    /// The value of the text between two interpolations, or `None` after a bad escape.
    pub(super) fn text_part(&mut self, string: Node, part: Node, margin: &str) -> Option<String> {
        let mut value = String::with_capacity(part.end - part.start);
        if part.rule == Rule::short_text {
            return self.unescape(part.range(), &mut value).map(|()| value);
        }
        let first_part = part.start == string.start + string.rule.quotes().map_or(0, str::len);
        let mut needs_break = false;
        for (mut line, blank) in long_string::lines_of(&self.source.text, string, part) {
            if needs_break {
                value.push('\n');
            }
            let (opens, closes) = (line.start == part.start, line.end == part.end);
            needs_break = !(opens && first_part && blank);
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
                self.report(at, |context| mistake::bad_escape(context, at));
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
            if digits.starts_with('+') {
                return None;
            }
            let code = u32::from_str_radix(digits, 16).ok()?;
            return Some((char::from_u32(code)?, rest));
        }
        _ => return None,
    };
    Some((character, rest))
}

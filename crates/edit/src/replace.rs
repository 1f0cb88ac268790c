//! Every match of a pattern, which may span lines.

use regex::Regex;

use super::buffer::{Buffer, Step};
use super::{EditError, Finding};

/// Each match may become the whole replacement, so a short pattern could otherwise fill the memory.
const MOST_BYTES: usize = 64 << 20;

#[derive(Debug, Clone)]
pub struct ReplaceEdit {
    pub pattern: Regex,
    /// `${1}` and `${name}` stand for groups.
    pub replacement: String,
}

impl ReplaceEdit {
    fn applied_to(&self, text: &str) -> Result<String, EditError> {
        let (mut new, mut end) = (String::new(), 0);
        for groups in self.pattern.captures_iter(text) {
            new += &text[end..groups.get_match().start()];
            groups.expand(&self.replacement, &mut new);
            end = groups.get_match().end();
            if new.len() > MOST_BYTES {
                return Err(EditError::Unsafe(
                    "the replacements would make it larger than 64 MiB",
                ));
            }
        }
        Ok(new + &text[end..])
    }

    /// The pattern sees every line end as LF.
    pub(super) fn steps(&self, buffer: &mut Buffer) -> Result<Vec<Step>, EditError> {
        let old = buffer.text(0..buffer.len()).replace("\r\n", "\n");
        let new = self.applied_to(&old)?;
        if new == old {
            return Ok(Vec::new());
        }
        if self.applied_to(&new)? != new {
            return Err(EditError::Repeats);
        }
        let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let (old_rest, new_rest) = (old[start..].iter().rev(), new[start..].iter().rev());
        let end = old_rest.zip(new_rest).take_while(|(a, b)| a == b).count();
        Ok(vec![Step::Splice(
            start..old.len() - end,
            new[start..new.len() - end].concat(),
        )])
    }

    pub(super) fn check(&self, buffer: &mut Buffer) -> Result<Finding, EditError> {
        Ok(Finding {
            changes: !self.steps(buffer)?.is_empty(),
            is_new: false,
            warning: None,
        })
    }
}

//! Which lines can hold a text or fit a pattern, so that thousands of searches do not each read every line.

use foldhash::HashMap;
use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

/// For every three characters in a row, whatever their case, the numbers of the lines that have them, in rising order.
#[derive(Default)]
pub struct Trigrams {
    lines: HashMap<[char; 3], Vec<usize>>,
    /// How many lines have been added.
    pub count: usize,
}

/// Lists that between them have every line that is sought, and others.
pub type Candidates<'a> = Vec<&'a [usize]>;

impl Trigrams {
    pub fn add(&mut self, line: &str) {
        let characters: Vec<_> = line.chars().map(fold).collect();
        for trigram in characters.array_windows() {
            let lines = self.lines.entry(*trigram).or_default();
            if lines.last() != Some(&self.count) {
                lines.push(self.count);
            }
        }
        self.count += 1;
    }

    /// None if the text is too short to rule any line out.
    pub fn containing(&self, text: &str) -> Option<Candidates<'_>> {
        let characters: Vec<_> = text.chars().map(fold).collect();
        let lists = characters
            .array_windows()
            .map(|trigram| self.lines.get(trigram).map_or(&[][..], Vec::as_slice));
        Some(vec![lists.min_by_key(|lines| lines.len())?])
    }

    /// None if the pattern needs no three particular characters in a row.
    pub fn fitting(&self, pattern: &Regex) -> Option<Candidates<'_>> {
        self.matching(&regex_syntax::parse(pattern.as_str()).ok()?)
    }

    fn matching(&self, expression: &Hir) -> Option<Candidates<'_>> {
        match expression.kind() {
            HirKind::Capture(group) => self.matching(&group.sub),
            HirKind::Repetition(repetition) if repetition.min > 0 => self.matching(&repetition.sub),
            HirKind::Alternation(branches) => {
                let each: Option<Vec<_>> = branches
                    .iter()
                    .map(|branch| self.matching(branch))
                    .collect();
                Some(each?.concat())
            }
            HirKind::Concat(parts) => {
                let (mut choices, mut run) = (Vec::new(), String::new());
                for part in parts {
                    match literal(part) {
                        Some(text) => run += &text,
                        None => choices.extend([
                            self.containing(&std::mem::take(&mut run)),
                            self.matching(part),
                        ]),
                    }
                }
                choices.push(self.containing(&run));
                choices
                    .into_iter()
                    .flatten()
                    .min_by_key(|lists| lists.iter().map(|lines| lines.len()).sum::<usize>())
            }
            _ => self.containing(&literal(expression)?),
        }
    }
}

/// The one text that an expression matches, but for its case.
fn literal(expression: &Hir) -> Option<String> {
    match expression.kind() {
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).ok(),
        HirKind::Class(Class::Unicode(class)) => {
            let mut members = class
                .iter()
                .flat_map(|range| range.start()..=range.end())
                .map(fold);
            let first = members.next()?;
            members
                .all(|member| member == first)
                .then(|| first.to_string())
        }
        _ => None,
    }
}

/// To `(?i)`, the Kelvin sign is a `k` and the long s an `s`.
fn fold(character: char) -> char {
    match character {
        '\u{212a}' => 'k',
        '\u{17f}' => 's',
        _ => character.to_ascii_lowercase(),
    }
}

//! File modes as chmod takes them: octal or symbolic.

use std::str::FromStr;

/// A declared mode. A symbolic one is relative to the mode that is there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModeSpec(Vec<Clause>);

/// What a mode is applied to, which decides what `X` means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModeTarget {
    File,
    Directory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Clause {
    clear: u32,
    set: u32,
    /// Bits of `X`: set only on directories and on files that someone may already execute.
    set_if_searchable: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("a mode is three or four octal digits, such as \"0644\", or symbolic, such as \"u=rwX,go=\"")]
pub struct InvalidMode;

impl ModeSpec {
    pub fn exact(mode: u32) -> Self {
        Self(vec![Clause { clear: 0o7777, set: mode & 0o7777, set_if_searchable: 0 }])
    }

    /// The mode that results from applying this one to `current`. Applying it again changes nothing.
    pub fn apply(&self, current: u32, target: ModeTarget) -> u32 {
        let with = |searchable: u32| {
            let step =
                |mode: u32, clause: &Clause| mode & !clause.clear | clause.set | clause.set_if_searchable & searchable;
            self.0.iter().fold(current & 0o7777, step)
        };
        // `X` also counts execute bits that this mode itself grants, or a second run would differ from the first.
        let plain = with(0);
        if target == ModeTarget::Directory || (current | plain) & 0o111 != 0 { with(0o111) } else { plain }
    }
}

impl FromStr for ModeSpec {
    type Err = InvalidMode;

    fn from_str(text: &str) -> Result<Self, InvalidMode> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            let mode =
                u32::from_str_radix(text, 8).ok().filter(|mode| (3..=5).contains(&text.len()) && *mode <= 0o7777);
            return mode.map(Self::exact).ok_or(InvalidMode);
        }
        let mut clauses = Vec::new();
        for part in text.split(',') {
            parse_part(part, &mut clauses).ok_or(InvalidMode)?;
        }
        Ok(Self(clauses))
    }
}

/// One comma-separated part, such as `go-w+r`.
fn parse_part(part: &str, clauses: &mut Vec<Clause>) -> Option<()> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    let (classes, actions) = part.split_at(part.find(OPERATORS)?);
    let mut who = if classes.is_empty() { 0o7777 } else { 0 };
    for class in classes.chars() {
        who |= match class {
            'u' => 0o4700,
            'g' => 0o2070,
            'o' => 0o1007,
            'a' => 0o7777,
            _ => return None,
        };
    }
    for (operator, letters) in actions.matches(OPERATORS).zip(actions.split(OPERATORS).skip(1)) {
        let (mut set, mut set_if_searchable) = (0, 0);
        for letter in letters.chars() {
            match letter {
                'r' => set |= 0o444 & who,
                'w' => set |= 0o222 & who,
                'x' => set |= 0o111 & who,
                's' => set |= 0o6000 & who,
                't' => set |= 0o1000 & who,
                'X' => set_if_searchable = 0o111 & who,
                _ => return None,
            }
        }
        clauses.push(match operator {
            "+" => Clause { clear: 0, set, set_if_searchable },
            "=" => Clause { clear: who, set, set_if_searchable },
            _ => Clause { clear: set | set_if_searchable, set: 0, set_if_searchable: 0 },
        });
    }
    Some(())
}

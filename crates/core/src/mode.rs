//! File modes as GNU chmod takes them under a umask of 0: octal or symbolic.

use std::str::FromStr;

const ALL: u32 = 0o7777;
const SET_ID: u32 = 0o6000;
const EXECUTE: u32 = 0o111;
/// More runs of chmod than any mode needs to become stable, if it ever does.
const MOST_RUNS: usize = 8;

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
    /// The bits of the classes that it is about.
    who: u32,
    operator: Operator,
    bits: u32,
    /// The set-id bits that it names. A directory keeps the others.
    named_set_id: u32,
    /// `X`: execute, for a directory or for a file that someone may execute at this point.
    searchable: bool,
    /// `u`, `g` or `o` after the operator: how far that class's bits are from the lowest.
    copied: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Operator {
    Add,
    Remove,
    Set,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "a mode is three or four octal digits, such as \"0644\", or symbolic, such as \"u=rwX,go=\""
)]
pub struct InvalidMode;

impl ModeSpec {
    pub fn exact(bits: u32) -> Self {
        let operator = Operator::Set;
        Self(vec![Clause {
            who: ALL,
            operator,
            bits,
            named_set_id: SET_ID,
            searchable: false,
            copied: None,
        }])
    }

    /// The mode that results from applying this one to `current`. Applying it again changes nothing: where a second
    /// chmod would differ from the first, as with `g+X,u+x`, this is where they end.
    pub fn apply(&self, current: u32, target: ModeTarget) -> u32 {
        (0..MOST_RUNS).fold(current & ALL, |mode, _| self.chmod(mode, target))
    }

    fn chmod(&self, mode: u32, target: ModeTarget) -> u32 {
        self.0
            .iter()
            .fold(mode, |mode, clause| clause.apply(mode, target))
    }

    /// False for a mode such as `u=g,g=o,o=u`, which swaps bits on every run.
    fn is_stable(&self) -> bool {
        let is_stable_from = |current, target| {
            let mode = self.apply(current, target);
            self.chmod(mode, target) == mode
        };
        self.0.iter().all(|clause| clause.copied.is_none())
            || (0..=0o777).all(|mode| {
                is_stable_from(mode, ModeTarget::File)
                    && is_stable_from(mode, ModeTarget::Directory)
            })
    }
}

impl Clause {
    fn apply(&self, mode: u32, target: ModeTarget) -> u32 {
        let is_directory = target == ModeTarget::Directory;
        let mut bits = self
            .copied
            .map_or(self.bits, |shift| (mode >> shift & 0o7) * 0o111);
        if self.searchable && (is_directory || mode & EXECUTE != 0) {
            bits |= EXECUTE;
        }
        let kept = if is_directory {
            SET_ID & !self.named_set_id
        } else {
            0
        };
        let affected = self.who & !kept;
        match self.operator {
            Operator::Add => mode | bits & affected,
            Operator::Remove => mode & !(bits & affected),
            Operator::Set => mode & !affected | bits & affected,
        }
    }
}

impl FromStr for ModeSpec {
    type Err = InvalidMode;

    fn from_str(text: &str) -> Result<Self, InvalidMode> {
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            let mode = u32::from_str_radix(text, 8)
                .ok()
                .filter(|mode| (3..=5).contains(&text.len()) && *mode <= ALL);
            return mode.map(Self::exact).ok_or(InvalidMode);
        }
        let mut clauses = Vec::new();
        for part in text.split(',') {
            parse_part(part, &mut clauses).ok_or(InvalidMode)?;
        }
        Some(Self(clauses))
            .filter(Self::is_stable)
            .ok_or(InvalidMode)
    }
}

/// One comma-separated part, such as `go-w+r`.
fn parse_part(part: &str, clauses: &mut Vec<Clause>) -> Option<()> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    let (classes, actions) = part.split_at(part.find(OPERATORS)?);
    let mut who = if classes.is_empty() { ALL } else { 0 };
    for class in classes.chars() {
        who |= match class {
            'u' => 0o4700,
            'g' => 0o2070,
            'o' => 0o1007,
            'a' => ALL,
            _ => return None,
        };
    }
    for (operator, letters) in actions
        .matches(OPERATORS)
        .zip(actions.split(OPERATORS).skip(1))
    {
        let operator = match operator {
            "+" => Operator::Add,
            "-" => Operator::Remove,
            _ => Operator::Set,
        };
        let (mut bits, mut searchable, mut copied) = (0, false, None);
        for letter in letters.chars() {
            match letter {
                'r' => bits |= 0o444,
                'w' => bits |= 0o222,
                'x' => bits |= EXECUTE,
                's' => bits |= SET_ID,
                't' => bits |= 0o1000,
                'X' => searchable = true,
                'u' if letters.len() == 1 => copied = Some(6),
                'g' if letters.len() == 1 => copied = Some(3),
                'o' if letters.len() == 1 => copied = Some(0),
                _ => return None,
            }
        }
        clauses.push(Clause {
            who,
            operator,
            bits,
            named_set_id: bits & SET_ID,
            searchable,
            copied,
        });
    }
    Some(())
}

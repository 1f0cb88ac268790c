//! The way to one value in a document.

use std::fmt;
use std::ops::Deref;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Segment {
    Key(String),
    /// Of a list, from 0.
    Index(usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyPath(pub Vec<Segment>);

impl Deref for KeyPath {
    type Target = [Segment];

    fn deref(&self) -> &[Segment] {
        &self.0
    }
}

/// Distinct paths print differently.
impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str(".");
        }
        let bare = |key: &str| {
            !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        };
        self.iter().enumerate().try_for_each(|(position, segment)| {
            let dot = if position == 0 { "" } else { "." };
            match segment {
                Segment::Key(key) if bare(key) => write!(f, "{dot}{key}"),
                Segment::Key(key) => write!(f, "{dot}{key:?}"),
                Segment::Index(index) => write!(f, "[{index}]"),
            }
        })
    }
}

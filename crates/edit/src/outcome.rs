//! What an edit would do to a file, and what it did.

use std::fmt;

use super::EditError;

/// What one edit did: nothing, or these changes.
pub type Edited = Result<Option<Vec<Hunk>>, EditError>;

/// What an edit would do to a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub changes: bool,
    /// Whether the file has no such line, block or key yet, in any version.
    pub is_new: bool,
    /// Why the file's reader may not see what the edit means. It quotes nothing of the file.
    pub warning: Option<String>,
}

/// Whole lines and those that replace them. Each start is the number of lines above.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    pub old_start: usize,
    pub old: String,
    pub new_start: usize,
    pub new: String,
}

/// As in a unified diff without context.
impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = |start: usize, text: &str| match text.lines().count() {
            0 => format!("{start},0"),
            1 => format!("{}", start + 1),
            count => format!("{},{count}", start + 1),
        };
        writeln!(
            f,
            "@@ -{} +{} @@",
            range(self.old_start, &self.old),
            range(self.new_start, &self.new)
        )?;
        self.old
            .lines()
            .try_for_each(|line| writeln!(f, "-{line}"))?;
        self.new.lines().try_for_each(|line| writeln!(f, "+{line}"))
    }
}

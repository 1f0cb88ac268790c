//! Checking names that become arguments of a command.

/// Whether a text has only ASCII letters, digits and this punctuation, and cannot be taken for a flag.
pub fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

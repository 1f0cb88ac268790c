//! Phrases that messages share.

use std::fmt::Display;

/// `a, b and 3 more`.
pub fn first_few(names: &[impl Display], most: usize) -> String {
    let named: Vec<_> = names.iter().take(most).map(ToString::to_string).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        others => format!("{} and {others} more", named.join(", ")),
    }
}

/// `1 host`, `2 hosts`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

//! Strings in YAML's quotes.

/// Whether the character can stand in a document only as an escape.
pub fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// The offset of the quote that closes the one that `text` starts with.
pub fn closing_quote(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().peekable();
    let (_, quote) = chars.next()?;
    while let Some((at, c)) = chars.next() {
        if c == '\\' && quote == '"' {
            chars.next();
        } else if c == quote
            && chars
                .next_if(|(_, next)| quote == '\'' && *next == quote)
                .is_none()
        {
            return Some(at);
        }
    }
    None
}

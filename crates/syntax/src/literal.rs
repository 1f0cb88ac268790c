//! Text as a string literal, for the programs that write states.

/// Whether a reader would not see the character for what it is.
pub fn is_hidden(letter: char) -> bool {
    // Rust escapes all that is not printable, and quotes.
    !"\t\"'\\".contains(letter) && letter.escape_debug().len() > 1
}

/// Triple quotes drop the common indentation and carriage returns, and editors drop spaces at the end of a line.
pub fn fits_block(text: &str) -> bool {
    let is_clean = |line: &str| line.trim_end() == line && !line.contains(is_hidden);
    let is_flush = |line: &str| line.starts_with(|first: char| !first.is_whitespace());
    text.ends_with('\n')
        && text.split('\n').all(is_clean)
        && text.lines().any(is_flush)
        && !text.contains("'''")
}

pub fn block(text: &str) -> String {
    let is_plain = !["\\", "${", "{{", "\"\"\""]
        .iter()
        .any(|special| text.contains(special));
    let quotes = if is_plain { "\"\"\"" } else { "'''" };
    format!("{quotes}\n{}    {quotes}", indented(text))
}

fn indented(text: &str) -> String {
    text.lines()
        .map(|line| {
            if line.is_empty() {
                "\n".into()
            } else {
                format!("    {line}\n")
            }
        })
        .collect()
}

pub fn quoted(text: &str) -> String {
    let spell = |(at, letter): (usize, char)| {
        let opens = text[at + letter.len_utf8()..].starts_with('{');
        match letter {
            '\n' | '\t' | '\r' | '"' | '\\' => letter.escape_default().to_string(),
            '$' if opens => r"\$".into(),
            // Two braces in double quotes would be taken for a slip into Jinja.
            '{' if opens => letter.escape_unicode().to_string(),
            _ if is_hidden(letter) => letter.escape_unicode().to_string(),
            _ => letter.to_string(),
        }
    };
    format!("\"{}\"", text.char_indices().map(spell).collect::<String>())
}

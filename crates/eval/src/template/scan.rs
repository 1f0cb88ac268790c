//! Just enough of Tera's syntax to see which variables a template reads, and where its tags are.

use std::ops::Range;

const KEYWORDS: [&str; 16] = [
    "and", "or", "not", "in", "is", "if", "else", "for", "true", "false", "True", "False", "none",
    "None", "null", "loop",
];

#[derive(Debug, Clone, Copy)]
pub struct Token<'t> {
    pub text: &'t str,
    pub start: usize,
}

#[derive(Debug)]
pub struct Tag<'t> {
    /// `{{ … }}`, as opposed to `{% … %}`.
    pub prints: bool,
    pub tokens: Vec<Token<'t>>,
}

/// A variable with the fields and literal keys that follow it, as in `vars.db["port"]`.
pub struct Read<'t> {
    pub root: &'t str,
    pub path: Vec<&'t str>,
    pub range: Range<usize>,
    /// It is followed by `is defined`, `| default` or the like.
    pub is_tested: bool,
}

impl<'t> Token<'t> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn is_word(&self) -> bool {
        self.text
            .starts_with(|c: char| c.is_alphabetic() || c == '_')
    }

    /// The content of a string that has no escapes.
    pub fn quoted(&self) -> Option<&'t str> {
        let quote = self
            .text
            .chars()
            .next()
            .filter(|c| matches!(c, '"' | '\'' | '`'))?;
        self.text
            .strip_prefix(quote)?
            .strip_suffix(quote)
            .filter(|text| !text.contains('\\'))
    }
}

impl Tag<'_> {
    pub fn keyword(&self) -> &str {
        match self.tokens.first() {
            Some(token) if !self.prints => token.text,
            _ => "",
        }
    }
}

impl Read<'_> {
    pub fn root_range(&self) -> Range<usize> {
        self.range.start..self.range.start + self.root.len()
    }
}

/// The tags outside comments and `raw` blocks.
pub fn tags(text: &str) -> Vec<Tag<'_>> {
    let mut tags = Vec::new();
    let mut at = 0;
    let mut is_raw = false;
    while let Some(offset) = text[at..].find('{') {
        at += offset + 1;
        let rest = &text[at..];
        if is_raw
            && !rest.strip_prefix('%').is_some_and(|it| {
                it.trim_start_matches('-')
                    .trim_start()
                    .starts_with("endraw")
            })
        {
            continue;
        }
        if rest.starts_with('#') {
            at = rest.find("#}").map_or(text.len(), |end| at + end + 2);
        } else if rest.starts_with(['{', '%']) {
            let prints = rest.starts_with('{');
            at += 1 + usize::from(rest[1..].starts_with('-'));
            let tag = Tag {
                prints,
                tokens: tokens(text, &mut at, if prints { "}}" } else { "%}" }),
            };
            is_raw = tag.keyword() == "raw";
            tags.push(tag);
        }
    }
    tags
}

fn tokens<'t>(text: &'t str, at: &mut usize, closer: &str) -> Vec<Token<'t>> {
    let mut tokens = Vec::new();
    loop {
        let rest = text[*at..].trim_start();
        let start = text.len() - rest.len();
        if let Some(after) = rest.strip_prefix('-').unwrap_or(rest).strip_prefix(closer) {
            *at = text.len() - after.len();
            return tokens;
        }
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let length = match rest.chars().next() {
            None => {
                *at = text.len();
                return tokens;
            }
            Some(quote @ ('"' | '\'' | '`')) => {
                let mut is_escaped = true;
                let is_end = |c: char| {
                    let ends = c == quote && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    ends
                };
                rest.find(is_end).map_or(rest.len(), |end| end + 1)
            }
            Some(first) if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            Some(_) if rest.starts_with("...") => 3,
            Some(_) if rest.starts_with("==") => 2,
            Some(other) => other.len_utf8(),
        };
        tokens.push(Token {
            text: &rest[..length],
            start,
        });
        *at = start + length;
    }
}

/// The names in `include` and `extends`.
pub fn included<'t>(tags: &[Tag<'t>]) -> impl Iterator<Item = (&'t str, Range<usize>)> {
    let naming = tags
        .iter()
        .filter(|tag| matches!(tag.keyword(), "include" | "extends"));
    naming.filter_map(|tag| {
        tag.tokens
            .get(1)
            .and_then(|name| Some((name.quoted()?, name.range())))
    })
}

/// The names that `set` and `for` bind.
pub fn bound<'t>(tags: &[Tag<'t>]) -> Vec<&'t str> {
    let binding = tags
        .iter()
        .filter(|tag| matches!(tag.keyword(), "set" | "set_global" | "for"));
    let heads = binding.flat_map(|tag| {
        tag.tokens
            .iter()
            .skip(1)
            .take_while(|it| !matches!(it.text, "=" | "in" | "|"))
    });
    heads.map(|token| token.text).collect()
}

/// What each `[… for x in …]` in a tag goes through.
pub fn comprehended(tag: &Tag) -> Vec<Range<usize>> {
    #[derive(Clone, Copy)]
    enum Clause {
        Other,
        Names,
        Over { start: usize },
    }
    let (mut found, mut brackets) = (Vec::new(), Vec::new());
    for (before, token) in tag.tokens.iter().zip(tag.tokens.iter().skip(1)) {
        match before.text {
            "(" | "[" | "{" => brackets.push(Clause::Other),
            ")" | "]" | "}" => _ = brackets.pop(),
            "." => continue,
            _ => {}
        }
        let Some(clause) = brackets.last_mut() else {
            continue;
        };
        *clause = match (*clause, token.text) {
            (Clause::Other, "for") => Clause::Names,
            (Clause::Names, "in") => Clause::Over {
                start: token.range().end,
            },
            (Clause::Over { start }, "if" | "]") => {
                found.push(start..before.range().end);
                Clause::Other
            }
            _ => continue,
        };
    }
    found
}

/// The first `elif` that has `most` others above it, in its own `if` and in those around that.
pub fn elif_past<'a, 't>(tags: &'a [Tag<'t>], most: usize) -> Option<&'a Token<'t>> {
    let (mut outer, mut above) = (Vec::new(), 0);
    for tag in tags {
        match tag.keyword() {
            "if" => outer.push(above),
            "elif" if above == most => return tag.tokens.first(),
            "elif" => above += 1,
            "endif" => above = outer.pop().unwrap_or(0),
            _ => {}
        }
    }
    None
}

/// The fields and literal keys at the start of `tokens`, and how many tokens they take.
pub fn path<'t>(tokens: &[Token<'t>]) -> (Vec<&'t str>, usize) {
    let (mut path, mut taken) = (Vec::new(), 0);
    loop {
        let optional = usize::from(tokens.get(taken).is_some_and(|token| token.text == "?"));
        let (step, length) = match tokens.get(taken + optional..).unwrap_or_default() {
            [Token { text: ".", .. }, field, ..] if field.is_word() => (Some(field.text), 2),
            [Token { text: "[", .. }, key, Token { text: "]", .. }, ..] => (key.quoted(), 3),
            _ => (None, 0),
        };
        let Some(step) = step else {
            return (path, taken);
        };
        path.push(step);
        taken += optional + length;
    }
}

pub fn reads<'t>(tag: &Tag<'t>) -> Vec<Read<'t>> {
    let tokens = &tag.tokens;
    let text = |index: usize| tokens.get(index).map_or("", |token| token.text);
    let mut reads = Vec::new();
    for (index, token) in tokens.iter().enumerate().skip(usize::from(!tag.prints)) {
        let before = |back: usize| index.checked_sub(back).map_or("", text);
        let names_something_else = matches!(before(1), "." | "|" | "is" | "for")
            || before(1) == "not" && before(2) == "is"
            || before(1) == "," && before(3) == "for"
            || matches!(text(index + 1), "(" | "=");
        if !token.is_word() || KEYWORDS.contains(&token.text) || names_something_else {
            continue;
        }
        let (path, taken) = path(&tokens[index + 1..]);
        let end = index + 1 + taken;
        let is_optional = tokens[index..(end + 1).min(tokens.len())]
            .iter()
            .any(|token| token.text == "?");
        let is_tested = is_optional
            || matches!(
                (text(end), text(end + 1), text(end + 2)),
                ("|", "default", _)
                    | ("is", "defined" | "undefined", _)
                    | ("is", "not", "defined" | "undefined")
            );
        reads.push(Read {
            root: token.text,
            path,
            range: token.start..tokens[end - 1].range().end,
            is_tested,
        });
    }
    reads
}

//! Nesting is accepted up to the limit and refused past it, on an ordinary thread's stack.

use kst_core::limits::NESTING;

use crate::syntax::outline;

/// Ways to nest: what comes first, what is repeated around the middle, and the middle.
const NESTS: [(&str, &str, &str, &str); 15] = [
    ("let x = ", "[", "1", "]"),
    ("let x = ", "(", "1", ")"),
    ("let x = ", "f(", "1", ")"),
    ("let x = ", "a[", "1", "]"),
    ("let x = ", "{ a = ", "1", " }"),
    ("let x = ", "\"${", "1", "}\""),
    ("let x = ", "!", "a", ""),
    ("let x = ", "", "1", " + 1"),
    ("let x = ", "", "a", ".b"),
    ("let x = ", "", "a", " at b"),
    ("let x = ", "if ", "a", " { 1 } else { 2 }"),
    ("let x = ", "if a { 1 } else ", "{ 2 }", ""),
    ("", "on a { ", "", "}"),
    ("type T = ", "List(", "Int", ")"),
    ("type T = ", "{ a: ", "Int", " }"),
];

fn nested(depth: usize) -> impl Iterator<Item = String> {
    NESTS.into_iter().map(move |(head, open, middle, close)| {
        [head, &open.repeat(depth), middle, &close.repeat(depth)].concat()
    })
}

#[test]
fn nesting_up_to_the_limit_is_accepted() {
    for text in nested(NESTING) {
        assert!(outline::parse(&text).1.is_empty(), "{text}");
    }
}

#[test]
fn nesting_past_the_limit_is_one_error() {
    for text in nested(NESTING + 1).chain(nested(20_000)) {
        let (_, errors) = outline::parse(&text);
        let messages: Vec<_> = errors.iter().map(|error| &error.message).collect();
        assert!(
            matches!(messages[..], [message] if message.contains("more than 128 deep")),
            "{messages:?} {}",
            &text[..60]
        );
    }
}

#[test]
fn brackets_and_operators_count_together() {
    let text = format!(
        "let x = {}1{}",
        "[".repeat(20),
        format!("{}]", " + 1".repeat(20)).repeat(20)
    );
    assert_eq!(outline::parse(&text).1.len(), 1);
}

#[test]
fn long_flat_things_are_not_nested() {
    let chain = format!("if a {{}}{}", " else if a {}".repeat(1000));
    let siblings = format!("let x = [{}]", "[(1)], ".repeat(1000));
    assert!(outline::parse(&format!("{chain}\n{siblings}")).1.is_empty());
}

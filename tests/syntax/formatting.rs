//! The canonical layout.

use kst_core::{SourceMap, decode};

use crate::syntax::outline;

#[track_caller]
pub fn formatted(text: &str) -> String {
    let source = SourceMap::default().add("site.kst", text.to_owned());
    kst_syntax::format(&source).unwrap_or_else(|errors| panic!("{text}\n{errors:#?}"))
}

#[track_caller]
fn becomes(text: &str, expected: &str) {
    assert_eq!(formatted(text), expected);
    assert_eq!(formatted(expected), expected, "the second time");
    assert_eq!(outline::of(text), outline::of(expected), "the meaning");
}

const CANONICAL: &str = include_str!("canonical.kst");

#[test]
fn a_canonical_file_is_left_alone() {
    becomes(CANONICAL, CANONICAL);
}

#[test]
fn a_file_as_other_editors_save_it_gives_the_same_output() {
    let saved = format!(
        "\u{feff}{}",
        CANONICAL
            .trim_end()
            .replace('\n', "\r\n")
            .replace("\n  ", "\n\t")
    );
    assert_eq!(formatted(&decode(saved.into_bytes()).unwrap()), CANONICAL);
}

#[test]
fn spacing_and_commas_are_fixed() {
    becomes("let   x=[ 1,-2 ,f( a,b ),]", "let x = [1, -2, f(a, b)]\n");
    becomes(
        "file\"/a\"{a=1,b={c=! d}}",
        "file \"/a\" { a = 1, b = { c = !d } }\n",
    );
    becomes("if a{}\nelse   if b\n{\n}", "if a {} else if b {}\n");
    becomes(
        "state s{}\ntype T=(A)|(B|C)?",
        "state s() {}\ntype T = A | (B | C)?\n",
    );
    becomes(
        "\n\n\nlet a = 1  \n\n\n\non b {\n\n  let c = 2\n\n}\n\n",
        "let a = 1\n\non b {\n  let c = 2\n}\n",
    );
    becomes(" \n", "");
}

#[test]
fn one_line_break_between_items_gives_each_a_line() {
    becomes("let x = [1,\n2, 3]", "let x = [\n  1,\n  2,\n  3,\n]\n");
    becomes(
        "x \"y\" { a = 1, long = 2,\n}",
        "x \"y\" {\n  a    = 1\n  long = 2\n}\n",
    );
    becomes(
        "let x = if a { 1 }\nelse { 2 }",
        "let x = if a {\n  1\n} else {\n  2\n}\n",
    );
    becomes("let x = (a\n&& b)", "let x = (a &&\n  b)\n");
}

#[test]
fn long_strings_move_with_their_attribute() {
    becomes(
        "x \"y\" { a = '''\none\n\n  two \n '''}",
        "x \"y\" {\n  a = '''\n    one\n\n      two \n  '''\n}\n",
    );
    becomes(
        "let x = \"\"\"\n      ${f(\n1)}\n\"\"\"",
        "let x = \"\"\"\n      ${f(\n1)}\n\"\"\"\n",
    );
}

#[test]
fn comments_stay_wherever_they_stand() {
    becomes(
        "x \"y\"   # a\n{ b = 1 }#c",
        "x \"y\" { # a\n  b = 1\n} #c\n",
    );
    becomes(
        "if a {\n}  # b\n# c\nelse {\n# d\n}",
        "if a {} # b\n# c\nelse {\n  # d\n}\n",
    );
    becomes(
        "let x = # a\n1 + # b\n# c\n2",
        "let x = # a\n  1 + # b\n  # c\n  2\n",
    );
    becomes(
        "let x = [1 # a\n, 2\n# b\n]",
        "let x = [\n  1, # a\n  2,\n  # b\n]\n",
    );
    becomes(
        "let x = \"${f( # a\n)}\" # b",
        "let x = \"${f( # a\n)}\" # b\n",
    );
}

#[test]
fn a_file_with_a_syntax_error_is_refused() {
    let source = SourceMap::default().add("site.kst", "let a  = 1\nlet b = 1.5".to_owned());
    assert_eq!(
        kst_syntax::format(&source).unwrap_err()[0].message,
        "there are no fractional numbers"
    );
}

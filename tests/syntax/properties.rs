//! What holds for any input, tried on seeded random ones.

use kst_core::{Palette, SourceMap, render};

use crate::syntax::formatting::formatted;
use crate::syntax::generator::Generator;
use crate::syntax::outline;

/// `KST_TEST_ROUNDS=200` tries that many times as many inputs.
fn generators() -> impl Iterator<Item = Generator> {
    let rounds = std::env::var("KST_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    (0..rounds).flat_map(|round| (0..=u8::MAX).map(move |seed| Generator::new(seed, round)))
}

fn comments(text: &str) -> Vec<&str> {
    outline::parse(text)
        .0
        .comments
        .iter()
        .map(|comment| &text[comment.range()])
        .collect()
}

#[track_caller]
fn formats_faithfully(text: &str) {
    let (tree, once) = (outline::of(text), formatted(text));
    assert_eq!(
        outline::of(&once),
        tree,
        "the meaning of\n{text}\nin\n{once}"
    );
    assert_eq!(
        comments(&once),
        comments(text),
        "the comments of\n{text}\nin\n{once}"
    );
    let twice = formatted(&once);
    assert!(twice == once, "from\n{text}\nonce\n{once}\ntwice\n{twice}");
}

/// Whatever the text is, its errors can be drawn; and without any it can be formatted.
fn survives(text: &str) {
    crate::syntax::grammar::assert_pest_agrees(text);
    let sources = SourceMap::default();
    let (file, errors) = kst_syntax::parse(&sources.add("site.kst", text.to_owned()));
    for error in &errors {
        assert!(
            error.help.is_some() && !error.labels.is_empty(),
            "{error:?}"
        );
        assert!(
            error
                .labels
                .iter()
                .all(|label| text.get(label.span.range()).is_some()),
            "{error:?} in\n{text}"
        );
    }
    match errors.first() {
        Some(error) => assert!(
            render(error, &sources, Palette::Plain).contains("site.kst:"),
            "{error:?} in\n{text}"
        ),
        None => {
            assert!(
                !outline::statements(&file.statements).contains("BROKEN"),
                "no error for\n{text}"
            );
            formats_faithfully(text);
        }
    }
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "{", "}", "[", "]", "(", ")", "\"", "'", "\"\"\"", "'''", "${", "\\", "\n", "\r", " ", ",", ".", ":", "=", "=>", "#",
    "|", "?", "-", "/*", "<<", "if ", " else ", " for ", " in ", "let ", "state ", "secret(", "1", "a", "é", "‸", "\0", "“",
];

#[test]
fn formatting_keeps_the_meaning_and_every_comment_and_settles_at_once() {
    generators().for_each(|mut generator| formats_faithfully(&generator.program()));
}

#[test]
fn line_endings_make_no_difference() {
    for text in generators().map(|mut generator| generator.program().replace('\r', "")) {
        assert_eq!(formatted(&text.replace('\n', "\r\n")), formatted(&text));
    }
}

#[test]
fn random_text_never_panics() {
    for mut generator in generators() {
        let bytes: Vec<_> = (0..generator.below(200))
            .map(|_| generator.below(256) as u8)
            .collect();
        survives(&String::from_utf8_lossy(&bytes));
        for _ in 0..4 {
            survives(
                &(0..generator.below(20))
                    .map(|_| generator.pick(PIECES))
                    .collect::<String>(),
            );
        }
    }
}

#[test]
fn damaged_programs_never_panic() {
    for mut generator in generators() {
        let program = if generator.below(4) == 0 {
            include_str!("canonical.kst").to_owned()
        } else {
            generator.program()
        };
        let mut text = program;
        for _ in 0..3 {
            let start = text.floor_char_boundary(generator.below(text.len() + 1));
            let end = text.floor_char_boundary(start + generator.below(4));
            text.replace_range(
                start..end,
                if generator.below(3) == 0 {
                    ""
                } else {
                    generator.pick(PIECES)
                },
            );
            survives(&text);
        }
    }
}

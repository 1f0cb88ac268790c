//! Many edits made together do what they would do one by one.

use kst_edit::{BlockEdit, Dialect, Document, Edit, Format, Placement};
use proptest::prelude::*;
use proptest::test_runner::Config;

use super::properties::{any_data, seeded};
use super::setting;
use super::text::{line, no_line, only, pattern};

/// The file after the edits, and which of them changed it; none for one that failed.
fn together(edits: &[Edit], file: &str) -> (String, Vec<Option<bool>>) {
    let revision = Document::decode(file.as_bytes())
        .unwrap()
        .revise(&edits.iter().collect::<Vec<_>>());
    let changed = revision
        .results
        .into_iter()
        .map(|result| Some(result.ok()?.is_some()))
        .collect();
    (
        String::from_utf8(revision.document.encode().unwrap()).unwrap(),
        changed,
    )
}

/// Each edit reads the file afresh, so none is helped by an index or shares a parse.
fn singly(edits: &[Edit], file: &str) -> (String, Vec<Option<bool>>) {
    let (mut file, mut changed) = (file.as_bytes().to_vec(), Vec::new());
    for edit in edits {
        let new = edit.apply(&file).ok();
        changed.push(new.as_ref().map(Option::is_some));
        file = new.flatten().unwrap_or(file);
    }
    (String::from_utf8(file).unwrap(), changed)
}

const LINE: &str = "#?(key|KEY|\u{212a}ey|other)[0-9]{1,2} ?= ?[ab]";

fn any_line_edit() -> impl Strategy<Value = Edit> {
    let fitting = || {
        (0..7, 0..30).prop_map(|(form, n)| match form {
            0 => String::new(),
            1 => format!(r"^#?\s*key{n}\b"),
            2 => format!("(?i)^key{n} ?="),
            3 => format!("(other|KEY){n}="),
            4 => format!("^key{n}=|^other{n}"),
            5 => format!("^(other)?[a-z]*(y{n})+=a$"),
            _ => "^key1".to_owned(),
        })
    };
    (0..6, LINE, [fitting(), fitting(), fitting()], 0..4usize).prop_map(
        |(form, text, [replaces, after, above], n)| {
            let placement = Placement {
                after: pattern(&after),
                above: pattern(&above),
            };
            let body = format!("{text}\n").repeat(n);
            match form {
                0 => no_line(&text, &replaces),
                1 if !replaces.is_empty() => only(&text, &replaces, &after, &above),
                2 => Edit::Block(
                    BlockEdit::new(
                        &n.to_string(),
                        "#",
                        (text.len() % 4 > 0).then_some(&body),
                        placement,
                    )
                    .unwrap(),
                ),
                _ => line(&text, &replaces, &after, &above),
            }
        },
    )
}

/// Keys of which none is inside another.
fn any_settings() -> impl Strategy<Value = Vec<(String, String)>> {
    let value = prop::option::weighted(0.7, any_data())
        .prop_map(|value| value.map(|it| it.to_string()).unwrap_or_default());
    prop::collection::btree_map(r"[a-f]|[g-i]\.[a-e]|[jk]\.[ab]\.[a-c]", value, 20..30)
        .prop_map(Vec::from_iter)
        .prop_shuffle()
}

proptest! {
    #![proptest_config(Config { cases: 12, ..seeded() })]

    #[test]
    fn lines_and_blocks(
        file in prop::collection::vec((LINE, "\r?\n"), 40..80),
        edits in prop::collection::vec(any_line_edit(), 60),
    ) {
        let file: String = file.into_iter().flat_map(|(text, ending)| [text, ending]).collect();
        prop_assert_eq!(together(&edits, file.trim_end()), singly(&edits, file.trim_end()));
    }

    #[test]
    fn settings(first in any_settings(), second in any_settings()) {
        for format in [Format::Json, Format::Yaml, Format::Toml, Format::Ini(Dialect::Python)] {
            let mut file = String::new();
            for rows in [&first, &second] {
                let edits: Vec<_> = rows.iter().map(|(key, value)| setting(format, key, value)).collect();
                let ((batch, changed), (expected, expected_changes)) = (together(&edits, &file), singly(&edits, &file));
                prop_assert_eq!(changed, expected_changes, "{}\n{}", format, file);
                // New keys may come in another order, so the two files are compared key by key.
                let [found, wanted] = [&batch, &expected].map(|text| Document::decode(text.as_bytes()).unwrap());
                for (key, _) in first.iter().chain(&second) {
                    let edit = setting(format, key, "");
                    prop_assert_eq!(found.occurrences(&edit), wanted.occurrences(&edit), "{}\n{}", key, batch);
                }
                file = batch;
            }
        }
    }
}

//! What holds for any file.

use std::cell::Cell;

use kst_edit::{Dialect, Format};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use super::text::{block, line, no_line};
use super::{edited, edited_text, setting};

pub fn any_data() -> impl Strategy<Value = Json> {
    let text = prop_oneof![
        "[a-z]{0,3}",
        r#"[ -#'*,:?\[\]{}|>0-9é\n\t\\-]{0,5}"#,
        "no|null|1e3|~|0o7",
        "\\PC{0,3}"
    ];
    let leaf = prop_oneof![
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        text.prop_map(Json::from)
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let map = prop::collection::btree_map("[abé]|k y", inner.clone(), 0..3)
            .prop_map(|map| json!(map));
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Json::from), map]
    })
}

pub fn seeded() -> Config {
    Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn any_lines() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop_oneof![1..=255u8, Just(b'\n'), Just(b'\r')], 0..40)
}

/// Pieces of all the formats, in any order.
const JUMBLE: &str =
    r#"(a|b|é|: |:|\n|\n  |\r\n|- |, | = |\{|\}|\[|\]|"|'| #|\||&x |\*x|\? |\\){0,14}"#;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn adding_and_removing_restores_every_byte(mut file in any_lines()) {
        file.insert(0, b'a');
        file.push(b'\n');
        prop_assert_eq!(&edited(&no_line("the line", ""), &edited(&line("the line", "", "", ""), &file)), &file);
        prop_assert_eq!(&edited(&block(None), &edited(&block(Some("1\n2")), &file)), &file);
    }

    /// The first key is written, replaced and removed beside a second, which must keep its value.
    #[test]
    fn any_value_can_follow_any_other(values in [any_data(), any_data(), any_data()]) {
        let [first, neighbour, second] = values.map(|value| value.to_string());
        for format in [Format::Json, Format::Yaml, Format::Toml] {
            let mut file = String::new();
            for (key, value) in [("t.a", first.as_str()), ("t.b", &neighbour), ("t.a", &second), ("t.a", "")] {
                file = edited_text(&setting(format, key, value), &file);
            }
            prop_assert_eq!(setting(format, "t", &format!("{{\"b\": {neighbour}}}")).apply(file.as_bytes()), Ok(None));
            if format == Format::Json {
                let expected = json!({"t": {"b": neighbour.parse::<Json>().unwrap()}});
                prop_assert_eq!(file.parse::<Json>().unwrap(), expected);
            }
        }
    }
}

#[test]
fn any_text_is_edited_once_or_refused() {
    // Most jumbles are no JSON or TOML, but refusing them all must not pass.
    for (format, fewest_edited) in [
        (Format::Json, 30),
        (Format::Yaml, 60),
        (Format::Toml, 40),
        (Format::Ini(Dialect::Generic), 400),
        (Format::Ini(Dialect::Python), 400),
    ] {
        let edits = [
            setting(format, "a", "1"),
            setting(format, "a.b", "1"),
            setting(format, "a", ""),
        ];
        let count = Cell::new(0);
        proptest!(seeded(), |(file in JUMBLE)| {
            for edit in &edits {
                if edit.apply(file.as_bytes()).is_ok() && edited_text(edit, &file) != file {
                    count.set(count.get() + 1);
                }
            }
        });
        assert!(
            count.get() >= fewest_edited,
            "{format:?}: only {} edits succeeded",
            count.get()
        );
    }
}

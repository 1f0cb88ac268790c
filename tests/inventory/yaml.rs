//! YAML as people write it, in each dialect.

use kst_core::value::Value;
use kst_data::json::to_serde;
use kst_data::{Dialect, from_yaml, from_yaml_documents};
use kst_testkit::assert_has;
use serde_json::json;

use crate::inventory::site::{Site, number};

#[test]
fn each_dialect_reads_plain_scalars_as_its_users_expect() {
    // As written, then in the language, in a data file and in a manifest.
    for (written, expected) in [
        ("0644", json!(["0644", "0644", 420])),
        ("0o17", json!([15, "0o17", 15])),
        ("0x1F", json!([31, 31, 31])),
        ("1_000", json!(["1_000", 1000, 1000])),
        ("-0", json!([0, 0, 0])),
        ("yes", json!(["yes", true, true])),
        ("Off", json!(["Off", false, false])),
        ("y", json!(["y", "y", true])),
        ("'no'", json!(["no", "no", "no"])),
        ("22:22", json!(["22:22", "22:22", "22:22"])),
        (
            "12e3",
            json!([number("12.0e+3"), "12e3", number("12.0e+3")]),
        ),
        (
            "2024-01-31",
            json!(["2024-01-31", "2024-01-31", "2024-01-31"]),
        ),
        ("1.2.3", json!(["1.2.3", "1.2.3", "1.2.3"])),
        ("!!str 12", json!(["12", "12", "12"])),
        ("!!int '12'", json!([12, 12, 12])),
        ("~", json!([null, null, null])),
    ] {
        let text = format!("x: {written}");
        let manifest = from_yaml_documents(&text, Dialect::Kubernetes)
            .unwrap()
            .remove(0);
        let read = [
            from_yaml(&text).unwrap(),
            Site::data(&text).try_vars("h").unwrap(),
            manifest,
        ];
        assert_eq!(
            json!(read.map(|value| to_serde(&value).unwrap()["x"].clone())),
            expected,
            "{written}"
        );
    }
}

#[test]
fn numbers_and_keys_keep_their_spelling() {
    let site = Site::data("v: 1.10\nbig: 123456789012345678901\nkeys: {on: 1, 1.10: 2, 010: 3}");
    assert_eq!(site.var("h", "v"), Value::Decimal("1.10".into()));
    assert_eq!(
        site.var("h", "big"),
        Value::Decimal("123456789012345678901".into())
    );
    assert_eq!(
        site.vars("h")["keys"],
        json!({"on": 1, "1.10": 2, "010": 3})
    );
}

#[test]
fn a_word_for_a_bool_is_never_taken_silently() {
    let site = Site::data("a: yes\ncountry: NO\ncodes: [se, no]\nflags: [yes, no]");
    assert_has(&site.warnings("h"), &["read as a bool", "all.yml:1:4"]);
    assert_has(&site.unusable("h", "country"), &["ambiguous", "quotes"]);
    assert_has(&site.unusable("h", "codes"), &["ambiguous", "all.yml:3:13"]);
    assert_eq!(site.var("h", "flags"), [true, false].into_iter().collect());
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_merges_beat_later() {
    let value = from_yaml(
        "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 0\n  <<: [*a, *b]\n  '<<': text",
    )
    .unwrap();
    assert_eq!(
        to_serde(&value).unwrap()["c"],
        json!({"x": 0, "y": 1, "z": 2, "<<": "text"})
    );
}

#[test]
fn lines_inside_brackets_and_quotes_need_no_indentation() {
    let text = "a: [\n  \"é\"\n]\nb:\n  c: {\nd: 1,\n}\n  e: 'it''s\nlong\n\nindeed'\n";
    let expected = json!({"a": ["é"], "b": {"c": {"d": 1}, "e": "it's long\nindeed"}});
    assert_eq!(to_serde(&from_yaml(text).unwrap()).unwrap(), expected);
    assert_has(
        &Site::data(&format!("{text}f: '{{{{ x }}}}'")).unusable("h", "f"),
        &["all.yml:12:4"],
    );
    assert_eq!(
        from_yaml(&format!("{text}f: g: h")).unwrap_err().line,
        Some(12)
    );
    assert_eq!(
        from_yaml("a: [1,\nb: 2\nc: 3\nd: 4").unwrap_err().line,
        Some(2)
    );
}

#[test]
fn empty_documents_are_passed_over() {
    let documents = from_yaml_documents(
        "\u{feff}---\n# none\n---\na: 1\n---\nb: 2\n---\n",
        Dialect::Kubernetes,
    );
    assert_eq!(documents.unwrap().len(), 2);
    assert_eq!(from_yaml("# nothing\n"), Ok(Value::Null));
}

#[test]
fn mistakes_name_their_cause_and_place() {
    let cases: &[(&str, &[&str])] = &[
        (
            "é: ü\na: 1\nä: 2\na: 3",
            &["duplicate key", "first set here", "all.yml:4:1"],
        ),
        ("a:\n\tb: 1", &["tabs"]),
        ("a: {{ x }}", &["`{{`", "quotes"]),
        ("a: b: c", &["all.yml:1:5", "quote"]),
        ("a: *.example.com", &["starts with `*`"]),
        ("a: &a [*a]", &["never end"]),
        ("a: 1\n---\nb: 2", &["second YAML document", "all.yml:3:1"]),
        ("a: \"C:\\path\"", &["backslash"]),
        ("a:\n\u{a0}\u{a0}b: 1", &["no-break spaces", "all.yml:2:"]),
        ("a:\u{a0}1\nb: 2", &["no-break spaces"]),
        ("```yaml\na: 1\n```", &["Markdown fence"]),
        ("<<: 1", &["merges only"]),
        ("a: !!int x", &["does not fit its tag"]),
        ("a: 1\0b: 2", &["NUL"]),
    ];
    for (text, parts) in cases {
        assert_has(&Site::data(text).try_vars("h").unwrap_err(), parts);
    }
    assert_has(&Site::data("a: !Ref b").unusable("h", "a"), &["tag"]);
}

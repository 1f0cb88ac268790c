//! Values to text and back.

use kst_core::SourceMap;
use kst_core::value::{Map, Value};
use kst_data::json::{from_serde, to_serde};
use kst_data::{
    Dialect, Reader, from_json, from_yaml, from_yaml_documents, to_ini, to_json, to_toml, to_yaml,
};
use kst_edit::{Datum, Edit, Format, KeyPath, Segment, SettingEdit};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn json_keeps_order_decimals_and_escapes() {
    let text = r#"{"b":1.10,"a":[-1,true,null,"\"é\n"],"":{}}"#;
    assert_eq!(to_json(&from_json(text).unwrap()).unwrap(), text);
    assert_eq!(
        from_json("\u{feff}\t\"\\ud83d\\ude00\"\r\n"),
        Ok("😀".into())
    );
    assert_eq!(
        to_json(&from_yaml("[.5, +1., 1e3]").unwrap()).unwrap(),
        "[0.5,1.0,1.0e+3]"
    );
}

#[test]
fn errors_give_a_line_and_never_a_value() {
    let errors = [
        from_json("{\n\"a\": canary}"),
        from_json("{\"canary\": 1,\n\"canary\": 2}"),
        from_yaml("canary: 1\ncanary: 2"),
        from_yaml("a: 1\nb: !canary x"),
        from_yaml("a: 1\nb: *canary"),
    ];
    for error in errors.map(|result| result.unwrap_err().to_string()) {
        assert!(
            error.starts_with("line 2: ") && !error.contains("canary"),
            "{error}"
        );
    }
}

#[test]
fn yaml_is_written_in_block_style_and_quotes_what_could_be_misread() {
    let value = json!({"name": "web", "on": "no", "mode": "0644", "list": [{"a": 1, "b": []}, ["x"]], "text": "a\n\n b\n"});
    let expected = "name: web\n\"on\": \"no\"\nmode: \"0644\"\nlist:\n  - a: 1\n    b: []\n  - - x\ntext: |\n  a\n\n   b\n";
    assert_eq!(
        to_yaml(&from_serde(&value).into_secret()).unwrap(),
        expected
    );
}

#[test]
fn toml_and_ini_put_plain_keys_before_sections() {
    let value = from_yaml("s: {a: [1, 2], none: ~}\nv: 1.10").unwrap();
    assert_eq!(to_toml(&value).unwrap(), "v = 1.10\n\n[s]\na = [1, 2]\n");
    assert_eq!(to_ini(&value).unwrap(), "v=1.10\n\n[s]\na=1\na=2\n");
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    for wrong in [
        json!({"a": "x\n[evil]"}),
        json!({"a=b": 1}),
        json!({"a]": {}}),
        json!({"a": {"b": {}}}),
        json!([]),
    ] {
        assert!(to_ini(&from_serde(&wrong)).is_err(), "{wrong}");
    }
    assert!(to_toml(&from_serde(&json!({"a": [null]}))).is_err());
    assert!(to_json(&from_yaml(".inf").unwrap()).is_err());
}

#[test]
fn a_number_of_a_data_file_can_be_a_setting() {
    for (format, number, expected) in [
        (Format::Json, ".5", "{\n  \"a\": 0.5\n}\n"),
        (Format::Yaml, "+1.", "a: 1.0\n"),
        (
            Format::Yaml,
            "123456789012345678901",
            "a: 123456789012345678901\n",
        ),
        (Format::Toml, "-.5", "a = -0.5\n"),
        (Format::Ini(kst_edit::Dialect::Generic), ".5", "a = .5\n"),
    ] {
        let (key, value) = (
            KeyPath(vec![Segment::Key("a".into())]),
            Datum::of(&from_yaml(number).unwrap()),
        );
        let edit = Edit::Setting(SettingEdit { format, key, value });
        assert_eq!(edit.apply(b""), Ok(Some(expected.into())), "{number}");
        assert_eq!(edit.apply(expected.as_bytes()), Ok(None), "{number}");
    }
    let infinite = Datum::of(&from_yaml("{a: [.inf]}").unwrap()).unwrap();
    for format in [Format::Json, Format::Yaml, Format::Toml] {
        assert!(
            format
                .check_value(&infinite)
                .unwrap_err()
                .contains("infinity"),
            "{format}"
        );
    }
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        r#"[-a:# \n\t'"\\|>\[{,&*!%@?.=<~0\u{85}\u{a0}\u{2028}\u{feff}é]{0,6}"#,
        r"a[-a:# \n.]{0,8}",
        "yes|No|ON|y|null|0644|1_0|1e3|1:30|.inf|0x1|<<|---|k{1100}",
        any::<String>(),
    ]
}

fn map(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    let entry = (text().prop_map(Into::into), values);
    prop::collection::vec(entry, 0..4).prop_map(|entries| Map::from_iter(entries).into())
}

fn document() -> impl Strategy<Value = Value> {
    let scalar =
        prop_oneof![4 => text().prop_map(Value::from), 1 => any::<i64>().prop_map(Value::Int)];
    map(scalar.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from_iter),
            map(inner)
        ]
    }))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back_the_same(value in document()) {
        let yaml = to_yaml(&value).unwrap();
        prop_assert_eq!(from_yaml(&yaml), Ok(value.clone()), "{}", yaml);
        prop_assert_eq!(from_yaml_documents(&yaml, Dialect::Kubernetes), Ok(vec![value.clone()]));
        prop_assert_eq!(from_json(&to_json(&value).unwrap()), Ok(value.clone()));
        prop_assert_eq!(&from_serde(&to_serde(&value).unwrap()), &value);
        let source = SourceMap::default().add("", to_toml(&value).unwrap());
        prop_assert_eq!(Reader::new(&source, Dialect::Standard).toml().map(|node| node.value), Ok(value));
    }

    #[test]
    fn any_text_gives_a_value_or_a_line(text in r#"([-:?,\[\]{}'"|>#%! \n\t\\é1a]|&a |\*a|<<: |---){0,24}"#) {
        for error in [from_yaml(&text), from_json(&text)].into_iter().filter_map(Result::err) {
            prop_assert!(error.line.is_some_and(|line| line <= text.split('\n').count()));
        }
    }
}

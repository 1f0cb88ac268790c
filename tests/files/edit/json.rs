//! Settings in JSON files.

use kst_edit::Format::Json;

use super::{assert_refused, assert_settings, setting};

#[test]
fn only_the_key_changes() {
    assert_settings(
        Json,
        &[
            (
                "{ \"a\" : 1.50, \"é\":\"\\u0041\" }\n",
                "é",
                "\"B\"",
                "{ \"a\" : 1.50, \"é\":\"B\" }\n",
            ),
            (
                "{\"a\":{\"y\":1.0,\"x\":\"\\u0041\"}}",
                "a",
                r#"{"x":"A","y":1.00}"#,
                "{\"a\":{\"y\":1.0,\"x\":\"\\u0041\"}}",
            ),
            ("{\"a\":1}", "b", "true", "{\"a\":1,\"b\":true}"),
            (
                "{\n\t\"a\": 1 // one\n}",
                "b.c",
                "[1]",
                "{\n\t\"a\": 1, // one\n\t\"b\": {\n\t\t\"c\": [\n\t\t\t1\n\t\t]\n\t}\n}",
            ),
            (
                "{\n  \"a\": 1,\n}\n",
                "b",
                "2",
                "{\n  \"a\": 1,\n  \"b\": 2,\n}\n",
            ),
            (
                "{\n  \"a\": [1, 2]\n}\n",
                "a",
                "[3]",
                "{\n  \"a\": [3]\n}\n",
            ),
            (
                "{\"a\": [{\"b\": 1}]}",
                "a.0.b",
                "2",
                "{\"a\": [{\"b\": 2}]}",
            ),
            ("{\"a\": null}", "a.b", "2", "{\"a\": {\"b\": 2}}"),
            ("{}\n", "a", "1", "{\n  \"a\": 1\n}\n"),
            ("", "a", "1", "{\n  \"a\": 1\n}\n"),
        ],
    );
}

#[test]
fn a_removed_key_takes_its_comma() {
    assert_settings(
        Json,
        &[
            (
                "{\n  \"a\": 1, // one\n  \"b\": 2\n}\n",
                "b",
                "",
                "{\n  \"a\": 1 // one\n}\n",
            ),
            (
                "{\n  \"a\": 1,\n  // two\n  \"b\": 2\n}\n",
                "a",
                "",
                "{\n  // two\n  \"b\": 2\n}\n",
            ),
            ("{ \"a\": 1, \"b\": 2 }", "a", "", "{ \"b\": 2 }"),
            ("{ \"a\": 1, \"b\": 2 }", "b", "", "{ \"a\": 1 }"),
            ("{\n  \"a\": 1\n}\n", "a", "", "{}\n"),
            ("{\"a\": 1}", "a.b", "", "{\"a\": 1}"),
        ],
    );
}

#[test]
fn what_cannot_be_edited_is_refused() {
    let edit = setting(Json, "a.b", "1");
    assert_refused(
        &edit,
        "{\n\"a\": }",
        "not valid JSON: line 2: expected a value",
    );
    for value in [
        "'x'",
        "0x1",
        "+1",
        ".5",
        "01",
        "NaN",
        "{x: 1}",
        "[1 2]",
        "[,]",
        "\"\\x41\"",
        "\"\t\"",
        "1} {",
    ] {
        assert_refused(
            &edit,
            &format!("{{\n\"x\": {value}}}"),
            "not valid JSON: line 2",
        );
    }
    let error = edit.apply(br#"{"x": "\ud8ab"}"#).unwrap_err().to_string();
    assert!(!error.to_lowercase().contains("d8ab"), "{error}");
    assert_refused(
        &edit,
        &("[".repeat(200) + &"]".repeat(200)),
        "nested more than 128 deep",
    );
    assert_refused(&edit, "{\"x\": 1, \"x\": 2}", "given twice");
    assert_refused(
        &edit,
        "{\"a\": 5}",
        "`a` is a single value there, not a map",
    );
    assert_refused(&edit, &"[".repeat(100_000), "nested more than 128 deep");
    assert_refused(
        &setting(Json, "a.1", "1"),
        "{\"a\": [0]}",
        "not a list with an item at that index",
    );
}

//! Settings in YAML files.

use kst_edit::Format::Yaml;

use super::{assert_refused, assert_settings, setting};

#[test]
fn a_value_is_replaced_where_it_stands() {
    assert_settings(
        Yaml,
        &[
            (
                "# é日\né: ü  # why\nb: 2\n",
                "é",
                "5",
                "# é日\né: 5  # why\nb: 2\n",
            ),
            (
                "a: 'it''s' # c\nb: \"x\\\"\" # d\n",
                "a",
                "\"y\"",
                "a: 'y' # c\nb: \"x\\\"\" # d\n",
            ),
            ("a: \"x\\\"\" # d\n", "a", "\"y\"", "a: \"y\" # d\n"),
            ("a: # c\nb: 1\n", "a", "1", "a: 1 # c\nb: 1\n"),
            (
                "a: |\n  é\n  y\n\n# c\nb: 1\n",
                "a",
                "1",
                "a: 1\n\n# c\nb: 1\n",
            ),
            (
                "x: |\n  é日\n  y\nb: 1\n",
                "b",
                "2",
                "x: |\n  é日\n  y\nb: 2\n",
            ),
            ("a: one\n  two\nb: 1\n", "a", "1", "a: 1\nb: 1\n"),
            (
                "a: # c\n- 1\n- 2\nb: 1\n",
                "a",
                "[3]",
                "a: # c\n- 3\nb: 1\n",
            ),
            ("a:\n  x: 1\nb: 1", "a", "2", "a: 2\nb: 1"),
            (
                "a: 1 # c\n",
                "a",
                r#"[{"x":1,"y":[2]}]"#,
                "a: # c\n  - x: 1\n    \"y\":\n      - 2\n",
            ),
            ("a: [1, 2]\n", "a", r#"["x,y", "z"]"#, "a: [\"x,y\", z]\n"),
            (
                "a:\n- k: 1\n- k: 2 # c\n",
                "a.1.k",
                "3",
                "a:\n- k: 1\n- k: 3 # c\n",
            ),
            (
                "a:\n  - 1\n  -\n  - 3\n",
                "a.1",
                "2",
                "a:\n  - 1\n  - 2\n  - 3\n",
            ),
            ("a: !!str 5\n", "a", "5", "a: 5\n"),
            (
                "a:\n  # one\n  p: 1\n  q: 2\n",
                "a",
                r#"{"p":1,"r":3}"#,
                "a:\n  # one\n  p: 1\n  r: 3\n",
            ),
        ],
    );
}

#[test]
fn values_are_compared_by_meaning_and_spelt_for_every_reader() {
    assert_settings(
        Yaml,
        &[
            (
                "a: {q: 'x', p: True}\n",
                "a",
                r#"{"p":true,"q":"x"}"#,
                "a: {q: 'x', p: True}\n",
            ),
            ("a: no\n", "a", "\"no\"", "a: \"no\"\n"),
            ("a: yes\n", "a", "true", "a: true\n"),
            ("a: 1.10\n", "a", "\"1.10\"", "a: \"1.10\"\n"),
            ("a: 0644\n", "a", "\"0644\"", "a: \"0644\"\n"),
            ("a: x\n", "a", "\"l1\\nl2: #\"", "a: \"l1\\nl2: #\"\n"),
            ("a: x\n", "a", "\"https://h:1/p\"", "a: https://h:1/p\n"),
            ("b: &b 1\na: *b\n", "a", "1", "b: &b 1\na: *b\n"),
        ],
    );
}

#[test]
fn a_new_key_follows_the_last_of_its_map() {
    assert_settings(
        Yaml,
        &[
            (
                "a:\n    b: 1 # c\n\n# d\ne: 1\n",
                "a.f.g",
                "2",
                "a:\n    b: 1 # c\n    f:\n        g: 2\n\n# d\ne: 1\n",
            ),
            ("---\na: 1\n...\n", "b", "2", "---\na: 1\nb: 2\n...\n"),
            ("# only\n", "a.b", "2", "# only\na:\n  b: 2\n"),
            ("---\n", "a", "2", "---\na: 2\n"),
            ("a: {}\n", "a.b", "2", "a:\n  b: 2\n"),
            ("{}\n", "a", "2", "a: 2\n"),
            ("a:\nc: 1\n", "a.b", "2", "a:\n  b: 2\nc: 1\n"),
            ("a: { b: 1 }\n", "a.c", "2", "a: { b: 1, c: 2 }\n"),
            ("a: [1,\n  2] # c\n", "b", "2", "a: [1,\n  2] # c\nb: 2\n"),
            ("l:\n- a: 1\n", "l.0.b", "2", "l:\n- a: 1\n  b: 2\n"),
            ("a: |\n  x\n", "b", "2", "a: |\n  x\nb: 2\n"),
            ("a: |+\n  x\n\n", "b", "2", "a: |+\n  x\n\nb: 2\n"),
            ("a: 1", "b", "2", "a: 1\nb: 2\n"),
            (
                "d: &d\n  p: 1\na:\n  <<: *d\n",
                "a.p",
                "2",
                "d: &d\n  p: 1\na:\n  <<: *d\n  p: 2\n",
            ),
        ],
    );
}

#[test]
fn a_removed_key_leaves_the_comments_around_it() {
    assert_settings(
        Yaml,
        &[
            ("# 1\na:\n  - x\n# 2\nb: 1\n", "a", "", "# 1\n# 2\nb: 1\n"),
            (
                "a: # 1\n  # 2\n  b: 1\nc: 1\n",
                "a.b",
                "",
                "a: {} # 1\n  # 2\nc: 1\n",
            ),
            ("l:\n- a: 1\n  b: 2\n", "l.0.a", "", "l:\n- b: 2\n"),
            ("l:\n- a: 1\n", "l.0.a", "", "l:\n- {}\n"),
            ("a: {b: 1, c: 2}\n", "a.c", "", "a: {b: 1}\n"),
            ("# 1\na: 1\n", "a", "", "# 1\n"),
        ],
    );
}

#[test]
fn what_cannot_be_edited_is_refused() {
    let edit = setting(Yaml, "a.b", "2");
    assert_refused(
        &edit,
        "a: &x\n  b: 1\nc: *x\n",
        "without changing something else",
    );
    assert_refused(
        &edit,
        "d: &d\n  a: {b: 1, k: 1}\n<<: *d\n",
        "without changing something else",
    );
    assert_refused(&edit, "a: {}\n---\nb: 1\n", "several YAML documents");
    assert_refused(&edit, "a: 1\na: 2\n", "line 2: this key is given twice");
    assert_refused(&edit, "a: [\n", "not valid YAML");
    let levels = (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9)));
    assert_refused(
        &edit,
        &format!("l0: &l0 x\n{}", levels.collect::<String>()),
        "aliases expand",
    );
}

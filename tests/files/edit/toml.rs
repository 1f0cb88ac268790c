//! Settings in TOML files.

use kst_edit::Format::Toml;

use super::{assert_refused, assert_settings, edited_text, setting};

#[test]
fn only_the_key_changes() {
    assert_settings(
        Toml,
        &[
            (
                "[t] # 1\n  a   = 'x' # 2\n",
                "t.a",
                "true",
                "[t] # 1\n  a   = true # 2\n",
            ),
            ("a = 0x10\nb = 'x'\n", "a", "16", "a = 0x10\nb = 'x'\n"),
            (
                "a.x = 1\nb = 2\na.y = 3",
                "a.y",
                "4",
                "a.x = 1\nb = 2\na.y = 4",
            ),
            (
                "[t]\n  a = 1\n\n# u\n[u]\n",
                "t.b",
                "\"x\\ny\"",
                "[t]\n  a = 1\n  b = \"x\\ny\"\n\n# u\n[u]\n",
            ),
            (
                "# top\n[t]\na = 1\n",
                "v",
                "2",
                "v = 2\n# top\n[t]\na = 1\n",
            ),
            (
                "a = 1\n",
                "p.q r.s",
                "[1]",
                "a = 1\n\n[p.\"q r\"]\ns = [1]\n",
            ),
            ("# only\n", "a", "1", "# only\na = 1\n"),
            ("t = { a = 1 }\n", "t.b", "2", "t = { a = 1, b = 2 }\n"),
            (
                "  t.a = 1\nz = 1\n",
                "t.b",
                "2",
                "  t.a = 1\n  t.b = 2\nz = 1\n",
            ),
            (
                "[[l]]\na = 1\n[[l]]\na = 2\n",
                "l.1.a",
                "3",
                "[[l]]\na = 1\n[[l]]\na = 3\n",
            ),
            (
                "[t]\n# a\na = 1\nb = 2\n",
                "t",
                r#"{"a":5}"#,
                "[t]\n# a\na = 5\n",
            ),
            ("x = 1\n[t]\na = 1\n", "t", "5", "x = 1\nt = 5\n"),
            ("a = 1", "b", "2", "a = 1\nb = 2\n"),
        ],
    );
    assert_eq!(
        edited_text(&setting(Toml, "t.c", "3"), "[t]\r\na = 1\nb = 2\r\n"),
        "[t]\r\na = 1\nb = 2\r\nc = 3\r\n"
    );
}

#[test]
fn a_removed_key_leaves_the_comments_around_it() {
    assert_settings(
        Toml,
        &[
            (
                "# 1\na = [\n  1,\n]\n# 2\nb = 1\n",
                "a",
                "",
                "# 1\n# 2\nb = 1\n",
            ),
            (
                "# 1\n[t]\na = 1\n[u]\n[t.s]\nb = 1\n",
                "t",
                "",
                "# 1\n[u]\n",
            ),
            ("[t]\na = 1\n", "t.a", "", "[t]\n"),
            ("t.a = 1\nb = 1\n", "t.a", "", "b = 1\n"),
            ("t = { a = 1, b = 2 }\n", "t.b", "", "t = { a = 1 }\n"),
        ],
    );
}

#[test]
fn a_broken_file_is_refused() {
    assert_refused(
        &setting(Toml, "a", "1"),
        "a = 1\nb = \n",
        "not valid TOML: line 2",
    );
}

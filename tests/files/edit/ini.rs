//! Settings in INI files.

use kst_edit::Dialect::Generic;
use kst_edit::Format::Ini;

use super::{assert_refused, assert_settings, setting};

#[test]
fn only_the_key_changes() {
    assert_settings(
        Ini(Generic),
        &[
            (
                "[a]\nk=1\n[b]\n\tk  = 1 ; why\n",
                "b.k",
                "2",
                "[a]\nk=1\n[b]\n\tk  = 2 ; why\n",
            ),
            ("[a]\nk = 1 # why\n", "a.k", "\"1\"", "[a]\nk = 1 # why\n"),
            (
                "[a]\nk = sh -c 'x ; y'\n",
                "a.k",
                "\"#fff\"",
                "[a]\nk = #fff\n",
            ),
            ("[a]\nk = 1\n", "a.k", "\"x ; y\"", "[a]\nk = x ; y\n"),
            (
                "[a]\n;k=0\nj=1\n\n; b\n[b]\n",
                "a.k",
                "true",
                "[a]\n;k=0\nj=1\nk=true\n\n; b\n[b]\n",
            ),
            ("[a]\nj = 1", "b.k", "2", "[a]\nj = 1\n\n[b]\nk = 2\n"),
            ("[a]\nk = 1\n", "k", "2", "k = 2\n[a]\nk = 1\n"),
            ("[a]\nk\nj =\n", "a.k", "2", "[a]\nk = 2\nj =\n"),
            ("[a]\nj =\n", "a.j", "2", "[a]\nj = 2\n"),
            ("[a]\nk: 1\n", "a.k", "2", "[a]\nk: 2\n"),
            ("[a]\nk=x \\\n  y=1\nj=1\n", "a.k", "2", "[a]\nk=2\nj=1\n"),
            ("[a]\nk =\n  x\n  y\nj = 1\n", "a.k", "", "[a]\nj = 1\n"),
            ("[a]\nk=1\n# c\n[a]\nk=2\n", "a.k", "", "[a]\n# c\n[a]\n"),
            ("", "a.k", "\"\"", "[a]\nk =\n"),
        ],
    );
}

#[test]
fn a_repeated_key_is_not_guessed_at() {
    assert_refused(
        &setting(Ini(Generic), "a.k", "3"),
        "[a]\nk=1\nk=2\n",
        "several times",
    );
}

//! Lines, blocks and encodings.

use kst_edit::{BlockEdit, Edit, EditError, LineEdit, Placement};
use regex::Regex;

use super::{assert_refused, edited, edited_text};

pub fn pattern(text: &str) -> Option<Regex> {
    (!text.is_empty()).then(|| Regex::new(text).unwrap())
}

pub fn line(line: &str, replaces: &str, after: &str, above: &str) -> Edit {
    let placement = Placement {
        after: pattern(after),
        above: pattern(above),
    };
    Edit::Line(LineEdit::Present {
        line: line.into(),
        replaces: pattern(replaces),
        placement,
    })
}

pub fn no_line(line: &str, fitting: &str) -> Edit {
    Edit::Line(LineEdit::Absent {
        line: Some(line.into()),
        pattern: pattern(fitting),
    })
}

pub fn block(content: Option<&str>) -> Edit {
    Edit::Block(BlockEdit::new("b", "#", content, Placement::default()).unwrap())
}

#[test]
fn a_line_replaces_the_last_match_unless_it_is_there() {
    assert_eq!(edited_text(&line("new", "^old$", "", ""), "old\n"), "new\n");
    assert_eq!(
        edited_text(&line("a=3", "^a=", "", ""), "a=1\na=2\nb\n"),
        "a=1\na=3\nb\n"
    );
    assert_eq!(
        edited_text(&line("Port 2", "^#?Port", "", ""), "Port 2\n#Port 1\n"),
        "Port 2\n#Port 1\n"
    );
    assert_eq!(
        edited_text(&line("$1 \\0", "(o)ld", "", ""), "old\n"),
        "$1 \\0\n"
    );
    assert_eq!(edited_text(&line("", "^b", "", ""), "a\nb"), "a\n\n");
}

#[test]
fn anchors_place_a_new_line() {
    let file = "[a]\nk\n[b]\nk\n[c]\n";
    assert_eq!(
        edited_text(&line("x", "", "^k", ""), file),
        "[a]\nk\n[b]\nk\nx\n[c]\n"
    );
    assert_eq!(
        edited_text(&line("x", "", "", "^k"), file),
        "[a]\nx\nk\n[b]\nk\n[c]\n"
    );
    assert_eq!(
        edited_text(&line("x", "", r"^\[a", r"^\["), file),
        "[a]\nk\nx\n[b]\nk\n[c]\n"
    );
    assert_eq!(
        edited_text(&line("x", "", "^none", ""), file),
        format!("{file}x\n")
    );
}

#[test]
fn each_line_keeps_its_ending_and_a_new_one_follows_its_neighbour() {
    assert_eq!(
        edited_text(&line("x", "", "^a$", ""), "a\r\nb\r\n"),
        "a\r\nx\r\nb\r\n"
    );
    assert_eq!(
        edited_text(&line("x", "", "^b$", ""), "a\r\nb\nc\r\n"),
        "a\r\nb\nx\nc\r\n"
    );
    assert_eq!(
        edited_text(&line("x", "^b$", "", ""), "a\nb\r\nc\n"),
        "a\nx\r\nc\n"
    );
    assert_eq!(edited_text(&line("x", "", "", "^a"), "a\r\n"), "x\r\na\r\n");
}

#[test]
fn a_missing_final_newline_stays_missing_unless_a_line_is_appended() {
    assert_eq!(edited_text(&line("x", "^b", "", ""), "a\nb"), "a\nx");
    assert_eq!(edited_text(&line("x", "", "^a", ""), "a\nb"), "a\nx\nb");
    assert_eq!(edited_text(&line("b", "", "", ""), "a\nb"), "a\nb");
    assert_eq!(
        edited_text(&line("x", "", "", ""), "a\r\nb"),
        "a\r\nb\r\nx\r\n"
    );
}

#[test]
fn an_absent_line_removes_all_that_equal_or_fit() {
    assert_eq!(
        edited_text(&no_line("x", "^y"), "x\na\r\ny1\r\nxx\nx"),
        "a\r\nxx\n"
    );
}

#[test]
fn encodings_survive() {
    let edit = line("é", "", "", "^a$");
    assert_eq!(edited_text(&edit, "\u{feff}a\n"), "\u{feff}é\na\n");
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        for mark in ["\u{feff}", ""] {
            let utf16 = |text: &str| -> Vec<u8> {
                format!("{mark}{text}")
                    .encode_utf16()
                    .flat_map(bytes)
                    .collect()
            };
            assert_eq!(
                edited(&edit, &utf16("a\r\n😀\r\n")),
                utf16("é\r\na\r\n😀\r\n")
            );
            assert_eq!(edited(&edit, &utf16("日本\na\n")), utf16("日本\né\na\n"));
        }
    }
    assert_eq!(edit.apply(b"\xe9\na\n"), Ok(None));
    assert_eq!(
        edited(&edit, b"\xef\xbb\xbf\xfc\na\n"),
        b"\xef\xbb\xbf\xfc\n\xc3\xa9\na\n"
    );
    assert_eq!(edited(&edit, b"\xfc\na\n"), b"\xfc\n\xe9\na\n");
    assert_eq!(
        edited(&edit, b"\xff\xc3\xbc\xf4\x8f\xbf\xa1\na\n"),
        b"\xff\xc3\xbc\xf4\x8f\xbf\xa1\n\xc3\xa9\na\n"
    );
    assert_eq!(
        line("日", "", "", "").apply(b"\xfc\n"),
        Err(EditError::Unencodable)
    );
    assert_eq!(
        edit.apply(b"\xff\xfe\0\0a\0\0\0"),
        Err(EditError::UnknownEncoding)
    );
    assert_eq!(edit.apply(b"\xff\xfea"), Err(EditError::UnknownEncoding));
}

#[test]
fn a_block_is_added_changed_in_place_and_removed() {
    assert_eq!(
        edited_text(&block(Some("1\n2")), "a\r\n"),
        "a\r\n# BEGIN b\r\n1\r\n2\r\n# END b\r\n"
    );
    let file = "a\n  # BEGIN b\n1\n  # END b\n# BEGIN b2\n# END b2";
    assert_eq!(edited_text(&block(Some("1\r\n")), file), file);
    assert_eq!(edited_text(&block(Some("")), file), file.replace("1\n", ""));
    assert_eq!(edited_text(&block(None), file), "a\n# BEGIN b2\n# END b2");
    let markup = Edit::Block(
        BlockEdit::new("a\nb", "<!-- %s -->", Some("x"), Placement::default()).unwrap(),
    );
    assert_eq!(
        edited_text(&markup, ""),
        "<!-- BEGIN a\\nb -->\nx\n<!-- END a\\nb -->\n"
    );
}

#[test]
fn broken_markers_are_never_guessed_at() {
    assert_refused(
        &block(None),
        "a\n# BEGIN b\nc\n",
        "line 2 begins the block, but no line ends it",
    );
    assert_refused(
        &block(None),
        "# BEGIN b\nc\n# BEGIN b\n# END b\n",
        "line 1 begins the block, but",
    );
    assert_refused(&block(Some("x")), "# END b\n", "line 1 ends the block");
    assert_refused(
        &block(Some("x")),
        &"# BEGIN b\n# END b\n".repeat(2),
        "line 3 begins the block a second time",
    );
    assert!(BlockEdit::new("b", "#", Some("# END b"), Placement::default()).is_none());
}

pub fn only(line: &str, replaces: &str, after: &str, above: &str) -> Edit {
    let placement = Placement {
        after: pattern(after),
        above: pattern(above),
    };
    Edit::Line(LineEdit::Only {
        line: line.into(),
        replaces: Regex::new(replaces).unwrap(),
        placement,
    })
}

#[test]
fn the_only_line_of_a_region_leaves_comments_and_other_regions() {
    let edit = only("k=0", "^#?k=", r"^\[b", r"^\[");
    for (region, wanted) in [
        ("k=1\n#k=2\nx\nk=3\n", "k=0\n#k=2\nx\n"),
        ("k=1\nk=0\nk=0\n", "k=0\n"),
        ("#k=1\n#k=2\nx\n", "#k=1\nk=0\nx\n"),
        ("x\n", "x\nk=0\n"),
    ] {
        let file = |region| format!("[a]\nk=0\n[b]\n{region}[c]\nk=9\n");
        assert_eq!(edited_text(&edit, &file(region)), file(wanted));
    }
    assert_refused(&edit, "[a]\nk=1\n", "no line fits `after`");
}

//! Files as editors save them.

use kst_testkit::assert_has;

use crate::language::site::Site;

const STATES: &str = "\
import \"lib.kst\"
# A comment.
for n in [1, 2] {
  file \"/é${n}\" {
    content = \"\"\"
      line ${n}
        ${template(\"t\")}${word}
      \"\"\"
  }
}
";

#[test]
fn the_way_a_file_is_saved_does_not_change_the_catalog() {
    let run = |save: fn(&str) -> Vec<u8>| {
        let site = Site::new(save(STATES))
            .file("lib.kst", save("let word = 'w'\n"))
            .file("t", save("a\n{{ host }}"));
        site.ok()
    };
    let clean = run(|text| text.into());
    assert_eq!(clean.content("/é1"), "line 1\n  a\nm1w\n");
    let ways: [fn(&str) -> Vec<u8>; 9] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| {
            text.replace("\n      ", "\n\t\t\t")
                .replace("\n    ", "\n\t\t")
                .replace("\n  ", "\n\t")
                .into()
        },
        |text| text.replace('\n', "\r").into(),
        |text| text.trim_end().into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (index, way) in ways.into_iter().enumerate() {
        assert_eq!(run(way).meaning(), clean.meaning(), "way {index}");
    }
}

#[test]
fn a_file_that_is_no_text_is_refused() {
    assert_has(
        &Site::new(b"# \xef\xbf\xbd\n\n# caf\xe9\n").error(),
        &["line 3 is not UTF-8"],
    );
    assert_has(&Site::new(b"\xff\xfe#\0\n").error(), &["looks like UTF-16"]);
}

#[test]
fn only_the_mistake_is_quoted_from_an_enormous_line() {
    let text = "é".repeat(50_000);
    let error = Site::new(format!(
        "file '/a' {{ content = '{text}' + missing + '{text}' }}"
    ))
    .error();
    assert_has(&error, &["site.kst:1:50028", "+ missing +"]);
    assert!(error.len() < 2000, "{}", error.len());
}

//! Files as editors save them.

use crate::site::Site;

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
    let ways: [fn(&str) -> Vec<u8>; 7] = [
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
    ];
    for (index, way) in ways.into_iter().enumerate() {
        assert_eq!(run(way).meaning(), clean.meaning(), "way {index}");
    }
}

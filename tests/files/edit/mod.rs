//! Edits as functions from bytes to bytes.

mod batches;
mod ini;
mod json;
mod properties;
mod text;
mod toml;
mod yaml;

use kst_data::json::from_serde;
use kst_edit::{Datum, Edit, Format, KeyPath, Segment, SettingEdit};

/// The file after the edit, which must be all that the edit ever does.
#[track_caller]
fn edited(edit: &Edit, file: &[u8]) -> Vec<u8> {
    let new = edit
        .apply(file)
        .unwrap_or_else(|error| panic!("{error}\n{}", String::from_utf8_lossy(file)));
    let Some(new) = new else { return file.to_vec() };
    assert_ne!(new, file, "an idle edit must say so");
    assert_eq!(
        edit.apply(&new),
        Ok(None),
        "a second edit changes {:?}",
        String::from_utf8_lossy(&new)
    );
    new
}

#[track_caller]
fn edited_text(edit: &Edit, file: &str) -> String {
    String::from_utf8(edited(edit, file.as_bytes())).unwrap()
}

#[track_caller]
fn assert_refused(edit: &Edit, file: &str, reason: &str) {
    let error = edit
        .apply(file.as_bytes())
        .map(|new| new.map(String::from_utf8))
        .unwrap_err()
        .to_string();
    assert!(error.contains(reason), "{error}");
}

/// `key` has dots between its segments; `wanted` is JSON, or empty to remove the key.
fn setting(format: Format, key: &str, wanted: &str) -> Edit {
    let segment = |text: &str| {
        text.parse()
            .map_or_else(|_| Segment::Key(text.into()), Segment::Index)
    };
    let wanted =
        (!wanted.is_empty()).then(|| Datum::of(&from_serde(&wanted.parse().unwrap())).unwrap());
    Edit::Setting(SettingEdit {
        format,
        key: KeyPath(key.split('.').map(segment).collect()),
        value: wanted,
    })
}

/// Each row is a file, a key, a value and the file afterwards. It is also tried with CRLF and a byte order mark.
#[track_caller]
fn assert_settings(format: Format, rows: &[(&str, &str, &str, &str)]) {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut wrong = Vec::new();
    for (before, key, wanted, after) in rows {
        let edit = setting(format, key, wanted);
        let plain = (before.to_string(), after.to_string());
        for (before, after) in [plain].into_iter().chain(
            before
                .contains('\n')
                .then(|| (windows(before), windows(after))),
        ) {
            let got = edit
                .apply(before.as_bytes())
                .map(|_| edited_text(&edit, &before));
            if got.as_ref() != Ok(&after) {
                wrong.push(format!(
                    "{before:?} with {key} = {wanted}\n   gave {got:?}\n    not {after:?}"
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

//! A user's `authorized_keys`.

use std::collections::BTreeSet;

use kst_core::{AbsPath, without_bom};
use kst_resource::{Attributes, Change, Decision, Diff, Invalid};
use kst_system::accounts::WriteKeys;
use kst_world::{Halt, View};

/// Below the home.
pub const KEY_FILE: &str = ".ssh/authorized_keys";

/// Each entry may be a whole `.pub` file.
pub fn read(attributes: &Attributes) -> Result<Option<Vec<String>>, Invalid> {
    let Some(entries) = attributes.get::<Vec<String>>("authorized_keys")? else {
        return Ok(None);
    };
    let keys: Vec<_> = entries
        .iter()
        .flat_map(|entry| key_lines(entry))
        .map(String::from)
        .collect();
    if keys.iter().any(|key| key_data(key).is_none()) {
        let error = attributes.invalid(
            "authorized_keys",
            "`authorized_keys` has a line that is no public key",
        );
        let help =
            "give each key as in its `.pub` file, or read that file: `read(\"keys/ann.pub\")`";
        return Err(error.help(help).into());
    }
    Ok(Some(keys))
}

/// The key itself, without its options, type and comment.
fn key_data(line: &str) -> Option<&str> {
    line.split_whitespace()
        .skip(1)
        .find(|word| word.starts_with("AAAA"))
}

fn key_lines(text: &str) -> impl Iterator<Item = &str> {
    without_bom(text)
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Returns whether the user loses every key that it has.
pub fn authorize(
    user: &str,
    view: &View,
    home: &AbsPath,
    keys: &[String],
    decision: &mut Decision,
) -> Result<bool, Halt> {
    let path = home.join(KEY_FILE);
    let old = view.read(&path)?.unwrap_or_default();
    let text = String::from_utf8_lossy(&old);
    let current: BTreeSet<_> = key_lines(&text).collect();
    if current != keys.iter().map(String::as_str).collect() {
        let content: String = keys.iter().map(|key| format!("{key}\n")).collect();
        let count = |keys: usize| i64::try_from(keys).unwrap_or(i64::MAX);
        let diff = Diff {
            path: Some(path.clone()),
            old: old.clone(),
            new: content.as_bytes().into(),
        };
        decision.change(
            Change::new("authorized_keys", count(current.len()), count(keys.len()))
                .with_diff(Some(diff)),
        );
        decision.task(WriteKeys {
            user: user.to_owned(),
            path,
            content,
        });
    }
    let kept: BTreeSet<_> = keys.iter().filter_map(|line| key_data(line)).collect();
    Ok(!current.is_empty()
        && !current
            .into_iter()
            .filter_map(key_data)
            .any(|key| kept.contains(key)))
}

//! An age file as text. This is PEM in its strict form, which the `pem` crate does not enforce.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub const BEGIN: &str = "-----BEGIN AGE ENCRYPTED FILE-----";
const END: &str = "-----END AGE ENCRYPTED FILE-----";
const LINE_WIDTH: usize = 64;

pub fn encode(file: &[u8]) -> Vec<u8> {
    let mut text = format!("{BEGIN}\n");
    for line in file.chunks(LINE_WIDTH / 4 * 3) {
        BASE64_STANDARD.encode_string(line, &mut text);
        text.push('\n');
    }
    (text + END + "\n").into_bytes()
}

/// The binary form of a file, armored or not. `None` if its armor is malformed.
pub fn decode(file: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !file.starts_with(BEGIN.as_bytes()) {
        return Some(file.into());
    }
    let lines: Vec<_> = str::from_utf8(file.trim_ascii_end())
        .ok()?
        .lines()
        .collect();
    let [BEGIN, full @ .., last, END] = lines.as_slice() else {
        return None;
    };
    if full.iter().any(|line| line.len() != LINE_WIDTH) || !(1..=LINE_WIDTH).contains(&last.len()) {
        return None;
    }
    BASE64_STANDARD
        .decode(full.concat() + last)
        .ok()
        .map(Cow::Owned)
}

//! Reading a file, and turning its bytes into text.

use std::io::{self, Read};
use std::ops::{Index, RangeFrom};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("line {line} is not UTF-8; save the file as UTF-8")]
    NotUtf8 { line: usize },
    #[error("it looks like UTF-16 but cannot be read as that; save the file as UTF-8")]
    BrokenUtf16,
}

/// All that `reader` has, unless that is more than `limit` bytes.
pub fn read_at_most(reader: impl Read, limit: usize) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    reader
        .take((limit as u64).saturating_add(1))
        .read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        Err(LoadError::TooLarge { limit })
    } else {
        Ok(bytes)
    }
}

/// Text as editors save it: UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode(bytes: Vec<u8>) -> Result<String, LoadError> {
    let (text, encoding, is_malformed) = unmarked_utf16(&bytes).unwrap_or(UTF_8).decode(&bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    if encoding != UTF_8 {
        return Err(LoadError::BrokenUtf16);
    }
    let valid = &bytes[..Encoding::utf8_valid_up_to(&bytes)];
    Err(LoadError::NotUtf8 {
        line: valid.split(|byte| *byte == b'\n').count(),
    })
}

/// UTF-16 that has no byte order mark, as `iconv -t UTF-16LE` writes it, shows by the zeros in its first characters.
pub fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [1..=0xff, 0, _, 0, ..] => Some(UTF_16LE),
        [0, 1..=0xff, 0, _, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// A `str` or a `[u8]` without UTF-8's byte order mark, for content that does not pass through [`decode`].
pub fn without_bom<T>(content: &T) -> &T
where
    T: AsRef<[u8]> + Index<RangeFrom<usize>, Output = T> + ?Sized,
{
    match Encoding::for_bom(content.as_ref()) {
        Some((encoding, length)) if encoding == UTF_8 => &content[length..],
        _ => content,
    }
}

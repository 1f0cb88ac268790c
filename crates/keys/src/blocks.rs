//! Finding the keys in a text: PEM blocks, also indented or in a JSON string, and PEM in Base64 as a kubeconfig has it.

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use pem::{EncodeConfig, LineEnding, Pem};

/// Of a handle, between a host and the controller.
pub(super) const SENT_LABEL: &str = "KEY HANDLE";
const BEGIN: &[u8] = b"-----BEGIN ";
const DASHES: &[u8] = b"-----";
/// Shorter than the first line of wrapped Base64, and than any key.
const SHORTEST_ENCODED: usize = 60;
const LONGEST_LABEL: usize = 40;

/// PEM as other tools write it.
pub fn armor(label: &str, der: &[u8]) -> String {
    pem::encode_config(
        &Pem::new(label, der),
        EncodeConfig::new().set_line_ending(LineEnding::LF),
    )
}

/// The text with each private key and each handle replaced. `replace` gets and gives a plain block with a final
/// newline, and gives none to leave it. The result keeps the encoding, indentation and line ends that the block had.
pub fn replace_keys(text: &[u8], replace: &mut dyn FnMut(&[u8]) -> Option<Vec<u8>>) -> Vec<u8> {
    let (mut result, mut rest) = (Vec::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let (length, new) = match Block::at(rest) {
            Some(block) => (
                block.text.len(),
                replace(&block.plain()).map(|new| block.styled(&new)),
            ),
            None => {
                let length = encoded_length(rest);
                (length.max(1), replace_encoded(&rest[..length], replace))
            }
        };
        result.extend(new.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    result
}

struct Block<'a> {
    /// From the first dash to the last.
    text: &'a [u8],
    /// What stands between its lines.
    separator: &'a [u8],
}

impl<'a> Block<'a> {
    fn at(text: &'a [u8]) -> Option<Self> {
        let rest = text.strip_prefix(BEGIN)?;
        let label = &rest[..memmem::find(&rest[..rest.len().min(LONGEST_LABEL)], DASHES)?];
        if !label.ends_with(b"PRIVATE KEY") && label != SENT_LABEL.as_bytes() {
            return None;
        }
        let body = &rest[label.len() + DASHES.len()..];
        let end = [b"-----END ", label, DASHES].concat();
        let length = memmem::find(body, DASHES).filter(|at| body[*at..].starts_with(&end))?;
        let mut content = body;
        while let [b' ' | b'\t' | b'\r' | b'\n', more @ ..] | [b'\\', b'r' | b'n', more @ ..] =
            content
        {
            content = more;
        }
        Some(Self {
            text: &text[..text.len() - body.len() + length + end.len()],
            separator: &body[..body.len() - content.len()],
        })
    }

    fn plain(&self) -> Vec<u8> {
        [replaced(self.text, self.separator, b"\n"), b"\n".into()].concat()
    }

    fn styled(&self, plain: &[u8]) -> Vec<u8> {
        replaced(plain.trim_ascii_end(), b"\n", self.separator)
    }
}

fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut result, mut start) = (Vec::new(), 0);
    for at in memmem::find_iter(text, old).filter(|_| !old.is_empty()) {
        result.extend([&text[start..at], new].concat());
        start = at + old.len();
    }
    [&result, &text[start..]].concat()
}

/// Of the Base64 that the text starts with, which may go on over whole lines.
fn encoded_length(text: &[u8]) -> usize {
    let run = |text: &[u8]| {
        let digits = text
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte))
            .count();
        digits
            + text[digits..]
                .iter()
                .take_while(|byte| **byte == b'=')
                .count()
    };
    let mut length = run(text);
    let mut last_line = length;
    while last_line >= SHORTEST_ENCODED && text[length - 1] != b'=' {
        let next = text[length..].trim_ascii_start();
        last_line = run(next);
        if last_line == 0
            || !matches!(
                next.get(last_line),
                None | Some(b'\r' | b'\n' | b'"' | b'\'')
            )
        {
            break;
        }
        length = text.len() - next.len() + last_line;
    }
    length
}

fn replace_encoded(
    text: &[u8],
    replace: &mut dyn FnMut(&[u8]) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    if text.len() < SHORTEST_ENCODED {
        return None;
    }
    let digits = Vec::from_iter(
        text.iter()
            .copied()
            .filter(|byte| !byte.is_ascii_whitespace()),
    );
    let old = BASE64_STANDARD.decode(digits).ok()?;
    memmem::find(&old, BEGIN)?;
    let new = replace_keys(&old, replace);
    (new != old).then(|| BASE64_STANDARD.encode(new).into())
}

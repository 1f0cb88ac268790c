//! From a file's bytes to text and back, without loss.

use super::EditError;

const BOM: char = '\u{feff}';
/// A byte that is no UTF-8 stands in the text as this private-use character plus its value.
const ESCAPES: u32 = 0x10_ff00;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding {
    form: Form,
    bom: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Utf8,
    /// UTF-8 but for some bytes.
    DamagedUtf8,
    /// Stands for every 8-bit encoding, since it maps each byte to a character and back.
    Latin1,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The text has no byte order mark.
    pub fn decode(bytes: &[u8]) -> Result<(Self, String), EditError> {
        let (form, mut text) = match bytes {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return Err(EditError::UnknownEncoding);
            }
            _ if is_utf16(bytes, u16::to_le_bytes) => {
                (Form::Utf16Le, from_utf16(bytes, u16::from_le_bytes)?)
            }
            _ if is_utf16(bytes, u16::to_be_bytes) => {
                (Form::Utf16Be, from_utf16(bytes, u16::from_be_bytes)?)
            }
            _ => match std::str::from_utf8(bytes) {
                Ok(text) => (Form::Utf8, text.to_owned()),
                Err(_) if bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) => (
                    Form::Latin1,
                    bytes.iter().copied().map(char::from).collect(),
                ),
                Err(_) => (Form::DamagedUtf8, escape(bytes)),
            },
        };
        let bom = text.starts_with(BOM);
        if bom {
            text.remove(0);
        }
        Ok((Self { form, bom }, text))
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>, EditError> {
        let text = if self.bom {
            &format!("{BOM}{text}")
        } else {
            text
        };
        Ok(match self.form {
            Form::Utf8 => text.into(),
            Form::DamagedUtf8 => unescape(text),
            Form::Latin1 => text
                .chars()
                .map(u8::try_from)
                .collect::<Result<_, _>>()
                .map_err(|_| EditError::Unencodable)?,
            Form::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        })
    }
}

/// Without a byte order mark, the first line ending tells; without that, the first two characters.
fn is_utf16(bytes: &[u8], spell: fn(u16) -> [u8; 2]) -> bool {
    let units = bytes.as_chunks::<2>().0;
    let is_narrow = |unit: &[u8; 2]| {
        unit.iter()
            .any(|byte| *byte != 0 && spell(u16::from(*byte)) == *unit)
    };
    match units {
        [mark @ ([0xff, 0xfe] | [0xfe, 0xff]), ..] => *mark == spell(0xfeff),
        [first, second, ..] if is_narrow(first) && is_narrow(second) => true,
        _ => units.iter().find(|unit| unit.contains(&b'\n')) == Some(&spell(u16::from(b'\n'))),
    }
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, EditError> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err(EditError::UnknownEncoding);
    };
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.map_err(|_| EditError::UnknownEncoding)
}

fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok()
}

fn escape(bytes: &[u8]) -> String {
    let stand_in = |byte: &u8| char::from_u32(ESCAPES + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                // The file's own use of a stand-in must not come back as one byte.
                Some(_) => text.extend(
                    character
                        .encode_utf8(&mut [0; 4])
                        .as_bytes()
                        .iter()
                        .filter_map(stand_in),
                ),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    text
}

fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

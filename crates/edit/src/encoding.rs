//! From the bytes of a host's file to text and back. Every byte that an edit does not touch comes back as it was.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, mem};
use kst_core::unmarked_utf16;

use super::EditError;

/// A byte that is no UTF-8 stands in the text as this private-use character plus its value.
const ESCAPES: u32 = 0x10_ff00;

#[derive(Debug, Clone)]
pub struct Encoding {
    bom: Vec<u8>,
    form: Form,
}

/// How new text must be written for the file's reader to understand it.
#[derive(Debug, Clone, Copy)]
enum Form {
    Utf8,
    /// UTF-8 but for some bytes.
    DamagedUtf8,
    /// Stands for every 8-bit encoding, since it maps each byte to a character and back.
    Latin1,
    Utf16 {
        big_endian: bool,
    },
}

impl Encoding {
    /// The text has no byte order mark.
    pub fn decode(file: &[u8]) -> Result<(Self, String), EditError> {
        if let [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] = file {
            return Err(EditError::UnknownEncoding);
        }
        let (encoding, bom_length) =
            encoding_rs::Encoding::for_bom(file).unwrap_or_else(|| (unmarked(file), 0));
        let (bom, body) = file.split_at(bom_length);
        let (form, text) = match encoding.decode_without_bom_handling_and_without_replacement(body)
        {
            Some(text) if encoding == UTF_8 => (Form::Utf8, text),
            Some(text) => (
                Form::Utf16 {
                    big_endian: encoding == UTF_16BE,
                },
                text,
            ),
            None if encoding != UTF_8 => return Err(EditError::UnknownEncoding),
            None if file.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) => {
                (Form::Latin1, mem::decode_latin1(body))
            }
            None => (Form::DamagedUtf8, escape(body).into()),
        };
        Ok((
            Self {
                bom: bom.to_vec(),
                form,
            },
            text.into_owned(),
        ))
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u8>, EditError> {
        let mut file = self.bom.clone();
        match self.form {
            Form::Utf8 => file.extend_from_slice(text.as_bytes()),
            Form::DamagedUtf8 => unescape(text, &mut file),
            Form::Latin1 if !mem::is_str_latin1(text) => return Err(EditError::Unencodable),
            Form::Latin1 => file.extend_from_slice(&mem::encode_latin1_lossy(text)),
            Form::Utf16 { big_endian: true } => {
                file.extend(text.encode_utf16().flat_map(u16::to_be_bytes))
            }
            Form::Utf16 { big_endian: false } => {
                file.extend(text.encode_utf16().flat_map(u16::to_le_bytes))
            }
        }
        Ok(file)
    }
}

/// A line in UTF-8 would ruin a file in UTF-16, so the first line ending counts where the first characters tell nothing.
fn unmarked(file: &[u8]) -> &'static encoding_rs::Encoding {
    let mut units = file.as_chunks::<2>().0.iter();
    unmarked_utf16(file).unwrap_or_else(|| match units.find(|unit| unit.contains(&b'\n')) {
        Some([b'\n', 0]) => UTF_16LE,
        Some([0, b'\n']) => UTF_16BE,
        _ => UTF_8,
    })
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

fn unescape(text: &str, bytes: &mut Vec<u8>) {
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
}

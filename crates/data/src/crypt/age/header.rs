//! The text at the start of an age file: a stanza for each recipient, then a MAC of them all.

use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::primitives::derive;

pub const VERSION_LINE: &str = "age-encryption.org/v1\n";
const END: &str = "---";
const LINE_WIDTH: usize = 64;
const BYTES_PER_LINE: usize = LINE_WIDTH / 4 * 3;

pub type FileKey = [u8; 16];

pub struct Stanza {
    pub kind: String,
    pub arguments: Vec<String>,
    pub body: Vec<u8>,
}

pub struct Header<'a> {
    pub stanzas: Vec<Stanza>,
    authenticated: &'a [u8],
    mac: [u8; 32],
}

impl<'a> Header<'a> {
    /// The header of a file, and the payload behind it.
    pub fn parse(file: &'a [u8]) -> Result<(Self, &'a [u8]), Unspecified> {
        let mut rest = file
            .strip_prefix(VERSION_LINE.as_bytes())
            .ok_or(Unspecified)?;
        let mut stanzas = vec![take_stanza(&mut rest)?];
        while !rest.starts_with(END.as_bytes()) {
            stanzas.push(take_stanza(&mut rest)?);
        }
        let (authenticated, mut rest) = file.split_at(file.len() - rest.len() + END.len());
        let mac = take_line(&mut rest)?
            .strip_prefix(b" ")
            .ok_or(Unspecified)?;
        let mac = decode(mac)?.as_slice().try_into()?;
        Ok((
            Self {
                stanzas,
                authenticated,
                mac,
            },
            rest,
        ))
    }

    pub fn verify(&self, file_key: &FileKey) -> Result<(), Unspecified> {
        hmac::verify(&mac_key(file_key)?, self.authenticated, &self.mac)
    }
}

pub fn write(stanzas: &[Stanza], file_key: &FileKey) -> Result<String, Unspecified> {
    let mut text = VERSION_LINE.to_owned();
    for Stanza {
        kind,
        arguments,
        body,
    } in stanzas
    {
        text += &format!("-> {kind} {}\n", arguments.join(" "));
        // The last line is short, even if that makes it empty.
        let (full_lines, last) = body.as_chunks::<BYTES_PER_LINE>();
        for line in full_lines.iter().map(|line| line.as_slice()).chain([last]) {
            text += &(encode(line) + "\n");
        }
    }
    text += END;
    let mac = hmac::sign(&mac_key(file_key)?, text.as_bytes());
    Ok(format!("{text} {}\n", encode(mac.as_ref())))
}

pub fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD_NO_PAD.encode(bytes)
}

/// Accepts only canonical Base64: no padding, and no stray bits at the end.
pub fn decode(text: &[u8]) -> Result<Vec<u8>, Unspecified> {
    BASE64_STANDARD_NO_PAD.decode(text).map_err(|_| Unspecified)
}

fn mac_key(file_key: &FileKey) -> Result<hmac::Key, Unspecified> {
    Ok(hmac::Key::new(
        hmac::HMAC_SHA256,
        &derive(file_key, b"", b"header")?,
    ))
}

fn take_line<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Unspecified> {
    let length = rest
        .iter()
        .position(|byte| *byte == b'\n')
        .ok_or(Unspecified)?;
    let line = &rest[..length];
    *rest = &rest[length + 1..];
    Ok(line)
}

fn take_stanza(rest: &mut &[u8]) -> Result<Stanza, Unspecified> {
    let line = take_line(rest)?.strip_prefix(b"-> ").ok_or(Unspecified)?;
    let mut words = Vec::new();
    for word in line.split(|byte| *byte == b' ') {
        if word.is_empty() || !word.iter().all(u8::is_ascii_graphic) {
            return Err(Unspecified);
        }
        words.push(String::from_utf8_lossy(word).into_owned());
    }
    let mut body = Vec::new();
    // Early versions of age left out an empty last line, so the next line with a dash ends a body too.
    while !rest.starts_with(b"-") {
        let line = take_line(rest)?;
        if line.len() > LINE_WIDTH {
            return Err(Unspecified);
        }
        body.extend(decode(line)?);
        if line.len() < LINE_WIDTH {
            break;
        }
    }
    Ok(Stanza {
        kind: words.remove(0),
        arguments: words,
        body,
    })
}

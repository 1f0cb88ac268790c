//! PEM, as other tools write and read it.

pub use kst_keys::armor as encode;
use pem::Pem;

use super::Error;

/// The blocks whose label fits, at least one. Text and other blocks around them do not count.
pub fn blocks(
    text: &[u8],
    what: &'static str,
    fits: impl Fn(&str) -> bool,
) -> Result<Vec<Pem>, Error> {
    let mut blocks = pem::parse_many(text).map_err(|_| Error::Malformed(what))?;
    // The parser passes over a last block that was cut off.
    const BEGIN: &[u8] = b"-----BEGIN ";
    if text
        .windows(BEGIN.len())
        .filter(|window| *window == BEGIN)
        .count()
        != blocks.len()
    {
        return Err(Error::Malformed(what));
    }
    blocks.retain(|block| fits(block.tag()));
    if blocks.is_empty() {
        Err(Error::Missing(what))
    } else {
        Ok(blocks)
    }
}

pub fn first_block(
    text: &[u8],
    what: &'static str,
    fits: impl Fn(&str) -> bool,
) -> Result<Pem, Error> {
    blocks(text, what, fits)?
        .into_iter()
        .next()
        .ok_or(Error::Missing(what))
}

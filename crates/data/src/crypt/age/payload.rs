//! The content of an age file: a nonce, then chunks that are each sealed with their number.

use aws_lc_rs::error::Unspecified;

use super::header::FileKey;
use super::primitives::{Aead, Key, TAG_BYTES, derive, random};

const NONCE_BYTES: usize = 16;
const CHUNK_BYTES: usize = 64 * 1024;

/// Appends the payload to `file`.
pub fn seal(plain: &[u8], file_key: &FileKey, file: &mut Vec<u8>) -> Result<(), Unspecified> {
    let nonce = random::<NONCE_BYTES>()?;
    let key = derive(file_key, &nonce, b"payload")?;
    file.extend(nonce);
    // An empty file has one empty chunk.
    let count = plain.len().div_ceil(CHUNK_BYTES).max(1);
    let mut chunks = plain.chunks(CHUNK_BYTES);
    for index in 0..count {
        file.append(&mut cipher(&key, index, count)?.seal(chunks.next().unwrap_or_default())?);
    }
    Ok(())
}

pub fn open(payload: &[u8], file_key: &FileKey) -> Result<Vec<u8>, Unspecified> {
    let (nonce, sealed) = payload
        .split_first_chunk::<NONCE_BYTES>()
        .ok_or(Unspecified)?;
    let key = derive(file_key, nonce, b"payload")?;
    let chunks = sealed.chunks(CHUNK_BYTES + TAG_BYTES);
    let count = chunks.len();
    if count == 0 {
        return Err(Unspecified);
    }
    let mut plain = Vec::with_capacity(sealed.len());
    for (index, chunk) in chunks.enumerate() {
        let mut chunk = cipher(&key, index, count)?.open(chunk)?;
        if chunk.is_empty() && index > 0 {
            return Err(Unspecified);
        }
        plain.append(&mut chunk);
    }
    Ok(plain)
}

/// The nonce marks the last chunk, so a file that is cut between two chunks does not open.
fn cipher(key: &Key, index: usize, count: usize) -> Result<Aead, Unspecified> {
    let mut nonce = [0; 12];
    nonce[3..11].copy_from_slice(&(index as u64).to_be_bytes());
    nonce[11] = u8::from(index + 1 == count);
    Aead::new(key, nonce)
}

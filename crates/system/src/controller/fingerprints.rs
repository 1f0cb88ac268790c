//! The fingerprint of each large content that the controller has read, by its digest.

use std::fs::File;
use std::io::{self, Write};

use kst_host::{Digest, Fingerprint, Impression};

use super::copy_hashed;
use super::notes::{Notes, SMALLEST_NOTED};

static NOTES: Notes = Notes::new("kst/fingerprints-1");

pub fn recall(digest: Digest) -> Option<Fingerprint> {
    let noted: Fingerprint = postcard::from_bytes(&NOTES.read(&digest.to_string())?).ok()?;
    (noted.digest == digest).then_some(noted)
}

/// The digest and size of a file. The fingerprint comes from the same reading, so it cannot be of other content.
pub fn hash_and_note(file: &File) -> io::Result<(Digest, u64)> {
    let is_large = file.metadata()?.len() >= SMALLEST_NOTED;
    let Some(key) = is_large.then(random_key).flatten() else {
        return copy_hashed(file, io::sink());
    };
    let mut taking = Taking(Impression::new(key));
    let (digest, size) = copy_hashed(file, &mut taking)?;
    NOTES.write(
        &digest.to_string(),
        &postcard::to_stdvec(&taking.0.finish(digest)).map_err(io::Error::other)?,
    );
    Ok((digest, size))
}

fn random_key() -> Option<[u64; 4]> {
    let mut words = [[0; 8]; 4];
    aws_lc_rs::rand::fill(words.as_flattened_mut()).ok()?;
    Some(words.map(u64::from_le_bytes))
}

struct Taking(Impression);

impl Write for Taking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

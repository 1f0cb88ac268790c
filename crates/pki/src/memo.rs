//! Reading each text once. A resource decides several times in a run, and many resources share one CA.

use std::collections::BTreeMap;
use std::sync::Mutex;

use kst_core::locked;

use super::Error;

const MOST_TEXTS: usize = 2_048;
/// Room for any key, and for a chain.
const LONGEST_TEXT: usize = 16 * 1024;

pub struct Memo<T>(Mutex<BTreeMap<Box<[u8]>, T>>);

impl<T: Clone> Memo<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// `read` must depend on nothing but the text. It runs outside the lock, so that no host waits for another.
    pub fn get_or_read(
        &self,
        text: &[u8],
        read: fn(&[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let lock = || locked(&self.0);
        if let Some(known) = lock().get(text) {
            return Ok(known.clone());
        }
        let value = read(text)?;
        if text.len() <= LONGEST_TEXT {
            let mut known = lock();
            if known.len() == MOST_TEXTS {
                known.clear();
            }
            known.insert(text.into(), value.clone());
        }
        Ok(value)
    }
}

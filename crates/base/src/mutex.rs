//! Taking a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning: no state in kst is left half-changed by a panic.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

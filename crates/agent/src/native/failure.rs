//! System errors as sentences that say what was tried.

use std::fmt::Display;
use std::io;

use crate::{ErrorKind, HostError};

pub type Outcome<T = ()> = Result<T, HostError>;

pub trait Attempt<T> {
    /// Gives `cannot ACTION SUBJECT: REASON`.
    fn trying(self, action: &str, subject: impl Display) -> Outcome<T>;
}

impl<T, E: Into<io::Error>> Attempt<T> for Result<T, E> {
    fn trying(self, action: &str, subject: impl Display) -> Outcome<T> {
        self.map_err(|error| {
            let error = error.into();
            let kind = match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
                io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
                _ => ErrorKind::Other,
            };
            let text = error.to_string();
            HostError::cannot(
                kind,
                action,
                subject,
                text.split(" (os error").next().unwrap_or(&text),
            )
        })
    }
}

/// Turns "nothing is there" into `None`.
pub fn if_present<T>(result: Result<T, impl Into<io::Error>>) -> io::Result<Option<T>> {
    match result.map_err(Into::into) {
        Ok(value) => Ok(Some(value)),
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

pub fn cancelled() -> HostError {
    HostError::new(ErrorKind::Other, "the request was cancelled")
}

//! Why an attempt at an order has ended.

use instant_acme::Error;
use kst_world::Failure;

pub(super) enum Setback {
    Acme(Error),
    Other(Failure),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Acme(error)
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

//! Values that stand for what is undefined or has failed. They pass through lookups and filters, and fail when used.

use std::sync::Arc;

use kst_core::Diagnostic;
use kst_core::value::{Reason, Unusable};
use minijinja::value::{Object, ObjectRepr};
use minijinja::{Error, ErrorKind, Value};

pub type Result<T = Value> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", .0.error.message)]
pub struct Marker(pub Arc<Unusable>);

impl Object for Marker {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

/// The value of `omit`, which lists and maps leave out.
#[derive(Debug)]
pub struct Omit;

impl Object for Omit {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl Marker {
    pub fn new(error: Diagnostic, reason: Reason) -> Self {
        let error = Arc::new(error);
        Self(Arc::new(Unusable { error, reason }))
    }

    pub fn of(value: &Value) -> Option<&Self> {
        value.downcast_object_ref()
    }

    /// The one whose use has caused the error.
    pub fn behind(error: &Error) -> Option<&Self> {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        causes.into_iter().find_map(|cause| cause.downcast_ref())
    }

    pub fn used(&self) -> Error {
        Error::from(ErrorKind::InvalidOperation).with_source(self.clone())
    }
}

pub fn undefined(message: String) -> Value {
    let help = "set it, or write `… | default(…)` or `… is defined`";
    Value::from_object(Marker::new(
        Diagnostic::error(message).help(help),
        Reason::Undefined,
    ))
}

/// MiniJinja's own undefined value is that of `a if false`, which prints as nothing, and of a macro's missing argument.
pub fn is_undefined(value: &Value) -> bool {
    value.is_undefined() || Marker::of(value).is_some_and(|it| it.0.reason == Reason::Undefined)
}

pub fn is_omit(value: &Value) -> bool {
    value.downcast_object_ref::<Omit>().is_some()
}

pub fn usable(value: &Value) -> Result<&Value> {
    Marker::of(value).map_or(Ok(value), |marker| Err(marker.used()))
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

//! Why an operation failed, before the failure has a place.

use std::sync::Arc;

use kst_core::value::{Shapes, Value};
use kst_core::{Diagnostic, Span, nearest};

pub type Outcome<T = Value> = Result<T, Box<Fault>>;

#[derive(Debug, Clone)]
pub struct Fault {
    pub cause: Cause,
    message: String,
    /// The operand to blame; else the whole expression is.
    operand: Option<usize>,
    help: Option<String>,
    /// Stands in for the message where the error lies in another file, such as data or a template.
    elsewhere: Option<Arc<Diagnostic>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Wrong whether or not this code runs. The message quotes no value.
    Type,
    /// Wrong only if this code runs with these values, which the message may quote.
    Content,
    /// Evaluation cannot go on.
    Limit,
}

/// Where an operation and its operands were written.
pub struct Location<'a> {
    pub whole: Span,
    pub operand: &'a dyn Fn(usize) -> Option<Span>,
}

impl Location<'_> {
    pub fn at(whole: Span) -> Location<'static> {
        Location {
            whole,
            operand: &|_| None,
        }
    }
}

impl Fault {
    pub fn new(cause: Cause, message: impl Into<String>) -> Box<Self> {
        Box::new(Self {
            cause,
            message: message.into(),
            operand: None,
            help: None,
            elsewhere: None,
        })
    }

    pub fn content(message: impl Into<String>) -> Box<Self> {
        Self::new(Cause::Content, message)
    }

    /// `found` has a type that will not do. A null is only wrong if it gets here, since code may test for one first.
    pub fn mistyped(message: impl Into<String>, found: &Value) -> Box<Self> {
        Self::new(
            if found.shapes() == Shapes::NULL {
                Cause::Content
            } else {
                Cause::Type
            },
            message,
        )
    }

    pub fn elsewhere(diagnostic: Arc<Diagnostic>) -> Box<Self> {
        let mut fault = Self::content(String::new());
        fault.elsewhere = Some(diagnostic);
        fault
    }

    pub fn caused_by(mut self: Box<Self>, cause: Cause) -> Box<Self> {
        self.cause = cause;
        self
    }

    pub fn blame(mut self: Box<Self>, operand: usize) -> Box<Self> {
        self.operand = Some(operand);
        self
    }

    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }

    pub fn suggest<'a>(
        self: Box<Self>,
        wrong: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Box<Self> {
        match nearest(wrong, candidates) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// This fault as it may be told when an operand was secret.
    pub fn concealed(mut self: Box<Self>, operation: &str) -> Box<Self> {
        if self.cause != Cause::Content {
            return self;
        }
        self.message = format!("{operation} failed on a secret value");
        self.help = Some("the reason is not shown, because it could give the secret away".into());
        if let Some(inner) = self.elsewhere.take() {
            let bare = Diagnostic::error(&self.message).help(self.help.take().unwrap_or_default());
            self.elsewhere = Some(Arc::new(
                inner
                    .labels
                    .iter()
                    .fold(bare, |bare, it| bare.label(it.span, "here")),
            ));
        }
        self
    }

    pub fn placed(self, location: &Location, operands: &[Value]) -> Diagnostic {
        if let Some(diagnostic) = self.elsewhere {
            return (*diagnostic).clone().label(location.whole, "used here");
        }
        let blamed = self
            .operand
            .and_then(|index| Some(((location.operand)(index)?, operands.get(index)?)));
        match blamed {
            Some((span, value)) => self
                .unplaced()
                .label(span, format!("this is {}", value.describe())),
            None => self.unplaced().label(location.whole, "here"),
        }
    }

    pub fn unplaced(self) -> Diagnostic {
        self.help
            .into_iter()
            .fold(Diagnostic::error(self.message), Diagnostic::help)
    }
}

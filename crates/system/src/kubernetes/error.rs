//! What the API server says when it will not do something.

use http::StatusCode;
use kst_world::Failure;
use regex::Regex;
use serde::Deserialize;

#[derive(Debug, Clone)]
pub enum ApiError {
    Refused(Box<Refusal>),
    /// There is no answer to go by.
    Failed(Failure),
}

#[derive(Debug, Clone)]
pub struct Refusal {
    /// What was tried: `list nodes`.
    pub action: String,
    pub code: StatusCode,
    pub status: Status,
    pub quoting: Quoting,
}

/// Where the server's explanation may go. It often repeats what was sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Quoting {
    Openly,
    /// Only the names of the fields at fault.
    Never,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub reason: String,
    pub message: String,
    pub details: Details,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The plural of the kind that the refusal is about.
    pub kind: String,
    causes: Vec<Cause>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Cause {
    field: String,
}

impl Refusal {
    pub fn is_transient(&self) -> bool {
        match self.code.as_u16() {
            429 | 502..=504 => true,
            // A new namespace gets its default account a moment later.
            403 => self
                .status
                .message
                .contains("error looking up service account"),
            409 => self.status.reason == "Conflict",
            // A manifest with a field of the wrong type gets a 500 too.
            500 => !self.status.message.starts_with("failed to create typed"),
            _ => false,
        }
    }

    /// Whether the user's roles are at fault, rather than what was sent.
    pub fn is_denial(&self) -> bool {
        self.code == StatusCode::FORBIDDEN && self.status.message.contains(" is forbidden: User \"")
    }

    fn explanation(&self) -> String {
        if self.code == StatusCode::UNAUTHORIZED {
            return "it does not accept the kubeconfig's credentials".to_owned();
        }
        if self.quoting == Quoting::Openly
            || self.is_denial()
            || self.status.details.kind == "namespaces"
        {
            return self.status.message.chars().take(2000).collect();
        }
        let fields = self
            .status
            .details
            .causes
            .iter()
            .map(|cause| cause.field.as_str());
        match fields
            .filter(|field| !field.is_empty())
            .collect::<Vec<_>>()
            .join(", ")
        {
            fields if fields.is_empty() => (self.schema_fault()).unwrap_or_else(|| {
                "its reason is withheld, since it may quote a secret".to_owned()
            }),
            fields => format!("check {fields}"),
        }
    }

    /// The first field that does not fit the kind's schema. The server names it only in its message, ahead of the value.
    fn schema_fault(&self) -> Option<String> {
        const FAULT: &str = r"(?s)\Afailed to create typed patch object \(.*?\): (?:errors:\s+)?\.(.+?): (expected \w+|field not declared in schema|duplicate entries)";
        let found = Regex::new(FAULT).ok()?.captures(&self.status.message)?;
        // An item of a list is named by some of its values.
        let field = Regex::new(r"(?s)\[.*\]").ok()?.replace(&found[1], "[…]");
        Some(format!("check {field}: {}", &found[2]))
    }
}

impl ApiError {
    pub fn is(&self, code: StatusCode) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.code == code)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let mut message = format!(
            "cannot {}: the API server answers {}",
            refusal.action, refusal.code
        );
        let explanation = refusal.explanation();
        if !explanation.is_empty() {
            message = format!("{message}: {explanation}");
        }
        if refusal.is_transient() {
            Self::transient(message)
        } else {
            Self::new(message)
        }
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        match error {
            ApiError::Refused(refusal) => (*refusal).into(),
            ApiError::Failed(failure) => failure,
        }
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

//! Why a resource could not be decided or changed.

use kst_host::{ErrorKind, HostError, LinkError, Output};

const QUOTED_LINES: usize = 20;

/// One result for each question of a batch, in order; or one failure for them all.
pub type Fetched<T> = Result<Vec<Result<T, Failure>>, Failure>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// What went wrong and, where there is one, the way out.
    pub message: String,
    /// What a program or a server said. The engine withholds it for a resource that holds a secret.
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Definite,
    /// Something did not answer and may yet. A converge asks again until the resource's timeout; a plan says
    /// "may change" if an earlier change could bring it up.
    Transient,
    /// A unit, an account or a file is not there. The resource waits for the packages that are still to be installed.
    Missing,
    /// The connection to the host is gone.
    LinkLost,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Definite,
            message: message.into(),
            output: String::new(),
        }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Transient,
            ..Self::new(message)
        }
    }

    pub fn missing(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Missing,
            ..Self::new(message)
        }
    }

    pub fn is_link_lost(&self) -> bool {
        self.kind == FailureKind::LinkLost
    }

    /// Quotes the last lines of `output`.
    pub fn quoting(self, output: &str) -> Self {
        let mut lines: Vec<_> = output.trim_end().lines().rev().take(QUOTED_LINES).collect();
        lines.reverse();
        Self {
            output: lines.join("\n"),
            ..self
        }
    }

    /// A command that ended badly.
    pub fn exited(what: &str, output: &Output) -> Self {
        let said = [output.stdout.as_slice(), &output.stderr].map(String::from_utf8_lossy);
        let said = format!("{}\n{}", said[0].trim_end(), said[1]);
        Self::new(format!("{what} exited with {}", output.code))
            .quoting(said.trim_start_matches('\n'))
    }
}

impl From<LinkError> for Failure {
    fn from(error: LinkError) -> Self {
        Self {
            kind: FailureKind::LinkLost,
            ..Self::new(error.0)
        }
    }
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Self {
        let failure = if error.kind == ErrorKind::Unreachable {
            Self::transient
        } else {
            Self::new
        };
        failure(error.message).quoting(&error.output)
    }
}

/// Why a resource stopped short of a decision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Halt {
    /// It asked for something not yet observed. Only the view makes this; always pass it on.
    Need,
    /// It depends on what a plan cannot know, for the reason given. The plan says "may change".
    Unknown(String),
    /// It waits for this to happen. A converge looks again until the timeout; a plan says "may change".
    Waiting(String),
    Failed(Failure),
}

impl Halt {
    /// For where nothing can be waited for.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::Unknown(reason) | Self::Waiting(reason) => Failure::new(reason),
            Self::Need => Failure::new("it cannot be read before it has converged"),
        }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(message))
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

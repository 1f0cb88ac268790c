//! What ends a host's run early.

use kst_world::Failure;
use tokio::sync::watch;

#[derive(Debug)]
pub enum Stop {
    NotStarted(String),
    Unreachable(String),
    /// The lock was refused, or the link was lost.
    Broken(String),
    Interrupted,
}

/// A failure that is no one resource's.
impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Broken(failure.message)
    }
}

/// The user's Ctrl-C.
#[derive(Clone)]
pub struct Interrupt(pub watch::Receiver<bool>);

impl Interrupt {
    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        if self.0.clone().wait_for(|raised| *raised).await.is_err() {
            std::future::pending().await
        }
    }

    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.raised() => Err(Stop::Interrupted),
            result = work => Ok(result),
        }
    }
}

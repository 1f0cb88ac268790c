//! What Jinja can see of the hosts and of the controller.

use std::path::Path;
use std::sync::Arc;

use kst_core::value::Value;
use kst_core::{HostName, Source};

#[derive(Clone)]
pub struct File {
    pub source: Arc<Source>,
    pub is_secret: bool,
}

/// An error says why this code may not have the answer, or why there is none.
pub trait World: Send + Sync {
    fn hosts(&self) -> Vec<HostName>;

    fn has_host(&self, host: &HostName) -> bool;

    /// One of the host's variables, facts or magic variables. It may hold Jinja, or be unknown.
    fn variable(&self, host: &HostName, name: &str) -> Option<Value>;

    /// The names of the host's variables, without those of facts.
    fn names(&self, host: &HostName) -> Vec<Arc<str>>;

    fn exists(&self, path: &Path) -> Result<bool, String>;

    fn read(&self, path: &Path) -> Result<File, String>;

    /// The files that fit an absolute pattern, sorted.
    fn glob(&self, pattern: &str) -> Result<Vec<String>, String>;

    fn environment(&self, name: &str) -> Result<Option<String>, String>;
}

//! The way to a host, and with what rights kst works there.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use super::Custody;
use super::session::AgentDirectory;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Route {
    Local,
    Ssh(SshRoute),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SshRoute {
    /// Anything that ssh accepts.
    pub destination: String,
    /// More arguments for ssh.
    pub options: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Access {
    /// For `ssh -F`.
    pub ssh_config: Option<PathBuf>,
    pub login: LoginSecrets,
    pub sudo: Sudo,
    /// Whom `sudo` makes kst, if not root.
    pub sudo_user: Option<String>,
    pub back_end: BackEnd,
    pub agents: AgentDirectory,
    /// Shared by the connections that may use each other's keys.
    pub custody: Arc<Custody>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Sudo {
    #[default]
    No,
    Passwordless,
    Password(Password),
    /// It reads a password only from a terminal, so it must need none.
    Doas,
}

/// What ssh is told when it asks. Without either, it asks the user.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LoginSecrets {
    pub password: Option<Password>,
    pub passphrase: Option<Password>,
}

/// Goes to the program that asks for it, and nowhere else.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(pub(super) Arc<str>);

impl<T: AsRef<str>> From<T> for Password {
    fn from(text: T) -> Self {
        Self(text.as_ref().into())
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(hidden)")
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum BackEnd {
    /// The agent where it can run, else the shell.
    #[default]
    Auto,
    Agent,
    Shell,
}

impl FromStr for BackEnd {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "auto" => Ok(Self::Auto),
            "agent" => Ok(Self::Agent),
            "shell" => Ok(Self::Shell),
            _ => Err(format!(
                "there is no back end {name:?}: use auto, agent or shell"
            )),
        }
    }
}

//! The kinds that can be adopted, and their flags.

use clap::{Args, ValueEnum};
use kst_core::{AbsPath, Diagnostic, InvalidPath};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    /// By its path
    File,
    /// By its path, with all that is in it
    #[value(alias = "directory")]
    Dir,
    /// A symbolic link, by its path
    Link,
    /// A package of the distribution's manager
    Package,
    /// A systemd unit, with its files in /etc
    Service,
    /// With its own group, and without its password
    User,
    /// A group of users
    Group,
    /// By the path of the certificate, with its CA
    #[value(alias = "certificate")]
    Cert,
    /// By the path of the certificate
    Ca,
    /// By its path
    Kubeconfig,
    /// A label of a node, by its key
    Label,
    /// The jobs in a crontab, by its user
    Cron,
    /// Needs no name
    Hostname,
    /// Needs no name
    Timezone,
    /// Such as de_DE.UTF-8
    Locale,
    /// By its group, such as editor
    Alternative,
    /// The answers of a package, without passwords
    Debconf,
    /// Each key of a user
    #[value(name = "authorized_key")]
    AuthorizedKey,
    /// Each group of a user
    Membership,
    /// The entries of a path
    Acl,
    /// The rules of a service
    Pam,
}

#[derive(Args, Default)]
pub struct Options {
    /// For dir: only the directory itself
    #[arg(long)]
    pub(super) shallow: bool,

    /// For cert and ca: the private key, if it is not near the certificate
    #[arg(long, value_name = "PATH", value_parser = host_path)]
    pub(super) key: Option<AbsPath>,

    /// For cert and ca: the certificate of the CA that signed it, if that is not near
    #[arg(long, value_name = "PATH", value_parser = host_path)]
    pub(super) ca: Option<AbsPath>,

    /// For label: the node [default: the target's name]
    #[arg(long, value_name = "NAME")]
    pub(super) node: Option<String>,

    /// For label: a kubeconfig on the target [default: as for the kind]
    #[arg(long, value_name = "PATH", value_parser = host_path)]
    pub(super) kubeconfig: Option<AbsPath>,
}

fn host_path(text: &str) -> Result<AbsPath, InvalidPath> {
    AbsPath::new(text)
}

impl Options {
    pub(super) fn shallow() -> Self {
        Self {
            shallow: true,
            ..Self::default()
        }
    }

    /// Refuses a flag that would have no effect.
    pub fn check(&self, kind: Option<Kind>) -> Result<(), Diagnostic> {
        let has_key = matches!(kind, Some(Kind::Cert | Kind::Ca));
        let misplaced = [
            ("--shallow", "dir", self.shallow && kind != Some(Kind::Dir)),
            ("--key", "cert and ca", self.key.is_some() && !has_key),
            ("--ca", "cert and ca", self.ca.is_some() && !has_key),
            (
                "--node",
                "label",
                self.node.is_some() && kind != Some(Kind::Label),
            ),
            (
                "--kubeconfig",
                "label",
                self.kubeconfig.is_some() && kind != Some(Kind::Label),
            ),
        ];
        match misplaced
            .into_iter()
            .find(|(.., is_misplaced)| *is_misplaced)
        {
            Some((flag, kinds, _)) => {
                Err(Diagnostic::error(format!("`{flag}` is only for {kinds}")).help("leave it out"))
            }
            None => Ok(()),
        }
    }
}

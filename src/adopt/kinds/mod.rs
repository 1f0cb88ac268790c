//! What can be adopted, and how each sort is named.

mod accounts;
mod certificate;
mod files;
mod kubeconfig;
mod label;
mod package;
mod permissions;
mod service;

use clap::{Args, ValueEnum};
use kst_core::{AbsPath, Diagnostic, HostName, InvalidPath};
use kst_system::systemd::UnitName;
use kst_world::{Halt, View};

use super::Draft;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Sort {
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
}

#[derive(Args)]
pub struct Options {
    /// For dir: only the directory itself
    #[arg(long)]
    shallow: bool,

    /// For cert and ca: the private key, if it is not near the certificate
    #[arg(long, value_name = "PATH", value_parser = host_path)]
    key: Option<AbsPath>,

    /// For cert and ca: the certificate of the CA that signed it, if that is not near
    #[arg(long, value_name = "PATH", value_parser = host_path)]
    ca: Option<AbsPath>,

    /// For label: the node [default: the target's name]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,

    /// For label: a kubeconfig on the target [default: as for the kind]
    #[arg(long, value_name = "PATH", value_parser = host_path)]
    kubeconfig: Option<AbsPath>,
}

fn host_path(text: &str) -> Result<AbsPath, InvalidPath> {
    AbsPath::new(text)
}

impl Options {
    /// Refuses a flag that would have no effect.
    pub fn check(&self, sort: Sort) -> Result<(), Diagnostic> {
        let has_key = matches!(sort, Sort::Cert | Sort::Ca);
        let misplaced = [
            ("--shallow", "dir", self.shallow && sort != Sort::Dir),
            ("--key", "cert and ca", self.key.is_some() && !has_key),
            ("--ca", "cert and ca", self.ca.is_some() && !has_key),
            (
                "--node",
                "label",
                self.node.is_some() && sort != Sort::Label,
            ),
            (
                "--kubeconfig",
                "label",
                self.kubeconfig.is_some() && sort != Sort::Label,
            ),
        ];
        match misplaced
            .into_iter()
            .find(|(.., is_misplaced)| *is_misplaced)
        {
            Some((flag, sorts, _)) => {
                Err(Diagnostic::error(format!("`{flag}` is only for {sorts}")).help("leave it out"))
            }
            None => Ok(()),
        }
    }
}

/// One thing to adopt.
pub enum Wish {
    File(AbsPath),
    Dir(AbsPath),
    Link(AbsPath),
    Package(String),
    Service(UnitName),
    User(String),
    Group(String),
    Cert(AbsPath),
    Ca(AbsPath),
    Kubeconfig(AbsPath),
    Label(String),
}

impl Wish {
    pub fn new(sort: Sort, name: &str) -> Result<Self, Diagnostic> {
        let wrong = |what: &str, fix: String| {
            Diagnostic::error(format!("{name:?} is not {what}")).help(fix)
        };
        let path = || host_path(name).map_err(|error| wrong("a path on a host", error.to_string()));
        let unit = || {
            name.parse()
                .map_err(|fix: &str| wrong("the name of a unit", fix.into()))
        };
        let word =
            || match name.is_empty() || name.starts_with('-') || name.contains(char::is_control) {
                true => Err(wrong(
                    "a name",
                    "give the name that it has on the host".into(),
                )),
                false => Ok(name.to_owned()),
            };
        Ok(match sort {
            Sort::File => Self::File(path()?),
            Sort::Dir => Self::Dir(path()?),
            Sort::Link => Self::Link(path()?),
            Sort::Package => Self::Package(word()?),
            Sort::Service => Self::Service(unit()?),
            Sort::User => Self::User(word()?),
            Sort::Group => Self::Group(word()?),
            Sort::Cert => Self::Cert(path()?),
            Sort::Ca => Self::Ca(path()?),
            Sort::Kubeconfig => Self::Kubeconfig(path()?),
            Sort::Label => Self::Label(word()?),
        })
    }

    /// The thing, after whatever it cannot be declared without.
    pub(super) fn draft(
        &self,
        view: &View,
        host: &HostName,
        options: &Options,
    ) -> Result<Vec<Draft>, Halt> {
        let alone = |draft: Result<Draft, Halt>| draft.map(|draft| vec![draft]);
        let certificates = certificate::Search { view, host };
        match self {
            Self::File(path) => alone(files::file(view, path)),
            Self::Dir(path) if options.shallow => alone(files::directory(view, path)),
            Self::Dir(path) => files::tree(view, path),
            Self::Link(path) => alone(files::link(view, path)),
            Self::Package(name) => alone(package::package(view, name)),
            Self::Service(unit) => service::service(view, host, unit),
            Self::User(name) => accounts::user(view, name),
            Self::Group(name) => alone(accounts::group(view, name)),
            Self::Cert(path) => certificates.cert(path, options),
            Self::Ca(path) => certificates.ca(path, options),
            Self::Kubeconfig(path) => alone(kubeconfig::kubeconfig(view, path)),
            Self::Label(key) => alone(label::label(view, host, key, options)),
        }
    }
}

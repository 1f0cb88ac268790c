//! What can be adopted, and how each kind is named.

mod accounts;
mod certificate;
mod files;
mod kubeconfig;
mod label;
mod package;
mod permissions;
mod service;

use kst_core::{AbsPath, Diagnostic, HostName};
use kst_system::systemd::UnitName;
use kst_world::{Halt, View};

use super::{Draft, Kind, Options};

/// One thing to adopt.
pub enum Request {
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
    /// Of a kind that is written in the language, which a script lists.
    Surveyed(&'static str, String),
}

impl Request {
    pub fn new(kind: Kind, name: &str) -> Result<Self, Diagnostic> {
        let wrong = |what: &str, fix: String| {
            Diagnostic::error(format!("{name:?} is not {what}")).help(fix)
        };
        let path =
            || AbsPath::new(name).map_err(|error| wrong("a path on a host", error.to_string()));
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
        Ok(match kind {
            Kind::File => Self::File(path()?),
            Kind::Dir => Self::Dir(path()?),
            Kind::Link => Self::Link(path()?),
            Kind::Package => Self::Package(word()?),
            Kind::Service => Self::Service(unit()?),
            Kind::User => Self::User(word()?),
            Kind::Group => Self::Group(word()?),
            Kind::Cert => Self::Cert(path()?),
            Kind::Ca => Self::Ca(path()?),
            Kind::Kubeconfig => Self::Kubeconfig(path()?),
            Kind::Label => Self::Label(word()?),
            Kind::Cron => Self::Surveyed("cron", word()?),
            Kind::Hostname => Self::Surveyed("hostname", name.into()),
            Kind::Timezone => Self::Surveyed("timezone", name.into()),
            Kind::Locale => Self::Surveyed("locale", word()?),
            Kind::Alternative => Self::Surveyed("alternative", word()?),
            Kind::Debconf => Self::Surveyed("debconf", word()?),
            Kind::AuthorizedKey => Self::Surveyed("authorized_key", word()?),
            Kind::Membership => Self::Surveyed("membership", word()?),
            Kind::Acl => Self::Surveyed("acl", path()?.to_string()),
            Kind::Pam => Self::Surveyed("pam", word()?),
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
            Self::Kubeconfig(path) => {
                let mut drafts = certificates.embedded(path, options)?;
                drafts.push(kubeconfig::kubeconfig(view, path, !drafts.is_empty())?);
                Ok(drafts)
            }
            Self::Label(key) => alone(label::label(view, host, key, options)),
            Self::Surveyed(..) => Ok(Vec::new()),
        }
    }
}

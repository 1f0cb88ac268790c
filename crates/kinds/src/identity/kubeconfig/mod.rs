//! `kubeconfig`: how a client reaches a cluster, compared by meaning.

mod cert;
mod credentials;
mod declared;
mod document;
mod edit;
mod pem;

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_data::holds_key_armor;
use kst_host::Content;

use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_world::{Halt, View};

use super::digest_record::DigestRecord;
use super::exchange::{Pending, Planned};
use crate::identity::parse;
use declared::{Kubeconfig, Scope};
use document::Document;
use pem::{Pem, Slot, Source, Style};

pub use cert::CERT;
pub use credentials::Credentials;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const SLOTS: [Slot; 3] = [Slot::Ca, Slot::Certificate, Slot::Key];

fn schema() -> Schema {
    let client = Type::union([Type::reference("cert"), Type::reference("csr")]);
    Schema::new(
        "kubeconfig",
        "A kubeconfig with one cluster, user and context. It is compared by meaning, not by bytes.",
    )
    .named(Type::Path, "The path.")
    .optional(
        "server",
        Type::Url,
        "The API server. Leave it out for a webhook's credentials.",
    )
    .optional(
        "tls_server_name",
        Type::String,
        "The name to expect in the server's certificate.",
    )
    .optional(
        "client",
        client,
        "The certificate to log in with. It also supplies the CA.",
    )
    .optional(
        "client_cert",
        Type::Path,
        "A certificate on the host to log in with; needs `client_key`.",
    )
    .optional("client_key", Type::Path, "The key of `client_cert`.")
    .optional("token", Type::Secret, "A bearer token to log in with.")
    .exclusive(&["client", "client_cert", "token"])
    .optional(
        "ca",
        Type::reference("ca"),
        "The CA that the server's certificate comes from.",
    )
    .optional("ca_cert", Type::Path, "The same as a file on the host.")
    .exclusive(&["ca", "ca_cert"])
    .optional(
        "cluster",
        Type::String,
        "The name of the cluster entry. A new one's default is `\"kubernetes\"`.",
    )
    .optional(
        "user",
        Type::String,
        "The name of the user entry. A new one's default is that of `client`, else `\"default\"`.",
    )
    .optional(
        "context",
        Type::String,
        "The name of the context. A new one's default is `USER@CLUSTER`.",
    )
    .identifying()
    .optional("namespace", Type::String, "The context's namespace.")
    .optional(
        "current",
        Type::Bool,
        "Whether it is the current context. By default it is, unless a shared file has one.",
    )
    .optional(
        "embed",
        Type::Bool,
        "False names the files of the certificates and the key instead of holding them.",
    )
    .optional(
        "exclusive",
        Type::Bool,
        "False merges into a file that has other entries; by default those are removed.",
    )
    .including(Ownership::attributes)
    .optional(
        "mode",
        Type::Mode,
        "Octal or symbolic. The default is `\"0600\"`.",
    )
    .field("path", Type::Path, FieldOrigin::Host, "The path.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    let is_shared = attributes.known("exclusive") == Some(false);
    links.by_name(
        if is_shared {
            Claim::Contributes
        } else {
            Claim::Owns
        },
        attributes.path().ok(),
    );
    for attribute in SLOTS.map(Slot::attribute) {
        links.by_attribute(
            attribute,
            Claim::Uses,
            attributes.known::<AbsPath>(attribute),
        );
    }
    if attributes.known("embed") == Some(false) && attributes.ensure() == Ensure::Present {
        links.reacts_to("client");
    }
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    for (given, needed) in [("client_cert", "client_key"), ("client_key", "client_cert")] {
        if attributes.has(given) && !attributes.has(needed) {
            let error =
                attributes.invalid(given, format!("`{given}` is of no use without `{needed}`"));
            return Err(error.help(format!("add `{needed} = …`")).into());
        }
    }
    let name = |attribute: &str| match attributes.get::<String>(attribute)? {
        Some(name) if name.trim().is_empty() => {
            let error = attributes.invalid(attribute, format!("`{attribute}` is empty"));
            Err(Invalid::from(
                error.help("give it a value, or leave it out"),
            ))
        }
        name => Ok(name),
    };
    let server = attributes.get::<String>("server")?;
    if server
        .as_ref()
        .is_some_and(|url| !url.starts_with("https://") && !url.starts_with("http://"))
    {
        let error = attributes.invalid("server", "`server` is no HTTP address");
        return Err(error.help("write it as `https://host:6443`").into());
    }
    let mut ownership = Ownership::read(attributes)?;
    if ownership.mode.is_none() {
        ownership = ownership.with_mode(0o600);
    }
    let client = attributes.get::<ResourceRef>("client")?;
    let sources = sources(attributes, client.as_ref())?;
    let about_cluster = [
        "server",
        "tls_server_name",
        "ca",
        "ca_cert",
        "cluster",
        "context",
        "namespace",
    ];
    Ok(Box::new(Kubeconfig {
        ensure: attributes.ensure(),
        file: ManagedFile::new(attributes.path()?, ownership),
        scope: if attributes.get("exclusive")? == Some(false) {
            Scope::OwnEntries
        } else {
            Scope::WholeFile
        },
        describes_cluster: about_cluster
            .iter()
            .any(|attribute| attributes.has(attribute)),
        server,
        tls_server_name: name("tls_server_name")?,
        sources,
        default_user: client
            .map_or_else(|| "default".to_owned(), |client| client.id.name.to_string()),
        cluster: name("cluster")?,
        user: name("user")?,
        context: name("context")?,
        namespace: name("namespace")?,
        current: attributes.get("current")?,
        // One that was read from a file ends in a newline, which no header can hold.
        token: name("token")?.map(|token| token.trim().to_owned()),
    }))
}

/// Where each certificate and key comes from, and how the file has it.
fn sources(
    attributes: &Attributes,
    client: Option<&ResourceRef>,
) -> Result<Vec<(Slot, Source, Style)>, Invalid> {
    let style = if attributes.get("embed")? == Some(false) {
        Style::Refer
    } else {
        Style::Embed
    };
    let mut sources = Vec::new();
    for slot in SLOTS {
        let ca = if slot == Slot::Ca {
            attributes.get::<ResourceRef>("ca")?
        } else {
            None
        };
        let (source, style) = match (attributes.get(slot.attribute())?, ca.or(client.cloned())) {
            (Some(path), _) => (Source::File(path), style),
            (None, Some(resource))
                if style == Style::Embed || resource.host == *attributes.host() =>
            {
                (Source::Resource(resource), style)
            }
            // Another host's files cannot be named here.
            (None, Some(resource)) if slot == Slot::Ca => {
                (Source::Resource(resource), Style::Embed)
            }
            (None, Some(resource)) => {
                let error = attributes.invalid(
                    "client",
                    format!("the files of {resource} are not on this host"),
                );
                return Err(error
                    .help("leave `embed` out, or declare the certificate on this host")
                    .into());
            }
            (None, None) => continue,
        };
        sources.push((slot, source, style));
    }
    Ok(sources)
}

impl Resource for Kubeconfig {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        if self.ensure == Ensure::Absent && self.scope == Scope::WholeFile {
            if self.file.remove(view, &mut decision)? {
                decision.change(Change::removed());
            }
            return Ok(decision);
        }
        let sources = if self.ensure == Ensure::Present {
            self.sources.as_slice()
        } else {
            &[]
        };
        let pems: Vec<_> = sources
            .iter()
            .map(|(slot, source, style)| (*slot, Pem::find(view, *slot, source, *style)))
            .collect();
        let refers = self
            .sources
            .iter()
            .any(|(.., style)| *style == Style::Refer);
        let digest_record = refers
            .then(|| DigestRecord::load(view, &self.file.path).map(DigestRecord::without_key));
        let held = self.file.read_masked(view)?;
        let mut document = match held.as_deref().map(Document::parse) {
            Some(Some(document)) => document,
            Some(None) if self.scope == Scope::OwnEntries => {
                let path = &self.file.path;
                return Err(Halt::failed(format!(
                    "{path} is no kubeconfig, so kst cannot merge into it; repair or remove it"
                )));
            }
            Some(None) if held.as_deref().is_some_and(holds_key_armor) => {
                let path = &self.file.path;
                return Err(Halt::failed(format!(
                    "{path} is no kubeconfig and holds a private key; move it away"
                )));
            }
            Some(None) => {
                decision.change(
                    Change::new("content", Value::Null, "a kubeconfig")
                        .because("the file is unreadable"),
                );
                Document::default()
            }
            None => Document::default(),
        };
        let has_cluster = self.has_cluster(&document);
        let pems = pems
            .into_iter()
            .filter(|(slot, _)| has_cluster || *slot != Slot::Ca)
            .map(|(_, pem)| pem);
        let pems = pems.collect::<Result<Vec<_>, _>>()?;
        check_pair(view, &pems)?;

        let changes = match self.ensure {
            Ensure::Present => self.edit(view, &mut document, &pems),
            Ensure::Absent => self.withdraw(&mut document),
        };
        if changes
            .iter()
            .any(|change| change.attribute == Slot::Key.attribute())
            && let Some((_, Source::Resource(client), _)) =
                sources.iter().find(|(slot, ..)| *slot == Slot::Key)
        {
            view.check_key_may_come_from(client)?;
        }
        decision
            .changes
            .extend((held.is_none() && !changes.is_empty()).then(Change::created));
        decision.changes.extend(changes);
        if !decision.changes.is_empty() {
            self.file
                .write_masked(view, content(&document, &pems)?, &mut decision)?;
        } else if self.ensure == Ensure::Present {
            self.file.keep(view, &mut decision)?;
        }
        if self.ensure == Ensure::Present
            && let Some(digest_record) = digest_record
        {
            note_renewal(view, &pems, &digest_record?, &mut decision)?;
        }
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        match name {
            // For `kst certs`. Null if no certificate is embedded.
            "pem" => {
                let held = self.file.read_masked(view)?;
                let credentials =
                    held.and_then(|bytes| Credentials::read(&bytes, self.user.as_deref()));
                let bundle = credentials.and_then(|it| parse::bundle(view, it.cert?).ok());
                Ok(bundle.map_or(Value::Null, |bundle| bundle.to_pem().into()))
            }
            "path" => Ok(self.file.path.to_string().into()),
            _ => Err(Halt::failed(format!("a kubeconfig has no field `{name}`"))),
        }
    }
}

fn content(document: &Document, pems: &[Pem]) -> Result<Content, Halt> {
    if pems
        .iter()
        .any(|pem| pem.path.is_none() && pem.text.known().is_none())
    {
        return Ok(Content::Unknown);
    }
    document
        .to_yaml()
        .map(Content::masked)
        .map_err(|_| Halt::failed("the kubeconfig cannot be written as YAML"))
}

fn check_pair(view: &View, pems: &[Pem]) -> Result<(), Halt> {
    let text = |slot| pems.iter().find(|pem| pem.slot == slot)?.text.known();
    match (
        text(Slot::Certificate).map(|text| parse::bundle(view, text)),
        text(Slot::Key).map(|text| parse::key(view, text)),
    ) {
        (Some(Ok(bundle)), Some(Ok(key))) if bundle.first().public_key != *key.public() => {
            Err(Halt::failed(
                "the client's key does not belong to its certificate; check `client_cert` and `client_key`",
            ))
        }
        _ => Ok(()),
    }
}

/// A kubeconfig that names its files has changed, for those who read it, when they have.
fn note_renewal(
    view: &View,
    pems: &[Pem],
    digest_record: &DigestRecord,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let texts: Vec<_> = pems
        .iter()
        .filter(|pem| pem.path.is_some())
        .map(|pem| &pem.text)
        .collect();
    // The key changes only together with its certificate.
    let public = pems
        .iter()
        .filter(|pem| pem.path.is_some() && pem.slot != Slot::Key);
    let whole: Option<String> = public
        .map(|pem| pem.text.known().map(String::as_str))
        .collect();
    let is_renewed = match digest_record.note(whole.as_deref(), decision) {
        Some(is_new) => is_new,
        None => !view.pending_triggers("client")?.is_empty(),
    };
    if is_renewed && decision.changes.is_empty() {
        if texts
            .iter()
            .any(|text| matches!(text, Planned::Pending(Pending::Unsure(_))))
        {
            view.doubt();
        }
        decision.change(
            Change::new("files", "old", "renewed").because("the files that it names have changed"),
        );
    }
    Ok(())
}

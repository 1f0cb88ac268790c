//! What "ready" means: the attributes of `wait`, which a service takes as its `ready` map.

use std::ops::RangeInclusive;
use std::time::Duration;

use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_system::readiness::{Await, Condition, Endpoint, Pem};
use kst_world::{Halt, KEY_HANDLE, View};
use url::Url;

use super::{Attributes, Claim, Invalid, Links};

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
const TARGETS: &[&str] = &["url", "port", "path"];
const PEM_FILES: [&str; 3] = ["ca_cert", "client_cert", "client_key"];
const EXCLUSIVE: [&[&str]; 4] = [
    TARGETS,
    &["ca", "ca_cert"],
    &["client", "client_cert"],
    &["client", "client_key"],
];
/// Each attribute that means nothing without another.
const COMPANIONS: [(&str, &str); 9] = [
    ("status", "url"),
    ("server_name", "url"),
    ("ca", "url"),
    ("ca_cert", "url"),
    ("client", "url"),
    ("client_cert", "url"),
    ("client_cert", "client_key"),
    ("client_key", "client_cert"),
    ("address", "port"),
];

pub struct Readiness {
    target: Target,
    timeout: Duration,
}

enum Target {
    /// Its certificates have yet to be looked up.
    Url(Box<Endpoint<Source>>),
    Other(Condition),
}

enum Source {
    Field(ResourceRef, &'static str),
    File(AbsPath),
}

impl Readiness {
    pub fn attributes(schema: Schema) -> Schema {
        let status = || Type::Int { min: 100, max: 599 };
        let kinds = |kinds: &[&str]| Type::union(kinds.iter().map(|kind| Type::reference(kind)));
        let schema = schema
            .optional("url", Type::Url, "Ready when a GET of this, sent from the host, succeeds.")
            .optional(
                "status",
                Type::union([status(), Type::list(status())]),
                "The HTTP statuses that count as success. The default is 200 to 299; redirects are not followed.",
            )
            .optional("server_name", Type::String, "The name in the server's certificate, if not that of the URL.")
            .optional(
                "ca",
                kinds(&["ca", "cert", "csr"]),
                "Whom to trust. The default is the CA of `client`, else the host's trust store.",
            )
            .optional("ca_cert", Type::Path, "A file with the CAs to trust.")
            .optional("client", kinds(&["cert", "csr"]), "The client certificate to show.")
            .optional("client_cert", Type::Path, "A file with the client certificate to show.")
            .optional("client_key", Type::Path, "A file with the key of `client_cert`.")
            .optional("port", Type::Port, "Ready when this TCP port accepts a connection from the host.").identifying()
            .optional("address", Type::String, "Whose `port` it is. The default is `\"localhost\"`.")
            .optional("path", Type::Path, "Ready when something exists at this path.");
        EXCLUSIVE.into_iter().fold(schema, Schema::exclusive)
    }

    /// The same attributes and `timeout`, as the type of a map.
    pub fn record() -> Type {
        let attributes = Self::attributes(Schema::new("", "")).attributes;
        let fields = attributes
            .into_iter()
            .map(|attribute| (attribute.name, attribute.ty));
        Type::record(
            fields
                .chain([("timeout", Type::Duration)])
                .map(|(name, ty)| (name, ty.optional())),
        )
    }

    pub fn links(attributes: &Attributes, links: &mut Links) {
        for name in PEM_FILES {
            links.by_attribute(name, Claim::Uses, attributes.known::<AbsPath>(name));
        }
    }

    /// From a resource's own attributes, or from [`Attributes::nested`].
    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        check_combination(attributes)?;
        let target = if let Some(url) = attributes.get("url")? {
            Target::Url(Box::new(endpoint(attributes, url)?))
        } else if let Some(port) = attributes.get("port")? {
            let address = attributes
                .get("address")?
                .unwrap_or_else(|| "localhost".to_owned());
            Target::Other(Condition::Accepts { address, port })
        } else {
            Target::Other(Condition::Exists(attributes.require("path")?))
        };
        Ok(Self {
            target,
            timeout: attributes
                .get("timeout")?
                .or(attributes.timeout())
                .unwrap_or(USUAL_TIMEOUT),
        })
    }

    /// The wait. It is no change, and no reason for a plan to be unsure.
    pub fn task(&self, view: &View) -> Result<Await, Halt> {
        Ok(Await {
            condition: self.condition(|source| source.pem(view))?,
            timeout: self.timeout,
        })
    }

    fn condition<E>(&self, pem: impl Fn(&Source) -> Result<Pem, E>) -> Result<Condition, E> {
        let endpoint = match &self.target {
            Target::Other(condition) => return Ok(condition.clone()),
            Target::Url(endpoint) => endpoint,
        };
        let ca = endpoint.ca.as_ref().map(&pem);
        let client = endpoint
            .client
            .as_ref()
            .map(|pair| pair.each_ref().map(&pem));
        Ok(Condition::Answers(Box::new(Endpoint {
            url: endpoint.url.clone(),
            statuses: endpoint.statuses.clone(),
            server_name: endpoint.server_name.clone(),
            ca: ca.transpose()?,
            client: client
                .map(|[cert, key]| Ok::<_, E>([cert?, key?]))
                .transpose()?,
        })))
    }

    /// What to check outside any run. None if that takes another resource's field.
    pub fn condition_from_files(&self) -> Option<Condition> {
        let file = |source: &Source| match source {
            Source::File(path) => Ok(Pem::File(path.clone())),
            Source::Field(..) => Err(()),
        };
        self.condition(file).ok()
    }

    /// The path that is awaited, if it is one.
    pub fn path(&self) -> Option<&AbsPath> {
        if let Target::Other(Condition::Exists(path)) = &self.target {
            Some(path)
        } else {
            None
        }
    }
}

impl Source {
    fn pem(&self, view: &View) -> Result<Pem, Halt> {
        match self {
            Self::File(path) => Ok(Pem::File(path.clone())),
            Self::Field(resource, field) => match view.field(resource, field) {
                Ok(value) => Ok(value
                    .as_str()
                    .map_or(Pem::Unknown, |pem| Pem::Text(pem.into()))),
                Err(Halt::Unknown(_)) => Ok(Pem::Unknown),
                Err(halt) => Err(halt),
            },
        }
    }
}

/// The schema cannot say this of the entries of a map.
fn check_combination(attributes: &Attributes) -> Result<(), Invalid> {
    if !TARGETS.iter().any(|name| attributes.has(name)) {
        let error = attributes.invalid("url", "there is nothing to wait for");
        return Err(error.help("give `url`, `port` or `path`").into());
    }
    for names in EXCLUSIVE {
        let mut given = names.iter().filter(|name| attributes.has(name));
        if let (Some(first), Some(second)) = (given.next(), given.next()) {
            let error = attributes.invalid(
                second,
                format!("`{first}` and `{second}` cannot both be given"),
            );
            return Err(error.help("remove one of them").into());
        }
    }
    match COMPANIONS
        .iter()
        .find(|(name, needed)| attributes.has(name) && !attributes.has(needed))
    {
        Some((name, needed)) => {
            let error = attributes.invalid(name, format!("`{name}` needs `{needed}`"));
            Err(error
                .help(format!("add `{needed}`, or remove `{name}`"))
                .into())
        }
        None => Ok(()),
    }
}

fn endpoint(attributes: &Attributes, url: Url) -> Result<Endpoint<Source>, Invalid> {
    if !matches!(url.scheme(), "http" | "https") {
        let error = attributes.invalid("url", "`url` must start with `http://` or `https://`");
        return Err(error
            .help("for another protocol, wait for its `port`")
            .into());
    }
    let client = attributes.get::<ResourceRef>("client")?;
    let ca = match attributes.get("ca_cert")? {
        Some(path) => Some(Source::File(path)),
        None => attributes
            .get("ca")?
            .or(client.clone())
            .map(|resource| Source::Field(resource, "ca_pem")),
    };
    let files = attributes
        .get("client_cert")?
        .zip(attributes.get("client_key")?);
    let client = match client {
        Some(client) => Some(["pem", KEY_HANDLE].map(|field| Source::Field(client.clone(), field))),
        None => files.map(|(cert, key)| [cert, key].map(Source::File)),
    };
    Ok(Endpoint {
        url,
        statuses: statuses(attributes)?,
        server_name: attributes.get("server_name")?,
        ca,
        client,
    })
}

fn statuses(attributes: &Attributes) -> Result<Vec<RangeInclusive<u16>>, Invalid> {
    let listed: Vec<u16> = match attributes.raw("status").map(Value::exposed) {
        None => return Ok(vec![200..=299]),
        Some(Value::List(_)) => attributes.require("status")?,
        Some(_) => vec![attributes.require("status")?],
    };
    if listed.is_empty() {
        let error = attributes.invalid("status", "`status` is empty");
        return Err(error.help("list one, such as 200, or remove it").into());
    }
    Ok(listed.into_iter().map(|status| status..=status).collect())
}

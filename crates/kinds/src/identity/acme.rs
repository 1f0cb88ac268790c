//! `acme`: an ACME server as the issuer of a `cert`, and how such a certificate is judged and ordered.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_host::Content;
use kst_pki::{
    Assessment, Difference, Identity, KeyChoice, Profile, Signer, SigningRequest, Subject,
    Timestamp,
};
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource};
use kst_system::acme::{LastOrder, Order, Settings};
use kst_world::{Halt, View};
use url::Url;

use super::key_files::{KeyFiles, generate_key};
use super::profile;
use super::signing::Signing;
use crate::software::command;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::ReadOnly,
};

/// A field for certificates: the [`Settings`] as JSON.
const SETTINGS: &str = "settings";
const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";
const USUAL_LIFETIME: Duration = Duration::from_secs(90 * 86_400);
const USUAL_TIMEOUT: Duration = Duration::from_secs(300);
/// The server decides these.
const NOT_JUDGED: [&str; 3] = ["common_name", "organizations", "usage"];

fn schema() -> Schema {
    Schema::new("acme", "An ACME server, such as Let's Encrypt, for a `cert` of this host to name in `ca`. It changes nothing by itself.")
        .optional("directory", Type::Url, "The server's directory. The default is that of Let's Encrypt.")
        .needed("accept_terms", Type::Bool, "Must be true: you agree to the server's terms of service.")
        .optional("email", Type::String, "The account's contact.")
        .optional("eab_id", Type::String, "The key identifier of an external account binding.")
        .optional("eab_key", Type::Secret, "Its HMAC key, in Base64 as the CA gives it.")
        .optional("ca_cert", Type::Path, "A file with the CAs to trust for the server, in place of the host's trust store.")
        .optional("listen", Type::Port, "Answers HTTP-01 challenges on this port. If that is taken, `webroot` is used.")
        .optional("webroot", Type::Path, "Answers HTTP-01 challenges with files below this directory.")
        .optional(
            "dns_command",
            Type::list(Type::String),
            "Answers DNS-01 challenges. It gets `present` or `cleanup`, the name of a TXT record, and its value.",
        )
        .optional("env", Type::map(Type::String), "The environment of `dns_command`, which may hold secrets.")
        .exclusive(&["listen", "dns_command"])
        .exclusive(&["webroot", "dns_command"])
}

fn links(attributes: &Attributes, links: &mut Links) {
    for attribute in ["ca_cert", "webroot"] {
        links.by_attribute(
            attribute,
            Claim::Uses,
            attributes.known::<AbsPath>(attribute),
        );
    }
    let program = attributes
        .known::<Vec<String>>("dns_command")
        .and_then(|argv| AbsPath::new(argv.first()?).ok());
    links.by_attribute("dns_command", Claim::Uses, program);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(Acme(String::new())));
    }
    let refuse = |attribute, message: &str, help: &str| {
        Err(attributes.invalid(attribute, message).help(help).into())
    };
    if !attributes.require::<bool>("accept_terms")? {
        return refuse(
            "accept_terms",
            "an ACME server gives no account unless you agree to its terms",
            "read them, and write `true`",
        );
    }
    if !["listen", "webroot", "dns_command"]
        .iter()
        .any(|name| attributes.has(name))
    {
        return refuse(
            "listen",
            "nothing answers the server's challenges",
            "add `listen = 80`, `webroot` or `dns_command`",
        );
    }
    if attributes.is_secret("dns_command") {
        return refuse(
            "dns_command",
            "`dns_command` holds a secret, which every user of the host could see",
            "pass it in `env`",
        );
    }
    let directory = attributes.get::<Url>("directory")?;
    if directory
        .as_ref()
        .is_some_and(|url| url.scheme() != "https")
    {
        return refuse(
            "directory",
            "ACME works only over HTTPS",
            "start the URL with `https://`",
        );
    }
    let external_account = match (
        attributes.get("eab_id")?,
        attributes.get::<String>("eab_key")?,
    ) {
        (None, None) => None,
        (Some(id), Some(key)) => match BASE64_URL_SAFE_NO_PAD.decode(
            key.trim()
                .trim_end_matches('=')
                .replace('+', "-")
                .replace('/', "_"),
        ) {
            Ok(key) => Some((id, key)),
            Err(_) => {
                return refuse(
                    "eab_key",
                    "`eab_key` is not Base64",
                    "give the HMAC key as the CA shows it",
                );
            }
        },
        _ => {
            return refuse(
                "eab_id",
                "an external account binding has two parts",
                "give both `eab_id` and `eab_key`",
            );
        }
    };
    let settings = Settings {
        directory: directory.map_or(LETS_ENCRYPT.into(), String::from),
        email: attributes.get("email")?,
        external_account,
        ca_cert: attributes.get("ca_cert")?,
        port: attributes.get("listen")?,
        webroot: attributes.get("webroot")?,
        dns_command: command::command(
            attributes,
            "dns_command",
            &command::shared_options(attributes)?,
        )?,
    };
    Ok(Box::new(Acme(
        serde_json::to_string(&settings).unwrap_or_default(),
    )))
}

struct Acme(String);

impl Resource for Acme {
    fn decide(&self, _: &View) -> Result<Decision, Halt> {
        Ok(Decision::default())
    }

    fn field(&self, _: &str, _: &View) -> Result<Value, Halt> {
        Ok(Value::from(self.0.as_str()).into_secret())
    }
}

/// The part of a `cert` whose issuer is an `acme`.
pub struct Ordered {
    issuer: ResourceRef,
    profile: Profile,
    timeout: Duration,
}

impl Ordered {
    pub fn read(attributes: &Attributes, issuer: ResourceRef) -> Result<Self, Invalid> {
        if issuer.host != *attributes.host() {
            let error = attributes.invalid("ca", format!("{issuer} is on another host"));
            return Err(error.help("declare the `acme` on this host too, or copy that host's certificate with `from`").into());
        }
        if let Some(name) = NOT_JUDGED
            .iter()
            .chain(&["uris", "ca_cert"])
            .find(|name| attributes.has(name))
        {
            let error =
                attributes.invalid(name, format!("`{name}` has no meaning for an ACME server"));
            return Err(error.help("remove it; the certificate says only its names, and its file also holds the chain").into());
        }
        let mut profile = profile::read_lasting(attributes, USUAL_LIFETIME)?;
        profile.uris = Some(Vec::new());
        let count =
            profile.dns.get_or_insert_default().len() + profile.ips.get_or_insert_default().len();
        if count == 0 && attributes.ensure() == Ensure::Present {
            return Err(attributes
                .invalid("dns", "the certificate names no host")
                .help("add `dns = [\"example.org\"]`")
                .into());
        }
        Ok(Self {
            issuer,
            profile,
            timeout: attributes.timeout().unwrap_or(USUAL_TIMEOUT),
        })
    }

    /// `held` are the texts of the certificate's file and of the key's.
    pub fn decide(
        &self,
        view: &View,
        files: &KeyFiles,
        held: (Option<&[u8]>, Option<&[u8]>),
    ) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let record = LastOrder::record(view.state_dir(), files.public.path());
        let (last, settings) = (record.read(view), self.settings(view));
        let (last, settings) = (last?, settings?);
        let last = last.filter(|last| last.directory == settings.directory);
        let last = last.unwrap_or(LastOrder {
            directory: settings.directory.clone(),
            issuer: None,
            retry_at: None,
        });
        let assessment = self.assess(view, held, &last);
        let assessment = assessment
            .map_err(|error| files.key.as_ref().unwrap_or(&files.public).unusable(&error))?;
        profile::report(&assessment, held.0, &mut decision);
        decision
            .changes
            .retain(|change| change.attribute != "subject");
        if assessment.differences.is_empty() {
            files.put(view, None, None, &mut decision)?;
            return Ok(decision);
        }
        if let Some(time) = last
            .retry_at
            .map(Timestamp::from_unix)
            .filter(|time| *time > view.now().into())
        {
            return Err(Halt::failed(format!(
                "the ACME server takes no order before {time}"
            )));
        }
        let (key, new_key) = match (assessment.key, view.entropy()) {
            (KeyChoice::Keep(key), entropy) => (entropy.map(|_| key), None),
            (KeyChoice::Generate(_), None) => (None, Some(Content::Unknown)),
            (KeyChoice::Generate(algorithm), Some(_)) => {
                let key = generate_key(view, files.public.path(), algorithm)?;
                (Some(key.clone()), Some(Content::masked(key.to_pem())))
            }
        };
        let request = key
            .map(|key| SigningRequest::new(&assessment.identity, &key, &Signing::of_request(view)))
            .transpose()?;
        let files = files.put_later(view, new_key, &mut decision)?;
        decision.task(Order {
            settings,
            request,
            record,
            files,
            last,
            timeout: self.timeout,
        });
        Ok(decision)
    }

    fn settings(&self, view: &View) -> Result<Settings, Halt> {
        let issuer = &self.issuer;
        let settings: Settings =
            serde_json::from_str(view.field(issuer, SETTINGS)?.as_str().unwrap_or_default())
                .map_err(|_| Halt::failed(format!("{} has no settings", issuer.id)))?;
        let has_wildcard = self
            .profile
            .dns
            .iter()
            .flatten()
            .any(|name| name.starts_with('*'));
        match (
            settings.dns_command.is_some(),
            has_wildcard,
            self.profile.ips.iter().flatten().next(),
        ) {
            (false, true, _) => Err(Halt::failed(format!(
                "only DNS can prove a wildcard name; give {} a `dns_command`",
                issuer.id
            ))),
            (true, _, Some(address)) => Err(Halt::failed(format!(
                "DNS cannot prove the address {address}; use `listen` or `webroot`"
            ))),
            _ => Ok(settings),
        }
    }

    fn assess(
        &self,
        view: &View,
        (cert, key): (Option<&[u8]>, Option<&[u8]>),
        last: &LastOrder,
    ) -> Result<Assessment, kst_pki::Error> {
        let (cert, key) = (
            cert.map(|text| super::parse::bundle(view, text)),
            key.map(|text| super::parse::key(view, text)),
        );
        let mut assessment =
            self.profile
                .assess(cert, key, Signer::External(None), view.now().into())?;
        assessment.identity = Identity {
            subject: Subject::empty(),
            ..self.profile.identity(None)
        };
        assessment
            .differences
            .retain(|difference| !NOT_JUDGED.contains(&difference.attribute));
        if assessment
            .found
            .as_ref()
            .is_some_and(|found| Some(found.first().issuer.to_string()) != last.issuer)
        {
            assessment.differences.push(Difference::new(
                "ca",
                format!("it does not come from {}", last.directory),
            ));
        }
        if view.is_forced() {
            assessment.force();
        }
        Ok(assessment)
    }
}

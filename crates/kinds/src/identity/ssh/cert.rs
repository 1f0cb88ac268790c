//! `ssh_cert`: a certificate for the SSH key of a host or a user, judged by what it says.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_host::{Content, Handle};
use kst_pki::{CLOCK_SKEW, Lifetime, SigningContext, Timestamp};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Cause, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_system::ssh::SignedKey;
use kst_world::{Halt, KEY_HANDLE, View};
use ssh_key::{Certificate, PublicKey};

use super::public_key;
use crate::identity::pem_file::put_whole;
use crate::identity::signing::Signing;
use crate::identity::{exchange, profile};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const USUAL_LIFETIME: Duration = Duration::from_secs(90 * 86_400);
const EXTENSIONS: [&str; 5] = [
    "permit-X11-forwarding",
    "permit-agent-forwarding",
    "permit-port-forwarding",
    "permit-pty",
    "permit-user-rc",
];
const FOR_USERS: [&str; 3] = ["extensions", "force_command", "source_addresses"];

fn schema() -> Schema {
    Schema::new("ssh_cert", "A certificate for an existing SSH key. Its name is the key id that sshd logs. It is signed anew when it is near its end or says something else.")
        .needed("ca", Type::reference("ssh_ca"), "The CA that signs it, on any host.")
        .needed("type", Type::one_of(["host", "user"]), "Whose key it is.")
        .required("public", Type::Path, "The public key, such as `/etc/ssh/ssh_host_ed25519_key.pub`.")
        .optional("cert", Type::Path, "Where it goes. The default is where ssh looks: `public` with `-cert.pub` as its ending.")
        .needed("principals", Type::list(Type::Pattern(r"[^\s,\x00]+".into())), "The host's names, or the accounts that the user may log in to.")
        .optional("extensions", Type::list(Type::one_of(EXTENSIONS)), "What a user may do. The default is all of these.")
        .optional("force_command", Type::Pattern(r"[^\x00]+".into()), "The only command that a user can run with it.")
        .optional("source_addresses", Type::list(Type::Cidr), "The only networks from which a user can log in with it.")
        .optional("lifetime", Type::Duration, "How long a new certificate lasts. The default is `90d`.")
        .optional("renew_before", Type::Duration, "Renew when this much is left. The default is a third of `lifetime`.")
        .including(Ownership::attributes)
        .field("path", Type::Path, FieldOrigin::Host, "The path of the certificate, for sshd's `HostCertificate`.")
}

fn path(cert: Option<AbsPath>, public: &AbsPath) -> AbsPath {
    let name = public
        .as_path()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    cert.unwrap_or_else(|| {
        public.join(format!(
            "../{}-cert.pub",
            name.strip_suffix(".pub").unwrap_or(&name)
        ))
    })
}

fn links(attributes: &Attributes, links: &mut Links) {
    let public = attributes.known::<AbsPath>("public");
    let attribute = if attributes.has("cert") {
        "cert"
    } else {
        "public"
    };
    links.by_attribute(
        attribute,
        Claim::Owns,
        public
            .as_ref()
            .map(|public| path(attributes.known("cert"), public)),
    );
    links.by_attribute("public", Claim::Uses, public);
    Ownership::links(attributes, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let public = attributes.require("public")?;
    Ok(Box::new(SshCert {
        file: ManagedFile::new(
            path(attributes.get("cert")?, &public),
            Ownership::read(attributes)?,
        ),
        wanted: (attributes.ensure() == Ensure::Present)
            .then(|| Wanted::read(attributes, public))
            .transpose()?,
    }))
}

struct SshCert {
    file: ManagedFile,
    /// None if it is absent.
    wanted: Option<Wanted>,
}

struct Wanted {
    ca: ResourceRef,
    public: AbsPath,
    claims: Claims,
    lifetime: Lifetime,
}

/// What a certificate says of its key.
struct Claims {
    id: String,
    is_host: bool,
    principals: BTreeSet<String>,
    extensions: BTreeSet<String>,
    options: BTreeMap<String, String>,
}

impl Claims {
    fn of(certificate: &Certificate) -> Self {
        Self {
            id: certificate.key_id().into(),
            is_host: certificate.cert_type().is_host(),
            principals: certificate.valid_principals().iter().cloned().collect(),
            extensions: certificate.extensions().keys().cloned().collect(),
            options: certificate.critical_options().0.clone(),
        }
    }

    /// By attribute, as a change shows them.
    fn shown(&self) -> [(&'static str, String); 5] {
        let listed =
            |items: &BTreeSet<String>| Vec::from_iter(items.iter().map(String::as_str)).join(", ");
        [
            ("id", self.id.clone()),
            ("type", if self.is_host { "host" } else { "user" }.into()),
            ("principals", listed(&self.principals)),
            ("extensions", listed(&self.extensions)),
            ("options", listed(&self.option_words().collect())),
        ]
    }

    fn option_words(&self) -> impl Iterator<Item = String> {
        self.options
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
    }

    /// For `ssh-keygen`.
    fn arguments(&self) -> Vec<String> {
        let principals = Vec::from_iter(self.principals.iter().map(String::as_str)).join(",");
        let mut words = vec![
            "-I".into(),
            self.id.clone(),
            "-n".into(),
            principals,
            "-Oclear".into(),
        ];
        words.extend(self.is_host.then(|| "-h".into()));
        words.extend(
            self.extensions
                .iter()
                .cloned()
                .chain(self.option_words())
                .map(|option| format!("-O{option}")),
        );
        words
    }
}

impl Wanted {
    fn read(attributes: &Attributes, public: AbsPath) -> Result<Self, Invalid> {
        let is_host = attributes.require::<String>("type")? == "host";
        if let Some(name) = FOR_USERS
            .iter()
            .find(|name| is_host && attributes.has(name))
        {
            return Err(attributes
                .invalid(name, format!("`{name}` is only for a user's certificate"))
                .help("remove it")
                .into());
        }
        if let Some(name) = FOR_USERS
            .iter()
            .chain(&["principals"])
            .find(|name| attributes.is_secret(name))
        {
            let error = attributes.invalid(
                name,
                format!("`{name}` holds a secret, but a certificate shows it to every server"),
            );
            return Err(error.help("keep the secret on the server").into());
        }
        let list = |name| attributes.get::<Vec<String>>(name);
        let principals = BTreeSet::from_iter(attributes.require::<Vec<String>>("principals")?);
        let sources = list("source_addresses")?;
        for (name, is_empty) in [
            ("principals", principals.is_empty()),
            (
                "source_addresses",
                sources.as_ref().is_some_and(Vec::is_empty),
            ),
        ] {
            if is_empty {
                return Err(attributes
                    .invalid(name, format!("to OpenSSH, no `{name}` means any"))
                    .help("list at least one")
                    .into());
            }
        }
        let usual = || {
            EXTENSIONS
                .iter()
                .filter(|_| !is_host)
                .map(ToString::to_string)
                .collect()
        };
        let options = [
            ("force-command", attributes.get("force_command")?),
            ("source-address", sources.map(|it| it.join(","))),
        ];
        Ok(Self {
            ca: attributes.require("ca")?,
            public,
            claims: Claims {
                id: attributes.name().into(),
                is_host,
                principals,
                extensions: list("extensions")?
                    .unwrap_or_else(usual)
                    .into_iter()
                    .collect(),
                options: options
                    .into_iter()
                    .filter_map(|(name, value)| Some((name.into(), value?)))
                    .collect(),
            },
            lifetime: profile::renewal(attributes, USUAL_LIFETIME)?,
        })
    }

    fn key(&self, view: &View) -> Result<PublicKey, Halt> {
        let path = &self.public;
        let text = view.read_masked(path)?.ok_or_else(|| {
            Halt::Failed(kst_world::Failure::missing(format!(
                "{path} does not exist; declare what writes it"
            )))
        })?;
        public_key(&text).ok_or_else(|| {
            Halt::failed(format!(
                "{path} holds no SSH public key; name the file that ends in `.pub`"
            ))
        })
    }

    /// `authority` is none for a new CA.
    fn differences(
        &self,
        view: &View,
        found: &Certificate,
        key: &PublicKey,
        authority: Option<PublicKey>,
    ) -> Vec<Change> {
        let reissued = |attribute, reason: &str| {
            Change::new(attribute, Value::Null, "reissued").because(reason)
        };
        let mut changes = Vec::new();
        changes.extend(
            (found.public_key() != key.key_data())
                .then(|| reissued("public", "it is for another key")),
        );
        let is_current =
            authority.is_some_and(|authority| authority.key_data() == found.signature_key());
        changes.extend((!is_current).then(|| reissued("ca", "it is not signed by the current CA")));
        for ((attribute, from), (_, to)) in Claims::of(found)
            .shown()
            .into_iter()
            .zip(self.claims.shown())
        {
            changes.extend((from != to).then(|| Change::new(attribute, from, to)));
        }
        let moment = |seconds: u64| Timestamp::from_unix(seconds.try_into().unwrap_or(i64::MAX));
        let (now, end) = (Timestamp::from(view.now()), moment(found.valid_before()));
        let renewal = Change::new("valid_before", end.to_string(), "reissued");
        if now.until(end) <= self.lifetime.renew_before
            || moment(found.valid_after()) > now.plus(CLOCK_SKEW)
        {
            changes.push(
                renewal
                    .because("it is not valid for long enough")
                    .caused_by(Cause::Expiry),
            );
        } else if view.is_forced() && changes.is_empty() {
            changes.push(renewal.because("its renewal was asked for"));
        }
        changes
    }

    fn sign(&self, view: &View, key: &PublicKey, path: &AbsPath) -> Result<Content, Halt> {
        let (text, signing) = (view.field(&self.ca, KEY_HANDLE), Signing::new(view, path));
        let (text, signing, mut authority) = (text?, signing?, None);
        kst_keys::replace_keys(text.as_str().unwrap_or_default().as_bytes(), &mut |block| {
            authority = authority.take().or_else(|| Handle::from_pem(block));
            None
        });
        let authority = authority.ok_or_else(|| {
            Halt::failed(format!(
                "{} can sign only with the agent or OpenSSL 3 on its host",
                self.ca
            ))
        })?;
        let [a, b, c, d, e, f, g, ..] = signing.serial();
        let serial = u64::from_be_bytes([0, a, b, c, d, e, f, g]);
        let validity = format!(
            "-{}s:+{}s",
            CLOCK_SKEW.as_secs(),
            self.lifetime.total.as_secs()
        );
        let arguments = [
            self.claims.arguments(),
            vec![format!("-V{validity}"), format!("-z{serial}")],
        ]
        .concat();
        let public_key = key.to_openssh().unwrap_or_default();
        view.observe(SignedKey {
            authority,
            arguments,
            public_key,
            path: path.clone(),
        })
        .map(Content::bytes)
    }
}

impl Resource for SshCert {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let Some(wanted) = &self.wanted else {
            let removed = self.file.remove(view, &mut decision)?;
            decision.changes.extend(removed.then(Change::removed));
            return Ok(decision);
        };
        let (held, key, authority) = (
            self.file.read_masked(view),
            wanted.key(view),
            exchange::text(view, &wanted.ca, "public_key"),
        );
        let (held, key, authority) = (held?, key?, authority?);
        let parse = |text: &[u8]| {
            Certificate::from_openssh(String::from_utf8_lossy(kst_core::without_bom(text)).trim())
        };
        match held.as_deref().map(parse) {
            None => {
                decision.change(Change::created().because("there is no certificate"));
                let [_, _, (attribute, principals), ..] = wanted.claims.shown();
                decision.change(Change::new(attribute, Value::Null, principals));
            }
            Some(Ok(found)) => {
                let authority = authority
                    .comparable()?
                    .and_then(|line| public_key(line.as_bytes()));
                decision.changes = wanted.differences(view, &found, &key, authority);
            }
            Some(Err(_))
                if held.as_deref().is_some_and(|text| {
                    kst_data::holds_private_key(text) || public_key(text) == Some(key.clone())
                }) =>
            {
                return Err(Halt::failed(format!(
                    "{} holds a key, not a certificate; correct `cert`",
                    self.file.path
                )));
            }
            Some(Err(_)) => decision.change(
                Change::new("cert", Value::Null, "reissued").because("the file is unreadable"),
            ),
        }
        let mut content = (!decision.changes.is_empty()).then_some(Content::Unknown);
        if content.is_some() && view.entropy().is_some() {
            content = Some(wanted.sign(view, &key, &self.file.path)?);
        }
        put_whole(&self.file, view, content, &mut decision)?;
        Ok(decision)
    }

    fn field(&self, _: &str, _: &View) -> Result<Value, Halt> {
        Ok(self.file.path.to_string().into())
    }
}

//! `kubeconfig_cert`: a client certificate that exists only inside a kubeconfig.

use kst_core::ResourceRef;
use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_host::Content;
use kst_pki::{Profile, Usage};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Resource};
use kst_world::{Halt, View};

use super::credentials::Credentials;
use super::pem::Slot;
use crate::identity::key_files::certificate_field;
use crate::identity::pem_file::put_whole;
use crate::identity::{exchange, parse, profile, signing};

pub const CERT: Kind = Kind {
    schema,
    links: |attributes, links| links.by_name(Claim::Contributes, attributes.path().ok()),
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "kubeconfig_cert",
        "The client certificate and key that are embedded in an existing kubeconfig. They are checked and renewed like \
         a `cert`, and the rest of the file keeps its meaning. It needs `common_name`, and its default usage is a \
         client's.",
    )
    .named(Type::Path, "The path of the kubeconfig.")
    .needed("ca", Type::reference("ca"), "The CA that signs it, on any host.")
    .optional("user", Type::String, "The name of the user entry. The default is that of the current context.")
    .including(profile::attributes)
    .field("pem", Type::String, FieldOrigin::Host, "The certificate.")
    .field("not_after", Type::String, FieldOrigin::Host, "When it ends.")
    .field("fingerprint", Type::String, FieldOrigin::Host, "Its SHA-256, in lower-case hexadecimal.")
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let mut wanted = None;
    if attributes.ensure() == Ensure::Present {
        let mut profile = profile::read(attributes)?;
        profile.common_name = attributes.require("common_name")?;
        if !attributes.has("usage") {
            profile.usage = Usage {
                server: false,
                client: true,
            };
        }
        wanted = Some((attributes.require("ca")?, profile));
    }
    Ok(Box::new(EmbeddedCert {
        file: ManagedFile::new(attributes.path()?, Ownership::default()),
        user: attributes.get("user")?,
        wanted,
    }))
}

struct EmbeddedCert {
    file: ManagedFile,
    user: Option<String>,
    /// None if it is absent.
    wanted: Option<(ResourceRef, Profile)>,
}

impl EmbeddedCert {
    fn held(&self, view: &View) -> Result<Option<Credentials>, Halt> {
        let bytes = self.file.read_masked(view)?;
        Ok(bytes.and_then(|bytes| Credentials::read(&bytes, self.user.as_deref())))
    }

    fn no_user(&self) -> Halt {
        Halt::failed(format!(
            "{} is missing, is no kubeconfig or lacks that user; to create it, declare a `cert` and a `kubeconfig`",
            self.file.path
        ))
    }

    fn write(
        &self,
        view: &View,
        credentials: Credentials,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let text = credentials
            .into_yaml()
            .ok_or_else(|| Halt::failed("the kubeconfig cannot be written as YAML"))?;
        put_whole(&self.file, view, Some(Content::masked(text)), decision)
    }
}

impl Resource for EmbeddedCert {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (mut decision, path) = (Decision::default(), &self.file.path);
        let Some((ca, profile)) = &self.wanted else {
            if let Some(mut held) = self
                .held(view)?
                .filter(|it| it.cert.is_some() || it.key.is_some())
            {
                held.set(Slot::Certificate, None);
                held.set(Slot::Key, None);
                decision.change(Change::removed());
                self.write(view, held, &mut decision)?;
            }
            return Ok(decision);
        };
        let (held, trusted) = (self.held(view), exchange::bundle(view, ca, "ca_pem"));
        let (mut held, trusted) = (held?.ok_or_else(|| self.no_user())?, trusted?);
        if held.names_files() {
            return Err(Halt::failed(format!(
                "{path} names the files of its certificate; declare a `cert` for those"
            )));
        }
        let (authority, cert) = (Some((ca, &trusted)), held.cert.as_deref());
        let signer = signing::signer(view, authority, cert)?;
        let mut assessment = profile::assess(view, profile, (cert, held.key.as_deref()), signer)
            .map_err(|error| Halt::failed(format!("cannot use the key in {path}: {error}")))?;
        signing::check_revoked(view, authority, &mut assessment)?;
        signing::check_verifiable(authority, &assessment, &mut decision)?;
        profile::report(&assessment, cert, &mut decision);
        if assessment.differences.is_empty() {
            return Ok(decision);
        }
        match signing::issue(view, (Some(ca), profile), assessment, path)? {
            Some((issued, key)) => {
                held.set(Slot::Certificate, Some(issued.to_pem()));
                if let Some(key) = key {
                    held.set(Slot::Key, Some(key.to_pem()));
                }
                self.write(view, held, &mut decision)?;
            }
            None => put_whole(&self.file, view, Some(Content::Unknown), &mut decision)?,
        }
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        let cert = self.held(view)?.ok_or_else(|| self.no_user())?.cert;
        let unusable = |error| {
            Halt::failed(format!(
                "cannot use the certificate in {}: {error}",
                self.file.path
            ))
        };
        certificate_field(
            name,
            &parse::bundle(view, cert.unwrap_or_default()).map_err(unusable)?,
        )
    }
}

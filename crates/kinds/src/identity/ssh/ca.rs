//! `ssh_ca`: the key that signs SSH certificates. One that exists is adopted and never replaced.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_host::Content;
use kst_pki::Algorithm;
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_system::ssh::PublicKeyOf;
use kst_world::{Halt, KEY_HANDLE, View};

use crate::identity::exchange::HAS_NEW_KEY;
use crate::identity::key_files::generate_key;
use crate::identity::pem_file::put_whole;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    let line = |schema: Schema, name, doc| schema.field(name, Type::String, FieldOrigin::Host, doc);
    let schema = Schema::new("ssh_ca", "A key that signs SSH certificates. One that exists is adopted, in any format that `ssh-keygen` reads.")
        .required("key", Type::Path, "The path of the private key. A new one is ECDSA on P-256.")
        .optional("hosts", Type::list(Type::Pattern(r"[^\s,]+".into())), "The patterns in `known_hosts`. The default is `[\"*\"]`.")
        .optional("force", Type::Bool, "Needed to remove the key.");
    let schema = line(
        schema,
        "public_key",
        "Its line for sshd's `TrustedUserCAKeys`.",
    );
    let schema = line(schema, "known_hosts", "Its line for a `known_hosts` file.");
    line(
        schema,
        "authorized_keys",
        "Its line for an `authorized_keys` file.",
    )
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_attribute("key", Claim::Owns, attributes.known::<AbsPath>("key"));
    links.holds_for_good(
        attributes.known::<AbsPath>("key"),
        "without its CA, no SSH certificate could be renewed",
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let hosts = attributes
        .get::<Vec<String>>("hosts")?
        .filter(|hosts| !hosts.is_empty());
    Ok(Box::new(SshCa {
        ensure: attributes.ensure(),
        file: ManagedFile::new(
            attributes.require("key")?,
            Ownership::default().with_mode(0o600),
        ),
        hosts: hosts.map_or("*".into(), |hosts| hosts.join(",")),
        force: attributes.get("force")? == Some(true),
    }))
}

struct SshCa {
    ensure: Ensure,
    file: ManagedFile,
    hosts: String,
    force: bool,
}

impl Resource for SshCa {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            irrevocable: Some("a CA changes only on request"),
            ..Decision::default()
        };
        if self.ensure == Ensure::Absent {
            if self.file.remove(view, &mut decision)? {
                decision.change(Change::removed());
            }
            if !decision.changes.is_empty() && !self.force {
                return Err(Halt::failed(
                    "removing a CA strands all that it has signed; add `force = true` to remove it",
                ));
            }
            return Ok(decision);
        }
        view.prefetch(PublicKeyOf(self.file.path.clone()));
        let mut content = None;
        if self.file.read_masked(view)?.is_none() {
            decision.change(Change::created().because("there is no key"));
            let key = view
                .entropy()
                .map(|_| generate_key(view, &self.file.path, Algorithm::EcdsaP256))
                .transpose()?;
            content = Some(key.map_or(Content::Unknown, |key| Content::masked(key.to_pem())));
        }
        put_whole(&self.file, view, content, &mut decision)?;
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        let path = &self.file.path;
        let text = match (name, view.read_masked(path)) {
            (HAS_NEW_KEY, Err(Halt::Unknown(_))) => return Ok(true.into()),
            (_, text) => text?.ok_or_else(|| Halt::failed(format!("{path} does not exist")))?,
        };
        if view.expects(|planned| planned.path(path)) {
            return Err(Halt::Unknown(format!(
                "{path} is written earlier in this run"
            )));
        }
        let lead = match name {
            KEY_HANDLE => return Ok(Value::from(&*String::from_utf8_lossy(&text)).into_secret()),
            "known_hosts" => format!("@cert-authority {} ", self.hosts),
            "authorized_keys" => "cert-authority ".into(),
            _ => String::new(),
        };
        let key = super::public_key(view.observe(PublicKeyOf(path.clone()))?.as_bytes())
            .and_then(|key| key.to_openssh().ok());
        Ok((lead
            + &key.ok_or_else(|| {
                Halt::failed(format!("kst does not know the type of the key in {path}"))
            })?)
            .into())
    }
}

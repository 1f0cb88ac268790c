//! Where a `csr` keeps its key and certificate: in files, or in a Secret.

use std::sync::Arc;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceRef};
use kst_host::Content;
use kst_pki::Bundle;
use kst_resource::ownership::Ownership;
use kst_resource::{Attributes, Change, Claim, Decision, Invalid, Links};
use kst_system::kubernetes::changes::{Apply, Declared, Delete};
use kst_system::kubernetes::issuance::{CA, CERT, Destination, KEY, entry, set_entry};
use kst_system::kubernetes::manifest::Manifest;
use kst_system::kubernetes::objects::ObjectAt;
use kst_system::kubernetes::{Address, OBJECTS, ObjectType, Quoting, names};
use kst_world::{Halt, KEY_HANDLE, View};
use serde_json::{Value as Json, json};

use crate::identity::key_files::{KeyFiles, PemFile, certificate_field, replacement};
use crate::kubernetes::cluster::{Cluster, all_of, check, namespace, one_of};

const FILE_ATTRIBUTES: [&str; 6] = ["cert", "key", "ca_cert", "owner", "group", "key_mode"];

pub enum Store {
    Files {
        files: Box<KeyFiles>,
        ca_cert: Option<Box<PemFile>>,
    },
    Secret(Address),
}

/// What is there now.
#[derive(Default)]
pub struct Held<'a> {
    pub cert: Option<Vec<u8>>,
    pub key: Option<Vec<u8>>,
    ca: Option<Bundle>,
    secret: Option<&'a Json>,
}

pub enum NewKey {
    None,
    /// A plan makes none.
    Unknown,
    Made(String),
}

impl Store {
    pub fn attributes(schema: Schema) -> Schema {
        schema
            .optional("cert", Type::Path, "Where the certificate goes.")
            .optional("key", Type::Path, "Where the private key goes.")
            .optional("ca_cert", Type::Path, "Where the signer's CA goes.")
            .including(KeyFiles::attributes)
            .optional(
                "secret",
                Type::String,
                "`\"namespace/name\"`: keeps all three in a TLS Secret, and none in a file.",
            )
    }

    pub fn links(attributes: &Attributes, links: &mut Links) {
        for attribute in ["cert", "key"] {
            links.by_attribute(
                attribute,
                Claim::Owns,
                attributes.known::<AbsPath>(attribute),
            );
        }
        if attributes.ensure() == Ensure::Present {
            let ca = attributes
                .known::<ResourceRef>("ca")
                .map(|ca| ca.id.to_string());
            let source = ca
                .or_else(|| attributes.known("signer_ca"))
                .unwrap_or_else(|| "the cluster's CA".to_owned());
            links.by_attribute(
                "ca_cert",
                Claim::Shares(source),
                attributes.known::<AbsPath>("ca_cert"),
            );
        }
        Ownership::links(attributes, links);
        if let (Ok(Self::Secret(address)), Ok(cluster)) =
            (Self::read(attributes), Cluster::read(attributes))
        {
            links.by_attribute(
                "secret",
                Claim::Owns,
                Some(cluster.thing("the", &address.key())),
            );
            links.by_attribute(
                "secret",
                Claim::Contributes,
                Some(one_of("Secret", &address.name)),
            );
            links.by_attribute("secret", Claim::Contributes, Some(all_of("Secret")));
            links.by_attribute(
                "secret",
                Claim::Uses,
                address.namespace.as_deref().map(namespace),
            );
        }
    }

    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let Some(secret) = attributes.get::<String>("secret")? else {
            if !attributes.has("cert") || !attributes.has("key") {
                let error =
                    attributes.invalid_name("the key and the certificate have nowhere to go");
                return Err(error.help("give `cert` and `key`, or `secret`").into());
            }
            let files = KeyFiles::read(attributes, "cert")?;
            return Ok(Self::Files {
                ca_cert: files.bundle_file(attributes)?.map(Box::new),
                files: Box::new(files),
            });
        };
        if let Some(attribute) = FILE_ATTRIBUTES
            .into_iter()
            .find(|attribute| attributes.has(attribute))
        {
            let error = attributes.invalid(
                attribute,
                format!("`{attribute}` is about files, and `secret` keeps none"),
            );
            return Err(error.help("remove one of them").into());
        }
        let no_namespace = || {
            attributes
                .invalid("secret", "`secret` names no namespace")
                .help("write `namespace/name`")
        };
        let (namespace, name) = secret.split_once('/').ok_or_else(no_namespace)?;
        check(
            attributes,
            "secret",
            "namespace",
            namespace,
            names::namespace,
        )?;
        check(attributes, "secret", "name", name, names::subdomain)?;
        Ok(Self::Secret(ObjectType::secret().at(namespace, name)))
    }

    pub fn held<'a>(&self, view: &View<'a>, cluster: &Cluster) -> Result<Held<'a>, Halt> {
        let ([cert, key, ca], secret) = match self {
            Self::Files { files, ca_cert } => {
                let read = |file: Option<&PemFile>| file.map_or(Ok(None), |file| file.read(view));
                let [cert, key, ca] =
                    [Some(&files.public), files.key.as_ref(), ca_cert.as_deref()].map(read);
                (
                    [cert?, key?, ca?].map(|bytes| bytes.map(|bytes| bytes.to_vec())),
                    None,
                )
            }
            Self::Secret(address) => {
                view.check_key_may_move(format_args!(
                    "the private key in {address} would pass through this machine"
                ))?;
                let session = cluster.connect(view)?;
                let secret = session
                    .observe(ObjectAt(session.access.clone(), address.clone()))?
                    .as_ref();
                ([CERT, KEY, CA].map(|key| entry(secret?, key)), secret)
            }
        };
        Ok(Held {
            cert,
            key,
            ca: ca.and_then(|pem| Bundle::from_pem(pem).ok()),
            secret,
        })
    }

    /// The certificate is good; corrects what is around it.
    pub fn keep(
        &self,
        view: &View,
        cluster: &Cluster,
        held: &Held,
        trusted: Option<&Bundle>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let ca_differs = self.put_ca(view, held, trusted, decision)?;
        match self {
            Self::Files { files, .. } => files.put(view, None, None, decision)?,
            Self::Secret(address) if ca_differs => decision.task(Apply(declared(
                view, cluster, address, held, None, trusted,
            )?)),
            Self::Secret(_) => {}
        }
        Ok(())
    }

    /// What is to be done with a new certificate.
    pub fn destination(
        &self,
        view: &View,
        cluster: &Cluster,
        held: &Held,
        new_key: NewKey,
        trusted: Option<&Bundle>,
        decision: &mut Decision,
    ) -> Result<Destination, Halt> {
        self.put_ca(view, held, trusted, decision)?;
        match self {
            Self::Files { files, .. } => {
                let key = match new_key {
                    NewKey::None => None,
                    NewKey::Unknown => Some(Content::Unknown),
                    NewKey::Made(pem) => Some(Content::masked(pem)),
                };
                files.put_later(view, key, decision).map(Destination::Files)
            }
            Self::Secret(address) => {
                let key = if let NewKey::Made(pem) = &new_key {
                    Some(pem.as_bytes())
                } else {
                    None
                };
                Ok(Destination::Secret(Box::new(declared(
                    view, cluster, address, held, key, trusted,
                )?)))
            }
        }
    }

    /// Reports a CA that differs, and writes it if it has a file. Returns whether it differs.
    fn put_ca(
        &self,
        view: &View,
        held: &Held,
        trusted: Option<&Bundle>,
        decision: &mut Decision,
    ) -> Result<bool, Halt> {
        let wanted = trusted.filter(|trusted| {
            !held
                .ca
                .as_ref()
                .is_some_and(|held| held.has_same_members(trusted))
        });
        match self {
            Self::Files { ca_cert: None, .. } => return Ok(false),
            Self::Files { .. } if trusted.is_none() => {
                return Err(Halt::failed(
                    "the kubeconfig names no CA to put in `ca_cert`; give `ca` or `signer_ca`",
                ));
            }
            Self::Files {
                ca_cert: Some(file),
                ..
            } => {
                let file = if file.is_shared(view) {
                    &file.as_shared()
                } else {
                    &**file
                };
                file.put(view, wanted.map(|ca| Content::bytes(ca.to_pem())), decision)?;
            }
            Self::Secret(_) => {}
        }
        decision
            .changes
            .extend(wanted.map(|wanted| replacement("ca_cert", held.ca.as_ref(), Some(wanted))));
        Ok(wanted.is_some())
    }

    pub fn remove(
        &self,
        view: &View,
        cluster: &Cluster,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        match self {
            Self::Files { files, ca_cert } => {
                _ = files.remove(view, ca_cert.as_deref(), decision)?
            }
            Self::Secret(address) => {
                if let Some(secret) = self.held(view, cluster)?.secret {
                    let object = ObjectAt(cluster.connect(view)?.access, address.clone());
                    decision.change(Change::removed().because(address.key()));
                    decision.task(Delete {
                        object,
                        uid: secret["metadata"]["uid"].clone(),
                        timeout: cluster.timeout(),
                    });
                }
            }
        }
        Ok(())
    }

    pub fn field(&self, name: &str, view: &View, cluster: &Cluster) -> Result<Value, Halt> {
        let address = match self {
            Self::Files { files, .. } => return files.field(name, view),
            Self::Secret(address) => address,
        };
        if view.expects(|planned| planned.thing(OBJECTS, &address.key())) {
            return Err(Halt::Unknown(format!(
                "{address} may be written earlier in this run"
            )));
        }
        let (held, missing) = (self.held(view, cluster)?, || {
            Halt::failed(format!("{address} holds no certificate and key"))
        });
        if ["key_pem", KEY_HANDLE].contains(&name) {
            return Ok(
                Value::from(&*String::from_utf8_lossy(&held.key.ok_or_else(missing)?))
                    .into_secret(),
            );
        }
        let bundle = held
            .cert
            .and_then(|pem| Bundle::from_pem(pem).ok())
            .ok_or_else(missing)?;
        certificate_field(name, &bundle)
    }
}

/// The Secret with what it holds, except for a new key and the trusted CA.
fn declared(
    view: &View,
    cluster: &Cluster,
    address: &Address,
    held: &Held,
    new_key: Option<&[u8]>,
    trusted: Option<&Bundle>,
) -> Result<Declared, Halt> {
    let Address {
        ty,
        namespace,
        name,
    } = address.clone();
    // The type of a Secret cannot be changed.
    let sort = held
        .secret
        .and_then(|secret| secret["type"].as_str())
        .unwrap_or("kubernetes.io/tls");
    let mut body = json!({ "apiVersion": ty.api_version, "kind": ty.kind, "metadata": { "name": name }, "type": sort });
    let ca = trusted.map(Bundle::to_pem);
    let (cert, key) = (held.cert.as_deref(), new_key.or(held.key.as_deref()));
    for (name, value) in [
        (CERT, cert),
        (KEY, key),
        (CA, ca.as_ref().map(String::as_bytes)),
    ] {
        if let Some(value) = value {
            set_entry(&mut body, name, value);
        }
    }
    let (api_version, kind) = (ty.api_version.clone(), ty.kind.clone());
    let manifest = Manifest {
        api_version,
        kind,
        namespace,
        name,
        body: Arc::new(body),
        quoting: Quoting::Never,
    };
    Ok(Declared {
        access: cluster.connect(view)?.access,
        manifest,
        ty: Some(ty),
        timeout: cluster.timeout(),
    })
}

//! `csr`: a key, and a certificate that the cluster signs.

mod store;

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceId, ResourceRef};
use kst_pki::{Bundle, KeyChoice, Profile, Signer, SigningRequest, Usage};
use kst_resource::cluster::ClusterThing;
use kst_resource::{
    Attributes, Claim, Decision, Footprint, HostPath, Invalid, Kind, Links, Resource,
};
use kst_system::http::Trust;
use kst_system::keys::GeneratedKey;
use kst_system::kubernetes::issuance::Issue;
use kst_system::kubernetes::names;
use kst_system::kubernetes::signing::{
    CLIENT_SIGNER, CsrSubmission, KUBELET_CLIENT_SIGNER, KUBELET_SERVING_SIGNER,
};
use kst_world::{Halt, View};

use super::cluster::{Cluster, Session, checked};
use super::cluster::{locate, unnamed};
use crate::identity::key_files::KeyFiles;
use crate::identity::profile;
use crate::identity::signing::Signing;
use store::{NewKey, Store};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

/// The API server's rule.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(600);

fn schema() -> Schema {
    Schema::new(
        "csr",
        "A key and a certificate that the cluster's CSR API signs. It is judged and renewed like a `cert`.",
    )
    .including(Cluster::attributes)
    .optional(
        "signer",
        Type::String,
        "The default is `\"kubernetes.io/kube-apiserver-client\"`. A built-in signer decides the `usage`.",
    )
    .optional("approve", Type::Bool, "False waits for someone else to approve the request.")
    .optional("ca", Type::reference("ca"), "The signer's CA. For a built-in signer the default is the kubeconfig's.")
    .optional("signer_ca", Type::Path, "A file with the signer's CA.")
    .exclusive(&["ca", "signer_ca"])
    .including(Store::attributes)
    .including(profile::attributes)
    .including(KeyFiles::certificate_fields)
}

fn links(attributes: &Attributes, links: &mut Links) {
    Cluster::links(attributes, links);
    if attributes.has("secret") {
        links.locate = Some(|attributes, view| locate(attributes, view, things));
    }
    Store::links(attributes, links);
    links.by_attribute(
        "signer_ca",
        Claim::Uses,
        attributes.known::<AbsPath>("signer_ca"),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let store = Store::read(attributes)?;
    let signer = checked(attributes, "signer", "signer", names::signer)?
        .unwrap_or_else(|| CLIENT_SIGNER.to_owned());
    let mut profile = profile::read(attributes)?;
    if profile.lifetime.total < SHORTEST_LIFETIME {
        let error = attributes.invalid(
            "lifetime",
            "the API server takes no request for less than ten minutes",
        );
        return Err(error.help("give a `lifetime` of at least `10m`").into());
    }
    let fixed_usage = match signer.as_str() {
        CLIENT_SIGNER | KUBELET_CLIENT_SIGNER => Some(Usage::CLIENT),
        KUBELET_SERVING_SIGNER => Some(Usage::SERVER),
        _ => None,
    };
    if let Some(usage) = fixed_usage {
        if attributes.has("usage") && profile.usage != usage {
            let error =
                attributes.invalid("usage", format!("{signer} signs only {usage} certificates"));
            return Err(error
                .help("remove `usage`, or name another `signer`")
                .into());
        }
        profile.usage = usage;
    }
    let authority = match (attributes.get("ca")?, attributes.get("signer_ca")?) {
        (Some(ca), _) => Authority::Resource(ca),
        (None, Some(path)) => Authority::File(path),
        (None, None) if fixed_usage.is_some() => Authority::Cluster,
        (None, None) if attributes.has("ca_cert") => {
            let error = attributes.invalid("ca_cert", format!("the CA of {signer} is not known"));
            return Err(error.help("name it with `ca` or `signer_ca`").into());
        }
        (None, None) => Authority::Unknown,
    };
    Ok(Box::new(Csr {
        id: attributes.id().clone(),
        cluster: Cluster::read(attributes)?,
        ensure: attributes.ensure(),
        approve: attributes.get("approve")?.unwrap_or(true),
        store,
        profile,
        signer,
        authority,
    }))
}

fn things(attributes: &Attributes, session: &Session) -> Result<Vec<ClusterThing>, Halt> {
    Ok(match Store::read(attributes).map_err(unnamed)? {
        Store::Secret(address) => vec![ClusterThing::object(&session.access, &address)],
        Store::Files { .. } => Vec::new(),
    })
}

struct Csr {
    id: ResourceId,
    cluster: Cluster,
    ensure: Ensure,
    store: Store,
    profile: Profile,
    signer: String,
    approve: bool,
    authority: Authority,
}

/// Where the signer's CA is to be found.
enum Authority {
    Resource(ResourceRef),
    File(AbsPath),
    /// In the kubeconfig, if that names one.
    Cluster,
    Unknown,
}

impl Csr {
    fn trusted(&self, view: &View) -> Result<Option<Bundle>, Halt> {
        let pem = match &self.authority {
            Authority::Resource(ca) => view
                .field(ca, "ca_pem")?
                .as_str()
                .unwrap_or_default()
                .into(),
            Authority::File(path) => view
                .read_masked(path)?
                .ok_or_else(|| Halt::failed(format!("{path} does not exist")))?
                .to_vec(),
            Authority::Cluster => match &self.cluster.connect(view)?.access.tls.trust {
                Trust::Bundle(pem) => pem.clone(),
                Trust::System | Trust::Anyone => return Ok(None),
            },
            Authority::Unknown => return Ok(None),
        };
        Bundle::from_pem(pem)
            .map(Some)
            .map_err(|error| Halt::failed(format!("cannot use the signer's CA: {error}")))
    }
}

impl Resource for Csr {
    fn paths(&self, _: &View) -> Result<Vec<HostPath>, Halt> {
        let Store::Files {
            ca_cert: Some(bundle),
            ..
        } = &self.store
        else {
            return Ok(Vec::new());
        };
        Ok(vec![HostPath::Data(bundle.path().clone())])
    }

    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        if self.ensure == Ensure::Absent {
            self.store.remove(view, &self.cluster, &mut decision)?;
            return Ok(decision);
        }
        let (held, trusted) = (self.store.held(view, &self.cluster), self.trusted(view));
        let (held, trusted) = (held?, trusted?);
        let signer = Signer::External(trusted.as_ref());
        let texts = (held.cert.as_deref(), held.key.as_deref());
        let assessment = profile::assess(view, &self.profile, texts, signer).map_err(|error| {
            Halt::failed(format!(
                "cannot use the key that is there: {error}; move it away"
            ))
        })?;
        profile::report(&assessment, held.cert.as_deref(), &mut decision);
        if assessment.differences.is_empty() {
            self.store
                .keep(view, &self.cluster, &held, trusted.as_ref(), &mut decision)?;
            return Ok(decision);
        }
        let submission = CsrSubmission {
            access: self.cluster.connect(view)?.access,
            signer: self.signer.clone(),
            lifetime: self.profile.lifetime.total,
            approve: self.approve,
            timeout: self.cluster.timeout(),
        };
        let (key, new_key) = match (assessment.key, view.entropy()) {
            (KeyChoice::Keep(key), entropy) => (entropy.map(|_| key), NewKey::None),
            (KeyChoice::Generate(_), None) => (None, NewKey::Unknown),
            (KeyChoice::Generate(algorithm), Some(_)) => {
                let wanted = GeneratedKey {
                    holder: self.id.to_string(),
                    algorithm,
                    is_for_controller: matches!(self.store, Store::Secret(_)),
                };
                let key = view.observe(wanted)?.clone();
                (Some(key.clone()), NewKey::Made(key.to_pem()))
            }
        };
        let request = key
            .map(|key| SigningRequest::new(&assessment.identity, &key, &Signing::of_request(view)))
            .transpose()?;
        let destination = self.store.destination(
            view,
            &self.cluster,
            &held,
            new_key,
            trusted.as_ref(),
            &mut decision,
        )?;
        decision.task(Issue {
            submission,
            request,
            trusted,
            destination,
        });
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        if name != "ca_pem" {
            return self.store.field(name, view, &self.cluster);
        }
        let unknown = || {
            Halt::failed(format!(
                "the CA of {} is not known; give the `csr` a `ca` or a `signer_ca`",
                self.signer
            ))
        };
        Ok(self.trusted(view)?.ok_or_else(unknown)?.to_pem().into())
    }
}

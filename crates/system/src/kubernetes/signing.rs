//! Certificate signing requests: reading and approving them, and getting a certificate through one.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use kst_pki::{Bundle, SigningRequest};
use kst_world::{Failure, HostConnection};
use serde_json::{Value as Json, json};

use super::api::{Api, Call};
use super::health::condition;
use super::{Access, Address, ObjectType};
use crate::readiness::Deadline;

pub const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
pub const KUBELET_CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client-kubelet";
pub const KUBELET_SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

/// A request as the API has it.
#[derive(Clone, Copy)]
pub struct CsrObject<'a>(pub &'a Json);

impl<'a> CsrObject<'a> {
    pub fn name(self) -> &'a str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn text(self, field: &str) -> &'a str {
        self.0["spec"][field].as_str().unwrap_or_default()
    }

    pub fn texts(self, field: &str) -> Vec<&'a str> {
        self.0["spec"][field]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Json::as_str)
            .collect()
    }

    pub fn request(self) -> Option<SigningRequest> {
        SigningRequest::from_pem(BASE64_STANDARD.decode(self.text("request")).ok()?).ok()
    }

    pub fn is_approved(self) -> bool {
        condition(self.0, "Approved").is_some()
    }

    /// Why it was denied, or could not be signed.
    pub fn rejection(self) -> Option<&'a str> {
        let rejection = condition(self.0, "Denied").or_else(|| condition(self.0, "Failed"))?;
        Some(
            rejection["message"]
                .as_str()
                .or(rejection["reason"].as_str())
                .unwrap_or("no reason is given"),
        )
    }

    fn address(self) -> Address {
        ObjectType::signing_request().at("", self.name())
    }

    /// Approves this very version, so that a request put in its place since it was checked is a conflict.
    pub(super) async fn approve(self, api: Api<'_>) -> Result<(), Failure> {
        let approval = json!({ "type": "Approved", "status": "True", "reason": "KstApproved", "message": "Approved by kst." });
        let mut conditions = self.0["status"]["conditions"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        conditions.push(approval);
        let mut approved = self.0.as_object().cloned().unwrap_or_default();
        approved.insert("status".into(), json!({ "conditions": conditions }));
        let address = self.address();
        let call = Call::new(
            format!("approve {address}"),
            Method::PUT,
            address.path().into_iter().chain(["approval"]),
        );
        api.call::<Json>(&call.body("application/json", &approved.into()))
            .await?;
        Ok(())
    }
}

/// What is asked of a signer.
#[derive(Clone)]
pub struct CsrSubmission {
    pub access: Arc<Access>,
    pub signer: String,
    pub lifetime: Duration,
    /// False leaves the approval to someone else.
    pub approve: bool,
    pub timeout: Duration,
}

impl CsrSubmission {
    /// Files the request, approves it, awaits the certificate, and removes the request once that is settled.
    pub async fn obtain(
        &self,
        connection: &HostConnection,
        request: &SigningRequest,
    ) -> Result<Bundle, Failure> {
        let (api, deadline) = (
            Api::new(connection, &self.access),
            Deadline::after(self.timeout),
        );
        let pem = request.to_pem();
        // Named after its content, so that repeating a step whose answer was lost files nothing twice.
        let digest = kst_host::Digest::of(format!("{pem}{}{:?}", self.signer, self.lifetime));
        let address =
            ObjectType::signing_request().at("", &format!("kst-{:.24}", digest.to_string()));
        let usage = request.identity.usage;
        let usages = [
            ("digital signature", true),
            ("key encipherment", request.public_key.is_rsa()),
            ("server auth", usage.server),
            ("client auth", usage.client),
        ];
        let body = json!({
            "apiVersion": address.ty.api_version,
            "kind": address.ty.kind,
            "metadata": { "name": address.name },
            "spec": {
                "request": BASE64_STANDARD.encode(&pem),
                "signerName": self.signer,
                "expirationSeconds": i32::try_from(self.lifetime.as_secs()).unwrap_or(i32::MAX),
                "usages": usages.iter().filter(|(_, wanted)| *wanted).map(|(name, _)| name).collect::<Vec<_>>(),
            },
        });
        let file = Call::new(
            "request a certificate",
            Method::POST,
            address.ty.collection(None),
        )
        .body("application/json", &body);
        let outcome = deadline
            .persist(|| self.advance(api, &address, &file))
            .await;
        // The cluster clears old requests by itself, so a user need not be allowed to.
        let _ = api
            .call::<Json>(&address.call("delete", Method::DELETE))
            .await;
        let issued = outcome?;
        if issued.first().public_key != request.public_key {
            return Err(Failure::new(format!(
                "the signer {} returned a certificate for another key",
                self.signer
            )));
        }
        Ok(issued)
    }

    async fn advance(
        &self,
        api: Api<'_>,
        address: &Address,
        file: &Call,
    ) -> Result<Bundle, Failure> {
        let object: Json = match api.find(&address.get()).await? {
            Some(object) => object,
            None => api.call(file).await?,
        };
        let (csr, signer) = (CsrObject(&object), &self.signer);
        if let Some(reason) = csr.rejection() {
            return Err(Failure::new(format!(
                "the request to {signer} was rejected: {reason}"
            )));
        }
        if let Some(encoded) = object["status"]["certificate"].as_str() {
            let bundle = BASE64_STANDARD
                .decode(encoded)
                .ok()
                .and_then(|pem| Bundle::from_pem(pem).ok());
            return bundle.ok_or_else(|| {
                Failure::new(format!(
                    "the signer {signer} returned no readable certificate"
                ))
            });
        }
        if !csr.is_approved() {
            if !self.approve {
                return Err(Failure::transient(format!("nobody has approved {address}")));
            }
            csr.approve(api).await?;
        }
        Err(Failure::transient(format!(
            "the request is approved but not signed; is a signer for {signer} running?"
        )))
    }
}

//! Getting a certificate from a signer and putting it in its place.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use kst_host::OutputSink;
use kst_pki::{Bundle, SigningRequest};
use kst_world::{Effects, Failure, HostConnection, Task};
use serde_json::{Value as Json, json};

use super::changes::{Apply, Declared};
use super::signing::CsrSubmission;
use crate::pending_files::PendingFiles;

/// The keys of a TLS Secret.
pub const CERT: &str = "tls.crt";
pub const KEY: &str = "tls.key";
pub const CA: &str = "ca.crt";

/// Stores nothing, not even a new key, unless a good certificate arrives.
pub struct Issue {
    pub submission: CsrSubmission,
    /// None in a plan.
    pub request: Option<SigningRequest>,
    /// Who must have signed, if that is known.
    pub trusted: Option<Bundle>,
    pub destination: Destination,
}

pub enum Destination {
    Files(PendingFiles),
    /// All of the Secret but its certificate.
    Secret(Box<Declared>),
}

#[async_trait]
impl Task for Issue {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let request = self
            .request
            .as_ref()
            .ok_or_else(|| Failure::new("a plan makes no certificate request"))?;
        let issued = self.submission.obtain(connection, request).await?;
        if self
            .trusted
            .as_ref()
            .is_some_and(|trusted| trusted.issuer_of(issued.first()).is_none())
        {
            return Err(Failure::new(format!(
                "{} signs as `{}`, which is not the CA that was expected; name that CA with `ca` or `signer_ca`",
                self.submission.signer,
                issued.first().issuer
            )));
        }
        match &self.destination {
            Destination::Files(files) => connection.apply(files.filled(&issued)).await,
            Destination::Secret(secret) => {
                let mut secret = Declared::clone(secret);
                set_entry(
                    std::sync::Arc::make_mut(&mut secret.manifest.body),
                    CERT,
                    issued.to_pem().as_bytes(),
                );
                secret.apply(connection).await
            }
        }
    }

    fn effects(&self, effects: &mut Effects) {
        match &self.destination {
            Destination::Files(files) => files.effects(effects),
            Destination::Secret(secret) => Apply(Declared::clone(secret)).effects(effects),
        }
    }
}

/// The decoded value of one key of a Secret.
pub fn entry(secret: &Json, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()
}

/// `secret` is one that kst has built.
pub fn set_entry(secret: &mut Json, key: &str, value: &[u8]) {
    secret["data"][key] = json!(BASE64_STANDARD.encode(value));
}

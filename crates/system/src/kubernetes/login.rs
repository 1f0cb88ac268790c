//! Credentials that are ready to use, and the open connections that go with them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kst_host::Command;
use kst_world::{Failure, HostConnection};
use serde::Deserialize;
use tokio::sync::{Mutex, Semaphore};

use super::access::{Access, Credential};
use crate::http::{Client, ClientIdentity, Route};

/// Longer than the API server waits for an admission webhook.
const TIME_LIMIT: Duration = Duration::from_secs(45);
const MOST_IN_FLIGHT: usize = 8;

pub struct Login {
    pub client: Client,
    pub authorization: Option<String>,
    /// One for each request under way.
    pub turns: Semaphore,
}

/// Failures are not kept: a later step of the run may install the plugin.
#[derive(Default)]
struct Logins(Mutex<HashMap<Access, Arc<Login>>>);

impl Login {
    /// Made once for each connection to a host, and again in place of one that the server has `rejected`.
    pub async fn of(
        connection: &HostConnection,
        access: &Access,
        rejected: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, Failure> {
        let logins = connection.per_host.get::<Logins>();
        let mut logins = logins.0.lock().await;
        if let Some(login) = logins
            .get(access)
            .filter(|login| !rejected.is_some_and(|old| Arc::ptr_eq(old, login)))
        {
            return Ok(login.clone());
        }
        let mut tls = access.tls.clone();
        let authorization = match &access.credential {
            Credential::None => None,
            Credential::Header(header) => Some(header.clone()),
            Credential::Plugin(command) => {
                let credential_status = run_plugin(connection, command).await?;
                tls.identity = tls.identity.or_else(|| credential_status.identity());
                credential_status
                    .token
                    .map(|token| format!("Bearer {token}"))
            }
        };
        let proxy = access.proxy.clone();
        let client = Client::with_proxy(
            Route::Host(connection.host.clone()),
            tls,
            TIME_LIMIT,
            Arc::new(move |_| Ok(proxy.clone())),
        );
        let login = Arc::new(Self {
            client,
            authorization,
            turns: Semaphore::new(MOST_IN_FLIGHT),
        });
        logins.insert(access.clone(), login.clone());
        Ok(login)
    }
}

#[derive(Deserialize)]
struct ExecCredential {
    status: CredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl CredentialStatus {
    fn identity(&self) -> Option<ClientIdentity> {
        let (chain, key) = self
            .client_certificate_data
            .clone()
            .zip(self.client_key_data.clone())?;
        Some(ClientIdentity {
            chain: chain.into(),
            key: key.into(),
        })
    }
}

/// No error quotes the plugin's standard output, where the credential is.
async fn run_plugin(
    connection: &HostConnection,
    command: &Command,
) -> Result<CredentialStatus, Failure> {
    let plugin = format!(
        "the kubeconfig's plugin `{}`",
        command.argv.first().map_or("", String::as_str)
    );
    let output = connection.host.run(command.clone(), None).await?;
    let output = output.map_err(|error| Failure::new(format!("{plugin} failed: {error}")))?;
    if output.code != 0 {
        let failure = Failure::new(format!("{plugin} exited with {}", output.code));
        return Err(failure.quoting(&String::from_utf8_lossy(&output.stderr)));
    }
    let credential_status = serde_json::from_slice::<ExecCredential>(&output.stdout)
        .ok()
        .map(|credential| credential.status);
    credential_status
        .filter(|credential_status| {
            credential_status.token.is_some() || credential_status.identity().is_some()
        })
        .ok_or_else(|| {
            Failure::new(format!(
                "{plugin} printed no ExecCredential with a token or a certificate"
            ))
        })
}

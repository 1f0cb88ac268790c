//! A host's account with an ACME server.

use instant_acme::{Account, AccountCredentials, ExternalAccountKey, NewAccount};
use kst_world::{HostConnection, Record};
use serde::{Deserialize, Serialize};

use super::Settings;
use super::setback::Setback;
use super::transport::Transport;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    email: Option<String>,
    credentials: AccountCredentials,
}

pub fn record(settings: &Settings, connection: &HostConnection) -> Record<Stored> {
    let external = settings.external_account.as_ref().map_or("", |(id, _)| id);
    Record::new(
        &connection.state_dir,
        "acme-accounts",
        format!("{}\n{external}", settings.directory),
    )
}

/// Registers it if need be. The library signs with the account's key in this process, so where keys must stay on their
/// hosts, the account is a new one that is stored nowhere.
pub async fn open(
    settings: &Settings,
    transport: &Transport,
    connection: &HostConnection,
) -> Result<Account, Setback> {
    let builder = || Account::builder_with_http(Box::new(transport.clone()));
    let contact = settings
        .email
        .as_ref()
        .map(|email| format!("mailto:{email}"));
    let contact = Vec::from_iter(contact.as_deref());
    let is_stored = !connection.host.keeps_keys();
    let stored = async || match is_stored {
        true => record(settings, connection).fetch_one(connection).await,
        false => Ok(None),
    };
    let (account, credentials) = match stored().await? {
        Some(Stored { email, credentials }) => {
            let account = builder().from_credentials(credentials).await?;
            if email == settings.email {
                return Ok(account);
            }
            account.update_contacts(&contact).await?;
            (account, stored().await?.map(|stored| stored.credentials))
        }
        None => {
            let new = NewAccount {
                contact: &contact,
                terms_of_service_agreed: true,
                only_return_existing: false,
            };
            let external = settings
                .external_account
                .as_ref()
                .map(|(id, key)| ExternalAccountKey::new(id.clone(), key));
            let (account, credentials) = builder()
                .create(&new, settings.directory.clone(), external.as_ref())
                .await?;
            (account, is_stored.then_some(credentials))
        }
    };
    if let Some(credentials) = credentials {
        let stored = Stored {
            email: settings.email.clone(),
            credentials,
        };
        connection
            .apply(vec![record(settings, connection).write(&stored)])
            .await?;
    }
    Ok(account)
}

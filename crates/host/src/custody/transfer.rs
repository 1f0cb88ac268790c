//! Bringing other hosts' keys to the host that writes them, sealed so that only it can open them.

use std::collections::{HashMap, HashSet};

use futures_util::future::try_join_all;
use kst_keys::{Keyring, replace_keys};

use super::Custodian;
use crate::{
    Content, ErrorKind, Handle, Host, HostError, KeyRequest, LinkError, Op, Reply, Stopped,
};

impl Custodian {
    /// Makes the writes fit for the host. Stops at the first that cannot get its keys, or at the group that it is in.
    pub(super) async fn bring_keys(
        &self,
        ops: &mut [Op],
    ) -> Result<Result<(), Stopped>, LinkError> {
        let mut foreign = HashSet::new();
        for op in &*ops {
            if let Op::Write {
                content: Content::Masked(text),
                ..
            } = op
            {
                replace_keys(text, &mut |block| {
                    foreign.extend(
                        Handle::from_pem(block).filter(|key| key.holder != Some(self.holder)),
                    );
                    None
                });
            }
        }
        let fetch = async |key: Handle| Ok::<_, LinkError>((key.clone(), self.fetch(key).await?));
        let fetched =
            HashMap::<_, _>::from_iter(try_join_all(foreign.into_iter().map(fetch)).await?);
        let mut group = 0..0;
        for (index, op) in ops.iter_mut().enumerate() {
            match op {
                Op::Together(count) => group = index..index + 1 + *count,
                Op::Write { content, .. } => {
                    if let Err(error) = localise(content, &fetched) {
                        let index = if group.contains(&index) {
                            group.start
                        } else {
                            index
                        };
                        return Ok(Err(Stopped { index, error }));
                    }
                }
                _ => {}
            }
        }
        Ok(Ok(()))
    }

    /// The block to write in place of another host's handle.
    async fn fetch(&self, key: Handle) -> Reply<Vec<u8>> {
        if self.custody.keys_stay {
            return Ok(Err(HostError::new(
                ErrorKind::Other,
                "`--keys-stay` forbids copying a private key to another host",
            )));
        }
        let (id, own) = (
            key.id,
            Handle {
                holder: None,
                path: None,
                ..key.clone()
            },
        );
        match self.ask(KeyRequest::Recipient).await? {
            Ok(recipient) => match self.sealed(key, recipient).await {
                Ok(sealed) => Ok(self
                    .ask(KeyRequest::Unseal { id, sealed })
                    .await?
                    .map(|_| own.to_pem().into())),
                Err(error) => Ok(Err(error)),
            },
            Err(refusal) if refusal.kind == ErrorKind::Unsupported => {
                Ok(self.opened_here(key).await)
            }
            Err(error) => Ok(Err(error)),
        }
    }

    /// For a host that can open no seal.
    async fn opened_here(&self, key: Handle) -> Result<Vec<u8>, HostError> {
        self.allow_passage()?;
        let (keyring, id) = (Keyring::default(), key.id);
        let sealed = self
            .sealed(key, keyring.recipient().unwrap_or_default())
            .await?;
        keyring
            .unseal(id, &sealed)
            .and_then(|()| keyring.get(id))
            .ok_or_else(HostError::lost_key)
    }

    /// The other host's trouble must not read as this host's lost link.
    async fn sealed(&self, key: Handle, recipient: Vec<u8>) -> Result<Vec<u8>, HostError> {
        let source = self.custodian_of(&key).ok_or_else(HostError::lost_key)?;
        let failed = |reason: String| {
            HostError::cannot(ErrorKind::Other, "get a key from", &source.name, reason)
        };
        let sealed = source.ask(KeyRequest::Seal { key, recipient }).await;
        sealed
            .map_err(|lost| failed(lost.0))?
            .map_err(|error| failed(error.message))
    }

    async fn ask(&self, request: KeyRequest) -> Reply<Vec<u8>> {
        self.host
            .keys(vec![request])
            .await?
            .pop()
            .ok_or_else(LinkError::protocol)
    }
}

fn localise(
    content: &mut Content,
    fetched: &HashMap<Handle, Result<Vec<u8>, HostError>>,
) -> Result<(), HostError> {
    let Content::Masked(text) = content else {
        return Ok(());
    };
    let mut outcome = Ok(());
    let text = replace_keys(text, &mut |block| {
        let key = Handle::from_pem(block)?;
        match fetched.get(&key) {
            Some(block) => block.clone().map_err(|error| outcome = Err(error)).ok(),
            None => Some(
                Handle {
                    holder: None,
                    ..key
                }
                .to_pem()
                .into(),
            ),
        }
    });
    *content = Content::masked(text);
    outcome
}

//! Keeps track of which host has which key, and moves a key to the host that is to write it.
//!
//! The handles that leave this layer name their holder, and those that reach a host do not.

mod transfer;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use async_trait::async_trait;
use kst_core::{AbsPath, Facts, locked};
use kst_keys::{Holder, Key, replace_keys};

use crate::logging::Logged;
use crate::{
    Account, Answer, Changes, Command, Digest, ErrorKind, Handle, Host, HostError, KeyRequest,
    LinkError, Op, Output, OutputSink, Probe, Replies, Reply, Running, Stopped, Stream, Watched,
};

#[derive(Debug, Default)]
pub struct Custody {
    keys_stay: bool,
    /// Tells the user something, in one line.
    note: Option<fn(&str)>,
    holders: Mutex<HashMap<Holder, Weak<Custodian>>>,
}

impl Custody {
    pub fn new(keys_stay: bool, note: fn(&str)) -> Self {
        Self {
            keys_stay,
            note: Some(note),
            holders: Mutex::default(),
        }
    }
}

pub struct Custodian {
    host: Logged,
    name: String,
    holder: Holder,
    custody: Arc<Custody>,
    noted: Once,
}

impl Custodian {
    pub fn start(
        host: Logged,
        name: &str,
        custody: Arc<Custody>,
    ) -> Result<Arc<dyn Host>, LinkError> {
        let holder = Holder::random()
            .ok_or_else(|| LinkError("the system gives no random numbers".into()))?;
        let custodian = Arc::new(Self {
            host,
            name: name.into(),
            holder,
            custody,
            noted: Once::new(),
        });
        locked(&custodian.custody.holders).insert(holder, Arc::downgrade(&custodian));
        Ok(custodian)
    }

    fn custodian_of(&self, key: &Handle) -> Option<Arc<Self>> {
        locked(&self.custody.holders).get(&key.holder?)?.upgrade()
    }

    /// Makes the handles in an answer this host's.
    fn claim(&self, text: &[u8], path: Option<&AbsPath>) -> Vec<u8> {
        replace_keys(text, &mut |block| {
            let handle = Handle {
                holder: Some(self.holder),
                path: path.cloned(),
                ..Handle::from_pem(block)?
            };
            Some(handle.to_pem().into())
        })
    }

    /// For a host that cannot keep its keys to itself, when one is about to pass through the controller.
    fn allow_passage(&self) -> Result<(), HostError> {
        let reason = format!(
            "{} has neither the agent nor OpenSSL 3, so its private keys pass through this machine",
            self.name
        );
        if self.custody.keys_stay {
            return Err(HostError::new(
                ErrorKind::Other,
                format!("{reason}, which `--keys-stay` forbids"),
            ));
        }
        self.noted
            .call_once(|| self.custody.note.iter().for_each(|note| note(&reason)));
        Ok(())
    }

    /// Answers what the host could not, with real keys in place of handles.
    async fn stand_in(&self, request: &KeyRequest, refusal: HostError) -> Reply<Vec<u8>> {
        if let Err(error) = self.allow_passage() {
            return Ok(Err(error));
        }
        Ok(match request.clone() {
            KeyRequest::Read { path, limit } => match self
                .host
                .probe(vec![Probe::Read { path, limit }])
                .await?
                .pop()
            {
                Some(Ok(Answer::Bytes(text))) => Ok([&Digest::of(&text).0[..], &text].concat()),
                Some(Err(error)) => Err(error),
                _ => return Err(LinkError::protocol()),
            },
            KeyRequest::Generate(algorithm) => {
                let key = tokio::task::spawn_blocking(move || Key::generate(algorithm)).await;
                key.ok()
                    .flatten()
                    .map(|key| key.pem().into())
                    .ok_or(refusal)
            }
            _ => Err(refusal),
        })
    }

    /// Reads files only if they hold no key.
    async fn read_keyless(&self, reads: Vec<KeyRequest>) -> Replies<Answer> {
        let answers = self.keys(reads.clone()).await?;
        let check = |(read, answer): (KeyRequest, Result<Vec<u8>, HostError>)| {
            let text = answer?.split_off(size_of::<Digest>());
            match (crate::Content::masked(&text), read) {
                (crate::Content::Masked(_), KeyRequest::Read { path, .. }) => {
                    Err(HostError::cannot(
                        ErrorKind::Other,
                        "read",
                        path,
                        "it holds a private key, which `--keys-stay` keeps on its host",
                    ))
                }
                _ => Ok(Answer::Bytes(text)),
            }
        };
        Ok(reads.into_iter().zip(answers).map(check).collect())
    }
}

impl Drop for Custodian {
    fn drop(&mut self) {
        locked(&self.custody.holders).remove(&self.holder);
    }
}

#[async_trait]
impl Host for Custodian {
    fn keeps_keys(&self) -> bool {
        self.custody.keys_stay
    }

    fn holder_of(&self, key: &Handle) -> Option<Arc<dyn Host>> {
        Some(self.custodian_of(key)?)
    }

    async fn keys(&self, requests: Vec<KeyRequest>) -> Replies<Vec<u8>> {
        let mut answers = Vec::new();
        for (request, answer) in requests.iter().zip(self.host.keys(requests.clone()).await?) {
            let answer = match answer {
                Err(refusal) if refusal.kind == ErrorKind::Unsupported => {
                    self.stand_in(request, refusal).await?
                }
                answer => answer,
            };
            answers.push(match (request, answer) {
                (KeyRequest::Read { path, .. }, Ok(answer)) => {
                    let (digest, text) = answer
                        .split_at_checked(size_of::<Digest>())
                        .ok_or_else(LinkError::protocol)?;
                    Ok([digest, &self.claim(text, Some(path))].concat())
                }
                (KeyRequest::Generate(_), Ok(text)) => Ok(self.claim(&text, None)),
                (_, answer) => answer,
            });
        }
        Ok(answers)
    }

    async fn probe(&self, mut probes: Vec<Probe>) -> Replies<Answer> {
        if !self.custody.keys_stay {
            return self.host.probe(probes).await;
        }
        let is_read = Vec::from_iter(
            probes
                .iter()
                .map(|probe| matches!(probe, Probe::Read { .. })),
        );
        let mut reads = Vec::new();
        probes.retain(|probe| {
            let Probe::Read { path, limit } = probe else {
                return true;
            };
            reads.push(KeyRequest::Read {
                path: path.clone(),
                limit: *limit,
            });
            false
        });
        let (others, reads) = tokio::try_join!(self.host.probe(probes), self.read_keyless(reads))?;
        let (mut others, mut reads) = (others.into_iter(), reads.into_iter());
        Ok(is_read
            .into_iter()
            .filter_map(|is_read| if is_read { reads.next() } else { others.next() })
            .collect())
    }

    async fn apply(&self, mut ops: Vec<Op>) -> Result<Result<(), Stopped>, LinkError> {
        let Err(stopped) = self.bring_keys(&mut ops).await? else {
            return self.host.apply(ops).await;
        };
        ops.truncate(stopped.index);
        Ok(self.host.apply(ops).await?.and(Err(stopped)))
    }

    fn account(&self) -> &Account {
        self.host.account()
    }

    fn most_jobs(&self) -> usize {
        self.host.most_jobs()
    }

    fn fallback_reason(&self) -> Option<&str> {
        self.host.fallback_reason()
    }

    async fn facts(&self) -> Reply<Facts> {
        self.host.facts().await
    }

    async fn lock(&self, state_dir: &AbsPath, holder: &str) -> Reply<()> {
        self.host.lock(state_dir, holder).await
    }

    async fn unlock(&self) -> Reply<()> {
        self.host.unlock().await
    }

    async fn serve(&self, port: u16, pages: Vec<(String, String)>) -> Reply<Running> {
        self.host.serve(port, pages).await
    }

    async fn watch(&self, watched: &[Watched]) -> Reply<Changes> {
        self.host.watch(watched).await
    }

    async fn run(&self, command: Command, live: Option<OutputSink<'_>>) -> Reply<Output> {
        self.host.run(command, live).await
    }

    async fn connect(&self, name: &str, port: u16) -> Reply<Box<dyn Stream>> {
        self.host.connect(name, port).await
    }

    async fn reboot(&self, time_limit: Duration) -> Reply<()> {
        self.host.reboot(time_limit).await
    }

    async fn close(&self) {
        self.host.close().await;
    }
}

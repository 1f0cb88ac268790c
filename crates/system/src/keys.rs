//! Having hosts make private keys and sign with them.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::join_all;
use indexmap::IndexMap;
use kst_core::AbsPath;
use kst_host::{Handle, Host, KeyRequest, Scheme};
use kst_pki::{Algorithm, PrivateKey, Timestamp};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

/// A new private key. It is the same however often its resource decides.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GeneratedKey {
    /// Tells it from the other new keys of the host.
    pub holder: String,
    pub algorithm: Algorithm,
    /// For a key that the controller has to send somewhere, such as to a Kubernetes Secret.
    pub is_for_controller: bool,
}

impl Observation for GeneratedKey {
    type Output = PrivateKey;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<PrivateKey> {
        tracing::info!("generating {} keys", batch.len());
        let on_host = batch.iter().filter(|key| !key.is_for_controller);
        let requests = Vec::from_iter(on_host.map(|key| KeyRequest::Generate(key.algorithm)));
        let mut made = connection.host.keys(requests).await?.into_iter();
        let mut keys = Vec::new();
        for key in batch {
            let key = match (!key.is_for_controller).then(|| made.next()).flatten() {
                Some(text) => text
                    .map_err(|error| error.message)
                    .and_then(|text| PrivateKey::from_pem(text).map_err(|error| error.to_string())),
                None => tokio::task::block_in_place(|| PrivateKey::generate(key.algorithm))
                    .map_err(|error| error.to_string()),
            };
            keys.push(key.map_err(|reason| Failure::new(format!("nothing was written: {reason}"))));
        }
        Ok(keys)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

/// The serial number and the time for what is about to be signed for this path. They stay while its resource decides,
/// so that the signature that has been fetched still fits.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SerialFor(pub AbsPath);

impl Observation for SerialFor {
    type Output = ([u8; 16], Timestamp);

    async fn fetch(batch: &[Self], _: &HostConnection) -> Fetched<Self::Output> {
        let draw = |_| {
            let mut serial = [0; 16];
            aws_lc_rs::rand::fill(&mut serial)
                .map_err(|_| Failure::new("the system gives no random numbers"))?;
            Ok((serial, SystemTime::now().into()))
        };
        Ok(batch.iter().map(draw).collect())
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }

    fn is_doubtful(&self, _: &Touched) -> bool {
        false
    }
}

/// Made by the host that has the key, which need not be this one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    pub key: Handle,
    pub scheme: Scheme,
    pub message: Vec<u8>,
}

impl Observation for Signature {
    type Output = Vec<u8>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<u8>> {
        let mut by_holder = IndexMap::<_, Vec<_>>::new();
        for (place, wanted) in batch.iter().enumerate() {
            by_holder.entry(wanted.key.holder).or_default().push(place);
        }
        let ask = async |places: Vec<usize>| {
            let wanted = Vec::from_iter(places.iter().map(|place| batch[*place].clone()));
            match sign(&*connection.host, wanted).await {
                Ok(answers) => Vec::from_iter(places.into_iter().zip(answers)),
                Err(failure) => places
                    .into_iter()
                    .map(|place| (place, Err(failure.clone())))
                    .collect(),
            }
        };
        let mut answers = join_all(by_holder.into_values().map(ask)).await.concat();
        answers.sort_by_key(|(place, _)| *place);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

/// All keys must have the same holder.
pub async fn sign(asker: &dyn Host, wanted: Vec<Signature>) -> Fetched<Vec<u8>> {
    let Some(first) = wanted.first() else {
        return Ok(Vec::new());
    };
    let holder = holder_of(asker, &first.key)?;
    let requests = Vec::from_iter(wanted.into_iter().map(
        |Signature {
             key,
             scheme,
             message,
         }| KeyRequest::Sign {
            key,
            scheme,
            message,
        },
    ));
    let answers = holder
        .keys(requests)
        .await
        .map_err(|lost| holder_lost(&lost.0))?;
    Ok(answers.into_iter().map(|answer| Ok(answer?)).collect())
}

pub fn holder_of(asker: &dyn Host, key: &Handle) -> Result<Arc<dyn Host>, Failure> {
    asker
        .holder_of(key)
        .ok_or_else(|| holder_lost("the connection was closed"))
}

/// Another host's trouble must not read as the asking host's lost link.
pub fn holder_lost(reason: &str) -> Failure {
    Failure::new(format!("the host that has the key cannot sign: {reason}"))
}

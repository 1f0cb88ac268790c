//! Making private keys.

use std::num::NonZero;

use futures_util::{StreamExt, stream};
use kst_pki::{Algorithm, PrivateKey};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

/// A new private key. It is made on the controller, and is the same however often its resource decides.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GeneratedKey {
    /// Tells it from the other new keys of the host.
    pub holder: String,
    pub algorithm: Algorithm,
}

impl Observation for GeneratedKey {
    type Output = PrivateKey;

    async fn fetch(batch: &[Self], _: &HostConnection) -> Fetched<PrivateKey> {
        tracing::info!("generating {} keys", batch.len());
        let algorithms: Vec<_> = batch.iter().map(|key| key.algorithm).collect();
        let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(stream::iter(algorithms)
            .map(generate)
            .buffered(threads)
            .collect()
            .await)
    }

    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}

/// On a thread of its own, since an RSA key takes long enough to hold up other hosts.
async fn generate(algorithm: Algorithm) -> Result<PrivateKey, Failure> {
    match tokio::task::spawn_blocking(move || PrivateKey::generate(algorithm)).await {
        Ok(Ok(key)) => Ok(key),
        Ok(Err(error)) => Err(Failure::new(format!("nothing was written: {error}"))),
        Err(_) => Err(Failure::new(
            "nothing was written: making a key was cut short",
        )),
    }
}

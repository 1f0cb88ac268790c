//! SSH keys and certificates, through the `ssh-keygen` of the host that has the key. It reads every format of its own.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use kst_core::AbsPath;
use kst_host::{Command, Handle};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use crate::keys::{holder_lost, holder_of};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MOST_AT_ONCE: usize = 8;

/// It signs only files, and names its output itself.
const SIGN: &str = r#"scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
cat >"$scratch/key.pub" && ssh-keygen -q -P '' "$@" "$scratch/key.pub" && cat "$scratch/key-cert.pub""#;

/// The line for the private key at this path.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PublicKeyOf(pub AbsPath);

impl Observation for PublicKeyOf {
    type Output = String;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<String> {
        let ask = async |Self(path): &Self| {
            let command = Command::tool(["ssh-keygen", "-y", "-P", "", "-f", &path.to_string()]);
            let output = connection
                .run(
                    Command {
                        timeout: Some(TIME_LIMIT),
                        ..command
                    },
                    None,
                )
                .await?;
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        Ok(join_all(batch.iter().map(ask)).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }
}

/// A new certificate. It is the same however often its resource decides.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SignedKey {
    pub authority: Handle,
    /// For `ssh-keygen`: what the certificate says.
    pub arguments: Vec<String>,
    pub public_key: String,
    /// Where it is to go.
    pub path: AbsPath,
}

impl SignedKey {
    async fn sign(self, connection: &HostConnection) -> Result<Vec<u8>, Failure> {
        let key = self
            .authority
            .path
            .as_ref()
            .ok_or_else(|| holder_lost("its key has no file"))?;
        let command = Command {
            stdin: self.public_key.into(),
            timeout: Some(TIME_LIMIT),
            ..Command::tool(["sh", "-c", SIGN, "sh", "-s", &key.to_string()]).args(self.arguments)
        };
        let holder = holder_of(&*connection.host, &self.authority)?;
        let output = holder
            .run(command, None)
            .await
            .map_err(|lost| holder_lost(&lost.0))??;
        if output.code == 0 {
            Ok(output.stdout)
        } else {
            Err(Failure::exited("`ssh-keygen` on the CA's host", &output))
        }
    }
}

impl Observation for SignedKey {
    type Output = Vec<u8>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<u8>> {
        let signing = Vec::from_iter(batch.iter().map(|wanted| wanted.clone().sign(connection)));
        Ok(futures_util::stream::iter(signing)
            .buffered(MOST_AT_ONCE)
            .collect()
            .await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.path)
    }

    fn is_doubtful(&self, _: &Touched) -> bool {
        false
    }
}

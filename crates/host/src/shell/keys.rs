//! Requests about keys as calls of `keys.sh`.

use kst_core::{AbsPath, limits};
use kst_keys::Keyring;

use super::record::Record;
use super::script::Line;
use super::worker::{Broken, Pool};
use crate::{Algorithm, Digest, ErrorKind, Handle, HostError, KeyRequest, Scheme};

/// In the state directory: the keys that have no file of their own yet. It goes with the lock.
pub const DIRECTORY: &str = "new-keys";

pub fn with_keys(state_dir: &AbsPath, function: &str) -> Line {
    Line::new("with_keys")
        .path(&state_dir.join(DIRECTORY))
        .word(function)
}

pub async fn answer(
    pool: &Pool,
    state_dir: &AbsPath,
    requests: &[KeyRequest],
) -> Result<Vec<Result<Vec<u8>, HostError>>, Broken> {
    let mut pooled = pool.acquire().await?;
    let records = pooled
        .worker
        .ask(Vec::from_iter(
            requests.iter().map(|request| line(state_dir, request)),
        ))
        .await?;
    pooled.release();
    Ok(requests
        .iter()
        .zip(records)
        .map(|(request, record)| result(request, record))
        .collect())
}

fn line(state_dir: &AbsPath, request: &KeyRequest) -> Line {
    let call = |function| with_keys(state_dir, function);
    let using = |function, key: &Handle| {
        call(function)
            .word(key.id.to_string())
            .word(key.path.as_ref().map_or(&[][..], AbsPath::as_bytes))
    };
    match request {
        KeyRequest::Read { path, limit } => call("masked")
            .path(path)
            .word((bounded(*limit) + 1).to_string()),
        KeyRequest::Generate(algorithm) => {
            call("generate").words(key_options(*algorithm).split(' '))
        }
        KeyRequest::Sign {
            key,
            scheme,
            message,
        } => using("sign", key)
            .printed(message)
            .words(signature_options(*scheme).split_whitespace()),
        KeyRequest::Recipient => call("recipient"),
        KeyRequest::Seal { key, recipient } => using("seal", key).printed(recipient),
        KeyRequest::Unseal { id, sealed } => {
            let (sender, text) = Keyring::parts_of(sealed).unwrap_or_default();
            call("unseal")
                .word(id.to_string())
                .printed(sender)
                .printed(text)
        }
    }
}

/// Leaves room for the digest in a record.
fn bounded(limit: u64) -> u64 {
    limit.min((limits::STRING_BYTES - 2 * size_of::<Digest>()) as u64)
}

fn key_options(algorithm: Algorithm) -> &'static str {
    match algorithm {
        Algorithm::EcdsaP256 => "-algorithm EC -pkeyopt ec_paramgen_curve:P-256",
        Algorithm::EcdsaP384 => "-algorithm EC -pkeyopt ec_paramgen_curve:P-384",
        Algorithm::Ed25519 => "-algorithm ED25519",
        Algorithm::Rsa2048 => "-algorithm RSA -pkeyopt rsa_keygen_bits:2048",
        Algorithm::Rsa3072 => "-algorithm RSA -pkeyopt rsa_keygen_bits:3072",
        Algorithm::Rsa4096 => "-algorithm RSA -pkeyopt rsa_keygen_bits:4096",
    }
}

fn signature_options(scheme: Scheme) -> &'static str {
    match scheme {
        Scheme::EcdsaP256 | Scheme::RsaPkcs1 => "-digest sha256",
        Scheme::EcdsaP384 => "-digest sha384",
        Scheme::EcdsaP521 => "-digest sha512",
        Scheme::Ed25519 => "",
        Scheme::RsaPss => {
            "-digest sha256 -pkeyopt rsa_padding_mode:pss -pkeyopt rsa_pss_saltlen:digest"
        }
    }
}

fn result(request: &KeyRequest, record: Record) -> Result<Vec<u8>, HostError> {
    let KeyRequest::Read { path, limit } = request else {
        return record.trying("use", "a key");
    };
    let printed = record.trying("read", path)?;
    let garbled = || HostError::cannot(ErrorKind::Other, "read", path, "the host gave no digest");
    let (digest, text) = printed
        .split_at_checked(2 * size_of::<Digest>())
        .ok_or_else(garbled)?;
    if text.len() as u64 > bounded(*limit) {
        return Err(HostError::too_large(path, bounded(*limit)));
    }
    Ok([&hex::decode(digest).map_err(|_| garbled())?, text].concat())
}

//! Reading, making and using private keys without showing them.

use kst_base::AbsPath;
use kst_keys::{Handle, Key, Keyring};

use super::call::Call;
use super::failure::Outcome;
use super::parallel;
use super::reader::Reader;
use crate::wire::{CHUNK_BYTES, Response};
use crate::{ErrorKind, HostError, KeyRequest};

/// Of a file in which a key is looked for again.
const LARGEST_KEY_FILE: u64 = 16 << 20;

pub fn answer(requests: &[KeyRequest], keyring: &Keyring, call: &Call) -> Outcome {
    let send = |answer: Outcome<Vec<u8>>| match answer {
        Ok(bytes) => {
            bytes
                .chunks(CHUNK_BYTES)
                .try_for_each(|chunk| call.queue(Response::Data(chunk.into())))?;
            call.queue(Response::End)
        }
        Err(error) => call.queue(Response::Failed(error)),
    };
    if requests
        .iter()
        .all(|request| matches!(request, KeyRequest::Generate(_)))
    {
        let work = Vec::from_iter(requests.iter().map(|request| (request, keyring, call)));
        let made = parallel::map(&work, |(request, keyring, call)| {
            call.is_wanted().and_then(|()| perform(request, keyring))
        });
        return made.into_iter().try_for_each(send);
    }
    requests
        .iter()
        .try_for_each(|request| send(perform(request, keyring)))
}

fn perform(request: &KeyRequest, keyring: &Keyring) -> Outcome<Vec<u8>> {
    let found = |key| find(key, keyring).ok_or_else(HostError::lost_key);
    let (action, result) = match request {
        KeyRequest::Read { path, limit } => return read(path, *limit, keyring),
        KeyRequest::Generate(algorithm) => (
            "make a key",
            Key::generate(*algorithm).map(|key| keyring.mask(key.pem().as_bytes())),
        ),
        KeyRequest::Sign {
            key,
            scheme,
            message,
        } => (
            "sign",
            Key::from_pem(&found(key)?)
                .ok()
                .and_then(|key| key.sign(*scheme, message)),
        ),
        KeyRequest::Recipient => ("make a key", keyring.recipient()),
        KeyRequest::Seal { key, recipient } => {
            ("seal a key", Keyring::seal(found(key)?, recipient))
        }
        KeyRequest::Unseal { id, sealed } => (
            "unseal a key",
            keyring.unseal(*id, sealed).map(|()| Vec::new()),
        ),
    };
    result.ok_or_else(|| HostError::new(ErrorKind::Other, format!("the host could not {action}")))
}

fn read(path: &AbsPath, limit: u64, keyring: &Keyring) -> Outcome<Vec<u8>> {
    let mut text = Vec::new();
    let digest = Reader::new().digest(path, |chunk| {
        text.extend(chunk);
        if text.len() as u64 > limit {
            Err(HostError::too_large(path, limit))
        } else {
            Ok(())
        }
    })?;
    Ok([&digest.0[..], &keyring.mask(&text)].concat())
}

/// The PEM block of a key. After a reboot, this process has yet to see it.
pub fn find(key: &Handle, keyring: &Keyring) -> Option<Vec<u8>> {
    keyring.get(key.id).or_else(|| {
        read(key.path.as_ref()?, LARGEST_KEY_FILE, keyring).ok()?;
        keyring.get(key.id)
    })
}

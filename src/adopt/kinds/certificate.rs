//! Certificates and CAs. A key is read only to see which certificate it belongs to, and is declared by its path.

use std::time::Duration;

use kst_core::value::Value;
use kst_core::{AbsPath, HostName};
use kst_host::{FileKind, Listed, Reach, Stat};
use kst_kinds::identity::Credentials;
use kst_pki::{Bundle, Certificate, PrivateKey};
use kst_world::{Halt, View};

use super::{files, permissions};
use crate::adopt::answers::together;
use crate::adopt::{Draft, Options};

const DAY: u64 = 86_400;
const LARGEST_PEM: u64 = 256 << 10;
const LONGEST_CHAIN: usize = 8;
const MOST_NEIGHBOURS: usize = 500;
const NO_KEY: &str = "its key was not found, or is unreadable without `--sudo`; `--key` names it";

pub struct Search<'v, 'a> {
    pub view: &'v View<'a>,
    pub host: &'v HostName,
}

/// A certificate with its key.
struct Pair {
    certificate: Certificate,
    path: AbsPath,
    key: AbsPath,
}

impl Search<'_, '_> {
    /// Where kst could not renew the certificate, a `cert` would replace it with another. Only the permissions of its
    /// files are adopted then, since their content would return after someone else has renewed it.
    pub fn cert(&self, path: &AbsPath, options: &Options) -> Result<Vec<Draft>, Halt> {
        let certificate = self.certificate(path)?;
        let identity = &certificate.identity;
        if certificate.is_authority() && identity.names.is_empty() {
            return self.ca(path, options);
        }
        let Some(pair) = self.pair(path, &[&certificate], options.key.as_ref())? else {
            return self.as_files(path, None, NO_KEY);
        };
        let issuers = self.issuers(path, &certificate, options.ca.as_ref())?;
        if issuers.is_empty() && !certificate.is_self_signed() {
            let issuer = certificate.issuer.short_name();
            let reason =
                format!("its CA `{issuer}` was not found here with a key; `--ca` names it");
            return self.as_files(path, Some(&pair.key), &reason);
        }
        let Some(draft) = described(pair.draft("cert"), &certificate) else {
            return self.as_files(
                path,
                Some(&pair.key),
                "it has no common name, or is not for TLS",
            );
        };
        let mut drafts = self.authorities(&issuers)?;
        let draft = draft.maybe("ca", drafts.last().map(|ca| ca.reference(self.host)));
        drafts.push(self.with_access(draft, &pair)?);
        Ok(drafts)
    }

    /// The certificate that is embedded in a kubeconfig, after its CA. Nothing if kst could not renew it.
    pub fn embedded(&self, path: &AbsPath, options: &Options) -> Result<Vec<Draft>, Halt> {
        let held = Credentials::read(&self.view.read_masked(path)?.unwrap_or_default(), None);
        let Some(Ok(bundle)) = held
            .and_then(|held| held.key.and(held.cert))
            .map(Bundle::from_pem)
        else {
            return Ok(Vec::new());
        };
        let mut drafts =
            self.authorities(&self.issuers(path, bundle.first(), options.ca.as_ref())?)?;
        let ca = drafts.last().map(|ca| ca.reference(self.host));
        let Some((draft, ca)) =
            described(Draft::new("kubeconfig_cert", path), bundle.first()).zip(ca)
        else {
            return Ok(Vec::new());
        };
        drafts.push(draft.with("ca", ca));
        Ok(drafts)
    }

    pub fn ca(&self, path: &AbsPath, options: &Options) -> Result<Vec<Draft>, Halt> {
        let certificate = self.certificate(path)?;
        if !certificate.is_authority() {
            return Err(Halt::failed(format!(
                "{path} is not the certificate of a CA; adopt it as a `cert`"
            )));
        }
        let Some(pair) = self.signer(path, options.key.as_ref())? else {
            return self.as_files(path, None, NO_KEY);
        };
        let mut chain = self.issuers(path, &pair.certificate, options.ca.as_ref())?;
        chain.insert(0, pair);
        self.authorities(&chain)
    }

    fn as_files(
        &self,
        path: &AbsPath,
        key: Option<&AbsPath>,
        reason: &str,
    ) -> Result<Vec<Draft>, Halt> {
        let reason = format!("kst cannot renew the certificate, because {reason}");
        let certificate = files::closed(self.view, path, &self.stat(path)?, &reason);
        let key =
            key.map(|key| files::closed(self.view, key, &self.stat(key)?, "it is a private key"));
        together([certificate].into_iter().chain(key))
    }

    /// The root first.
    fn authorities(&self, chain: &[Pair]) -> Result<Vec<Draft>, Halt> {
        let mut drafts: Vec<Draft> = Vec::new();
        for pair in chain.iter().rev() {
            let subject = pair.certificate.subject();
            let draft = pair
                .draft("ca")
                .maybe(
                    "parent",
                    drafts.last().map(|parent| parent.reference(self.host)),
                )
                .maybe("common_name", subject.common_name())
                .listing("organizations", subject.organizations());
            drafts.push(self.with_access(draft, pair)?);
        }
        Ok(drafts)
    }

    /// The kinds give one owner to both files.
    fn with_access(&self, draft: Draft, pair: &Pair) -> Result<Draft, Halt> {
        let (public, key) = (self.stat(&pair.path)?, self.stat(&pair.key)?);
        let is_shared = (public.uid, public.gid) == (key.uid, key.gid);
        let draft = if is_shared {
            draft.with_owners(self.view, &key)?
        } else {
            draft
        };
        let is_unusual = key.mode != 0o600 && key.mode & 0o007 == 0;
        Ok(draft.maybe("key_mode", is_unusual.then(|| permissions::mode(&key))))
    }

    fn stat(&self, path: &AbsPath) -> Result<Stat, Halt> {
        Ok(files::regular(self.view, path)?.1)
    }

    fn bundle(&self, path: &AbsPath) -> Result<Bundle, Halt> {
        self.stat(path)?;
        let bundle = Bundle::from_pem(self.view.read_masked(path)?.unwrap_or_default());
        bundle.map_err(|error| Halt::failed(format!("cannot use {path}: {error}")))
    }

    fn certificate(&self, path: &AbsPath) -> Result<Certificate, Halt> {
        Ok(self.bundle(path)?.first().clone())
    }

    /// The CA of a file whose key is there, wherever it stands in the file.
    fn signer(&self, path: &AbsPath, given: Option<&AbsPath>) -> Result<Option<Pair>, Halt> {
        let bundle = self.bundle(path)?;
        self.pair(
            path,
            &Vec::from_iter(
                bundle
                    .iter()
                    .filter(|certificate| certificate.is_authority()),
            ),
            given,
        )
    }

    /// One of the candidates with the key that was given, else with one in a usual place.
    fn pair(
        &self,
        path: &AbsPath,
        candidates: &[&Certificate],
        given: Option<&AbsPath>,
    ) -> Result<Option<Pair>, Halt> {
        let with_key = |key: &AbsPath| -> Result<Option<Pair>, Halt> {
            let Some(Ok(private)) = self.view.read_masked(key)?.map(PrivateKey::from_pem) else {
                return Ok(None);
            };
            let fitting = candidates
                .iter()
                .copied()
                .find(|candidate| candidate.public_key == *private.public());
            Ok(fitting.map(|fitting| Pair {
                certificate: fitting.clone(),
                path: path.clone(),
                key: key.clone(),
            }))
        };
        let Some(key) = given else {
            return Ok(among(
                usual_keys(path)
                    .filter(|key| key != path)
                    .map(|key| with_key(&key)),
            )?
            .into_iter()
            .next());
        };
        let wrong_key = || {
            Halt::failed(format!(
                "{key} is not the key of {path}, or has a passphrase"
            ))
        };
        with_key(key)?.ok_or_else(wrong_key).map(Some)
    }

    /// The CAs above a certificate whose keys are on the host, the nearest first.
    fn issuers(
        &self,
        path: &AbsPath,
        signed: &Certificate,
        given: Option<&AbsPath>,
    ) -> Result<Vec<Pair>, Halt> {
        let mut chain: Vec<Pair> = Vec::new();
        if let Some(given) = given {
            let wrong = || {
                Halt::failed(format!(
                    "{given} did not sign {path}, or its key is not beside it"
                ))
            };
            chain.push(self.issuer_at(given, signed)?.ok_or_else(wrong)?);
        }
        while chain.len() < LONGEST_CHAIN {
            let (path, lowest) = chain
                .last()
                .map_or((path, signed), |pair| (&pair.path, &pair.certificate));
            if lowest.is_self_signed() {
                break;
            }
            let nearby = self.certificates_near(path)?;
            let issuers = among(nearby.iter().map(|path| self.issuer_at(path, lowest)))?;
            let Some(issuer) = issuers.into_iter().next() else {
                break;
            };
            chain.push(issuer);
        }
        Ok(chain)
    }

    fn issuer_at(&self, path: &AbsPath, signed: &Certificate) -> Result<Option<Pair>, Halt> {
        let bundle = self.bundle(path)?;
        // A leaf's file may have its issuer in its chain, but not its issuer's key beside it.
        match bundle.issuer_of(signed) {
            Some(issuer) if bundle.first().is_authority() => self.pair(path, &[issuer], None),
            _ => Ok(None),
        }
    }

    /// In its directory, in the one above, and in those directly below its own.
    fn certificates_near(&self, path: &AbsPath) -> Result<Vec<AbsPath>, Halt> {
        let list = |directory: &AbsPath| self.view.walk(directory, Reach::Children).map(Some);
        let near = among(path.ancestors().take(2).map(|directory| list(&directory)))?.concat();
        let is_below = |entry: &&Listed| {
            entry.stat.kind == FileKind::Directory && entry.path.join("..") == path.join("..")
        };
        let directories = near.iter().filter(is_below).take(MOST_NEIGHBOURS);
        let below = among(directories.map(|entry| list(&entry.path)))?.concat();
        let entries = near.into_iter().chain(below).filter(|entry| {
            let is_named = [".crt", ".pem", ".cer", ".cert"]
                .iter()
                .any(|end| entry.path.to_string().ends_with(end));
            is_named && entry.stat.kind == FileKind::File && entry.stat.size <= LARGEST_PEM
        });
        Ok(entries
            .map(|entry| entry.path)
            .take(MOST_NEIGHBOURS)
            .collect())
    }
}

impl Pair {
    /// Named with its directory, since a host has many a `ca.crt`.
    fn draft(&self, kind: &str) -> Draft {
        let path = self.path.as_path();
        let parts = [
            path.parent().and_then(|directory| directory.file_name()),
            path.file_stem(),
        ];
        let name: Vec<_> = parts
            .into_iter()
            .flatten()
            .map(|part| part.to_string_lossy())
            .collect();
        Draft::new(kind, name.join("/"))
            .with("cert", self.path.to_string())
            .with("key", self.key.to_string())
    }
}

/// With what the certificate says. None if a resource could not say the same.
fn described(draft: Draft, certificate: &Certificate) -> Option<Draft> {
    let identity = &certificate.identity;
    let usage = [
        (identity.usage.server, "server"),
        (identity.usage.client, "client"),
    ];
    let usage: Vec<_> = usage
        .into_iter()
        .filter_map(|(has, word)| has.then_some(word))
        .collect();
    let common_name = identity
        .subject
        .common_name()
        .filter(|_| !usage.is_empty())?;
    let draft = draft
        .with("common_name", common_name)
        .listing("organizations", identity.subject.organizations())
        .listing("dns", &identity.names.dns)
        .listing("ips", &identity.names.ips)
        .listing("uris", &identity.names.uris)
        .listing("usage", usage);
    Some(draft.with("lifetime", Value::Duration(lifetime(certificate))))
}

/// The guesses that proved right. One that cannot be read is only wrong.
fn among<T>(guesses: impl Iterator<Item = Result<Option<T>, Halt>>) -> Result<Vec<T>, Halt> {
    together(
        guesses
            .filter(|guess| !matches!(guess, Err(Halt::Failed(_))))
            .filter_map(Result::transpose),
    )
}

/// Where kubeadm, cfssl, certbot, easy-rsa and the distributions put the key of a certificate.
fn usual_keys(certificate: &AbsPath) -> impl Iterator<Item = AbsPath> {
    let stem = certificate
        .as_path()
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let names = [
        format!("{stem}.key"),
        format!("{stem}-key.pem"),
        format!("{stem}.key.pem"),
        format!("{}.pem", stem.replace("cert", "key")),
        "key.pem".into(),
        "privkey.pem".into(),
    ];
    let directories =
        ["..", "../private", "../../private"].map(|relative| certificate.join(relative));
    directories
        .into_iter()
        .flat_map(move |directory| names.clone().map(|name| directory.join(name)))
}

/// In whole days, since signers date a certificate back by some minutes.
fn lifetime(certificate: &Certificate) -> Duration {
    let seconds = certificate
        .not_before
        .until(certificate.not_after)
        .as_secs();
    Duration::from_secs(if seconds < DAY {
        seconds.max(1)
    } else {
        (seconds / DAY).min(36_500) * DAY
    })
}

//! A CA with a file missing: it is put back from wherever it survives, and made anew only if it survives nowhere.

use kst_host::Content;
use kst_pki::{Bundle, PrivateKey};
use kst_resource::{Change, Decision};
use kst_world::{Halt, View};

use super::key_record::KeyRecord;
use super::original::Original;
use crate::identity::exchange::{Copies, CopyContents};
use crate::identity::key_files::new_key;

impl Original {
    /// There is no certificate.
    pub fn recover_or_create(
        &self,
        view: &View,
        key_record: &KeyRecord,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        if let Some(bundle) = &key_record.bundle {
            decision.change(
                Change::created().because("the certificate is put back from kst's record of it"),
            );
            return self.put(view, None, Some(Content::bytes(bundle.to_pem())), decision);
        }
        let key = key_record
            .key_digest
            .map(|_| self.key.key(view))
            .transpose()?;
        let copies = Copies::gather(view)?;
        let held: Vec<_> = copies
            .held
            .iter()
            .filter_map(|contents| Some((contents, bundle_of(contents)?)))
            .collect();
        let source = held.iter().find(|(contents, bundle)| match &key {
            Some(key) => *key.public() == bundle.first().public_key,
            None => has_key_of(contents, bundle),
        });
        if let Some((contents, bundle)) = source {
            if let Some((other, _)) = held
                .iter()
                .find(|(_, other)| key.is_none() && !bundle.contains(other.first()))
            {
                return Err(Halt::failed(format!(
                    "the CA is gone, and its copies {} and {} hold different ones; copy the right files here by hand",
                    contents.copy, other.copy
                )));
            }
            decision.change(
                Change::created().because(format!("it is restored from {}", contents.copy)),
            );
            let key = key
                .is_none()
                .then(|| contents.key_content(view))
                .transpose()?;
            return self.put(view, key, Some(Content::bytes(bundle.to_pem())), decision);
        }
        copies.check_empty("CA")?;
        self.check_other_names(view)?;
        if !self.may_generate {
            return Err(Halt::failed(format!(
                "{} does not exist, and `generate` is false; put the CA there, or allow kst to generate it",
                self.cert.path()
            )));
        }
        key.iter()
            .try_for_each(|key| self.check_algorithm(key.public()))?;
        self.create(view, key, key_record, decision)
    }

    /// kubeadm and cfssl name the same two files differently.
    fn check_other_names(&self, view: &View) -> Result<(), Halt> {
        let declared = self.cert.path();
        let stem = declared
            .as_path()
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let spellings = [[".crt", ".key"], [".pem", "-key.pem"], [".pem", ".key"]]
            .map(|endings| endings.map(|ending| declared.join(format!("../{stem}{ending}"))));
        let found = spellings
            .each_ref()
            .map(|pair| pair.each_ref().map(|path| view.exists(path)));
        for ([cert, key], [has_cert, has_key]) in spellings.iter().zip(found) {
            if has_cert? && has_key? && !view.management(cert).is_claimed() {
                return Err(Halt::failed(format!(
                    "{declared} does not exist, but {cert} and {key} look like this CA; declare those paths, or move \
                     them away to get a new CA"
                )));
            }
        }
        Ok(())
    }

    /// There is a certificate, and no key.
    pub fn recover_key(
        &self,
        view: &View,
        bundle: &Bundle,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let copies = Copies::gather(view)?;
        let Some(contents) = copies
            .held
            .iter()
            .find(|contents| has_key_of(contents, bundle))
        else {
            return Err(Halt::failed(format!(
                "the key {} is missing, and no copy that can be read has it; restore it from a backup, \
                 or move {} away to start a new CA",
                self.key.path(),
                self.cert.path()
            )));
        };
        decision.change(new_key(format!("it is restored from {}", contents.copy)));
        self.put(view, Some(contents.key_content(view)?), None, decision)
    }
}

fn bundle_of(contents: &CopyContents) -> Option<Bundle> {
    Bundle::from_pem(contents.public.as_ref()?).ok()
}

/// Whether the copy has the key of one in `bundle`.
fn has_key_of(contents: &CopyContents, bundle: &Bundle) -> bool {
    let key = contents
        .key
        .as_ref()
        .and_then(|text| PrivateKey::from_pem(text).ok());
    key.is_some_and(|key| {
        bundle
            .iter()
            .any(|certificate| certificate.public_key == *key.public())
    })
}

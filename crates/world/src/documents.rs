//! What a host's files mean, each read once for all the resources that edit or use it.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use kst_core::{AbsPath, ResourceId, locked};
use kst_edit::{Document, Edit};
use kst_host::Digest;

use super::{Halt, Shared};

#[derive(Default)]
pub struct Documents {
    latest: Mutex<HashMap<AbsPath, Version>>,
    /// By real path, the edits that the run has come past. Neither a later edit nor a prune may undo them.
    declared: Mutex<HashMap<AbsPath, Vec<DeclaredEdit>>>,
    /// A [`Parsed`] for each type.
    parsed: Shared,
}

type Parsed<T> = Mutex<HashMap<Box<[u8]>, T>>;

pub type DeclaredEdit = (ResourceId, Arc<Edit>);

struct Version {
    bytes: Arc<[u8]>,
    digest: Digest,
    document: Arc<Document>,
}

impl Documents {
    pub fn declare(&self, real_path: AbsPath, edit: DeclaredEdit) {
        locked(&self.declared)
            .entry(real_path)
            .or_default()
            .push(edit);
    }

    pub fn declared(&self, real_path: &AbsPath) -> Vec<DeclaredEdit> {
        locked(&self.declared)
            .get(real_path)
            .cloned()
            .unwrap_or_default()
    }

    pub(super) fn parse<T: Clone + Send + 'static>(&self, text: &[u8], parse: fn(&[u8]) -> T) -> T {
        let parsed = self.parsed.get::<Parsed<T>>();
        let mut parsed = locked(&parsed);
        if let Some(known) = parsed.get(text) {
            return known.clone();
        }
        parsed.entry(text.into()).or_insert(parse(text)).clone()
    }

    pub(super) fn decode(
        &self,
        path: &AbsPath,
        bytes: Arc<[u8]>,
    ) -> Result<(Arc<Document>, Digest), Halt> {
        let mut latest = locked(&self.latest);
        if let Some(version) = latest
            .get(path)
            .filter(|version| Arc::ptr_eq(&version.bytes, &bytes))
        {
            return Ok((version.document.clone(), version.digest));
        }
        let document = Document::decode(&bytes)
            .map_err(|error| Halt::failed(format!("cannot edit {path}: {error}")))?;
        let (document, digest) = (Arc::new(document), Digest::of(&bytes));
        latest.insert(
            path.clone(),
            Version {
                bytes,
                digest,
                document: document.clone(),
            },
        );
        Ok((document, digest))
    }
}

//! A resource that is yet to be written out.

use std::sync::Arc;

use kst_core::value::Value;
use kst_core::{HostName, ResourceId, ResourceRef};

#[derive(Clone)]
pub struct Draft {
    pub id: ResourceId,
    /// What the user should know about it, in whole sentences.
    pub notes: Vec<String>,
    pub(super) attributes: Vec<(&'static str, Value)>,
    /// The content of a file that is to be saved beside the states.
    pub(super) copy: Option<FileCopy>,
}

#[derive(Clone)]
pub(super) struct FileCopy {
    pub bytes: Arc<[u8]>,
    /// Whether only some users may read it on the host.
    pub is_restricted: bool,
}

impl Draft {
    pub(super) fn new(kind: &str, name: impl ToString) -> Self {
        Self {
            id: ResourceId::new(kind, name.to_string()),
            notes: Vec::new(),
            attributes: Vec::new(),
            copy: None,
        }
    }

    pub(super) fn with(self, attribute: &'static str, value: impl Into<Value>) -> Self {
        self.maybe(attribute, Some(value))
    }

    pub(super) fn maybe(
        mut self,
        attribute: &'static str,
        value: Option<impl Into<Value>>,
    ) -> Self {
        self.attributes
            .extend(value.map(|value| (attribute, value.into())));
        self
    }

    /// Nothing for an empty list.
    pub(super) fn listing(
        self,
        attribute: &'static str,
        items: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        self.maybe(
            attribute,
            (!items.is_empty()).then(|| Value::from_iter(items)),
        )
    }

    pub(super) fn reference(&self, host: &HostName) -> Value {
        Value::Ref(Arc::new(ResourceRef {
            id: self.id.clone(),
            host: host.clone(),
        }))
    }

    pub(super) fn noting(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

//! Values whose type is known and whose content is not.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Type, Value};
use crate::{Diagnostic, ResourceRef};

#[derive(Debug)]
pub struct Unknown {
    pub ty: Type,
    /// How to compute it once other resources have converged. There is no way for a fact that nobody gathered,
    /// for the result of a mistake, or for what a plan cannot know.
    pub later: Option<Arc<dyn Deferred>>,
}

/// Nothing can be said about whether two unknown values are equal, unless they are the same computation.
impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// `reference.field`: a field of a resource, or an output of a state.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FieldRef {
    pub resource: ResourceRef,
    pub field: Arc<str>,
}

/// An expression that waits for fields of other resources.
pub trait Deferred: Any + fmt::Debug + Send + Sync {
    /// Every field that [`Self::compute`] may ask for.
    fn fields(&self) -> &[FieldRef];

    /// The result holds an unknown value only where a field that it needs is unknown. It has been checked against
    /// the type of the attribute that it was given to, and its paths are resolved. It may be null where the attribute
    /// is optional, which means "not given".
    fn compute(&self, field: &dyn Fn(&FieldRef) -> Value) -> Result<Value, Diagnostic>;
}

impl Value {
    pub fn unknown(ty: Type) -> Self {
        Self::Unknown(Arc::new(Unknown { ty, later: None }))
    }

    /// Every field that something in this value waits for.
    pub fn awaited_fields(&self) -> Vec<FieldRef> {
        let mut fields = Vec::new();
        self.any(&mut |value| {
            if let Self::Unknown(unknown) = value {
                fields.extend(
                    unknown
                        .later
                        .iter()
                        .flat_map(|later| later.fields())
                        .cloned(),
                );
            }
            false
        });
        fields
    }

    /// This value with everything in it that waited for fields computed.
    pub fn settle(&self, field: &dyn Fn(&FieldRef) -> Value) -> Result<Value, Diagnostic> {
        Ok(match self {
            Self::Unknown(unknown) => match &unknown.later {
                Some(later) => later.compute(field)?,
                None => self.clone(),
            },
            Self::List(items) => items
                .iter()
                .map(|item| item.settle(field))
                .collect::<Result<_, _>>()?,
            Self::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), value.settle(field)?)));
                Self::Map(Arc::new(entries.collect::<Result<_, Diagnostic>>()?))
            }
            Self::Secret(_) => self.exposed().settle(field)?.into_secret(),
            _ => self.clone(),
        })
    }
}

//! Values whose type is known and whose content is not.

use std::sync::Arc;

use super::{FieldRef, Type, Unknown, Value};
use crate::Diagnostic;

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
    pub fn resolve(&self, field: &dyn Fn(&FieldRef) -> Value) -> Result<Value, Diagnostic> {
        Ok(match self {
            Self::Unknown(unknown) => match &unknown.later {
                Some(later) => later.compute(field)?,
                None => self.clone(),
            },
            Self::List(items) => items
                .iter()
                .map(|item| item.resolve(field))
                .collect::<Result<_, _>>()?,
            Self::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), value.resolve(field)?)));
                Self::Map(Arc::new(entries.collect::<Result<_, Diagnostic>>()?))
            }
            Self::Secret(_) => self.exposed().resolve(field)?.into_secret(),
            _ => self.clone(),
        })
    }
}

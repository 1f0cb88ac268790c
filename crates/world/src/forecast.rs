//! What the changes that are planned will reach, and which resource each is due to.

use kst_core::ResourceRef;

use super::{Subject, Touched};

#[derive(Clone, Default)]
pub(super) struct Forecast {
    pub all: Touched,
    by_cause: Vec<(ResourceRef, Touched)>,
    /// The first resource that can change anything.
    unbounded: Option<ResourceRef>,
}

impl Forecast {
    pub fn add(&mut self, subject: Subject, cause: Option<&ResourceRef>) {
        match (cause, self.by_cause.last_mut()) {
            (None, _) => {}
            _ if self.unbounded.is_some() => {}
            (Some(cause), _) if subject == Subject::Everything => {
                self.unbounded = Some(cause.clone())
            }
            (Some(cause), Some((last, touched))) if last == cause => touched.add(subject.clone()),
            (Some(cause), _) => {
                let mut touched = Touched::default();
                touched.add(subject.clone());
                self.by_cause.push((cause.clone(), touched));
            }
        }
        self.all.add(subject);
    }

    /// A resource whose changes fit `test`.
    pub fn cause(&self, test: impl Fn(&Touched) -> bool) -> Option<&ResourceRef> {
        self.unbounded.as_ref().or_else(|| {
            let (cause, _) = self.by_cause.iter().find(|(_, touched)| test(touched))?;
            Some(cause)
        })
    }
}

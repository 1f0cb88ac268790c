//! The changes of a resource that covers many paths: the first by name, the rest as a count.

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_resource::Change;
use kst_world::Halt;

const MOST_NAMED: usize = 50;

#[derive(Default)]
pub struct ChangeSummary {
    changes: Vec<Change>,
    paths: usize,
    /// How many entries go with the directories that are removed.
    contents: usize,
    /// Kept for the end, so that all descriptions ask their questions in one round trip.
    halt: Option<Halt>,
}

impl ChangeSummary {
    /// Counts a path that changes. `describe` runs only if the path will be named.
    pub fn add(&mut self, path: &AbsPath, describe: impl FnOnce() -> Result<Vec<Change>, Halt>) {
        self.paths += 1;
        if self.paths <= MOST_NAMED {
            match describe() {
                Ok(changes) => self.changes.extend(
                    changes
                        .into_iter()
                        .map(|change| change.because(path.to_string())),
                ),
                Err(halt) => _ = self.halt.get_or_insert(halt),
            }
        }
    }

    pub fn add_contents(&mut self, entries: usize) {
        self.contents += entries;
    }

    pub fn into_changes(mut self) -> Result<Vec<Change>, Halt> {
        if self.paths > MOST_NAMED {
            self.changes.push(Change::new(
                "entries",
                Value::Null,
                format!("{} more", self.paths - MOST_NAMED),
            ));
        }
        if self.contents > 0 {
            let entries = i64::try_from(self.contents).unwrap_or(i64::MAX);
            self.changes.push(
                Change::new("contents", entries, 0).because("the entries inside what is removed"),
            );
        }
        self.halt.map_or(Ok(self.changes), Err)
    }
}

pub fn entry_created() -> Result<Vec<Change>, Halt> {
    Ok(vec![Change::new("entry", "absent", "present")])
}

pub fn entry_removed() -> Result<Vec<Change>, Halt> {
    Ok(vec![Change::new("entry", "present", "absent")])
}

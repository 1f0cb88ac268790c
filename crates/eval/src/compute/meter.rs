//! The bounds on work and memory, and what a value holds, found without walking shared parts twice.

use foldhash::HashMap;
use kst_core::limits;
use kst_core::value::{Map, Size, Value};

use super::{Cause, Fault, Outcome};

/// Walking a smaller value again is cheaper than remembering it.
const WORTH_REMEMBERING: usize = 64;
const ITEMS_PER_STEP: usize = 2;
const BYTES_PER_STEP: usize = 64;
/// What the allocator and the reference counts add to each string, list and map.
const OVERHEAD: usize = 32;
const MAP_ENTRY_BYTES: usize = 64;

/// A value as if written out in full, its shared parts repeated.
#[derive(Debug, Clone, Copy, Default)]
pub struct Summary {
    pub items: usize,
    pub bytes: usize,
    pub depth: usize,
    pub secret: bool,
    pub unknown: bool,
    pub unusable: bool,
    pub reference: bool,
}

impl From<Size> for Summary {
    fn from(
        Size {
            items,
            bytes,
            depth,
        }: Size,
    ) -> Self {
        Self {
            items,
            bytes,
            depth,
            ..Self::default()
        }
    }
}

impl Summary {
    /// Takes in one more part.
    pub fn add(&mut self, part: Self) {
        self.items = self.items.saturating_add(part.items).saturating_add(1);
        self.bytes = self.bytes.saturating_add(part.bytes);
        self.depth = self.depth.max(part.depth + 1);
        self.secret |= part.secret;
        self.unknown |= part.unknown;
        self.unusable |= part.unusable;
        self.reference |= part.reference;
    }

    pub fn check(&self) -> Outcome<()> {
        if self.items > limits::ITEMS {
            Err(too_many_items())
        } else if self.bytes > limits::STRING_BYTES {
            Err(too_much_text())
        } else if self.depth > limits::NESTING {
            Err(Fault::new(
                Cause::Limit,
                format!(
                    "this value is nested deeper than the limit of {}",
                    limits::NESTING
                ),
            ))
        } else {
            Ok(())
        }
    }
}

#[cold]
fn too_many_steps() -> Box<Fault> {
    Fault::new(
        Cause::Limit,
        format!(
            "evaluation takes more than the limit of {} steps",
            limits::STEPS
        ),
    )
    .help("look for loops inside loops, or large values in one")
}

fn too_many_items() -> Box<Fault> {
    Fault::new(
        Cause::Limit,
        format!(
            "this value has more than the limit of {} items",
            limits::ITEMS
        ),
    )
    .help("items inside its items count too, each time they appear")
}

fn too_much_text() -> Box<Fault> {
    Fault::new(
        Cause::Limit,
        format!(
            "this text is longer than the limit of {} MiB",
            limits::STRING_BYTES >> 20
        ),
    )
    .help("send a large file with `source`, which has no limit")
}

#[derive(Default)]
pub struct Meter {
    steps: usize,
    bytes: usize,
    /// By address. The value is kept, so that no other gets its address.
    remembered: HashMap<usize, (Value, Summary)>,
}

/// What some work has taken.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    pub steps: usize,
    bytes: usize,
}

impl Meter {
    pub fn total(&self) -> Cost {
        Cost {
            steps: self.steps,
            bytes: self.bytes,
        }
    }

    pub fn since(&self, earlier: Cost) -> Cost {
        Cost {
            steps: self.steps - earlier.steps,
            bytes: self.bytes - earlier.bytes,
        }
    }

    /// Charges for a result that another host has computed, so that no limit depends on which host came first.
    pub fn charge(&mut self, cost: Cost) -> Outcome<()> {
        self.allocate(cost.bytes.saturating_sub(OVERHEAD))?;
        self.work(cost.steps)
    }

    /// Counts work that is done already. The next [`Self::work`] notices if it was too much.
    pub fn count(&mut self, steps: usize) {
        self.steps = self.steps.saturating_add(steps);
    }

    #[inline]
    pub fn work(&mut self, steps: usize) -> Outcome<()> {
        self.count(steps);
        if self.steps > limits::STEPS {
            Err(too_many_steps())
        } else {
            Ok(())
        }
    }

    /// Charges for reading a value through.
    pub fn read(&mut self, summary: Summary) -> Outcome<()> {
        self.work(summary.items / ITEMS_PER_STEP + summary.bytes / BYTES_PER_STEP)
    }

    /// Charges for a string before it is made.
    pub fn text(&mut self, bytes: usize) -> Outcome<()> {
        if bytes > limits::STRING_BYTES {
            return Err(too_much_text());
        }
        // A string exists twice for a moment, while it is copied to its shared place.
        self.allocate(bytes.saturating_mul(2))?;
        self.bytes -= bytes;
        self.work(bytes / BYTES_PER_STEP)
    }

    /// Charges for a list before it is made.
    pub fn list(&mut self, items: usize) -> Outcome<()> {
        self.items(items, size_of::<Value>())
    }

    pub fn map(&mut self, entries: usize) -> Outcome<()> {
        self.count(entries.saturating_mul(2));
        self.items(entries, MAP_ENTRY_BYTES)
    }

    fn items(&mut self, items: usize, each: usize) -> Outcome<()> {
        if items > limits::ITEMS {
            return Err(too_many_items());
        }
        self.allocate(items * each)?;
        self.work(items / ITEMS_PER_STEP)
    }

    pub fn allocate(&mut self, bytes: usize) -> Outcome<()> {
        self.bytes = self.bytes.saturating_add(bytes).saturating_add(OVERHEAD);
        if self.bytes > limits::COMPUTED_BYTES {
            let message = format!(
                "the computed values take more than the limit of {} MiB",
                limits::COMPUTED_BYTES >> 20
            );
            return Err(Fault::new(Cause::Limit, message)
                .help("look for a value that is doubled again and again"));
        }
        Ok(())
    }

    pub fn summary(&mut self, value: &Value) -> Summary {
        let plain = Summary::default();
        match value {
            Value::String(text) | Value::Decimal(text) => Summary {
                bytes: text.len(),
                ..plain
            },
            Value::List(items) => self.container(value, items.iter(), None),
            Value::Map(map) => self.container(value, map.values(), Some(map)),
            Value::Secret(_) => Summary {
                secret: true,
                ..self.summary(value.exposed())
            },
            Value::Unknown(unknown) => Summary {
                unknown: true,
                ..unknown
                    .later
                    .as_ref()
                    .map_or(plain, |later| later.size().into())
            },
            Value::Unusable(_) => Summary {
                unusable: true,
                ..plain
            },
            Value::Ref(_) => Summary {
                reference: true,
                ..plain
            },
            Value::Null | Value::Bool(_) | Value::Int(_) | Value::Duration(_) | Value::Host(_) => {
                plain
            }
        }
    }

    /// Takes a summary that is known already.
    pub fn remember(&mut self, value: &Value, summary: Summary) {
        if let Some(address) = value.address()
            && summary.items >= WORTH_REMEMBERING
        {
            self.remembered.insert(address, (value.clone(), summary));
        }
    }

    fn container<'a>(
        &mut self,
        value: &Value,
        parts: impl Iterator<Item = &'a Value>,
        keyed: Option<&Map>,
    ) -> Summary {
        if let Some((_, summary)) = value
            .address()
            .and_then(|address| self.remembered.get(&address))
        {
            return *summary;
        }
        let bytes = keyed.map_or(0, |map| map.keys().map(|key| key.len()).sum());
        let mut summary = Summary {
            bytes,
            ..Summary::default()
        };
        parts.for_each(|part| summary.add(self.summary(part)));
        self.remember(value, summary);
        summary
    }
}

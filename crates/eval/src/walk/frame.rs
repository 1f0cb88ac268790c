//! The bindings that are in scope inside one file or one use of a state.

use std::sync::Arc;

use foldhash::HashMap;
use kst_core::Span;
use kst_core::value::Value;

use super::dependencies::Dependency;
use crate::load::ModuleId;

/// So few bindings are found faster by looking at each.
const UNINDEXED: usize = 16;

#[derive(Debug, Clone)]
pub struct Binding {
    pub value: Value,
    pub dependencies: Vec<Dependency>,
    /// Where it was given, if it is an argument of a state.
    pub given: Option<Span>,
}

impl Binding {
    /// Whether using it gives no edge, and no place for an assertion to point at.
    pub fn is_plain(&self) -> bool {
        self.dependencies.is_empty() && self.given.is_none()
    }
}

impl From<Value> for Binding {
    fn from(value: Value) -> Self {
        Self {
            value,
            dependencies: Vec::new(),
            given: None,
        }
    }
}

pub struct Local {
    pub name: Arc<str>,
    pub span: Span,
    pub binding: Binding,
    shadows: Option<usize>,
}

#[derive(Default)]
pub struct Frame {
    pub module: ModuleId,
    /// Blocks around the current statement. The body of a state is one.
    blocks: usize,
    /// Where the innermost block's own bindings start.
    block_start: usize,
    locals: Vec<Local>,
    index: HashMap<Arc<str>, usize>,
}

impl Frame {
    pub fn new(module: ModuleId) -> Self {
        Self {
            module,
            ..Self::default()
        }
    }

    /// Whether the current statement is outside any block.
    pub fn is_at_top(&self) -> bool {
        self.blocks == 0
    }

    /// Gives what [`Self::close_block`] needs to return to the block around it.
    pub fn open_block(&mut self) -> usize {
        self.blocks += 1;
        std::mem::replace(&mut self.block_start, self.locals.len())
    }

    pub fn close_block(&mut self, outer_start: usize) {
        self.unbind_to(self.block_start);
        self.block_start = outer_start;
        self.blocks -= 1;
    }

    pub fn height(&self) -> usize {
        self.locals.len()
    }

    pub fn bind(&mut self, name: &Arc<str>, span: Span, binding: Binding) {
        let at = self.locals.len();
        let shadows = if at < UNINDEXED {
            None
        } else {
            self.index.insert(name.clone(), at)
        };
        self.locals.push(Local {
            name: name.clone(),
            span,
            binding,
            shadows,
        });
    }

    pub fn unbind_to(&mut self, height: usize) {
        while self.locals.len() > height.max(UNINDEXED)
            && let Some(local) = self.locals.pop()
        {
            match local.shadows {
                Some(at) => drop(self.index.insert(local.name, at)),
                None => drop(self.index.remove(&local.name)),
            }
        }
        self.locals.truncate(height);
    }

    fn position(&self, name: &str) -> Option<usize> {
        let (unindexed, indexed) = self.locals.split_at(self.locals.len().min(UNINDEXED));
        let found = if indexed.is_empty() {
            None
        } else {
            self.index.get(name).copied()
        };
        found.or_else(|| unindexed.iter().rposition(|local| *local.name == *name))
    }

    pub fn get(&self, name: &str) -> Option<&Local> {
        self.locals.get(self.position(name)?)
    }

    /// The binding whose name is written here, even if another hides it.
    pub fn defined_at(&self, span: Span) -> Option<&Local> {
        self.locals.iter().find(|local| local.span == span)
    }

    pub fn in_this_block(&self, name: &str) -> Option<&Local> {
        self.locals
            .get(self.position(name).filter(|at| *at >= self.block_start)?)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.locals.iter().map(|local| &*local.name)
    }
}

//! Going through the syntax trees.
//!
//! One walker serves both purposes. With no host it takes every branch once and computes only types, which checks
//! what no host may ever run. With a host it computes values. After a mistake it goes on with an unknown value, which
//! fits everywhere, so that one mistake gives one error.

mod arguments;
mod calls;
mod check;
mod collections;
mod common;
mod declarations;
mod expressions;
mod hosts;
mod kinds;
mod names;
mod passes;
mod references;
mod report;
mod scope;
mod slips;
mod statements;
mod states;
mod types;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

pub(super) use check::check;
pub(super) use passes::evaluate;
pub use types::TYPE_NAMES;

use super::compute::Meter;
use super::surroundings::Surroundings;
use super::template::HostViews;
use super::{Module, ModuleId, Program};
use kst_core::catalog::{Declaration, Footing};
use kst_core::value::{FieldRef, Type, Value};
use kst_core::{Diagnostic, ResourceId, Span};
use scope::{Frame, Mention, Slot};

struct Walker<'a> {
    program: &'a Program,
    /// None while checking without a host.
    surroundings: Option<Surroundings<'a>>,
    views: &'a HostViews,
    meter: Meter,
    frame: Frame,
    /// The `let`s outside any block, by the place of their name.
    globals: HashMap<Span, Slot>,
    aliases: HashMap<Span, Option<types::Resolved>>,
    imported: HashSet<ModuleId>,
    /// The resources whose fields the expressions under way have read.
    mentions: Vec<Mention>,
    /// While an assertion is tested: the arguments that it reads.
    watched: Option<Vec<Span>>,
    footing: Footing,
    /// Whether this code may not run with these values, so that only mistakes of type count.
    doubtful: bool,
    /// Expressions and blocks under way.
    depth: usize,
    /// Comprehensions over unknown values under way.
    turns: usize,
    enclosing: states::Enclosing,
    made: Made,
    /// Fields that an earlier pass read before their resource was declared.
    foreseen: HashMap<FieldRef, Value>,
    /// Fields that this pass read so.
    missed: IndexSet<FieldRef>,
    survey: check::Survey,
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    /// The place of each diagnostic, with the outermost use of a state that led there.
    reported: HashSet<(Span, Option<Span>)>,
    /// A limit was passed. Everything returns at once.
    halted: bool,
}

#[derive(Default)]
struct Made {
    project: Option<Arc<str>>,
    declarations: IndexMap<ResourceId, Arc<Declaration>>,
    /// Declarations so far, repeated ones included.
    count: usize,
    uses: IndexMap<ResourceId, states::Use>,
    /// The resources of the uses of states that are under way.
    members: Vec<ResourceId>,
    incomplete: bool,
}

impl<'a> Walker<'a> {
    fn new(
        program: &'a Program,
        surroundings: Option<Surroundings<'a>>,
        views: &'a HostViews,
    ) -> Self {
        Self {
            program,
            doubtful: surroundings.is_none(),
            surroundings,
            views,
            meter: Meter::default(),
            frame: Frame::default(),
            globals: HashMap::new(),
            aliases: HashMap::new(),
            imported: HashSet::new(),
            mentions: Vec::new(),
            watched: None,
            footing: Footing::Firm,
            depth: 0,
            turns: 0,
            enclosing: states::Enclosing::default(),
            made: Made::default(),
            foreseen: HashMap::new(),
            missed: IndexSet::new(),
            survey: check::Survey::default(),
            diagnostics: Vec::new(),
            errors: 0,
            reported: HashSet::new(),
            halted: program.halted,
        }
    }

    fn is_checking(&self) -> bool {
        self.surroundings.is_none()
    }

    fn module(&self) -> &'a Module {
        &self.program.modules[self.frame.module]
    }

    /// The source text of a span in the current module.
    fn written(&self, span: Span) -> &'a str {
        self.module()
            .source
            .text
            .get(span.range())
            .unwrap_or_default()
    }

    /// Walks code that may not run.
    fn doubtfully<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let before = (
            std::mem::replace(&mut self.doubtful, true),
            std::mem::replace(&mut self.footing, Footing::Possible),
        );
        let result = walk(self);
        (self.doubtful, self.footing) = before;
        result
    }
}

/// The value of a mistake.
fn blank() -> Value {
    Value::unknown(Type::Any)
}

//! The parts of one walk's state, and the few steps that need several of them.

use std::mem::{replace, swap, take};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use kst_core::catalog::{Answers, Applicability, Attribute, Declaration, DeclaredEdge, Relation};
use kst_core::value::{FieldRef, Type, Value};
use kst_core::{Diagnostic, HostName, Span};
use kst_syntax::ast::Test;

use super::catalog::CatalogBuilder;
use super::dependencies::{Dependencies, Dependency};
use super::forward::ForwardFields;
use super::frame::{Binding, Frame};
use super::reporter::{Reported, Reporter};
use super::scope::Scope;
use super::sequence::Tag;
use super::usage::Usage;
use super::waits::Waits;
use crate::compute::{Cause, Fault, Location, Meter};
use crate::host_data::{HostData, HostLists};
use crate::jinja::Site;
use crate::load::{Definitions, ModuleId};
use crate::operation::{self, Later, Operation, is_later};
use crate::package::Package;
use crate::template::HostViews;

/// Expressions, blocks, uses of states and bindings that wait for each other, all together.
const DEEPEST: usize = 2048;

/// A test of the entry file, which is evaluated with the rest of it.
#[derive(Clone)]
pub struct TestCase {
    pub test: Arc<Test>,
    /// Whom its assertions are about. Other hosts are evaluated for the resources that these read.
    pub hosts: Vec<HostName>,
}

/// The host that is being evaluated.
pub struct Target<'a> {
    pub data: HostData<'a>,
    pub views: &'a HostViews,
    pub site: &'a Arc<Site>,
    pub answers: &'a Arc<Answers>,
    pub test: Option<&'a TestCase>,
}

/// What [`EvalContext::require_now`] is told for an `assert`.
pub const ASSERTION: &str = "an assertion";

/// A value where the shape of the graph depends on it.
pub enum Now {
    Known(Value),
    /// It rests on a fact that was not gathered, on a probe that has not answered, or on a mistake.
    Unknown(Value),
    /// It is known only later, which has been reported.
    TooLate,
}

pub struct EvalContext<'a> {
    pub definitions: &'a Definitions,
    /// None while checking without a host.
    pub target: Option<Target<'a>>,
    pub reporter: Reporter<'a>,
    pub meter: Meter,
    pub scope: Scope<'a>,
    pub dependencies: Dependencies,
    pub catalog: CatalogBuilder,
    pub forward: ForwardFields,
    pub waits: Waits,
    /// The files and directories that have been passed to modules.
    pub given_paths: Vec<PathBuf>,
    pub is_in_test: bool,
    /// Of a test, which could not be told to hold or not.
    pub open_assertions: usize,
    /// The errors of each `todo` in code that may not run.
    pub unsettled: IndexSet<Diagnostic>,
    depth: usize,
}

impl<'a> EvalContext<'a> {
    pub fn new(
        definitions: &'a Definitions,
        reported: &'a Reported,
        target: Option<Target<'a>>,
    ) -> Self {
        let is_checking = target.is_none();
        Self {
            definitions,
            target,
            reporter: Reporter::new(reported, is_checking),
            meter: Meter::default(),
            scope: Scope::new(definitions, is_checking.then(Usage::default)),
            dependencies: Dependencies::default(),
            catalog: CatalogBuilder::new(),
            forward: ForwardFields::default(),
            waits: Waits::default(),
            given_paths: Vec::new(),
            is_in_test: false,
            open_assertions: 0,
            unsettled: IndexSet::new(),
            depth: 0,
        }
    }

    pub fn is_checking(&self) -> bool {
        self.target.is_none()
    }

    /// Whether the check without a host found no error, so that what it looked for need not be looked for again.
    pub fn passed_check(&self) -> bool {
        !self.is_checking() && self.reporter.earlier.errors.is_empty()
    }

    pub fn host_lists(&self) -> Option<&'a HostLists> {
        self.target.as_ref().map(|target| target.data.lists)
    }

    /// Whether the host is evaluated only because a host of the test reads its resources.
    pub fn is_beside_test(&self) -> bool {
        self.target.as_ref().is_some_and(|target| {
            target
                .test
                .is_some_and(|it| !it.hosts.contains(target.data.host))
        })
    }

    /// Whether the current code is written in a test, and not in a state that the test uses.
    pub fn is_in_test_itself(&self) -> bool {
        self.is_in_test && self.reporter.calls.is_empty()
    }

    /// Whose rights to read files the current code has. The standard library has those of its caller.
    pub fn package(&self) -> &'a Arc<Package> {
        let (own, definitions) = (self.scope.module(), self.definitions);
        if !own.is_standard() || definitions.files.context.package.modules.is_empty() {
            return &own.package;
        }
        let calls = self.reporter.calls.iter().rev();
        let mut callers = calls.filter_map(|call| {
            definitions
                .modules
                .iter()
                .find(|it| it.source.id == call.span.file)
        });
        &callers.find(|it| !it.is_standard()).unwrap_or(own).package
    }

    /// A tag as the current code means it.
    pub fn tag(&self, word: &Value) -> Tag {
        let mut uses = self
            .reporter
            .calls
            .iter()
            .filter(|call| &*call.id.kind != "fn");
        (
            uses.next_back().map(|call| call.id.clone()),
            word.as_text().unwrap_or_default().into(),
        )
    }

    /// Holds a resource back until what it lacks is known.
    pub fn wait_edge(&mut self, span: Span) -> Option<DeclaredEdge> {
        Some(self.waits.edge(self.target.as_ref()?.data.host, span))
    }

    /// Declares that the code at `span` waits for these fields. Code that may not run waits for something else first.
    pub fn wait_for(&mut self, fields: Vec<FieldRef>, span: Span, is_assertion: bool) {
        let (Some(target), Applicability::Certain) = (&self.target, self.catalog.applicability)
        else {
            return;
        };
        let host = target.data.host;
        let names: Vec<_> = fields
            .iter()
            .map(|it| format!("{}.{}", it.resource.seen_from(host), it.field))
            .collect();
        let place = self.definitions.files.context.sources.locate(span);
        let name = format!(
            "{place} {} {}",
            if is_assertion { "to check" } else { "for" },
            names.join(", ")
        );
        let edge = |it: &FieldRef| DeclaredEdge {
            relation: Relation::Reference,
            other: it.resource.clone(),
            span,
        };
        let edges = fields.iter().map(edge).collect();
        let answers = fields
            .into_iter()
            .map(|field| Later::field(field, Type::Any, span))
            .collect();
        let attributes = [("answers", answers), ("is_assertion", is_assertion.into())];
        let declaration = Declaration {
            attributes: attributes
                .map(|(name, value)| Attribute { name, value, span })
                .into(),
            edges,
            calls: self.reporter.calls.clone(),
            ..Declaration::bare(&self.definitions.waiting, &name, span)
        };
        self.waits.begin(declaration.id.clone());
        // The name says all that it holds, so two of them cannot disagree.
        _ = self.catalog.declare(declaration, host, &mut self.meter);
    }

    /// Charges some steps, and says whether to go on.
    #[inline]
    pub fn work(&mut self, steps: usize, span: Span) -> bool {
        let charged = if self.depth > DEEPEST {
            Err(too_deep())
        } else {
            self.meter.work(steps)
        };
        if let Err(fault) = charged {
            self.reporter.fail(*fault, &Location::at(span), &[]);
        }
        !self.reporter.is_halted()
    }

    /// Walks one level deeper.
    #[inline]
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        result
    }

    /// Walks code that may not run.
    pub fn speculatively<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        self.with_certainty(true, Applicability::Possible, walk)
    }

    /// Walks code that runs or not as an unknown value turns out. What waits for the run must be sound either way,
    /// because there will be no second evaluation to tell.
    pub fn depending_on<T>(&mut self, unknown: &Value, walk: impl FnOnce(&mut Self) -> T) -> T {
        if is_later(unknown) {
            walk(self)
        } else {
            self.speculatively(walk)
        }
    }

    fn with_certainty<T>(
        &mut self,
        speculative: bool,
        applicability: Applicability,
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = (
            replace(&mut self.reporter.speculative, speculative),
            replace(&mut self.catalog.applicability, applicability),
        );
        let result = walk(self);
        (self.reporter.speculative, self.catalog.applicability) = outer;
        result
    }

    /// Walks with the bindings of `frame` in place of the current ones.
    pub fn in_frame<T>(&mut self, frame: &mut Frame, walk: impl FnOnce(&mut Self) -> T) -> T {
        swap(&mut self.scope.frame, frame);
        let result = walk(self);
        swap(&mut self.scope.frame, frame);
        result
    }

    /// Walks as if at the top of a module, whatever is under way.
    pub fn at_top_of<T>(&mut self, module: ModuleId, walk: impl FnOnce(&mut Self) -> T) -> T {
        let follows_failure =
            self.reporter.speculative && self.catalog.applicability == Applicability::Certain;
        let speculative = self.is_checking() || follows_failure;
        let calls = take(&mut self.reporter.calls);
        let result = self.with_certainty(speculative, Applicability::Certain, |cx| {
            cx.in_frame(&mut Frame::new(module), walk)
        });
        self.reporter.calls = calls;
        result
    }

    /// Also returns the resources whose fields were read, which then do not count for the expression around it.
    pub fn tracking<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (T, Vec<Dependency>) {
        let start = self.dependencies.resources.len();
        let result = walk(self);
        (result, self.dependencies.take_from(start))
    }

    /// The value of a binding whose name is at `defined`. What it depends on counts as read.
    pub fn use_binding(&mut self, defined: Span, binding: Binding) -> Value {
        self.scope.note_use(defined);
        self.meter.count(binding.dependencies.len());
        self.dependencies.resources.extend(binding.dependencies);
        if let Some(arguments) = &mut self.dependencies.arguments {
            arguments.extend(binding.given);
        }
        binding.value
    }

    /// `spans` are those of the operands.
    pub fn apply(
        &mut self,
        operation: &Operation,
        operands: &[Value],
        whole: Span,
        spans: &[Span],
    ) -> Value {
        self.apply_at(
            operation,
            operands,
            &Location {
                whole,
                operand: &|index| spans.get(index).copied(),
            },
        )
    }

    pub fn apply_at(
        &mut self,
        operation: &Operation,
        operands: &[Value],
        location: &Location,
    ) -> Value {
        let outcome = if self.is_checking() {
            operation.result_type(operands).map(Value::unknown)
        } else {
            operation::apply(operation, operands, location, &mut self.meter)
        };
        outcome.unwrap_or_else(|fault| self.reporter.fail(*fault, location, operands))
    }

    /// `what` cannot wait for the run, as in "the name of a resource".
    pub fn require_now(&mut self, value: Value, span: Span, what: &str) -> Now {
        if value.as_unknown().is_none() {
            return Now::Known(value);
        }
        let awaited = value.awaited_fields();
        let (Some(first), Some(target)) = (awaited.first(), &self.target) else {
            return Now::Unknown(value);
        };
        if awaited
            .iter()
            .all(|field| self.waits.unanswered.contains(field))
        {
            self.wait_for(awaited, span, what == ASSERTION);
            return Now::Unknown(value);
        }
        let first = awaited
            .iter()
            .find(|field| !self.waits.unanswered.contains(field))
            .unwrap_or(first);
        let error = match awaited.iter().find(|field| self.forward.was_missed(field)) {
            Some(missed) => {
                Diagnostic::error(format!("{what} needs a field of {}", missed.resource.id))
                    .label(span, "no value for it is declared on this host")
                    .help("declare that resource, in a way that does not depend on this one")
            }
            None => {
                let resource = first.resource.seen_from(target.data.host);
                Diagnostic::error(format!("{what} cannot depend on a value that is known only later"))
                    .label(span, format!("`{}` of {resource} is known only during the run", first.field))
                    .help("only a `probe` can decide what is declared: use the value in an attribute, or in `when = …`")
            }
        };
        self.reporter.report(error);
        Now::TooLate
    }
}

#[cold]
fn too_deep() -> Box<Fault> {
    Fault::new(
        Cause::Limit,
        format!("evaluation is nested deeper than the limit of {DEEPEST}"),
    )
    .help("define each binding above those that use it")
}

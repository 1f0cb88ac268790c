//! One look at one resource: its view of the host, and of the resources that it refers to.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;
use kst_core::catalog::{Attribute, Declaration, Ensure};
use kst_core::schema::{FieldOrigin, OUTCOMES, Role};
use kst_core::value::{FieldRef, Type, Value};
use kst_core::{AbsPath, ResourceId, ResourceRef, locked};
use kst_resource::{Attributes, Claim, Footprint, Invalid, Thing};
use kst_world::{Copied, Halt, Management, Needs, Neighbours, Purpose, View, World};

use crate::Mode;
use crate::graph::{Graph, HostGraph, Node, NodeId};
use crate::pending_reaction::PendingReaction;
use crate::redact::{self, Scrubber};
use crate::state::{Built, Ending, Progress, Question, Reply, RunState};

/// All that some decisions found to be missing.
#[derive(Default)]
pub struct Lookups {
    needs: RefCell<Needs>,
    questions: RefCell<IndexSet<Question>>,
    pub has_tried_declared: Cell<bool>,
    pub has_tried_protected: Cell<bool>,
}

impl Lookups {
    pub fn is_empty(&self) -> bool {
        self.needs.borrow().is_empty() && self.questions.borrow().is_empty()
    }

    pub fn into_parts(self) -> (Needs, Vec<Question>) {
        (
            self.needs.into_inner(),
            self.questions.into_inner().into_iter().collect(),
        )
    }
}

/// Which changes of other resources a resource has yet to react to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reactions {
    /// Those of this run, and those that the host has on record.
    All,
    /// It has had its turn in this run, so only those on record.
    RecordedRun,
    /// Its actions have just run.
    None,
}

pub struct Context<'a> {
    pub state: &'a RunState,
    pub node: NodeId,
    pub world: &'a World,
    pub lookups: &'a Lookups,
    reactions: Reactions,
    /// Why the resource is skipped, if it read a field that it cannot have.
    pub withheld: RefCell<Option<String>>,
    /// Whether a field was read from a resource that may yet turn out otherwise.
    provisional: Cell<bool>,
}

impl<'a> Context<'a> {
    pub fn new(state: &'a RunState, node: NodeId, world: &'a World, lookups: &'a Lookups) -> Self {
        Self {
            state,
            node,
            world,
            lookups,
            reactions: Reactions::All,
            withheld: RefCell::default(),
            provisional: Cell::new(false),
        }
    }

    pub fn reacting_to(self, reactions: Reactions) -> Self {
        Self { reactions, ..self }
    }

    /// For another resource of the same host.
    pub fn about(&self, node: NodeId) -> Self {
        Self::new(self.state, node, self.world, self.lookups)
    }

    pub fn host(&self) -> &'a HostGraph {
        &self.graph().hosts[&self.subject().host]
    }

    pub fn graph(&self) -> &'a Graph {
        self.state.graph()
    }

    pub fn subject(&self) -> &'a Node {
        &self.graph()[self.node]
    }

    pub fn view(&self, purpose: Purpose) -> View<'_> {
        View::new(
            self.world,
            &self.lookups.needs,
            self,
            self.state.fixed_time,
            purpose,
        )
    }

    /// The resource with the values that it waited for.
    pub fn build(&self, view: &View) -> Result<Built, Halt> {
        let subject = self.subject();
        if let (Some(resource), true) = (&subject.resource, subject.awaited.is_empty()) {
            return Ok(Built {
                declaration: subject.declaration.clone(),
                resource: resource.clone(),
                certain: true,
            });
        }
        if let Some(built) = self.state.built(self.node) {
            if !built.certain {
                view.doubt();
            }
            return Ok(built);
        }
        let declaration = Arc::new(self.filled_in(view)?);
        let resource = match (subject.kind.build)(&Attributes::new(&declaration, &subject.host)) {
            Ok(resource) => resource.into(),
            Err(Invalid::Error(error)) => {
                return Err(Halt::failed(
                    Scrubber::of([&*declaration]).scrub(&self.state.run.sources.describe(&error)),
                ));
            }
            Err(Invalid::Later) => {
                let unknown = declaration
                    .attributes
                    .iter()
                    .find(|attribute| attribute.value.holds_unknown());
                return Err(Halt::Unknown(format!(
                    "`{}` is known after converge",
                    unknown.map_or("a value", |attribute| attribute.name)
                )));
            }
        };
        let built = Built {
            declaration,
            resource,
            certain: !view.is_uncertain(),
        };
        if !self.provisional.get() {
            self.state.keep_built(self.node, built.clone());
        }
        Ok(built)
    }

    fn filled_in(&self, view: &View) -> Result<Declaration, Halt> {
        let declaration = &self.subject().declaration;
        let resolved: Vec<_> = declaration
            .attributes
            .iter()
            .map(|attribute| self.resolve(view, &attribute.value))
            .collect();
        let mut attributes = Vec::new();
        for (attribute, value) in declaration.attributes.iter().zip(resolved) {
            match value {
                Ok(Value::Null) => {}
                Ok(value) => attributes.push(Attribute {
                    value,
                    ..attribute.clone()
                }),
                // What is being removed must not need the things that it was made from.
                Err(Halt::Failed(_)) if declaration.ensure == Ensure::Absent => {
                    _ = self.withheld.take()
                }
                Err(halt) => return Err(halt),
            }
        }
        Ok(Declaration {
            attributes,
            ..Declaration::clone(declaration)
        })
    }

    /// A value with its late parts computed. What a plan cannot know stays unknown.
    pub fn resolve(&self, view: &View, value: &Value) -> Result<Value, Halt> {
        let read = |wanted: FieldRef| match self.field(view, &wanted.resource, &wanted.field) {
            Err(Halt::Unknown(_)) => {
                // A converge knows it once the queue is written.
                self.provisional
                    .set(self.provisional.get() || self.state.run.mode == Mode::Converge);
                Ok((wanted, Value::unknown(Type::Any)))
            }
            value => Ok((wanted, value?)),
        };
        // All are read before the first is unwrapped, so that they share a round trip.
        let fields: Vec<Result<_, Halt>> = value.awaited_fields().into_iter().map(read).collect();
        if fields.is_empty() {
            return Ok(value.clone());
        }
        let fields: HashMap<_, _> = fields.into_iter().collect::<Result<_, _>>()?;
        let field = |wanted: &FieldRef| {
            fields
                .get(wanted)
                .cloned()
                .unwrap_or_else(|| Value::unknown(Type::Any))
        };
        value
            .resolve(&field)
            .map_err(|error| Halt::failed(self.state.run.sources.describe(&error)))
    }

    /// Puts a question about a resource of this host or another. `answer` answers it for one of this host.
    pub fn ask(
        &self,
        view: &View,
        node: NodeId,
        question: Question,
        answer: impl FnOnce(&Self, &View) -> Result<Value, Halt>,
    ) -> Result<Value, Halt> {
        let reply = if self.graph()[node].host == self.subject().host {
            self.about(node).reply(answer)
        } else {
            self.reply_from_other_host(question)
        };
        match reply {
            Reply::Value { value, certain } => {
                if !certain {
                    view.doubt();
                }
                Ok(value)
            }
            Reply::Halted(halt) => Err(halt),
            Reply::Copies(_) => Ok(Value::Null),
            Reply::Withheld(reason) => Err(self.withhold(reason)),
        }
    }

    fn withhold(&self, reason: String) -> Halt {
        Halt::failed(self.withheld.borrow_mut().insert(reason).clone())
    }

    fn reply_from_other_host(&self, question: Question) -> Reply {
        self.state
            .reply(&question)
            .get()
            .cloned()
            .unwrap_or_else(|| {
                self.lookups.questions.borrow_mut().insert(question);
                Reply::Halted(Halt::Need)
            })
    }

    /// Answers a question about this very resource.
    pub fn reply(&self, answer: impl FnOnce(&Self, &View) -> Result<Value, Halt>) -> Reply {
        let view = self.view(Purpose::Look);
        let value = answer(self, &view);
        match (value, self.withheld.take()) {
            (Err(Halt::Failed(_)), Some(reason)) => Reply::Withheld(reason),
            (Err(Halt::Failed(failure)), None)
                if view.is_uncertain() && self.state.run.mode == Mode::Plan =>
            {
                Reply::Halted(Halt::Unknown(failure.message))
            }
            (Err(halt), _) => Reply::Halted(halt),
            (Ok(value), _) => Reply::Value {
                value,
                certain: !view.is_uncertain(),
            },
        }
    }

    /// `changed` or `failed` of another resource.
    fn outcome(&self, node: NodeId, field: &str, ending: Option<Ending>) -> Result<Value, Halt> {
        let other = &self.graph()[node];
        if !self.state.is_target(&other.host) {
            return Ok(false.into());
        }
        if !matches!(self.state.progress(node), Progress::Done(_)) {
            self.provisional.set(true);
        }
        let (asks_failed, is_plan) = (field == "failed", self.state.run.mode == Mode::Plan);
        match ending {
            None if other.host != self.subject().host => Err(Halt::Need),
            Some(Ending::Converged { changed, certain })
                if !is_plan || certain && !(changed && asks_failed) =>
            {
                Ok((changed && !asks_failed).into())
            }
            Some(Ending::Disabled) => Ok(false.into()),
            Some(Ending::Tolerated | Ending::NotConverged(..)) => Ok(asks_failed.into()),
            _ => Err(Halt::Unknown(format!("{} has yet to converge", other.id()))),
        }
    }

    /// Whether `run_on` keeps the resource from acting. What has just acted is still verified.
    pub fn is_held_by_run_on(&self, view: &View) -> Result<bool, Halt> {
        let subject = self.subject();
        if !subject.has_common_run_on() || self.reactions == Reactions::None {
            return Ok(false);
        }
        let is_unconditional = subject.declaration.ensure == Ensure::Absent
            && self.graph().triggers(self.node).is_empty();
        Ok(!is_unconditional && view.pending_triggers("run_on")?.is_empty())
    }

    pub fn own_field(&self, view: &View, name: &str) -> Result<Value, Halt> {
        let subject = self.subject();
        let described = subject.declaration.schema.field_named(name);
        if described.is_some_and(|field| field.origin == FieldOrigin::Attribute) {
            return subject
                .declaration
                .attribute(name)
                .map_or(Ok(Value::Null), |attribute| {
                    self.resolve(view, &attribute.value)
                });
        }
        if self.state.progress(self.node).ending() == Some(&Ending::Undecided) {
            return Err(Halt::Unknown(format!(
                "{} is known after converge",
                subject.id()
            )));
        }
        let built = self.build(view)?;
        let value = built.resource.field(name, view)?;
        // What a command prints or a file holds is as secret as what went into it.
        let mut secret = value
            .as_str()
            .is_some_and(|text| kst_data::holds_private_key(text.as_bytes()));
        secret |=
            subject.kind.footprint == Footprint::Unbounded && built.declaration.holds_secret();
        if subject.kind.footprint == Footprint::ReadOnly {
            for link in subject
                .links
                .things
                .iter()
                .filter(|link| link.claim == Claim::Uses && link.attribute.is_none())
            {
                secret |= matches!(&link.thing, Thing::Path(path) if redact::is_secret_file(view, self.graph(), self.node, path)?);
            }
        }
        Ok(if secret { value.into_secret() } else { value })
    }
}

impl Neighbours for Context<'_> {
    fn field(&self, view: &View, resource: &ResourceRef, field: &str) -> Result<Value, Halt> {
        let name = resource.seen_from(&self.subject().host);
        let Some(node) = self.graph().find(resource) else {
            if self
                .graph()
                .hosts
                .get(&resource.host)
                .is_some_and(|host| host.catalog.undecided.waiting_for(&resource.id).is_some())
            {
                return Err(Halt::Unknown(format!(
                    "{name} is declared only once a probe of its host has answered"
                )));
            }
            let instance = self
                .graph()
                .hosts
                .get(&resource.host)
                .and_then(|host| host.catalog.instances.get(&resource.id));
            let output = instance.and_then(|instance| instance.outputs.get(field));
            return self.resolve(
                view,
                output.ok_or_else(|| Halt::failed(format!("{name} has no output `{field}`")))?,
            );
        };
        let ending = self.state.ending(node, &self.subject().host);
        let (is_target, is_far) = (
            self.state.is_target(&resource.host),
            resource.host != self.subject().host,
        );
        if OUTCOMES.contains(&field) {
            return self.outcome(node, field, ending);
        }
        if self.graph()[node].declaration.schema.role == Role::Probe
            && let Some(answer) = locked(&self.state.answers).get(&FieldRef {
                resource: resource.clone(),
                field: field.into(),
            })
        {
            return Ok(answer.clone());
        }
        match ending {
            Some(Ending::Disabled) => {
                return Err(self.withhold(format!("it reads {name}, whose `when` is false")));
            }
            _ if self.graph()[node].declaration.ensure == Ensure::Absent => {
                return Err(Halt::failed(format!("it reads {name}, which is absent")));
            }
            // Asked ahead of its turn: an answer now would be kept as final.
            _ if is_target && is_far && ending.is_none() => {
                return Err(Halt::Need);
            }
            _ => {}
        }
        if is_target && !is_far && !matches!(self.state.progress(node), Progress::Done(_)) {
            self.provisional.set(true);
        }
        self.ask(
            view,
            node,
            Question::Field(node, field.into()),
            |other, view| other.own_field(view, field),
        )
    }

    fn copies(&self, field: &str) -> Result<Vec<Copied>, Halt> {
        match self.reply_from_other_host(Question::Copies(self.node, field.into())) {
            Reply::Copies(copies) => Ok(copies),
            _ => Err(Halt::Need),
        }
    }

    fn pending_triggers(&self, view: &View, trigger: &str) -> Result<Vec<String>, Halt> {
        if self.reactions == Reactions::None {
            return Ok(Vec::new());
        }
        let mut causes = IndexSet::new();
        causes.extend(
            PendingReaction::new(view.state_dir(), self.subject().id(), trigger).cause(view)?,
        );
        if self.reactions == Reactions::RecordedRun {
            return Ok(causes.into_iter().collect());
        }
        let mut certain = !causes.is_empty();
        let mut possible = false;
        for source in self
            .graph()
            .triggers(self.node)
            .iter()
            .filter(|other| other.attribute == trigger)
            .map(|trigger| trigger.source)
        {
            let (changed, sure) = match self.state.ending(source, &self.subject().host) {
                Some(Ending::Converged { changed, certain }) => (changed, certain),
                Some(Ending::Undecided) => (
                    self.graph()[source].kind.footprint != Footprint::ReadOnly,
                    false,
                ),
                _ => continue,
            };
            certain |= changed && sure;
            possible |= !sure;
            causes.extend(changed.then(|| {
                self.graph()[source]
                    .reference()
                    .seen_from(&self.subject().host)
            }));
        }
        if possible && !certain {
            view.doubt();
        }
        Ok(causes.into_iter().collect())
    }

    fn is_forced(&self) -> bool {
        self.reactions == Reactions::All && self.state.run.forced.contains(&self.node)
    }

    fn ignores_down(&self) -> bool {
        self.state.run.pace.ignore_down
    }

    fn is_near(&self, resource: &ResourceRef) -> bool {
        resource.host == self.subject().host
    }

    fn id(&self) -> Option<&ResourceId> {
        Some(self.subject().id())
    }

    fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        self.host().wanted_below(directory)
    }

    fn management(&self, path: &AbsPath) -> Management {
        self.host().management(path, self.node)
    }

    fn declared(&self, sort: &'static str, name: &str) -> Option<Ensure> {
        let mut found = None;
        for node in self.host().claimants(&Thing::Named(sort, name.into())) {
            let declaration = &self.graph()[node].declaration;
            if node != self.node
                && declaration.when != Value::Bool(false)
                && found != Some(Ensure::Present)
            {
                found = Some(declaration.ensure);
            }
        }
        found
    }

    fn is_written_later(&self, path: &AbsPath) -> bool {
        let mut writers = self.host().writers(path);
        writers.any(|node| {
            node != self.node
                && self.state.progress(node) == Progress::Pending
                && self.state.is_selected(node)
        })
    }

    fn project(&self) -> Option<&str> {
        self.host().catalog.project.as_deref()
    }
}

//! What a probe says at its turn, and what the code that waits for it learns.

use kst_core::schema::Role;
use kst_core::value::{FieldRef, Value};
use kst_world::{Halt, View};

use super::context::Context;
use crate::Mode;
use crate::graph::NodeId;
use crate::state::Built;

impl Context<'_> {
    /// kst cannot foresee what a dependency's change does to the output of a user's command. Kinds that are defined in
    /// the language say what they reach, with `touches`.
    pub fn doubt_after_dependencies(&self, view: &View) {
        let graph = self.graph();
        let role = |node| graph[node].declaration.schema.role;
        if role(self.node) == Role::Ordinary
            || role(self.node) == Role::Waiting
            || self.state.run.mode != Mode::Plan
        {
            return;
        }
        let counts = |earlier| role(self.node) == Role::Probe || role(earlier) != Role::Defined;
        if graph.earlier(self.node).any(|(earlier, edge)| {
            !edge.is_step() && counts(earlier) && self.state.may_change(earlier)
        }) || role(self.node) == Role::Probe
            && self.runs_command()
            && self.follows_changing_step()
        {
            view.doubt();
        }
    }

    fn runs_command(&self) -> bool {
        ["command", "shell"]
            .iter()
            .any(|name| self.subject().declaration.attribute(name).is_some())
    }

    /// Whether any step before this one may change something.
    fn follows_changing_step(&self) -> bool {
        let graph = self.graph();
        let (mut seen, mut ahead) = (foldhash::HashSet::default(), vec![self.node]);
        while let Some(node) = ahead.pop() {
            let steps = graph
                .earlier(node)
                .filter(|(_, edge)| edge.is_step())
                .map(|(earlier, _)| earlier);
            ahead.extend(steps.filter(|earlier| seen.insert(*earlier)));
        }
        let is_inert = |node: NodeId| {
            graph[node]
                .declaration
                .attribute("unnoticed")
                .is_some_and(|it| it.value == true.into())
        };
        seen.into_iter()
            .any(|node| self.state.may_change(node) && !is_inert(node))
    }

    /// Empty for other resources. There is no such thing as an uncertain answer.
    pub fn answers(&self, view: &View, built: &Built) -> Result<Vec<(FieldRef, Value)>, Halt> {
        let subject = self.subject();
        let answers = match subject.declaration.schema.role {
            Role::Ordinary | Role::Defined => return Ok(Vec::new()),
            Role::Probe => self.own_answers(view)?,
            Role::Waiting => {
                let values = built
                    .declaration
                    .attribute("answers")
                    .and_then(|it| it.value.as_list());
                subject
                    .awaited
                    .iter()
                    .cloned()
                    .zip(values.unwrap_or_default().iter().cloned())
                    .collect()
            }
        };
        if view.is_uncertain() {
            return Err(Halt::Unknown("it waits for a change".into()));
        }
        Ok(answers)
    }

    fn own_answers(&self, view: &View) -> Result<Vec<(FieldRef, Value)>, Halt> {
        let (graph, subject) = (self.graph(), self.subject());
        let is_read = |wanted: &FieldRef| {
            graph
                .later(self.node)
                .any(|(later, _)| graph[later].fields_read().any(|it| it == *wanted))
        };
        // All are asked for before the first is unwrapped, so that they share a round trip.
        let mut answers = Vec::new();
        for field in &subject.declaration.schema.fields {
            let name = FieldRef {
                resource: subject.reference(),
                field: field.name.into(),
            };
            if subject.declaration.has_field(field) && (!field.is_costly || is_read(&name)) {
                answers.push(self.own_field(view, field.name).map(|value| (name, value)));
            }
        }
        answers.into_iter().collect()
    }
}

//! The questions about a resource that take its decision to answer.

use kst_core::value::Value;
use kst_world::{Halt, View};

use super::context::Context;
use crate::graph::NodeId;
use crate::state::{Question, Reply};

impl Context<'_> {
    pub fn reply_to(&self, question: &Question) -> Reply {
        self.reply(|context, view| context.answer(view, question))
    }

    pub fn ask_about(&self, view: &View, node: NodeId, question: Question) -> Result<Value, Halt> {
        self.ask(view, node, question.clone(), |other, view| {
            other.answer(view, &question)
        })
    }

    fn answer(&self, view: &View, question: &Question) -> Result<Value, Halt> {
        match question {
            Question::Field(_, name) => self.own_field(view, name),
            Question::WouldChange(_) => self.would_change(view).map(Value::Bool),
            Question::IsThere(_) | Question::Copies(..) => {
                self.is_there(view).map(|()| Value::Null)
            }
        }
    }

    fn would_change(&self, view: &View) -> Result<bool, Halt> {
        if self
            .resolve(view, &self.subject().declaration.when)?
            .as_bool()
            == Some(false)
            || self.is_held_by_run_on(view)?
        {
            return Ok(false);
        }
        match self.build(view).and_then(|built| self.decide(view, &built)) {
            Ok((decision, _)) => Ok(!decision.changes.is_empty()),
            // It may be failing over the very thing that is to be cleared away first.
            Err(Halt::Failed(_) | Halt::Waiting(_)) => Ok(self.withheld.take().is_none()),
            Err(halt) => Err(halt),
        }
    }

    fn is_there(&self, view: &View) -> Result<(), Halt> {
        if self
            .resolve(view, &self.subject().declaration.when)?
            .as_bool()
            == Some(false)
        {
            return Ok(());
        }
        let changes = match self.build(view).and_then(|built| self.decide(view, &built)) {
            Err(Halt::Waiting(reason) | Halt::Unknown(reason)) => return Err(Halt::failed(reason)),
            decision => decision?.0.changes,
        };
        // Lesser drift there is no reason to hold up this host.
        match changes
            .iter()
            .find(|change| change.attribute == "ensure" || change.from == Value::Bool(false))
        {
            Some(change) if change.attribute == "ensure" => {
                Err(Halt::failed("it has not been converged there"))
            }
            Some(change) => Err(Halt::failed(format!(
                "it is not {} there",
                change.attribute
            ))),
            None => Ok(()),
        }
    }
}

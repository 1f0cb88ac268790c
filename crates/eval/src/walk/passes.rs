//! Evaluating one host. A field that is read above its resource's declaration takes another pass.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::catalog::{Catalog, Declaration};
use kst_core::value::{FieldRef, Value};

use super::declarations::without_repeats;
use super::{Walker, blank};
use crate::compute::is_blank;
use crate::surroundings::Surroundings;
use crate::template::HostViews;
use crate::{Evaluation, Program};

/// Each pass resolves one more link of a chain of such fields. What is left waits for the run, like any other field.
const MOST_PASSES: usize = 16;

pub fn evaluate(program: &Program, surroundings: Surroundings, views: &HostViews) -> Evaluation {
    let host = surroundings.host.clone();
    let mut walker = Walker::new(program, Some(surroundings), views);
    walker.file(0);
    for _ in 1..MOST_PASSES {
        let learned = walker.learned();
        if learned.is_empty() {
            break;
        }
        let mut foreseen = std::mem::take(&mut walker.foreseen);
        foreseen.extend(learned);
        walker = Walker {
            foreseen,
            ..Walker::new(program, walker.surroundings.take(), views)
        };
        walker.file(0);
    }
    let Walker {
        made,
        diagnostics,
        surroundings,
        halted,
        ..
    } = walker;
    let finished = |mut declaration: Arc<Declaration>| {
        without_repeats(&mut Arc::make_mut(&mut declaration).edges);
        declaration
    };
    // After a limit was passed, what there is would only keep the later stages busy.
    let kept = if halted { 0 } else { usize::MAX };
    let catalog = Catalog {
        host,
        project: made.project,
        declarations: made
            .declarations
            .into_values()
            .take(kept)
            .map(finished)
            .collect(),
        instances: made
            .uses
            .into_iter()
            .take(kept)
            .map(|(id, used)| (id, used.instance))
            .collect(),
        incomplete: made.incomplete || halted || program.modules.is_empty(),
    };
    Evaluation {
        catalog,
        diagnostics,
        facts_wanted: surroundings
            .into_iter()
            .flat_map(|it| it.facts_wanted)
            .collect(),
    }
}

impl Walker<'_> {
    /// The values of the fields that were read too early, where they no longer rest on another such field.
    fn learned(&self) -> HashMap<FieldRef, Value> {
        if self.halted {
            return HashMap::new();
        }
        let is_settled = |value: &Value| {
            value
                .awaited_fields()
                .iter()
                .all(|field| !self.missed.contains(field))
        };
        let declared = self
            .missed
            .iter()
            .filter_map(|field| Some((field.clone(), self.declared_field(field)?)));
        // A blank may be the trace of an error that the next pass no longer makes, so it is taken last.
        let (blanks, known): (HashMap<_, _>, HashMap<_, _>) = declared
            .filter(|(_, value)| is_settled(value))
            .partition(|(_, value)| value.any(&mut is_blank));
        let lacks_facts = self
            .surroundings
            .as_ref()
            .is_some_and(|it| !it.facts_wanted.is_empty());
        if !known.is_empty() {
            known
        } else if blanks.is_empty()
            && self.made.incomplete
            && (lacks_facts || !self.program.faulty.is_empty())
        {
            // Their resources may be among those that were left out.
            self.missed
                .iter()
                .map(|field| (field.clone(), blank()))
                .collect()
        } else {
            blanks
        }
    }
}

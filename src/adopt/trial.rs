//! Putting the drafts to their kinds, as a plan will.

use std::collections::HashMap;

use kst_core::catalog::{Attribute, Declaration};
use kst_core::value::Value;
use kst_core::{HostName, ResourceId, ResourceRef, SourceMap, Span};
use kst_resource::{Attributes, Change, Invalid, Kinds, Resource};
use kst_world::{Failure, Halt, HostConnection, Neighbours, View, World};

use super::Draft;
use super::answers::all_or_failures;

/// The drafts as resources, which know only each other.
struct Peers(HashMap<ResourceId, Box<dyn Resource>>);

/// Fails where a plan would, and notes on each draft what a plan would change.
pub async fn check(
    world: &mut World,
    connection: &HostConnection,
    host: &HostName,
    drafts: &mut [Draft],
    sources: &SourceMap,
) -> Result<(), Vec<Failure>> {
    let nowhere = sources.add("", String::new()).span(0..0);
    let kinds = kst_kinds::builtin();
    let built = drafts
        .iter()
        .map(|draft| Ok((draft.id.clone(), build(&kinds, draft, host, nowhere)?)));
    let peers = Peers(
        built
            .collect::<Result<_, Failure>>()
            .map_err(|failure| vec![failure])?,
    );
    let decide = |view: &View, draft: &Draft| match peers.0[&draft.id].decide(view) {
        Ok(decision) => Ok(decision.changes),
        Err(Halt::Failed(failure)) => Err(cannot_declare(draft, &failure.message).into()),
        Err(halt) => Err(halt),
    };
    let changes = all_or_failures(world.answer_each(connection, &peers, drafts, decide).await)?;
    for (draft, changes) in drafts.iter_mut().zip(changes) {
        draft.notes.extend(changes.iter().map(warning));
    }
    Ok(())
}

/// Without the values, which only the engine knows how to show.
fn warning(
    Change {
        attribute, reason, ..
    }: &Change,
) -> String {
    let reason = reason
        .as_ref()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default();
    format!("The first converge will change `{attribute}`{reason}.")
}

fn cannot_declare(draft: &Draft, reason: &str) -> Failure {
    Failure::new(format!(
        "{} cannot be declared as it is: {reason}",
        draft.id
    ))
}

fn build(
    kinds: &Kinds,
    draft: &Draft,
    host: &HostName,
    span: Span,
) -> Result<Box<dyn Resource>, Failure> {
    let attribute = |(name, value): &(&'static str, Value)| Attribute {
        name,
        value: value.clone(),
        span,
    };
    let attributes = draft.attributes.iter().map(attribute).collect();
    let (Some(kind), Some(schema)) = (kinds.get(&draft.id.kind), kinds.schema(&draft.id.kind))
    else {
        return Err(cannot_declare(draft, "there is no such kind"));
    };
    let declaration = Declaration {
        attributes,
        ..Declaration::bare(schema, &draft.id.name, span)
    };
    (kind.build)(&Attributes::new(&declaration, host)).map_err(|invalid| match invalid {
        Invalid::Error(error) => cannot_declare(draft, &error.message),
        Invalid::Later => cannot_declare(draft, "a value is not known"),
    })
}

impl Neighbours for Peers {
    fn field(&self, view: &View, resource: &ResourceRef, field: &str) -> Result<Value, Halt> {
        self.0
            .get(&resource.id)
            .ok_or_else(|| Halt::failed(format!("{resource} is not adopted")))?
            .field(field, view)
    }
}

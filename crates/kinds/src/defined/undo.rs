//! Taking back what a defined kind has done: `apply` with the old values, or `remove`.

use kst_core::catalog::Ensure;
use kst_core::value::{Map, Value};
use kst_resource::{StoredDeclaration, Undo};

use super::definition::{Definition, Stored};

fn lasting(definition: &Definition, reason: String) -> Undo {
    let id = &definition.declaration.id;
    Undo::Lasting {
        resource: StoredDeclaration::present(&id.kind, &id.name),
        reason,
    }
}

/// `before` is the thing as it was.
fn restoration(definition: &Definition, before: Option<Stored>) -> Undo {
    let left = match definition.declaration.ensure {
        Ensure::Present => definition
            .without_secrets(&["observe"])
            .stored(Ensure::Present),
        Ensure::Absent => definition.stored_removal(),
    };
    match before.zip(left) {
        Some((before, left)) => Undo::Object {
            secret: before.holds_secret || left.holds_secret,
            resource: Some(before.declaration),
            left: left.declaration,
        },
        None => lasting(
            definition,
            "its kind has no `remove`, or cannot be put on record".into(),
        ),
    }
}

pub fn of_creation(definition: &Definition) -> Vec<Undo> {
    vec![restoration(definition, definition.stored_removal())]
}

/// The use with the values that `stdout` gives away by itself. A secret that `current` can only confirm is left out.
fn as_it_was(definition: &Definition, stdout: &Value, current: &Map) -> Option<Definition> {
    let mut blind = definition.clone();
    blind
        .arguments
        .retain(|name, value| !(value.holds_secret() && current.contains_key(name)));
    let readable = blind.compute("current", &[("stdout", stdout)]).ok()?;
    let applied = definition.inputs(&["apply"]);
    for (name, old) in readable.as_map()? {
        let declared = definition.arguments.get(name);
        if *old.exposed() == Value::Null {
            blind.arguments.shift_remove(name);
        } else if declared.is_some() || applied.contains(name) {
            let is_secret = declared.is_some_and(Value::holds_secret);
            blind.arguments.insert(
                name.clone(),
                if is_secret {
                    old.clone().into_secret()
                } else {
                    old.clone()
                },
            );
        }
    }
    Some(blind)
}

pub fn of_update(
    definition: &Definition,
    stdout: &Value,
    current: &Map,
    changed: &[&str],
) -> Vec<Undo> {
    let before = as_it_was(definition, stdout, current);
    let is_lost = |name: &&str| {
        let is_secret = definition
            .arguments
            .get(*name)
            .is_some_and(Value::holds_secret);
        is_secret
            && before
                .as_ref()
                .is_none_or(|before| !before.arguments.contains_key(*name))
    };
    let (lost, restored): (Vec<&str>, Vec<&str>) = changed.iter().copied().partition(is_lost);
    let reason = |name| format!("`{name}` is a secret whose old value cannot be read back");
    let mut undo: Vec<_> = lost
        .into_iter()
        .map(|name| lasting(definition, reason(name)))
        .collect();
    if !restored.is_empty() {
        let stored = before.and_then(|before| before.stored(Ensure::Present));
        let stored = stored.map(|it| Stored {
            declaration: it.declaration.with("compared", restored),
            ..it
        });
        undo.push(restoration(definition, stored));
    }
    undo
}

pub fn of_removal(definition: &Definition, stdout: &Value, current: &Map) -> Vec<Undo> {
    let before =
        as_it_was(definition, stdout, current).and_then(|before| before.stored(Ensure::Present));
    let reason =
        "only its attributes come back, without its contents and the secrets that cannot be read";
    match restoration(definition, before) {
        undo @ Undo::Lasting { .. } => vec![undo],
        undo => vec![undo, lasting(definition, reason.into())],
    }
}

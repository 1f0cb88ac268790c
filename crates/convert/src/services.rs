//! Which tasks can become a `service`. A host has only one of those for each unit, but any number of tasks.

use kst_core::Span;
use kst_core::value::{Map, Value};

use crate::expression::lone;
use crate::model::{Action, Playbook, Role, Task, Words, all_of};
use crate::text::written;

/// The places of the tasks that alone manage their unit.
pub struct Services(Vec<Span>);

pub fn arguments(task: &Task) -> Option<&Map> {
    match &task.action {
        Action::Module(name, arguments)
            if ["service", "systemd", "systemd_service"].contains(&name.as_str()) =>
        {
            Some(arguments)
        }
        _ => None,
    }
}

/// As it is written.
pub fn unit(arguments: &Map) -> Option<&str> {
    ["name", "service", "unit"]
        .into_iter()
        .find_map(|key| written(arguments.get(key)?))
}

/// `restarted` or `reloaded`, if that is all that it asks for.
pub fn only_action(arguments: &Map) -> Option<&str> {
    let state = arguments
        .get("state")?
        .as_str()
        .filter(|it| matches!(*it, "restarted" | "reloaded"))?;
    arguments
        .keys()
        .all(|it| ["name", "service", "unit", "state", "sleep"].contains(&&**it))
        .then_some(state)
}

impl Services {
    pub fn of(playbook: &Playbook) -> Self {
        let mut found = Vec::new();
        for task in playbook
            .plays
            .iter()
            .flat_map(|play| &play.sections)
            .flatten()
        {
            collect(playbook, task, None, false, &mut found);
        }
        let is_alone = |(span, names): &&(Span, Words)| {
            found
                .iter()
                .filter(|(other, it)| other == span || !it.is_disjoint(names))
                .count()
                == 1
        };
        Self(
            found
                .iter()
                .filter(is_alone)
                .map(|(span, _)| *span)
                .collect(),
        )
    }

    pub fn is_alone(&self, task: &Task) -> bool {
        self.0.contains(&task.span)
    }
}

fn collect(
    playbook: &Playbook,
    task: &Task,
    role: Option<&Role>,
    is_repeated: bool,
    found: &mut Vec<(Span, Words)>,
) {
    let is_repeated = is_repeated || task.looping().is_some();
    if let Some(unit) = arguments(task)
        .filter(|it| only_action(it).is_none())
        .and_then(unit)
    {
        found.extend(std::iter::repeat_n(
            (task.span, possible_names(unit, role, 0)),
            1 + usize::from(is_repeated),
        ));
    }
    let (inner, role) = match task.action {
        Action::Role { role, .. } if found.len() < 10_000 => (
            playbook.roles[role].tasks.iter().collect(),
            Some(&playbook.roles[role]),
        ),
        _ => (task.children(), role),
    };
    inner
        .into_iter()
        .for_each(|it| collect(playbook, it, role, is_repeated, found));
}

/// The text itself, and whatever the role may give the variable in it.
fn possible_names(unit: &str, role: Option<&Role>, depth: usize) -> Words {
    let mut names = Words::from([unit.trim_end_matches(".service").replace(' ', "")]);
    if let (Some(variable), Some(own), 0..4) = (lone(unit), role, depth) {
        let set = all_of(&own.tasks).filter_map(|it| {
            if let Action::Module(_, arguments) = &it.action {
                arguments.get(variable)
            } else {
                None
            }
        });
        let declared = own
            .declared()
            .chain(own.included())
            .filter(|(name, _)| ***name == *variable)
            .map(|(_, it)| it);
        let values: Vec<&Value> = declared.chain(set).collect();
        names.extend(
            values
                .into_iter()
                .filter_map(written)
                .flat_map(|it| possible_names(it, role, depth + 1)),
        );
    }
    names
}

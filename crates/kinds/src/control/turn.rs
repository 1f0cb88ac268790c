//! `turn`: changes that hosts make one after the other, with steps before and after. The engine carries it out.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_core::{HostName, ResourceRef};
use kst_resource::{
    Attributes, COVERS, Decision, Footprint, Invalid, Kind, Resource, TurnStep, TurnSteps,
};
use kst_world::{Halt, View};

use crate::software::command::{check_no_secret_argument, command, given, shared_options};

pub const KIND: Kind = Kind {
    schema,
    links: |_, links| links.reacts_to(COVERS),
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    let step = [
        ("hosts", Type::list(Type::Host)),
        ("command", Type::list(Type::String)),
        ("shell", Type::String),
        ("env", Type::map(Type::union([Type::String, Type::INT]))),
        ("cwd", Type::Path),
        ("user", Type::String),
    ];
    let steps = Type::list(Type::record(step.map(|(name, ty)| (name, ty.optional()))));
    Schema::new(
        "turn",
        "Lets one host at a time change some resources, or as many hosts as `at_once` says. Its steps run only if one \
         of those resources changes. `timeout` limits each step.",
    )
    .needed(
        COVERS,
        Type::list(Type::Ref(None)),
        "The resources of this host that change only during the turn. It lasts until those that react to them are done too.",
    )
    .optional(
        "first",
        steps.clone(),
        "Commands to run before the first change, written as for `exec`. Each runs on its `hosts`, or on this host.",
    )
    .optional("last", steps, "Commands to run after the last change, also after a failure.")
    .rolling()
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(Turn(None)));
    }
    let covered: Vec<ResourceRef> = attributes.require(COVERS)?;
    if let Some(far) = covered.iter().find(|it| it.host != *attributes.host()) {
        let error = attributes.invalid(COVERS, format!("{far} is on another host"));
        let fix = "declare the turn beside it; to act on another host, give a step `hosts`";
        return Err(error.help(fix).into());
    }
    Ok(Box::new(Turn(Some(TurnSteps {
        first: steps(attributes, "first")?,
        last: steps(attributes, "last")?,
        is_secret: attributes.holds_secret(),
    }))))
}

fn steps(attributes: &Attributes, name: &str) -> Result<Vec<TurnStep>, Invalid> {
    let mut steps = Vec::new();
    for step in attributes.nested_list(name)? {
        if step.has("command") && step.has("shell") {
            let error = step.invalid(name, "a step takes `command` or `shell`, not both");
            return Err(error.help("make two steps of it").into());
        }
        let given = given(&step)?;
        check_no_secret_argument(&step)?;
        let command = command(&step, given, &shared_options(&step)?)?.unwrap_or_default();
        let hosts: Option<Vec<HostName>> = step.get("hosts")?;
        for host in hosts.unwrap_or_else(|| vec![attributes.host().clone()]) {
            steps.push(TurnStep {
                host,
                command: command.clone(),
                written: step.require(given)?,
            });
        }
    }
    Ok(steps)
}

/// An absent one covers nothing.
struct Turn(Option<TurnSteps>);

impl Resource for Turn {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            unverifiable: true,
            ..Decision::default()
        };
        match (&self.0, view.pending_triggers(COVERS)?.first()) {
            (None, _) => decision.passed_over = Some("it is absent"),
            (Some(steps), Some(cause)) => decision.changes = steps.changes(format!("for {cause}")),
            (Some(_), None) => {}
        }
        Ok(decision)
    }

    fn as_turn(&self) -> Option<&TurnSteps> {
        self.0.as_ref()
    }
}

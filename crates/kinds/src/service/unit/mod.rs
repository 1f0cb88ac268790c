//! `service`: a systemd unit of any type, with its files, whether it starts at boot, and whether it runs.

mod declared;
mod definition;
mod facts;
mod reconcile;
mod render;
pub mod undo;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_host::Command;
use kst_resource::readiness::Readiness;
use kst_resource::{
    Attributes, Claim, Footprint, Invalid, Kind, Links, Resource, StoredDeclaration, Thing,
};
use kst_system::systemd::{Manager, UnitName, UnitText};
use kst_world::Lock;

use declared::{RELOAD_ON, RESTART_ON, Scope, Service};
use definition::Definition;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    let references = || Type::list(Type::Ref(None));
    let unit_file = || Type::union([Type::String, Type::map(Type::map(Type::Any))]);
    Schema::new(
        "service",
        "A systemd unit. An absent one is stopped and disabled, and loses its `overrides` and its file in \
         /etc/systemd/system.",
    )
    .named(Type::String, "The unit, such as `nginx`, `backup.timer` or `worker@1`. The default type is `.service`.")
    .optional("running", Type::Bool, "Whether it runs now. A start fails unless the service stays up.").recordable()
    .optional("enabled", Type::Bool, "Whether it starts at boot.").recordable()
    .optional("masked", Type::Bool, "Whether it is barred from starting. Masking does not stop it.").recordable()
    .optional(RESTART_ON, references(), "Restart it, once, after any of these has changed.")
    .optional(RELOAD_ON, references(), "Reload it after any of these has changed; restart it if it cannot reload.")
    .optional(
        "validate",
        Type::list(Type::String),
        "A command that must succeed before it starts, restarts or reloads, such as `[\"nginx\", \"-t\"]`. If it fails, the \
         files that the service reacts to are put back.",
    )
    .optional("unit", unit_file(), "The unit file, as text or as a map of sections. A change restarts the unit.")
    .optional("overrides", unit_file(), "A drop-in, written like `unit`; `{}` removes it. A change restarts the unit.").recordable()
    .optional("private", Type::Bool, "True gives the files of `unit` and `overrides` the mode `0600`, as a secret in them does.")
    .optional("scope", Type::one_of(["system", "user"]), "`\"user\"` is the manager of the account that kst runs as.").recordable()
    .optional("ready", Readiness::record(), "What to wait for while it runs, in the attributes of `wait`.")
    .optional(
        "crash_timeout",
        Type::Duration,
        "How long it may keep ending at once before it is `ready`. The default is 10s.",
    )
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.reacts_to(RESTART_ON);
    links.reacts_to(RELOAD_ON);
    let (Ok(unit), Ok(scope)) = (attributes.name().parse::<UnitName>(), Scope::of(attributes))
    else {
        return;
    };
    links.by_name(Claim::Owns, scope.thing(&unit));
    for other in unit.template().into_iter().chain(unit.activated()) {
        links.by_name(Claim::Uses, scope.thing(&other));
    }
    // A stop keeps its place in the file, since what follows may remove the unit's data or take its port.
    let may_stop = attributes.has("running") && attributes.known("running") != Some(true);
    if attributes.ensure() == Ensure::Present && !may_stop {
        let units = [unit.clone()].into_iter().chain(unit.activated());
        links.lock(units.map(|unit| Lock::Unit(unit.to_string())));
    }
    // A user's units are below a home that only the host knows.
    if scope == Scope::System {
        file_links(attributes, &unit, links);
    }
    if attributes.has("unit") || attributes.ensure() == Ensure::Absent {
        let own_file = definition::unit_path(&Manager::System, &unit).into();
        links.holds_part(
            scope.thing(&unit),
            vec![own_file],
            StoredDeclaration::removal(attributes, &["scope"]),
        );
    }
    for attribute in ["unit", "overrides"] {
        if let Ok(Some(text)) = render::unit_file(attributes, attribute) {
            needs(&UnitText::of(&text), |thing| {
                links.by_attribute(attribute, Claim::Uses, Some(thing))
            });
        }
    }
    if let Ok(Some(ready)) = attributes.nested("ready") {
        Readiness::links(&ready, links);
    }
}

fn file_links(attributes: &Attributes, unit: &UnitName, links: &mut Links) {
    let manager = Manager::System;
    let own = [
        ("unit", definition::unit_path(&manager, unit)),
        ("overrides", definition::drop_in_path(&manager, unit)),
    ];
    for (attribute, path) in own
        .into_iter()
        .filter(|(attribute, _)| attributes.has(attribute))
    {
        links.by_attribute(attribute, Claim::Owns, Some(path));
    }
    if attributes.has("overrides") && !attributes.has("unit") {
        let without = StoredDeclaration::present("service", attributes.name())
            .with("overrides", serde_json::json!({}));
        links.holds(
            Some(definition::drop_in_path(&manager, unit)),
            Some(without),
        );
    }
    let unwritten = if attributes.has("unit") {
        None
    } else {
        Some(unit.clone())
    };
    for source in unwritten.into_iter().chain(unit.activated()) {
        manager
            .unit_paths(&source)
            .into_iter()
            .for_each(|path| links.by_name(Claim::Uses, Some(path)));
    }
}

/// The accounts and paths that a service cannot start without, and the units that are enabled in its place.
fn needs(text: &UnitText, mut found: impl FnMut(Thing)) {
    for (key, sort) in [("User", "user"), ("Group", "group")] {
        text.value("Service", key)
            .into_iter()
            .for_each(|name| found(Thing::Named(sort, name.to_owned())));
    }
    if text.installation().iter().all(Vec::is_empty) {
        text.also()
            .iter()
            .for_each(|unit| found(Thing::Named("unit", unit.to_string())));
    }
    let lines = [
        "ExecStart",
        "ExecStartPre",
        "EnvironmentFile",
        "WorkingDirectory",
    ]
    .map(|key| text.values("Service", key));
    let first_words = lines
        .iter()
        .flatten()
        .filter_map(|line| line.split_whitespace().next());
    let paths = first_words.map(|word| {
        word.trim_start_matches(['-', '@', '+', '!', ':'])
            .trim_matches('"')
    });
    paths
        .filter_map(|path| AbsPath::new(path).ok())
        .for_each(|path| found(path.into()));
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let unit: UnitName = attributes.name().parse().map_err(|fix| {
        attributes
            .invalid_name(format!("{:?} is not the name of a unit", attributes.name()))
            .help(fix)
    })?;
    if attributes.ensure() == Ensure::Present {
        check_combination(attributes, &unit)?;
    }
    // Each is checked before any of them may turn out to be unknown.
    let ready = attributes
        .nested("ready")
        .and_then(|ready| ready.as_ref().map(Readiness::read).transpose());
    let (definition, ready) = match (Definition::read(attributes), ready) {
        (_, Err(Invalid::Error(error))) => return Err(error.into()),
        (definition, ready) => (definition?, ready?),
    };
    Ok(Box::new(Service {
        name: attributes.name().to_owned(),
        unit,
        scope: Scope::of(attributes)?,
        ensure: attributes.ensure(),
        running: attributes.get("running")?,
        enabled: attributes.get("enabled")?,
        masked: attributes.get("masked")?,
        triggers: [RESTART_ON, RELOAD_ON]
            .into_iter()
            .filter(|trigger| attributes.has(trigger))
            .collect(),
        definition,
        validate: validation(attributes)?,
        ready,
        crash_timeout: attributes.get("crash_timeout")?,
        timeout: attributes.timeout(),
    }))
}

fn validation(attributes: &Attributes) -> Result<Option<Command>, Invalid> {
    let argv = attributes.get::<Vec<String>>("validate")?;
    if argv.as_ref().is_some_and(Vec::is_empty) || attributes.is_secret("validate") {
        let error = attributes.invalid(
            "validate",
            "`validate` must be a program and its arguments, with no secret",
        );
        return Err(error.help("write it as `[\"nginx\", \"-t\"]`").into());
    }
    Ok(argv.map(|argv| Command {
        timeout: attributes.timeout(),
        ..Command::new(argv)
    }))
}

fn check_combination(attributes: &Attributes, unit: &UnitName) -> Result<(), Invalid> {
    let is_on = |name: &str| attributes.known(name) == Some(true);
    let of_instances = ["running", "enabled", RESTART_ON, RELOAD_ON, "ready"];
    if let Some(name) = of_instances
        .into_iter()
        .find(|name| unit.is_template() && attributes.has(name))
    {
        let instance = unit.as_str().replacen('@', "@main", 1);
        let error = attributes.invalid(
            name,
            format!("{unit} is a template, so `{name}` does not apply to it"),
        );
        return Err(error
            .help(format!(
                "give it to an instance, such as `service \"{instance}\"`"
            ))
            .into());
    }
    let contrary = ["running", "enabled"].into_iter().find(|name| is_on(name));
    if is_on("masked")
        && let Some(name) = contrary.or(attributes.has("unit").then_some("unit"))
    {
        let error = attributes.invalid(name, format!("`{name}` contradicts `masked = true`"));
        return Err(error
            .help("a masked unit has no file and cannot start: remove one of the two")
            .into());
    }
    Ok(())
}

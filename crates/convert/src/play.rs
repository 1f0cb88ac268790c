//! Plays: a state for the tasks, and an `on` for the hosts.

use indexmap::{IndexMap, IndexSet};
use kst_core::value::Value;
use kst_core::{Diagnostic, Span};
use kst_syntax::literal::quoted;

use crate::expression::Scope;
use crate::model::{Action, Play, RoleId, Task, Translated, all_of};
use crate::resource::{converted, file};
use crate::table::Conversion;
use crate::text::{self, field, written};
use crate::writer::{Around, Project, Writer};
use crate::{body, command, handlers};

const UNDERSTOOD: &str = "name hosts vars vars_files serial become become_user become_method environment ignore_errors no_log run_once \
    gather_facts gather_subset gather_timeout tags collections any_errors_fatal max_fail_percentage strategy order force_handlers \
    diff ignore_unreachable throttle timeout";

/// What the project's surroundings have.
#[derive(Default)]
pub struct Known {
    pub groups: Vec<String>,
    pub hosts: Vec<String>,
    /// The kinds and states that need no import.
    pub kinds: Vec<String>,
}

#[derive(Default)]
pub struct Plays {
    pub text: String,
    pub roles_used: IndexSet<RoleId>,
    pub findings: IndexMap<Span, Diagnostic>,
    names: IndexSet<String>,
    /// The latest stage: its name and its hosts.
    previous: Option<(String, String)>,
    /// The binding with what the stages so far have set.
    variables: Option<String>,
}

/// Some tasks of a play that run on the same hosts.
struct Stage<'p> {
    play: &'p Play,
    /// Handlers run after each of these.
    sections: Vec<&'p [Task]>,
    /// The one task of a stage that runs on another host.
    delegated: Option<&'p Task>,
    /// The commands at the start and at the end of a play with `serial`.
    steps: [&'p [Task]; 2],
}

pub fn all<'p>(project: &'p Project<'p>, known: &Known) -> Plays {
    let stages = Vec::from_iter(project.playbook.plays.iter().flat_map(stages));
    let mut plays = Plays::default();
    for (place, stage) in stages.iter().enumerate() {
        plays.add(project, known, stage, stages.get(place + 1));
    }
    plays
}

fn is_delegated(task: &Task) -> bool {
    task.get("delegate_to").is_some() && !task.only_computes()
}

/// Whether a task can be a step of a `turn`.
fn is_step(task: &Task) -> bool {
    let is_plain = task
        .keywords
        .keys()
        .all(|it| ["name", "delegate_to", "changed_when", "become", "tags"].contains(&&**it));
    let is_looped_over_hosts = task.looping().is_some()
        && task
            .text("delegate_to")
            .is_some_and(|it| it.replace(' ', "") == "{{item}}")
        && task.get("when").is_none();
    let is_unguarded = |arguments: &kst_core::value::Map| {
        !arguments.contains_key("creates") && !arguments.contains_key("removes")
    };
    (is_plain || is_looped_over_hosts)
        && is_delegated(task)
        && matches!(&task.action, Action::Module(name, arguments) if command::is_command(name) && is_unguarded(arguments))
}

fn stages(play: &Play) -> Vec<Stage<'_>> {
    let mut sections = Vec::from_iter(
        play.sections
            .iter()
            .map(Vec::as_slice)
            .filter(|it| !it.is_empty()),
    );
    if play.keywords.contains_key("serial") {
        let mut steps: [&[Task]; 2] = [&[], &[]];
        if let Some(first) = sections.first_mut() {
            (steps[0], *first) = first.split_at(first.iter().take_while(|it| is_step(it)).count());
        }
        if let Some(last) = sections.last_mut() {
            (*last, steps[1]) =
                last.split_at(last.len() - last.iter().rev().take_while(|it| is_step(it)).count());
        }
        return vec![Stage {
            play,
            sections,
            delegated: None,
            steps,
        }];
    }
    let mut stages: Vec<Stage> = Vec::new();
    for part in sections
        .into_iter()
        .flat_map(|it| it.chunk_by(|one, other| !is_delegated(one) && !is_delegated(other)))
    {
        let delegated = part.first().filter(|it| is_delegated(it));
        match stages.last_mut() {
            Some(last) if delegated.or(last.delegated).is_none() => last.sections.push(part),
            _ => stages.push(Stage {
                play,
                sections: vec![part],
                delegated,
                steps: [&[], &[]],
            }),
        }
    }
    stages
}

impl Plays {
    fn add<'p>(
        &mut self,
        project: &'p Project<'p>,
        known: &Known,
        stage: &Stage<'p>,
        next: Option<&Stage>,
    ) {
        let play = stage.play;
        let title = play
            .keywords
            .get("name")
            .and_then(written)
            .or(play.keywords.get("hosts").and_then(written))
            .unwrap_or("play");
        let mut name = text::identifier(title) + "_play";
        name = (1..)
            .map(|number| {
                if number == 1 {
                    name.clone()
                } else {
                    format!("{name}_{number}")
                }
            })
            .find(|it| !self.names.contains(it) && !project.names.contains(it))
            .unwrap_or_default();
        self.names.insert(name.clone());
        let own_roles = roles_of(play)
            .into_iter()
            .map(|id| &project.playbook.roles[id].handlers);
        let all_handlers = own_roles
            .chain([&play.handlers])
            .flat_map(|it| handlers::listed(it))
            .collect();
        let mut writer = Writer::new(
            project,
            None,
            &play.directory,
            stage.sections.iter().copied().flatten().collect(),
            all_handlers,
        );
        writer.scope.is_delegated = stage.delegated.is_some();
        let text = self
            .stage(&mut writer, known, stage, next, &name)
            .unwrap_or_else(|why| {
                writer
                    .todo(play.span, &[], &why)
                    .replace("_todo", &format!("_{name}"))
            });
        self.text += &format!("{}{text}\n", text::comment("##", title));
        self.roles_used.extend(writer.roles_used);
        self.findings.extend(writer.findings);
    }

    fn stage<'p>(
        &mut self,
        writer: &mut Writer<'p>,
        known: &Known,
        stage: &Stage<'p>,
        next: Option<&Stage>,
        name: &str,
    ) -> Translated {
        let play = stage.play;
        let hosts = hosts(play, known)?;
        let start = start(writer, play, &hosts)?;
        let mut keywords = body::inherited(&Default::default(), &play.keywords);
        keywords.retain(|name, _| {
            ![
                "remote_user",
                "connection",
                "port",
                "module_defaults",
                "check_mode",
            ]
            .contains(&&**name)
        });
        // `ansible.cfg` or the inventory may ask for it.
        keywords.entry("become".into()).or_insert(true.into());
        let around = Around {
            keywords,
            ..Around::default()
        };
        let mut parts = vec![start];
        let is_lost = |name: &str| match name {
            "remote_user" => writer.project.playbook.remote_user().is_none(),
            _ => !UNDERSTOOD.split_whitespace().any(|own| own == name),
        };
        if let Some(other) = play.keywords.keys().find(|it| is_lost(it)) {
            let why = format!(
                "kst has no `{other}` for one play; set it in the inventory, or pass it with `--set`"
            );
            parts.push(writer.todo(play.span, &[], &why));
        }
        for section in &stage.sections {
            parts.extend([
                body::tasks(writer, section, &around),
                body::flush(writer, &around),
            ]);
        }
        let label = name.trim_end_matches("_play");
        let earlier = self
            .variables
            .clone()
            .unwrap_or("ansible.variables()".into());
        let mut uses = match stage.delegated {
            Some(task) => delegation(task, name, label, &hosts)?,
            None => {
                let variables = Vec::from_iter(self.variables.clone().map(|it| ("variables", it)));
                text::resource(
                    name,
                    &quoted(label),
                    &[variables, vec![("in_order", "true".into())]].concat(),
                )
            }
        };
        let all_hosts = if stage.delegated.is_some() {
            format!("{name}_hosts")
        } else {
            hosts.clone()
        };
        let mut before = String::new();
        if let Some(task) = stage.delegated {
            before = format!(
                "let {all_hosts} = unique([{} for origin in {}])\n",
                delegate(task, "origin")?,
                origins(task, &hosts)
            );
        }
        // On each host the steps follow each other anyway.
        if let Some((previous, on)) = self
            .previous
            .replace((label.to_owned(), all_hosts.clone()))
            .filter(|(_, on)| *on != all_hosts)
        {
            uses = format!(
                "ansible.mark \"{label} starts\" {{ in_order = true, requires = [check[\"{previous} is done\"] at {on}] }}\n{uses}"
            );
        }
        if next.is_some_and(|it| {
            it.delegated.or(stage.delegated).is_some()
                || self::hosts(it.play, known).ok().as_ref() != Some(&hosts)
        }) {
            uses += &format!("ansible.mark \"{label} is done\" {{ in_order = true }}\n");
        }
        uses += &turn(writer, stage, name, label, &hosts)?;
        let mut after = String::new();
        if next.is_some()
            && stage.delegated.is_none()
            && stage
                .sections
                .iter()
                .copied()
                .flatten()
                .any(|it| !writer.exported(it).is_empty())
        {
            after = format!(
                "let after_{name} = ansible.keep({earlier}, if host in {hosts} {{ {name}[\"{label}\"].variables }} else {{ {{}} }})\n"
            );
            self.variables = Some(format!("after_{name}"));
        }
        if let Some(task) = stage.delegated.filter(|it| {
            !writer.exported(it).is_empty() || it.all().iter().any(|it| it.get("notify").is_some())
        }) {
            parts.push(writer.todo(task.span, &[], "what a task on another host sets or notifies does not come back; use `run_on` with `at`"));
        }
        Ok(format!(
            "state {name}(variables: Any = ansible.variables()) {{\n{}\noutput variables = {}\n}}\n\n{before}on {all_hosts} {{\n{uses}}}\n{after}",
            parts.join("\n"),
            writer.scope.name
        ))
    }
}

fn roles_of(play: &Play) -> IndexSet<RoleId> {
    let tasks = play.sections.iter().flat_map(|it| all_of(it));
    tasks
        .filter_map(|it| {
            if let Action::Role { role, .. } = it.action {
                Some(role)
            } else {
                None
            }
        })
        .collect()
}

/// The play's hosts, as a list.
fn hosts(play: &Play, known: &Known) -> Translated {
    let pattern = play.keywords.get("hosts").unwrap_or(&Value::Null);
    Ok(match pattern.as_str() {
        Some("all") => "hosts".into(),
        Some(name) if known.groups.iter().any(|it| it == name) => field("groups", name),
        Some(name) if known.hosts.iter().any(|it| it == name) => {
            format!("[hosts[{}]]", quoted(name))
        }
        Some("localhost" | "127.0.0.1") => {
            return Err(
                "the inventory has no localhost; add `localhost ansible_connection=local` to it"
                    .into(),
            );
        }
        _ => format!("ansible.matching({})", Scope::new("vars").value(pattern)?),
    })
}

/// Binds the play's variables to `v`.
fn start(writer: &mut Writer, play: &Play, hosts: &str) -> Translated {
    let (playbook, roles) = (writer.project.playbook, roles_of(play));
    let mut layers = Vec::new();
    // The defaults and variables of each role are visible in all of the play.
    for (id, role) in roles.iter().map(|id| (*id, &playbook.roles[*id])) {
        let others = || {
            playbook
                .roles
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != id)
                .map(|(_, it)| &it.words)
                .chain([&play.words])
        };
        for (function, files) in [
            ("role_defaults", &role.defaults),
            ("role_vars", &role.variables),
        ] {
            let is_read = |node: &kst_data::Node| {
                node.entries()
                    .into_iter()
                    .flatten()
                    .any(|(name, _)| others().any(|words| words.contains(&**name)))
            };
            layers.extend(
                files
                    .iter()
                    .filter(|(_, node)| is_read(node))
                    .map(|(path, _)| (function, format!("read_vars({})", writer.path(path)))),
            );
        }
    }
    let names = [
        "ansible_play_hosts",
        "ansible_play_hosts_all",
        "ansible_play_batch",
        "play_hosts",
        "run_once",
    ];
    let runs_once = play.keywords.contains_key("run_once")
        || play
            .sections
            .iter()
            .flat_map(|it| all_of(it))
            .any(|it| it.is_set("run_once"));
    if runs_once
        || playbook
            .roles
            .iter()
            .map(|it| &it.words)
            .chain([&play.words])
            .any(|words| names.iter().any(|it| words.contains(*it)))
    {
        layers.push(("play_hosts", hosts.to_owned()));
    }
    let mut own = Vec::new();
    for (name, value) in play
        .keywords
        .get("vars")
        .and_then(Value::as_map)
        .into_iter()
        .flatten()
    {
        let value = writer
            .scope
            .lazy(value)
            .unwrap_or_else(|why| writer.untranslated(play.span, &format!("in `{name}`, {why}")));
        own.push((text::key(name), value));
    }
    layers.extend((!own.is_empty()).then(|| ("play_vars", text::map(&own))));
    let files = play.keywords.get("vars_files").map_or(&[][..], |it| {
        it.as_list().unwrap_or(std::slice::from_ref(it))
    });
    let (mut text, mut scope) = (
        String::new(),
        Scope {
            is_delegated: writer.scope.is_delegated,
            ..Scope::new("variables")
        },
    );
    let count = layers.len() + files.len();
    for place in 0..count {
        let (function, more) = match (
            layers.get(place),
            files.get(place.saturating_sub(layers.len())),
        ) {
            (Some(layer), _) => layer.clone(),
            (_, Some(list @ Value::List(_))) => (
                "play_vars",
                format!(
                    "read_vars(ansible.first_found({}, \"vars\", {})[0])",
                    scope.name,
                    scope.value(list)?
                ),
            ),
            (_, name) => (
                "play_vars",
                format!(
                    "read_vars({})",
                    file(writer, "vars", name.unwrap_or(&Value::Null), &scope)?
                ),
            ),
        };
        let name = if place + 1 == count {
            "v".to_owned()
        } else {
            writer.binding("layer")
        };
        text += &format!("let {name} = ansible.{function}({}, {more})\n", scope.name);
        scope.name = name;
    }
    Ok(if count == 0 {
        "let v = variables\n".into()
    } else {
        text
    })
}

/// The hosts for which a delegated task runs.
fn origins(task: &Task, hosts: &str) -> String {
    if task.is_set("run_once") {
        format!("slice({hosts}, 0, 1)")
    } else {
        hosts.to_owned()
    }
}

/// The host to which a task is delegated for the host `origin`.
fn delegate(task: &Task, origin: &str) -> Translated {
    let target = task.get("delegate_to").unwrap_or(&Value::Null);
    if crate::model::words_in(target).contains("item") {
        return Err("each turn of this loop runs on another host; declare the resources in an `on` block for those hosts".into());
    }
    let scope = Scope {
        is_delegated: true,
        ..Scope::new(&format!("ansible.variables({origin})"))
    };
    Ok(format!("hosts[{}]", scope.name(target)?))
}

fn delegation(task: &Task, name: &str, label: &str, hosts: &str) -> Translated {
    let attributes = [
        ("variables", "ansible.variables(origin)".into()),
        ("in_order", "true".into()),
    ];
    let uses = text::resource(name, &format!("\"{label} for ${{origin}}\""), &attributes);
    Ok(format!(
        "for origin in {} {{\nif {} == host {{\n{uses}}}\n}}\n",
        origins(task, hosts),
        delegate(task, "origin")?
    ))
}

fn turn(writer: &Writer, stage: &Stage, name: &str, label: &str, hosts: &str) -> Translated {
    let Some(serial) = stage
        .play
        .keywords
        .get("serial")
        .filter(|it| it.as_int() != Some(0))
    else {
        return Ok(String::new());
    };
    let scope = Scope::new(&format!("{name}[\"{label}\"].variables"));
    let at_once = match serial.as_int() {
        Some(count) => count.to_string(),
        None => format!("ansible.at_once({}, length({hosts}))", scope.value(serial)?),
    };
    let mut attributes = vec![
        ("covers", format!("[{name}[\"{label}\"]]")),
        ("at_once", at_once),
    ];
    for (attribute, tasks) in ["first", "last"]
        .into_iter()
        .zip(stage.steps)
        .filter(|(_, it)| !it.is_empty())
    {
        let steps = tasks
            .iter()
            .map(|task| step(writer, task, &scope))
            .collect::<Translated<Vec<_>>>()?;
        attributes.push((attribute, format!("[\n{}]", steps.concat())));
    }
    Ok(text::resource("turn", &quoted(label), &attributes))
}

fn step(writer: &Writer, task: &Task, scope: &Scope) -> Translated {
    let Action::Module(module, arguments) = &task.action else {
        return Ok(String::new());
    };
    let hosts = match (task.looping(), task.get("delegate_to")) {
        (Some(_), _)
            if arguments
                .values()
                .any(|it| crate::model::words_in(it).contains("item")) =>
        {
            return Err(
                "a step of a turn is the same on all its hosts; write one step for each".into(),
            );
        }
        (Some((_, list)), _) => converted(writer, list, Conversion::List, scope)?,
        (_, target) => format!("[{}]", scope.name(target.unwrap_or(&Value::Null))?),
    };
    let attributes = [
        vec![("hosts", hosts)],
        command::program(writer, module, arguments, scope)?,
    ]
    .concat();
    Ok(format!(
        "{}{},\n",
        text::comment("#", task.text("name").unwrap_or_default()),
        text::map(&attributes)
    ))
}

//! The files of the project: one for each role, and the entry file with the plays.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use kst_core::value::Value;
use kst_core::{Diagnostic, Span};

use crate::model::{Action, Playbook, Role, RoleId, Task, Words, all_of};
use crate::read::{Inputs, read};
use crate::services::Services;
use crate::text::{self, relative, words};
use crate::writer::{Around, Project, Writer};
use crate::{body, handlers, play, role};

pub use crate::play::Known;

pub struct Converted {
    /// Each by its path in the project.
    pub files: Vec<(PathBuf, String)>,
    /// What has not been translated.
    pub findings: Vec<Diagnostic>,
    /// Whether any play or task asks for `become`.
    pub needs_root: bool,
    pub remote_user: Option<String>,
}

pub fn convert<'a>(
    inputs: &'a Inputs<'a>,
    out: &Path,
    known: &Known,
) -> Result<Converted, Vec<Diagnostic>> {
    let playbook = read(inputs).map_err(|error| vec![error])?;
    let project = Project {
        playbook: &playbook,
        sources: inputs.sources,
        out,
        services: Services::of(&playbook),
        read: words_read(&playbook),
        passes_environment: passes_environment(&playbook),
        names: state_names(&playbook, known),
    };
    let (mut files, mut findings) = (Vec::new(), IndexMap::<Span, Diagnostic>::new());
    let plays = play::all(&project, known);
    findings.extend(plays.findings);
    let about = format!("Converted from {}.", relative(inputs.playbook, out));
    files.push((
        PathBuf::from("site.kst"),
        text::comment("#", &about) + &imports(&project, &plays.roles_used, "roles/") + &plays.text,
    ));
    for (id, role) in playbook.roles.iter().enumerate() {
        let mut writer = role_writer(&project, id);
        let state = state(&mut writer, role, &project.names[id]);
        files.push((
            format!("roles/{}.kst", project.names[id]).into(),
            imports(&project, &writer.roles_used, "") + &state,
        ));
        findings.extend(writer.findings);
    }
    let format = |(path, text): (PathBuf, String)| {
        Ok((
            path.clone(),
            kst_syntax::format(&inputs.sources.add(out.join(path), marking_unused(&text)))?,
        ))
    };
    let tasks = all_tasks(&playbook)
        .map(|it| &it.keywords)
        .chain(playbook.plays.iter().map(|it| &it.keywords));
    Ok(Converted {
        files: files
            .into_iter()
            .map(format)
            .collect::<Result<_, Vec<Diagnostic>>>()?,
        findings: findings.into_values().collect(),
        remote_user: playbook.remote_user().map(str::to_owned),
        needs_root: tasks
            .filter_map(|it| it.get("become"))
            .any(|it| !text::is_false(it)),
    })
}

fn all_tasks(playbook: &Playbook) -> impl Iterator<Item = &Task> {
    let of_plays = playbook
        .plays
        .iter()
        .flat_map(|play| play.sections.iter().chain([&play.handlers]));
    of_plays
        .chain(
            playbook
                .roles
                .iter()
                .flat_map(|role| [&role.tasks, &role.handlers]),
        )
        .flat_map(|it| all_of(it))
}

/// Whether any role is run with an `environment`.
fn passes_environment(playbook: &Playbook) -> bool {
    let runs_role = |task: &Task| {
        task.all()
            .iter()
            .any(|it| matches!(it.action, Action::Role { .. }))
    };
    playbook
        .plays
        .iter()
        .any(|it| it.keywords.contains_key("environment"))
        || all_tasks(playbook).any(|it| it.get("environment").is_some() && runs_role(it))
}

fn words_read(playbook: &Playbook) -> Words {
    let data = playbook
        .roles
        .iter()
        .flat_map(|role| role.data_words.iter().chain(&role.template_words));
    let mut all = Words::from_iter(
        data.chain(playbook.plays.iter().flat_map(|play| &play.words))
            .cloned(),
    );
    all.extend(all_tasks(playbook).flat_map(Task::words));
    all
}

/// None is the name of a kind, or of another role's state.
fn state_names(playbook: &Playbook, known: &Known) -> Vec<String> {
    let mut taken = IndexSet::<String>::from_iter(known.kinds.iter().cloned().chain(
        words("ansible state kind fn test type output assert project v").map(str::to_owned),
    ));
    for role in &playbook.roles {
        let mut name = role.name.clone();
        while !taken.insert(name.clone()) {
            name += "_role";
        }
    }
    taken
        .split_off(taken.len() - playbook.roles.len())
        .into_iter()
        .collect()
}

fn imports(project: &Project, roles: &IndexSet<RoleId>, directory: &str) -> String {
    let own = roles
        .iter()
        .map(|id| format!("import \"{directory}{}.kst\"\n", project.names[*id]));
    format!(
        "import \"std/ansible\" as ansible\n{}\n",
        String::from_iter(own)
    )
}

/// A role notifies its own handlers, and else those of the plays and of other roles.
fn role_writer<'p>(project: &'p Project, id: RoleId) -> Writer<'p> {
    let (playbook, role) = (project.playbook, &project.playbook.roles[id]);
    let mut all = handlers::listed(&role.handlers);
    for other in playbook
        .plays
        .iter()
        .map(|it| &it.handlers)
        .chain(playbook.roles.iter().map(|it| &it.handlers))
        .flat_map(|it| handlers::listed(it))
    {
        if all.iter().all(|own| {
            own.text("name").is_none() && own.span != other.span
                || own.text("name") != other.text("name")
        }) {
            all.push(other);
        }
    }
    let uses_it = |tasks: &Vec<Task>| {
        all_of(tasks).any(|it| matches!(it.action, Action::Role { role, .. } if role == id))
    };
    let play = playbook
        .plays
        .iter()
        .find(|play| play.sections.iter().any(uses_it))
        .or(playbook.plays.first());
    Writer::new(
        project,
        Some(role),
        play.map_or(Path::new(""), |it| &it.directory),
        role.tasks.iter().collect(),
        all,
    )
}

fn state<'p>(writer: &mut Writer<'p>, role: &'p Role, name: &str) -> String {
    let parameters = role::parameters(writer.project, role);
    let files = |files: &[(PathBuf, _)]| {
        Vec::from_iter(
            files
                .iter()
                .map(|(path, _)| format!("read_vars({})", writer.path(path))),
        )
    };
    let mut defaults = if role::has_all_defaults(role, &parameters) {
        Vec::new()
    } else {
        files(&role.defaults)
    };
    defaults.push("defaults()".into());
    let has_variables = role.variables.iter().any(|(_, node)| !node.is_null());
    let variables = text::list(&if has_variables {
        files(&role.variables)
    } else {
        Vec::new()
    });
    let start = format!(
        "let v = ansible.role(variables, {}, {variables}, arguments())\n",
        text::list(&defaults)
    );
    let about = match role.description.trim() {
        "" => format!(
            "The role {}.",
            role.directory
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
        ),
        description => description.to_owned(),
    };
    let path = writer.path(&role.directory);
    // Whether `become_user` counts is for the play to say, and nearly every play does.
    let mut around = Around {
        keywords: [("become".into(), true.into())].into(),
        ..Around::default()
    };
    if let Some(task) = role
        .tasks
        .first()
        .filter(|_| writer.project.passes_environment)
    {
        around.keywords.insert(
            "environment".into(),
            Value::jinja("{{ kst_environment | default({}) }}", task.span),
        );
    }
    let (tasks, handlers) = (
        body::tasks(writer, &role.tasks, &around),
        body::flush(writer, &around),
    );
    format!(
        "{}##\n## A host's own variables go before these defaults. Use the state with `in_order = true`.\nstate {name}(\n{}\
         ## The variables of the play.\nvariables: Any = ansible.variables(),\n\
         ## Where the role's templates and files are.\nrole_path: SourcePath = {path},\n) {{\n{start}\n{tasks}\n{handlers}\noutput variables = {}\n}}\n",
        text::comment("##", &about),
        String::from_iter(parameters.iter().map(role::Parameter::text)),
        writer.scope.name,
    )
}

/// Starts the name of each binding that nothing reads with `_`.
fn marking_unused(text: &str) -> String {
    let mut marked = String::new();
    for state in text.split_inclusive("\nstate ") {
        let mut counts = HashMap::<&str, usize>::new();
        words(state).for_each(|word| *counts.entry(word).or_default() += 1);
        for line in state.split_inclusive('\n') {
            let unused = line.strip_prefix("let ").filter(|rest| {
                words(rest).next().is_some_and(|name| {
                    counts[name] == 1
                        && name.contains('_')
                        && !name.starts_with('_')
                        && !name.starts_with("after_")
                })
            });
            marked += &unused.map_or_else(|| line.to_owned(), |rest| format!("let _{rest}"));
        }
    }
    marked
}

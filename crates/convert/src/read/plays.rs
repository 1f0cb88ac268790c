//! Reading the plays of a playbook, and of those that it imports.

use std::path::{Path, PathBuf};

use kst_core::value::Map;
use kst_core::{Diagnostic, real_path};
use kst_data::Node;
use kst_jinja::short_name;

use super::files::{Inputs, child, items, words_below};
use super::tasks::Reader;
use crate::model::{Action, Play, Playbook, Task, all_of, words_in};

const MOST_PLAYS: usize = 2000;

pub fn read<'a>(inputs: &'a Inputs<'a>) -> Result<Playbook, Diagnostic> {
    let (mut reader, mut plays) = (Reader::new(inputs), Vec::new());
    read_file(&mut reader, inputs.playbook, &[], &mut plays)?;
    if plays.is_empty() {
        return Err(Diagnostic::error(format!(
            "{} has no plays",
            inputs.playbook.display()
        )));
    }
    Ok(Playbook {
        plays,
        roles: reader.roles,
    })
}

/// `imports` are those that lead here, each with its file and its keywords.
fn read_file(
    reader: &mut Reader,
    path: &Path,
    imports: &[(PathBuf, Map)],
    plays: &mut Vec<Play>,
) -> Result<(), Diagnostic> {
    let directory = path.parent().unwrap_or(Path::new(""));
    for node in reader.inputs.list(path)? {
        let wrong = |message: &str, help: &str| {
            Diagnostic::error(message)
                .label(node.span, "here")
                .help(help)
        };
        let mut keywords = node.value.as_map().cloned().unwrap_or_default();
        let import = keywords
            .keys()
            .find(|it| short_name(it) == "import_playbook")
            .cloned();
        let Some(import) = import.and_then(|key| keywords.shift_remove(&key)) else {
            if !keywords.contains_key("hosts") || plays.len() > MOST_PLAYS {
                return Err(wrong(
                    "this is no play",
                    "a playbook is a list of up to 2000 plays, each with its `hosts`",
                ));
            }
            reader.directory = directory.to_owned();
            plays.push(play(reader, &node, keywords, imports)?);
            continue;
        };
        let name = import
            .as_str()
            .ok_or_else(|| wrong("the name of this playbook is computed", "write it out"))?;
        if imports.iter().any(|(open, _)| *open == real_path(path)) {
            return Err(wrong("this playbook imports itself", "remove the import"));
        }
        keywords.retain(|name, _| matches!(&**name, "when" | "vars"));
        read_file(
            reader,
            &directory.join(name),
            &[imports, &[(real_path(path), keywords)]].concat(),
            plays,
        )?;
    }
    Ok(())
}

fn play(
    reader: &mut Reader,
    node: &Node,
    mut keywords: Map,
    imports: &[(PathBuf, Map)],
) -> Result<Play, Diagnostic> {
    let span = node
        .entries()
        .and_then(|it| Some(it.first()?.1.key))
        .unwrap_or(node.span);
    reader.seen.clear();
    let first = reader.tasks(child(node, "pre_tasks"))?;
    let roles = child(node, "roles").map_or(Ok(Vec::new()), items)?;
    let mut middle: Vec<_> = roles
        .iter()
        .filter_map(|it| reader.listed_role(it).transpose())
        .collect::<Result<_, _>>()?;
    middle.extend(reader.tasks(child(node, "tasks"))?);
    let mut sections = [first, middle, reader.tasks(child(node, "post_tasks"))?];
    for (_, keywords) in imports.iter().rev().filter(|(_, it)| !it.is_empty()) {
        for section in sections.iter_mut().filter(|it| !it.is_empty()) {
            let action = Action::Block {
                tasks: std::mem::take(section),
                rescue: Vec::new(),
                always: Vec::new(),
            };
            section.push(Task {
                span,
                keywords: keywords.clone(),
                action,
            });
        }
    }
    let handlers = reader.tasks(child(node, "handlers"))?;
    keywords.retain(|name, _| {
        !["pre_tasks", "roles", "tasks", "post_tasks", "handlers"].contains(&&**name)
    });
    let mut words = words_below(
        &reader.directory,
        &["templates", "vars", "group_vars", "host_vars"],
    );
    words.extend(keywords.values().flat_map(words_in));
    words.extend(
        sections
            .iter()
            .chain([&handlers])
            .flat_map(|it| all_of(it))
            .flat_map(Task::words),
    );
    Ok(Play {
        span,
        keywords,
        directory: reader.directory.clone(),
        sections,
        handlers,
        words,
    })
}

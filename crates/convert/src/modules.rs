//! The resources for a module, where its arguments decide which those are.

use kst_core::value::{Map, Value};

use crate::arguments::text_value;
use crate::expression::{Scope, lone};
use crate::model::{Task, Translated};
use crate::resource::Resource;
use crate::services;
use crate::table::Row;
use crate::text::{self, written};
use crate::writer::Writer;

const PERMISSIONS: [&str; 3] = ["owner", "group", "mode"];
const PATH: [&str; 4] = ["path", "dest", "destfile", "name"];

/// `name` is for those that are not named after what they manage.
pub fn resources(
    writer: &Writer,
    task: &Task,
    (module, arguments): (&str, &Map),
    name: &str,
    scope: &Scope,
) -> Translated<Vec<Resource>> {
    if let Some((state, unit)) = services::arguments(task)
        .and_then(services::only_action)
        .zip(services::unit(arguments))
    {
        let verb = if state == "restarted" {
            "restart"
        } else {
            "reload-or-restart"
        };
        let mut resource = Resource::new("exec", name);
        resource.set(
            "command",
            format!(
                "[\"systemctl\", \"{verb}\", {}]",
                scope.name(&text_value(unit, task.span))?
            ),
        );
        return Ok(vec![resource]);
    }
    let resource = |(case, arguments): (&str, Map)| {
        let row = Row::of(case).ok_or_else(|| format!("kst has nothing for the module `{module}`; write it as an `exec` with a guard, or define a kind"))?;
        Resource::from_row(writer, row, &arguments, name, scope)
    };
    cases(writer, task, module, arguments.clone())?
        .into_iter()
        .map(resource)
        .collect()
}

/// The rows of the table that apply, each with its arguments.
fn cases<'m>(
    writer: &Writer,
    task: &Task,
    module: &'m str,
    mut arguments: Map,
) -> Translated<Vec<(&'m str, Map)>> {
    let is_set = |key: &str| {
        arguments
            .get(key)
            .is_some_and(|it| *it != Value::Null && !text::is_false(it))
    };
    let state = arguments
        .get("state")
        .map(|it| it.as_str().unwrap_or("computed").to_owned());
    let case = match (module, state.as_deref()) {
        ("file", Some("directory")) => "file.directory",
        ("file", Some("absent")) => "file.absent",
        ("file", Some("link")) => {
            let target = take_permissions(&mut arguments)
                .filter(|_| !arguments.get("follow").is_some_and(text::is_false));
            return Ok([("file.link", arguments)]
                .into_iter()
                .chain(target)
                .collect());
        }
        ("file", None | Some("file" | "touch")) if !is_set("recurse") => {
            arguments.extend(
                (state.as_deref() == Some("touch")).then(|| ("create".into(), true.into())),
            );
            "file.permissions"
        }
        ("file", None) => "file.directory",
        ("file", Some("hard")) => {
            return Err("kst has no hard links; write an `exec` with `ln` and `creates`".into());
        }
        ("copy", _) if arguments.contains_key("content") => "copy.content",
        ("copy", _) if is_set("remote_src") => "copy.remote",
        ("copy", _)
            if arguments
                .get("src")
                .and_then(Value::as_str)
                .and_then(|it| writer.find("files", it))
                .is_some_and(|it| it.is_file()) =>
        {
            name_destination(&mut arguments, task);
            "copy.file"
        }
        ("copy", _) => {
            let source = arguments.get("src").and_then(written).unwrap_or_default();
            let contents = match lone(source) {
                Some(inner) => text_value(&format!("{{{{ ({inner}).endswith('/') }}}}"), task.span),
                None => source.ends_with('/').into(),
            };
            arguments.insert("contents".into(), contents);
            module
        }
        ("template", _) => {
            name_destination(&mut arguments, task);
            module
        }
        ("unarchive", _)
            if !is_set("remote_src") && !arguments.get("copy").is_some_and(text::is_false) =>
        {
            let source = arguments.shift_remove("src");
            arguments.extend(source.map(|it| ("local".into(), it)));
            module
        }
        ("uri", _)
            if task
                .text("register")
                .is_some_and(|it| writer.project.read.contains(it)) =>
        {
            return Err("kst keeps no answer of `uri`; ask with a `probe` that runs curl".into());
        }
        ("pause", _) if !is_set("seconds") && !is_set("minutes") => {
            return Err("kst asks nothing during a run; pass the answer with `--set`".into());
        }
        ("stat", _) if is_set("follow") => "stat.follow",
        ("lineinfile" | "blockinfile" | "replace" | "ini_file", _) => {
            return Ok(edit(module, arguments, state.as_deref()));
        }
        ("git", _) => {
            arguments.entry("recursive".into()).or_insert(true.into());
            module
        }
        _ if services::arguments(task).is_some()
            && writer.project.services.is_alone(task)
            && !matches!(state.as_deref(), Some("restarted" | "reloaded")) =>
        {
            "service.alone"
        }
        _ => module,
    };
    // Here Ansible's defaults are not kst's.
    let is_usual = |key: &str| {
        arguments.get(key).is_none_or(|it| {
            matches!(
                text::plain(it).as_deref(),
                Some("root" | "0755" | "755" | "493")
            )
        })
    };
    match case {
        "template" | "copy.content" | "copy.file" => {
            _ = arguments.entry("follow".into()).or_insert(false.into())
        }
        "file.directory" if !PERMISSIONS.into_iter().all(is_usual) => {
            _ = arguments.insert("parents".into(), true.into())
        }
        _ => {}
    }
    Ok(vec![(case, arguments)])
}

/// A `dest` that ends in a slash is a directory.
fn name_destination(arguments: &mut Map, task: &Task) {
    let name = arguments
        .get("src")
        .and_then(Value::as_str)
        .and_then(|it| it.rsplit('/').next());
    let directory = arguments
        .get("dest")
        .and_then(written)
        .filter(|it| it.ends_with('/'));
    if let Some(path) = directory
        .zip(name)
        .map(|(directory, name)| text_value(&format!("{directory}{name}"), task.span))
    {
        arguments.insert("dest".into(), path);
    }
}

/// Takes the arguments for a file's owner and mode, which kst keeps in a resource of their own.
fn take_permissions(arguments: &mut Map) -> Option<(&'static str, Map)> {
    let mut own = Map::from_iter(
        PERMISSIONS
            .into_iter()
            .filter_map(|key| arguments.shift_remove_entry(key)),
    );
    let path = PATH
        .into_iter()
        .find_map(|key| arguments.get(key))
        .filter(|_| !own.is_empty())?;
    own.shift_insert(0, "path".into(), path.clone());
    Some(("file.permissions", own))
}

fn edit<'m>(module: &'m str, mut arguments: Map, state: Option<&str>) -> Vec<(&'m str, Map)> {
    let mut permissions = take_permissions(&mut arguments).filter(|_| state != Some("absent"));
    if let Some((_, own)) = &mut permissions {
        // The file has its mode before it has any content.
        let create = arguments
            .get("create")
            .cloned()
            .or((module == "ini_file").then(|| true.into()));
        own.extend(create.map(|it| ("create".into(), it)));
    }
    arguments.retain(|key, value| &**key != "insertafter" || value.as_str() != Some("EOF"));
    if ["insertafter", "insertbefore"]
        .into_iter()
        .any(|key| arguments.get(key).and_then(Value::as_str) == Some("BOF"))
    {
        arguments.shift_remove("insertafter");
        arguments.insert("insertbefore".into(), "^".into());
    }
    permissions
        .into_iter()
        .chain([(module, arguments)])
        .collect()
}

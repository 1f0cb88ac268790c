//! The control flow of a state's body: conditions, loops, blocks, includes and handlers.
//!
//! A binding ends with its block. So tasks that set variables stand outside the `if` of their conditions, and each
//! binds the variables anew.

use std::path::PathBuf;

use kst_core::value::{Map, Value};
use kst_syntax::literal::quoted;

use crate::arguments::FREE_FORM;
use crate::expression::{Scope, expression_text, lone};
use crate::handlers;
use crate::loops;
use crate::model::{Action, Task, Translated, Words, words_in};
use crate::task::{self, Call};
use crate::text::{self, chosen, guarded, written};
use crate::writer::{Around, Writer};

const INHERITED: [&str; 15] = [
    "check_mode",
    "timeout",
    "throttle",
    "become",
    "become_user",
    "environment",
    "ignore_errors",
    "notify",
    "no_log",
    "delegate_to",
    "run_once",
    "module_defaults",
    "remote_user",
    "connection",
    "port",
];

pub fn inherited(outer: &Map, own: &Map) -> Map {
    let mut all = outer.clone();
    for (name, value) in own
        .iter()
        .filter(|(name, it)| INHERITED.contains(&&***name) && **it != Value::Null)
    {
        let outer = all.get(name).filter(|_| &**name == "environment").cloned();
        all.insert(
            name.clone(),
            outer.map_or_else(
                || value.clone(),
                |outer| Value::from_iter([outer, value.clone()]),
            ),
        );
    }
    all
}

pub fn tasks<'p>(writer: &mut Writer<'p>, tasks: &'p [Task], around: &Around) -> String {
    let exports = Vec::from_iter(
        tasks
            .iter()
            .map(|it| (it, sets_variables(writer, it, around))),
    );
    let mut parts = Vec::new();
    for run in exports.chunk_by(|one, other| one.1 == other.1) {
        let is_nested = !run[0].1;
        let inner = Around {
            runs: around.runs.clone().filter(|_| !is_nested),
            ..around.clone()
        };
        let written = Vec::from_iter(run.iter().map(|(it, _)| one(writer, it, &inner))).join("\n");
        parts.push(guarded(
            &Vec::from_iter(around.runs.clone().filter(|_| is_nested)),
            &written,
        ));
    }
    parts.join("\n")
}

fn sets_variables(writer: &Writer, task: &Task, around: &Around) -> bool {
    around.failure.is_some() || !writer.exported(task).is_empty()
}

/// Runs the handlers that have been notified.
pub fn flush(writer: &mut Writer, around: &Around) -> String {
    let mut parts = Vec::new();
    for handler in writer.handlers.clone() {
        if !writer.merged.contains(&handler.span) {
            parts.extend(match handlers::trigger(writer, handler, &writer.scope) {
                Ok(None) => None,
                Ok(Some(trigger)) if handler.only_computes() => {
                    let runs = writer.binding("notified");
                    let start = format!("let {runs} = ansible.outcome({trigger}).changed\n");
                    Some(
                        start
                            + &tasks(
                                writer,
                                std::slice::from_ref(handler),
                                &Around {
                                    runs: Some(runs),
                                    ..around.clone()
                                },
                            ),
                    )
                }
                Ok(trigger) => Some(one(
                    writer,
                    handler,
                    &Around {
                        trigger,
                        ..around.clone()
                    },
                )),
                Err(why) => Some(writer.todo(handler.span, &[], &why)),
            });
        }
    }
    writer.flushes += usize::from(!writer.notified.is_empty());
    writer.notified.clear();
    writer.merged.clear();
    parts.join("\n")
}

fn one<'p>(writer: &mut Writer<'p>, task: &'p Task, around: &Around) -> String {
    writer.ahead.retain(|it| !std::ptr::eq(*it, task));
    let before = writer.scope.clone();
    let statements = match &task.action {
        _ if task
            .list("tags")
            .iter()
            .any(|it| it.as_str() == Some("never")) =>
        {
            Ok("# Left out: it has the tag `never`, so Ansible ran it only on request.\n".into())
        }
        Action::Module(name, arguments)
            if name == "meta"
                && arguments.get(FREE_FORM).and_then(written) == Some("flush_handlers") =>
        {
            flush_here(writer, task, around)
        }
        Action::Block { .. } | Action::Include { .. } => group(writer, task, around),
        _ => single(writer, task, around),
    };
    let statements = statements.unwrap_or_else(|why| {
        writer.scope = before;
        untranslated(writer, task, around, &why)
    });
    text::comment("#", task.text("name").unwrap_or_default()) + &statements
}

fn untranslated(writer: &mut Writer, task: &Task, around: &Around, why: &str) -> String {
    let has_own_variables =
        task.looping().is_some() || task.get("vars").is_some() || !around.variables.is_empty();
    let own = writer
        .scope
        .conditions(task.list("when"))
        .ok()
        .filter(|_| !has_own_variables);
    let conditions = [Vec::from_iter(around.runs.clone()), own.unwrap_or_default()].concat();
    let todo = guarded(
        &conditions,
        &writer.todo(
            task.span,
            &[&around.conditions, task.list("when")].concat(),
            why,
        ),
    );
    // A host that goes on has skipped the task.
    match task
        .text("register")
        .filter(|name| writer.project.read.contains(*name))
    {
        Some(name) => {
            todo + &writer.rebind(&format!(
                "ansible.set_fact({}, {{ {} = ansible.skipped }})",
                writer.scope.name,
                text::key(name)
            ))
        }
        None => todo,
    }
}

/// Handlers that a condition keeps from running here must still run at the end.
fn flush_here(writer: &mut Writer, task: &Task, around: &Around) -> Translated {
    let is_certain =
        around.conditions.is_empty() && around.indexes.is_empty() && task.get("when").is_none();
    let (notified, flushes, merged) = (
        writer.notified.clone(),
        writer.flushes,
        writer.merged.clone(),
    );
    let inner = Around {
        keywords: Map::new(),
        repeated: Vec::new(),
        runs: None,
        ..around.clone()
    };
    let conditions = [
        Vec::from_iter(around.runs.clone()),
        writer.scope.conditions(task.list("when"))?,
    ]
    .concat();
    let before = writer.scope.clone();
    let statements = flush(writer, &inner);
    if !is_certain {
        (writer.notified, writer.flushes, writer.merged, writer.scope) =
            (notified, flushes, merged, before);
    }
    Ok(guarded(&conditions, &statements))
}

/// Binds the `vars` of a task or a block. Those for Ansible's connection mean nothing here.
fn bind_variables(
    writer: &mut Writer,
    task: &Task,
    around: &mut Around,
    function: &'static str,
) -> Translated {
    let mut variables = task
        .get("vars")
        .and_then(Value::as_map)
        .cloned()
        .unwrap_or_default();
    variables.retain(|name, _| {
        ![
            "ansible_ssh_pipelining",
            "ansible_pipelining",
            "ansible_python_interpreter",
        ]
        .contains(&&**name)
    });
    if variables.is_empty() {
        return Ok(String::new());
    }
    let name = writer.binding("local");
    around.variables.push((name.clone(), function));
    Ok(format!(
        "let {name} = {}\n",
        writer.scope.lazy(&variables.into())?
    ))
}

/// The variables that a task sees, after the statement that binds them.
fn local_scope(writer: &mut Writer, around: &Around) -> (String, Scope) {
    let mut scope = writer.scope.clone();
    if around.variables.is_empty() {
        return (String::new(), scope);
    }
    let whole = around
        .variables
        .iter()
        .fold(scope.name, |all, (more, function)| {
            format!("ansible.{function}({all}, {more})")
        });
    scope.name = writer.binding("w");
    (format!("let {} = {whole}\n", scope.name), scope)
}

/// The conditions before a task's own: whether it is reached, and whether this is the host to run it.
fn reached(writer: &Writer, task: &Task, around: &Around) -> Translated<Vec<String>> {
    let mut conditions = Vec::from_iter(around.runs.clone());
    conditions.extend(
        around
            .failure
            .as_ref()
            .map(|flag| format!("!{}.{flag}", writer.scope.name)),
    );
    if task.only_computes() || !task.children().is_empty() {
        return Ok(conditions);
    }
    let keyword = |name| {
        task.get(name)
            .or(around.keywords.get(name))
            .filter(|it| !text::is_false(it))
    };
    if keyword("delegate_to")
        .is_some_and(|it| written(it).and_then(lone) != Some("inventory_hostname"))
        && !writer.scope.is_delegated
    {
        return Err(
            "this task runs on another host; declare its resources in an `on` block for that host"
                .into(),
        );
    }
    if keyword("run_once").is_some() && !writer.scope.is_delegated {
        if !writer.exported(task).is_empty() {
            return Err("other hosts cannot read the result of a task that runs once; let each host ask for itself".into());
        }
        conditions.push(format!(
            "host.name == {}.ansible_play_hosts[0]",
            writer.scope.name
        ));
    }
    Ok(conditions)
}

fn single(writer: &mut Writer, task: &Task, around: &Around) -> Translated {
    let mut around = around.clone();
    let mut text = bind_variables(writer, task, &mut around, "task_vars")?;
    let (binding, scope) = local_scope(writer, &around);
    text += &binding;
    let inner = loops::of(writer, task, &scope, around.indexes.len())?;
    let (before, each) = loops::split(
        &[&around.repeated, task.list("when")].concat(),
        inner.as_ref(),
    );
    let step_scope = inner.as_ref().map_or(&scope, |it| &it.scope);
    let (before, each) = (
        [reached(writer, task, &around)?, scope.conditions(&before)?].concat(),
        step_scope.conditions(&each)?,
    );
    let indexes = [
        around.indexes.clone(),
        Vec::from_iter(inner.as_ref().map(|it| it.index.clone())),
    ]
    .concat();
    let stem = match &task.action {
        Action::Module(module, _) => task.text("name").unwrap_or(module),
        Action::Role { role, .. } => &writer.project.names[*role],
        _ => "",
    };
    let registered = task
        .text("register")
        .filter(|name| writer.project.read.contains(*name));
    let name = writer.resource_name(stem, &indexes);
    let call = Call {
        task,
        around: &around,
        scope: step_scope,
        name,
        keeps_result: registered.is_some() || around.failure.is_some(),
    };
    let step = match task::step(writer, &call) {
        Err(why) if !each.is_empty() => {
            let conditions = [&around.conditions, task.list("when")].concat();
            task::Step {
                statements: writer.todo(task.span, &conditions, &why),
                ..Default::default()
            }
        }
        other => other?,
    };
    let repeat = |statements: &str| match &inner {
        Some(inner) if !statements.is_empty() => inner.statement(&guarded(&each, statements)),
        _ => statements.to_owned(),
    };
    let only_notes = step.statements.lines().all(|line| line.starts_with('#'));
    text += &if only_notes {
        step.statements.clone()
    } else {
        guarded(&before, &repeat(&step.statements))
    };
    if let Some((function, entries)) = step.sets {
        let entries = match (&inner, accumulated(task, &scope)?) {
            (None, _) => entries,
            (_, Some(whole)) => whole,
            (Some(inner), None) => {
                let filter = text::all(&each)
                    .map(|it| format!("\nif {it}"))
                    .unwrap_or_default();
                format!("overlay({})", inner.list(&entries, &filter))
            }
        };
        text += &writer.rebind(&format!(
            "ansible.{function}({}, {})",
            writer.scope.name,
            chosen(&before, &entries, "{}")
        ));
    }
    let mut result = step.result.unwrap_or("ansible.outcome([])".into());
    if let Some(inner) = &inner {
        let own = format!(
            "overlay({}, {})",
            chosen(&each, &result, "ansible.skipped"),
            text::map(&inner.scope.items)
        );
        result = format!("ansible.results({})", inner.list(&own, ""));
    }
    let result = chosen(&before, &result, "ansible.skipped");
    let mut entries = Vec::from_iter(registered.map(|name| (text::key(name), result.clone())));
    let may_fail = around.failure.as_ref().filter(|_| {
        !task.is_set("ignore_errors") && !only_notes
            || matches!(&task.action, Action::Module(name, _) if name == "assert" || name == "fail")
    });
    entries.extend(may_fail.map(|flag| {
        (
            flag.clone(),
            format!("{}.{flag} || ({result}).failed", writer.scope.name),
        )
    }));
    if !entries.is_empty() {
        let entries = chosen(
            &Vec::from_iter(around.is_included.clone()),
            &text::map(&entries),
            "{}",
        );
        text += &writer.rebind(&format!(
            "ansible.set_fact({}, {entries})",
            writer.scope.name
        ));
    }
    Ok(text)
}

/// For a `set_fact` whose loop builds on its own earlier turns: the variables after the last. kst's loops cannot do
/// that, but Jinja's can.
fn accumulated(task: &Task, scope: &Scope) -> Translated<Option<String>> {
    let (Action::Module(module, arguments), Some((keyword, list))) = (&task.action, task.looping())
    else {
        return Ok(None);
    };
    let read = task.words();
    if module != "set_fact" || !arguments.keys().any(|name| read.contains(&**name)) {
        return Ok(None);
    }
    let refusal =
        "this loop builds a variable from its earlier value; write a list or a map with `for`";
    let (Some((name, value)), 1, None) = (arguments.first(), arguments.len(), task.get("vars"))
    else {
        return Err(refusal.into());
    };
    let value = written(value)
        .map(str::trim)
        .and_then(lone)
        .filter(|it| !it.contains('\\') && text::is_name(name))
        .ok_or(refusal)?;
    let conditions = task.list("when").iter().map(|it| {
        Ok(format!(
            "({})",
            expression_text(written(it).ok_or(refusal)?)?
        ))
    });
    let condition = conditions
        .chain([Ok("true".into())])
        .collect::<Translated<Vec<_>>>()?
        .join(" and ");
    let item = task.loop_control("loop_var").unwrap_or("item");
    let index = task
        .loop_control("index_var")
        .map(|it| format!("{{% set {it} = loop.index0 %}}"))
        .unwrap_or_default();
    let jinja = format!(
        "{{% set kept = namespace(all={{}}) %}}{{% for {item} in kst_items %}}{index}{{% set {name} = kept.all['{name}'] if kept.all else {name} %}}\
         {{% if {condition} %}}{{% set kept.all = {{'{name}': {value}}} %}}{{% endif %}}{{% endfor %}}{{{{ kept.all }}}}"
    );
    let items = vec![("kst_items".into(), loops::list(task, keyword, list, scope)?)];
    Scope {
        items,
        ..scope.clone()
    }
    .jinja(&jinja)
    .map(Some)
}

/// A block, an import or an include.
fn group<'p>(writer: &mut Writer<'p>, task: &'p Task, outer: &Around) -> Translated {
    let mut around = Around {
        keywords: inherited(&outer.keywords, &task.keywords),
        ..outer.clone()
    };
    let is_dynamic = matches!(task.action, Action::Include { .. });
    let mut text = bind_variables(
        writer,
        task,
        &mut around,
        if is_dynamic { "with" } else { "task_vars" },
    )?;
    around.conditions.extend_from_slice(task.list("when"));
    let (exported, own) = (
        writer.exported(task),
        [&outer.repeated, task.list("when")].concat(),
    );
    around.repeated.clear();
    if task.looping().is_some() {
        return Ok(text + &repeated_group(writer, task, &around, &own, &exported)?);
    }
    if !is_dynamic && own.iter().any(|it| !words_in(it).is_disjoint(&exported)) {
        around.repeated = own;
        return Ok(text + &contents(writer, task, &around)?);
    }
    let mut conditions = Vec::from_iter(around.runs.clone());
    if !own.is_empty() {
        let (binding, scope) = local_scope(writer, &around);
        conditions.extend(
            around
                .failure
                .as_ref()
                .map(|flag| format!("!{}.{flag}", writer.scope.name)),
        );
        conditions.extend(scope.conditions(&own)?);
        text += &binding;
    }
    if !sets_variables(writer, task, outer) {
        around.runs = None;
        return Ok(text + &guarded(&conditions, &contents(writer, task, &around)?));
    }
    if let Some(condition) = text::all(&conditions).filter(|_| !own.is_empty()) {
        let runs = writer.binding("runs");
        text += &format!("let {runs} = {condition}\n\n");
        around.runs = Some(runs);
    }
    if is_dynamic {
        around.is_included = around.runs.clone();
    }
    Ok(text + &contents(writer, task, &around)?)
}

fn repeated_group<'p>(
    writer: &mut Writer<'p>,
    task: &'p Task,
    around: &Around,
    conditions: &[Value],
    exported: &Words,
) -> Translated {
    let inside = task.all();
    let mut later = writer
        .ahead
        .iter()
        .filter(|it| !inside.iter().any(|own| std::ptr::eq(*own, **it)))
        .flat_map(|it| it.words());
    if let Some(name) = later.find(|word| exported.contains(word)) {
        return Err(format!(
            "`{name}` is set inside this loop and read after it; compute it with `for` before the loop"
        ));
    }
    let (text, scope) = local_scope(writer, around);
    let inner = loops::of(writer, task, &scope, around.indexes.len())?.ok_or("this is no loop")?;
    let (before, each) = loops::split(conditions, Some(&inner));
    let (before, each) = (
        [reached(writer, task, around)?, scope.conditions(&before)?].concat(),
        inner.scope.conditions(&each)?,
    );
    if around.failure.is_some() {
        return Err(
            "a `rescue` cannot see a failure inside this loop; move the block into the loop".into(),
        );
    }
    let (outside, indexes) = (
        writer.scope.clone(),
        [around.indexes.clone(), vec![inner.index.clone()]].concat(),
    );
    let start = writer.rebind(&inner.scope.whole());
    let statements = contents(
        writer,
        task,
        &Around {
            runs: None,
            is_included: None,
            variables: Vec::new(),
            indexes,
            ..around.clone()
        },
    );
    writer.scope = outside;
    let turn = guarded(&each, &format!("{start}\n{}", statements?));
    Ok(text + &guarded(&before, &inner.statement(&turn)))
}

fn contents<'p>(writer: &mut Writer<'p>, task: &'p Task, around: &Around) -> Translated {
    match &task.action {
        Action::Block {
            tasks: own,
            rescue,
            always,
        } if rescue.is_empty() && always.is_empty() => Ok(tasks(writer, own, around)),
        Action::Block { .. } if around.failure.is_some() => {
            Err("kst translates no `rescue` inside another; use `on_failure`".into())
        }
        Action::Block {
            tasks: own,
            rescue,
            always,
        } => Ok(rescued(writer, own, rescue, always, around)),
        Action::Include {
            name: Some(name),
            files,
        } => chosen_file(writer, name, files, around),
        Action::Include { files, .. } => Ok(files
            .iter()
            .map(|(_, own)| tasks(writer, own, around))
            .collect()),
        _ => Ok(String::new()),
    }
}

fn rescued<'p>(
    writer: &mut Writer<'p>,
    own: &'p [Task],
    rescue: &'p [Task],
    always: &'p [Task],
    around: &Around,
) -> String {
    let flag = writer.binding("block_failed");
    let mut parts = vec![writer.rebind(&format!(
        "ansible.set_fact({}, {{ {flag} = false }})",
        writer.scope.name
    ))];
    parts.push(tasks(
        writer,
        own,
        &Around {
            failure: Some(flag.clone()),
            ..around.clone()
        },
    ));
    parts.push(format!("let {flag} = {}.{flag}\n", writer.scope.name));
    parts.push(tasks(
        writer,
        rescue,
        &Around {
            runs: Some(flag.clone()),
            is_included: Some(flag.clone()),
            ..around.clone()
        },
    ));
    parts.push(tasks(writer, always, around));
    if rescue.is_empty() {
        parts.push(format!(
            "assert !{flag}, \"a task of this block has failed\"\n"
        ));
    }
    parts.join("\n")
}

/// An include whose name is computed has a branch for each file that it may give.
fn chosen_file<'p>(
    writer: &mut Writer<'p>,
    name: &Value,
    files: &'p [(PathBuf, Vec<Task>)],
    around: &Around,
) -> Translated {
    let ((binding, scope), file) = (local_scope(writer, around), writer.binding("included"));
    let chosen = chosen(
        &Vec::from_iter(around.runs.clone()),
        &format!("basename({})", scope.name(name)?),
        "null",
    );
    let names = Vec::from_iter(
        files
            .iter()
            .map(|(path, _)| quoted(&path.file_name().unwrap_or_default().to_string_lossy())),
    );
    let known = [
        names.clone(),
        Vec::from_iter(around.runs.as_ref().map(|_| "null".into())),
    ]
    .concat();
    let mut parts = vec![format!(
        "{binding}let {file} = {chosen}\nassert {file} in {},\n\"there are no tasks named ${{{file}}}\"\n",
        text::list(&known)
    )];
    for ((path, own), name) in files.iter().zip(names) {
        let runs = writer.binding(&text::identifier(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
        ));
        parts.push(format!("let {runs} = {file} == {name}\n"));
        parts.push(tasks(
            writer,
            own,
            &Around {
                runs: Some(runs.clone()),
                is_included: Some(runs),
                ..around.clone()
            },
        ));
    }
    Ok(parts.join("\n"))
}

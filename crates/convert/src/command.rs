//! `command`, `shell`, `raw` and `script`: a `probe` if the task only asks, and else an `exec`.

use kst_core::value::{Map, Value};

use crate::arguments::FREE_FORM;
use crate::expression::{Scope, expression_text};
use crate::model::{Task, Translated};
use crate::resource::{Resource, converted, file};
use crate::table::Conversion;
use crate::text::{self, is_false, written};
use crate::writer::Writer;

pub struct Needs {
    /// Whether something reads what it prints or its exit code.
    pub result: bool,
    pub is_handler: bool,
}

pub fn is_command(module: &str) -> bool {
    ["command", "shell", "raw", "script"].contains(&module)
}

pub fn never_changes(task: &Task) -> bool {
    task.list("changed_when").iter().any(is_false)
}

/// Whether `until` asks for no more than that the task succeeds.
pub fn retries_failure(task: &Task) -> bool {
    let name = task.text("register").unwrap_or_default();
    let forms = [
        "issucceeded",
        "issuccess",
        "issuccessful",
        "isnotfailed",
        ".rc==0",
        "|success",
        "|succeeded",
        ".failed==false",
    ];
    task.list("until").iter().all(|condition| {
        let text = written(condition)
            .and_then(|it| expression_text(it).ok())
            .unwrap_or_default()
            .replace(' ', "");
        text == format!("not{name}.failed")
            || text
                .strip_prefix(name)
                .is_some_and(|rest| forms.contains(&rest))
    })
}

/// The attributes that say what runs, as `exec`, `probe` and the steps of a `turn` take them.
pub fn program(
    writer: &Writer,
    module: &str,
    arguments: &Map,
    scope: &Scope,
) -> Translated<Vec<(&'static str, String)>> {
    let known = [
        "cmd",
        FREE_FORM,
        "argv",
        "chdir",
        "creates",
        "removes",
        "stdin",
        "executable",
        "warn",
        "strip_empty_ends",
    ];
    if let Some(other) = arguments.keys().find(|it| !known.contains(&&***it)) {
        return Err(format!(
            "kst has nothing for `{other}` of `{module}`; see `kst doc exec`"
        ));
    }
    let convert = |value, conversion| converted(writer, value, conversion, scope);
    let line = arguments.get("cmd").or(arguments.get(FREE_FORM));
    let mut attributes = vec![match (
        module,
        line,
        arguments.get("argv"),
        arguments.get("executable"),
    ) {
        ("command", None, Some(words), _) => ("command", convert(words, Conversion::List)?),
        (_, None, ..) => return Err("this task names no command".into()),
        ("command", Some(line), ..) => {
            let expands = |word: &String| {
                word.starts_with('~') || word.contains("$HOME") || word.contains("${")
            };
            if written(line)
                .and_then(shlex::split)
                .is_some_and(|words| words.iter().any(expands))
            {
                return Err(
                    "Ansible expands `~` and variables in this command; write it as a `shell`"
                        .into(),
                );
            }
            ("command", convert(line, Conversion::Words)?)
        }
        ("script", Some(line), ..) => {
            let words = line
                .as_str()
                .and_then(shlex::split)
                .ok_or("the name of this script is computed; `read` it into an `exec`")?;
            let (path, rest) = words.split_first().ok_or("this task names no script")?;
            let path = file(writer, "files", &path.as_str().into(), scope)?;
            (
                "shell",
                format!(
                    "ansible.script(read({path}), {})",
                    text::list(&Vec::from_iter(rest.iter().map(|it| text::string(it))))
                ),
            )
        }
        (_, Some(line), _, Some(shell)) => (
            "shell",
            format!(
                "ansible.through({}, {})",
                scope.name(shell)?,
                convert(line, Conversion::Text)?
            ),
        ),
        (_, Some(line), ..) => ("shell", convert(line, Conversion::Text)?),
    }];
    attributes.extend(
        arguments
            .get("chdir")
            .map(|it| scope.name(it))
            .transpose()?
            .map(|it| ("cwd", it)),
    );
    attributes.extend(
        arguments
            .get("stdin")
            .map(|it| convert(it, Conversion::Text))
            .transpose()?
            .map(|it| ("stdin", it + " + \"\\n\"")),
    );
    Ok(attributes)
}

pub fn resource(
    writer: &Writer,
    task: &Task,
    (module, arguments): (&str, &Map),
    name: &str,
    scope: &Scope,
    needs: Needs,
) -> Translated<Resource> {
    let guard = |key: &str| arguments.get(key).filter(|it| **it != Value::Null);
    let is_retried = task.get("until").or(task.get("retries")).is_some();
    let only_asks = needs.result
        && never_changes(task)
        && !is_retried
        && !needs.is_handler
        && guard("creates").or(guard("removes")).is_none();
    let mut resource = Resource::new(
        if only_asks {
            "probe"
        } else if needs.result {
            "ansible.command"
        } else {
            "exec"
        },
        name,
    );
    resource.attributes = program(writer, module, arguments, scope)?;
    if only_asks {
        return Ok(resource);
    }
    let is_path = |it: &Value| {
        written(it).is_some_and(|text| text.starts_with('/') && !text.contains(['*', '?', '[']))
    };
    match guard("creates") {
        Some(path) if is_path(path) && !needs.result => resource.set("creates", scope.name(path)?),
        Some(path) => resource.set("unless", format!("ansible.exists({})", scope.name(path)?)),
        None => {}
    }
    if let Some(path) = guard("removes") {
        resource.set("only_if", format!("ansible.exists({})", scope.name(path)?));
    }
    if !needs.is_handler && guard("creates").or(guard("removes")).is_none() {
        resource.set("always", "true".into());
    }
    if never_changes(task) {
        resource.set("touches", "[]".into());
        resource.set("unnoticed", "true".into());
    }
    if is_retried {
        let number = |key, default| {
            converted(
                writer,
                task.get(key).unwrap_or(&Value::Int(default)),
                Conversion::Int,
                scope,
            )
        };
        resource.set("retries", number("retries", 3)?);
        resource.set(
            "retry_delay",
            number("delay", 5).map(|it| {
                if it.parse::<u64>().is_ok() {
                    it + "s"
                } else {
                    it + " * 1s"
                }
            })?,
        );
    }
    Ok(resource)
}

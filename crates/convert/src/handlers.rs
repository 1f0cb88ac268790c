//! Which tasks notify which handlers.

use kst_core::value::Value;

use crate::arguments::text_value;
use crate::expression::Scope;
use crate::model::{Action, Task, Translated};
use crate::resource::Resource;
use crate::services;
use crate::text::written;
use crate::writer::{Around, Writer};

/// The handlers in a list, out of the blocks and imports that only group them.
pub fn listed(tasks: &[Task]) -> Vec<&Task> {
    let is_group = |task: &Task| {
        matches!(task.action, Action::Block { .. })
            && task.get("when").is_none()
            && task.get("listen").is_none()
    };
    tasks
        .iter()
        .flat_map(|task| {
            if is_group(task) {
                task.children()
                    .into_iter()
                    .flat_map(|it| listed(std::slice::from_ref(it)))
                    .collect()
            } else {
                vec![task]
            }
        })
        .collect()
}

/// The words that notify a handler.
pub fn topics(handler: &Task) -> Vec<&str> {
    handler
        .text("name")
        .into_iter()
        .chain(handler.list("listen").iter().filter_map(written))
        .collect()
}

/// `role : name` means the handler `name`.
fn topic(word: &str) -> &str {
    word.rsplit(" : ").next().unwrap_or(word)
}

fn may_fit(word: &str, topic: &str) -> bool {
    word == topic || word.contains("{{") || topic.contains("{{")
}

/// The `tags` for a task's `notify`.
pub fn notify(
    writer: &mut Writer,
    task: &Task,
    words: &[Value],
    scope: &Scope,
) -> Translated<Vec<String>> {
    let mut tags = Vec::new();
    for word in words.iter().filter_map(written).map(topic) {
        if !writer
            .handlers
            .iter()
            .flat_map(|it| topics(it))
            .any(|it| may_fit(word, it))
        {
            return Err(format!(
                "there is no handler `{word}`; add it, or remove the `notify`"
            ));
        }
        writer.notified.insert(word.to_owned());
        tags.push(scope.quoted_name(&text_value(&writer.tag(word), task.span))?);
    }
    Ok(tags)
}

/// The resources that have notified the handler so far, if any task may have.
pub fn trigger(writer: &Writer, handler: &Task, scope: &Scope) -> Translated<Option<String>> {
    let heard = topics(handler)
        .into_iter()
        .filter(|it| writer.notified.iter().any(|word| may_fit(word, it)));
    let lists = heard.map(|it| {
        Ok(format!(
            "tagged({})",
            scope.quoted_name(&text_value(&writer.tag(it), handler.span))?
        ))
    });
    Ok(Some(lists.collect::<Translated<Vec<_>>>()?.join(" + ")).filter(|it| !it.is_empty()))
}

/// Lets a `service` do the work of the handlers that only restart or reload it, where nothing notifies them later.
pub fn merge_into(
    service: &mut Resource,
    writer: &mut Writer,
    task: &Task,
    around: &Around,
    scope: &Scope,
) -> Translated<()> {
    let arguments = services::arguments(task);
    let is_started = arguments
        .and_then(|it| it.get("state"))
        .is_some_and(|it| it.as_str() != Some("stopped"));
    if !is_started
        || !around.conditions.is_empty()
        || task.get("when").is_some()
        || around.trigger.is_some()
    {
        return Ok(());
    }
    for handler in writer.handlers.clone() {
        let own = services::arguments(handler)
            .filter(|it| services::unit(it) == arguments.and_then(services::unit));
        let is_plain = handler
            .keywords
            .keys()
            .all(|it| ["name", "listen", "become"].contains(&&**it));
        let later = writer
            .ahead
            .iter()
            .chain(&writer.handlers)
            .flat_map(|it| it.list("notify"))
            .filter_map(written);
        let mut later = later.chain(around.keywords.get("notify").map(|_| "{{"));
        let is_done = !later.any(|word| topics(handler).iter().any(|it| may_fit(topic(word), it)));
        let attribute = own.and_then(services::only_action).map(|state| {
            if state == "restarted" {
                "restart_on"
            } else {
                "reload_on"
            }
        });
        if let (Some(attribute), Some(trigger)) = (
            attribute.filter(|it| is_plain && is_done && !service.has(it)),
            trigger(writer, handler, scope)?,
        ) {
            service.set(attribute, trigger);
            writer.merged.push(handler.span);
        }
    }
    Ok(())
}

/// The tag of one task alone, by which its result is read. `name` is that of its resources.
pub fn own_tag(name: &str) -> String {
    format!("\"{}\"", name.trim_start_matches("${name}: "))
}

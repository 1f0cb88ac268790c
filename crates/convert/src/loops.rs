//! `loop` and `with_…`.

use kst_core::value::Value;

use crate::expression::Scope;
use crate::model::{Action, Task, Translated, words_in};
use crate::text::{self, written};
use crate::writer::Writer;

pub struct Loop {
    /// `item in …`
    head: String,
    pub index: String,
    /// The variables inside it.
    pub scope: Scope,
}

impl Loop {
    /// It counts only if the body reads the count.
    fn head(&self, body: &str) -> String {
        let is_counted = text::words(body).any(|word| word == self.index);
        format!(
            "for {}{}",
            if is_counted {
                format!("{}, ", self.index)
            } else {
                String::new()
            },
            self.head
        )
    }

    pub fn statement(&self, body: &str) -> String {
        format!("{} {{\n{body}}}\n", self.head(body))
    }

    pub fn list(&self, item: &str, filter: &str) -> String {
        format!(
            "[\n{item}\n{}{filter}\n]",
            self.head(&format!("{item} {filter}"))
        )
    }
}

/// None if the task has no loop.
pub fn of(writer: &Writer, task: &Task, scope: &Scope, depth: usize) -> Translated<Option<Loop>> {
    let Some((keyword, terms)) = task.looping() else {
        return Ok(None);
    };
    if let Some(other) = ["extended", "break_when"].into_iter().find(|it| {
        task.get("loop_control")
            .and_then(Value::as_map)
            .is_some_and(|all| all.contains_key(*it))
    }) {
        return Err(format!("kst has no `{other}` for a loop; use `index_var`"));
    }
    let variable = task.loop_control("loop_var").unwrap_or("item");
    let item = if variable == "item" {
        variable.to_owned()
    } else {
        format!("{}_item", text::identifier(variable))
    };
    let index = if depth == 0 {
        "index".to_owned()
    } else {
        format!("index_{}", depth + 1)
    };
    let mut items = vec![(variable.to_owned(), item.clone())];
    items.extend(
        task.loop_control("index_var")
            .map(|name| (name.to_owned(), index.clone())),
    );
    let mut read = task.get("vars").map(words_in).unwrap_or_default();
    read.extend(
        writer
            .role
            .into_iter()
            .flat_map(|role| &role.data_words)
            .filter(|word| items.iter().any(|(name, _)| name == *word))
            .cloned(),
    );
    let items_are_read = items.iter().any(|(name, _)| read.contains(name));
    let head = format!("{item} in {}", list(task, keyword, terms, scope)?);
    Ok(Some(Loop {
        head,
        index,
        scope: Scope {
            items,
            items_are_read,
            ..scope.clone()
        },
    }))
}

pub fn list(task: &Task, keyword: &str, terms: &Value, scope: &Scope) -> Translated {
    let is_flat = terms.as_list().is_some_and(|all| {
        all.iter().all(|it| {
            it.as_list().is_none() && written(it).is_none_or(|text| !text.starts_with('{'))
        })
    });
    Ok(match keyword.strip_prefix("with_") {
        None | Some("list") => scope.value(terms)?,
        Some("items") if is_flat => scope.value(terms)?,
        Some("items") => format!("ansible.items({})", scope.value(terms)?),
        Some("first_found") => {
            let sort = match &task.action {
                Action::Module(name, _) if name == "template" => "templates",
                Action::Module(name, _) if name == "include_vars" => "vars",
                Action::Module(..) => "files",
                _ => "tasks",
            };
            format!(
                "ansible.first_found({}, \"{sort}\", {})",
                scope.name,
                scope.value(terms)?
            )
        }
        Some("subelements") => {
            let [list, key, rest @ ..] = terms.as_list().unwrap_or_default() else {
                return Err("`with_subelements` takes a list and a key".into());
            };
            let skips = rest
                .first()
                .and_then(Value::as_map)
                .and_then(|it| it.get("skip_missing"))
                .and_then(text::flag)
                == Some(true);
            let variables = text::map(&[("all", scope.value(list)?), ("key", scope.value(key)?)]);
            format!(
                "jinja_value('{{{{ all | subelements(key, skip_missing={skips}) }}}}', {variables})"
            )
        }
        Some(lookup) => {
            scope
                .jinja(&format!("{{{{ query('{lookup}') }}}}"))
                .map_err(|_| format!("kst has no `{keyword}`; compute the list, and use `loop`"))?;
            format!(
                "ansible.query({}, \"{lookup}\", {})",
                scope.name,
                scope.value(terms)?
            )
        }
    })
}

/// The conditions that can be tested once before the loop, and those that must be for each item.
pub fn split(conditions: &[Value], inner: Option<&Loop>) -> (Vec<Value>, Vec<Value>) {
    let mut is_leading = true;
    conditions.iter().cloned().partition(|condition| {
        let words = words_in(condition);
        let is_own = inner.is_some_and(|it| {
            it.scope.items_are_read || it.scope.items.iter().any(|(name, _)| words.contains(name))
        });
        // Ansible lets the list be undefined where such a test is false.
        let is_presence = written(condition)
            .is_some_and(|it| it.ends_with(" is defined") && it.split_whitespace().count() == 3);
        is_leading &= !is_own;
        is_leading
            || is_presence
                && inner
                    .is_some_and(|it| it.scope.items.iter().all(|(name, _)| !words.contains(name)))
    })
}

//! Plays, roles and tasks as they are written, with the files that they include.

use std::collections::BTreeSet;
use std::path::PathBuf;

use indexmap::IndexSet;
use kst_core::Span;
use kst_core::value::{Map, Value};
use kst_data::Node;

use crate::text::{is_false, words, written};

/// Why something cannot be translated, with what to do about it.
pub type Translated<T = String> = Result<T, String>;

pub type RoleId = usize;
pub type Words = BTreeSet<String>;

pub struct Playbook {
    pub plays: Vec<Play>,
    pub roles: Vec<Role>,
}

impl Playbook {
    /// The `remote_user`, if all plays have the same.
    pub fn remote_user(&self) -> Option<&str> {
        let mut all = self
            .plays
            .iter()
            .map(|play| play.keywords.get("remote_user")?.as_str());
        all.next()
            .flatten()
            .filter(|first| all.all(|it| it == Some(first)))
    }
}

pub struct Play {
    pub span: Span,
    pub keywords: Map,
    pub directory: PathBuf,
    /// `pre_tasks`, roles with `tasks`, and `post_tasks`. Handlers run after each.
    pub sections: [Vec<Task>; 3],
    pub handlers: Vec<Task>,
    /// Of the play's own text and of the files that it names.
    pub words: Words,
}

/// A role with one of its task files.
#[derive(Default)]
pub struct Role {
    /// Of its state and its file.
    pub name: String,
    pub directory: PathBuf,
    pub description: String,
    pub defaults: Vec<(PathBuf, Node)>,
    pub variables: Vec<(PathBuf, Node)>,
    /// The options of its argument spec.
    pub options: Map,
    pub tasks: Vec<Task>,
    pub handlers: Vec<Task>,
    pub dependencies: Vec<Node>,
    /// The variables in all its other files of `vars`, which it may include.
    pub includable: Vec<Value>,
    /// Of all its files.
    pub words: Words,
    /// Of the Jinja in its variables.
    pub data_words: Words,
    pub template_words: Words,
}

#[derive(Clone)]
pub struct Task {
    pub span: Span,
    pub keywords: Map,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Module(String, Map),
    Block {
        tasks: Vec<Task>,
        rescue: Vec<Task>,
        always: Vec<Task>,
    },
    /// `include_tasks`. If the name is computed, these are all the files that it may give.
    Include {
        name: Option<Value>,
        files: Vec<(PathBuf, Vec<Task>)>,
    },
    /// `parameters` go over all variables that the role may set.
    Role {
        role: RoleId,
        parameters: Map,
    },
    Untranslatable(String),
}

/// The modules that set a fact by themselves, with its name.
pub fn fact_set_by(module: &str) -> Option<&'static str> {
    Some(match module {
        "package_facts" => "packages",
        "service_facts" => "services",
        "getent" => "getent",
        _ => return None,
    })
}

impl Task {
    pub fn get(&self, keyword: &str) -> Option<&Value> {
        self.keywords.get(keyword).filter(|it| **it != Value::Null)
    }

    pub fn text(&self, keyword: &str) -> Option<&str> {
        self.get(keyword).and_then(written)
    }

    /// A keyword that takes one value or a list.
    pub fn list(&self, keyword: &str) -> &[Value] {
        self.get(keyword)
            .map_or(&[], |it| it.as_list().unwrap_or(std::slice::from_ref(it)))
    }

    pub fn is_set(&self, keyword: &str) -> bool {
        self.get(keyword).is_some_and(|it| !is_false(it))
    }

    /// `loop` or `with_…`, with its value.
    pub fn looping(&self) -> Option<(&str, &Value)> {
        let mut all = self.keywords.iter().map(|(name, value)| (&**name, value));
        all.find(|(name, _)| *name == "loop" || name.starts_with("with_"))
    }

    pub fn loop_control(&self, key: &str) -> Option<&str> {
        self.get("loop_control")?.as_map()?.get(key)?.as_str()
    }

    pub fn children(&self) -> Vec<&Task> {
        match &self.action {
            Action::Block {
                tasks,
                rescue,
                always,
            } => tasks.iter().chain(rescue).chain(always).collect(),
            Action::Include { files, .. } => files.iter().flat_map(|(_, tasks)| tasks).collect(),
            _ => Vec::new(),
        }
    }

    /// Itself and all the tasks inside it, in their order.
    pub fn all(&self) -> Vec<&Task> {
        [self]
            .into_iter()
            .chain(self.children().into_iter().flat_map(Task::all))
            .collect()
    }

    /// Whether it only computes, so that it is the same on whichever host it runs.
    pub fn only_computes(&self) -> bool {
        let computes = |task: &&Task| match &task.action {
            Action::Module(name, _) => [
                "assert",
                "fail",
                "debug",
                "set_fact",
                "include_vars",
                "meta",
            ]
            .contains(&name.as_str()),
            Action::Role { .. } | Action::Untranslatable(_) => false,
            Action::Block { .. } | Action::Include { .. } => true,
        };
        self.all().iter().all(computes)
    }

    /// The variables that it sets itself. `*` stands for names that are computed or come from a file.
    pub fn sets(&self) -> IndexSet<String> {
        let mut names = IndexSet::from_iter(self.text("register").map(str::to_owned));
        match &self.action {
            Action::Module(name, arguments) if name == "set_fact" => {
                let keys = arguments.keys().filter(|key| &***key != "cacheable");
                names.extend(keys.map(|key| {
                    if key.contains('{') {
                        "*".to_owned()
                    } else {
                        key.to_string()
                    }
                }));
            }
            Action::Module(name, _) if name == "include_vars" => _ = names.insert("*".into()),
            Action::Module(name, _) => names.extend(fact_set_by(name).map(|_| "*".to_owned())),
            _ => {}
        }
        names
    }

    /// The words of its own values, among which are the variables that it reads.
    pub fn words(&self) -> Words {
        let is_read = |name: &str| !["name", "register", "tags", "notify", "until"].contains(&name);
        let keywords = self
            .keywords
            .iter()
            .filter(|(name, _)| is_read(name))
            .map(|(_, value)| value);
        let own = match &self.action {
            Action::Module(_, arguments)
            | Action::Role {
                parameters: arguments,
                ..
            } => arguments.values().collect(),
            Action::Include { name, .. } => Vec::from_iter(name),
            _ => Vec::new(),
        };
        keywords.chain(own).flat_map(words_in).collect()
    }
}

pub fn words_in(value: &Value) -> Words {
    let mut found = Words::new();
    value.any(&mut |part| {
        found.extend(written(part).into_iter().flat_map(words).map(str::to_owned));
        false
    });
    found
}

pub fn all_of(tasks: &[Task]) -> impl Iterator<Item = &Task> {
    tasks.iter().flat_map(Task::all)
}

impl Role {
    /// Those of `defaults` and `vars`.
    pub fn declared(&self) -> impl Iterator<Item = (&std::sync::Arc<str>, &Value)> {
        self.defaults
            .iter()
            .chain(&self.variables)
            .filter_map(|(_, node)| node.value.as_map())
            .flatten()
    }

    pub fn included(&self) -> impl Iterator<Item = (&std::sync::Arc<str>, &Value)> {
        self.includable.iter().filter_map(Value::as_map).flatten()
    }
}

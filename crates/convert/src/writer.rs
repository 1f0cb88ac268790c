//! What is known while the body of one state is written.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, SourceMap, Span};
use kst_jinja::survey;
use kst_syntax::literal::quoted;

use crate::expression::{Scope, expression_text, is_fact};
use crate::model::{Action, Playbook, Role, RoleId, Task, Words, all_of, words_in};
use crate::services::Services;
use crate::text::{self, escaped, relative, words, written};

/// What is the same for all the files.
pub struct Project<'p> {
    pub playbook: &'p Playbook,
    pub sources: &'p SourceMap,
    pub out: &'p Path,
    pub services: Services,
    /// The words of all tasks, templates and values. A result whose name is not among them is not kept.
    pub read: Words,
    /// Whether roles get an `environment`, in the variable `kst_environment`.
    pub passes_environment: bool,
    /// By role, the name of its state.
    pub names: Vec<String>,
}

/// What the blocks and includes around a task give it.
#[derive(Clone, Default)]
pub struct Around {
    /// The binding that says whether the blocks around it run, unless it stands in their `if`.
    pub runs: Option<String>,
    /// The same for the includes alone. A task that they leave out registers nothing.
    pub is_included: Option<String>,
    /// Conditions to test again for each task, since the tasks change what they read.
    pub repeated: Vec<Value>,
    /// All the conditions around it.
    pub conditions: Vec<Value>,
    pub keywords: Map,
    /// The bindings that hold the `vars` around it, each with its precedence.
    pub variables: Vec<(String, &'static str)>,
    /// The bindings that count the loops around it.
    pub indexes: Vec<String>,
    /// Inside a block with `rescue` or `always`: the variable that says whether a task has failed.
    pub failure: Option<String>,
    /// In a handler: the resources that notify it.
    pub trigger: Option<String>,
}

pub struct Writer<'p> {
    pub project: &'p Project<'p>,
    pub role: Option<&'p Role>,
    /// Of the playbook.
    pub directory: &'p Path,
    /// In the order in which they run.
    pub handlers: Vec<&'p Task>,
    /// The binding with the variables as they are at this point.
    pub scope: Scope,
    /// The handlers that have been notified since they last ran, by the words that notify them.
    pub notified: IndexSet<String>,
    pub flushes: usize,
    /// The handlers that a `service` has taken over.
    pub merged: Vec<Span>,
    /// The tasks that are yet to be written.
    pub ahead: Vec<&'p Task>,
    pub roles_used: IndexSet<RoleId>,
    pub findings: IndexMap<Span, Diagnostic>,
    /// The variables that may not keep the value that they have at the start.
    changing: Words,
    counts: HashMap<String, usize>,
}

impl<'p> Writer<'p> {
    pub fn new(
        project: &'p Project,
        role: Option<&'p Role>,
        directory: &'p Path,
        tasks: Vec<&'p Task>,
        handlers: Vec<&'p Task>,
    ) -> Self {
        let mut ahead = Vec::from_iter(tasks.into_iter().flat_map(Task::all));
        let changing = changing(&ahead, role);
        ahead.reverse();
        Self {
            project,
            role,
            directory,
            handlers,
            scope: Scope::new("v"),
            notified: IndexSet::new(),
            flushes: 0,
            merged: Vec::new(),
            ahead,
            roles_used: IndexSet::new(),
            findings: IndexMap::new(),
            changing,
            counts: HashMap::from([("v".into(), 1)]),
        }
    }

    /// How often this stem has been asked for.
    fn count(&mut self, stem: &str) -> usize {
        *self
            .counts
            .entry(stem.to_owned())
            .and_modify(|it| *it += 1)
            .or_insert(1)
    }

    /// A name for a binding that no other has.
    pub fn binding(&mut self, stem: &str) -> String {
        match self.count(stem) {
            1 if stem.starts_with('_') => stem.to_owned(),
            number => format!("{stem}_{number}"),
        }
    }

    /// A name for a resource that no other has on the host, without its quotes.
    pub fn resource_name(&mut self, stem: &str, indexes: &[String]) -> String {
        let parts = stem
            .split("{{")
            .map(|part| part.rsplit("}}").next().unwrap_or_default());
        let stem = Vec::from_iter(parts.flat_map(str::split_whitespace)).join(" ");
        let stem = stem.trim_end_matches(['.', ' ']);
        let number = Some(self.count(&format!("#{stem}")))
            .filter(|it| *it > 1)
            .map(|it| format!(" ({it})"));
        let indexes = String::from_iter(indexes.iter().map(|it| format!(" ${{{it}}}")));
        format!(
            "${{name}}: {}{}{indexes}",
            escaped(stem),
            number.unwrap_or_default()
        )
    }

    /// Binds the variables as they are from here on.
    pub fn rebind(&mut self, variables: &str) -> String {
        self.scope.name = self.binding("v");
        format!("let {} = {variables}\n", self.scope.name)
    }

    /// A path as the file that is being written names it.
    pub fn path(&self, path: &Path) -> String {
        let directory = if self.role.is_some() {
            self.project.out.join("roles")
        } else {
            self.project.out.to_owned()
        };
        quoted(&relative(path, &directory))
    }

    /// Where Ansible finds a file of this sort.
    pub fn find(&self, sort: &str, name: &str) -> Option<PathBuf> {
        let role = self.role.iter().flat_map(|it| {
            [
                it.directory.join(sort),
                it.directory.clone(),
                it.directory.join("tasks"),
            ]
        });
        let mut places = role.chain([self.directory.join(sort), self.directory.to_owned()]);
        places.find_map(|it| Some(it.join(name)).filter(|path| path.exists()))
    }

    pub fn tag(&self, word: &str) -> String {
        if self.flushes == 0 {
            word.to_owned()
        } else {
            format!("{word} ({})", self.flushes + 1)
        }
    }

    /// The variables that a task sets and something may read.
    pub fn exported(&self, task: &Task) -> Words {
        let own = |task: &Task| {
            let mut names = Words::from_iter(task.sets());
            names.retain(|name| {
                task.text("register") != Some(name) || self.project.read.contains(name)
            });
            match &task.action {
                Action::Role { role, .. } if self.project.is_read_outside(*role) => {
                    _ = names.insert("*".into())
                }
                Action::Block { rescue, always, .. }
                    if !rescue.is_empty() || !always.is_empty() =>
                {
                    _ = names.insert("*".into())
                }
                _ => {}
            }
            names
        };
        task.all().into_iter().flat_map(own).collect()
    }

    /// Lists what cannot be translated, and gives an expression that stands for it.
    pub fn untranslated(&mut self, span: Span, why: &str) -> String {
        let (what, hint) = why
            .split_once("; ")
            .unwrap_or((why, "write resources that do the same"));
        self.findings.entry(span).or_insert_with(|| {
            Diagnostic::warning(format!("not translated: {what}"))
                .label(span, "here")
                .help(hint)
        });
        let source = self.project.sources.get(span.file);
        let place = format!(
            "{}:{}",
            relative(&source.path, self.project.out),
            source.line(span.range().start)
        );
        format!("todo({})", quoted(&format!("{place}: {why}")))
    }

    /// The same as a statement, which counts wherever the task may run.
    pub fn todo(&mut self, span: Span, conditions: &[Value], why: &str) -> String {
        let statement = format!(
            "let {} = {}\n",
            self.binding("_todo"),
            self.untranslated(span, why)
        );
        // These are known even while the other variables wait for facts or for a probe.
        let start = Scope {
            is_delegated: self.scope.is_delegated,
            ..Scope::new("v")
        };
        let steady = conditions
            .iter()
            .filter(|it| self.is_steady(it))
            .filter_map(|it| start.condition(it).ok());
        text::guarded(&Vec::from_iter(steady), &statement)
    }

    fn is_steady(&self, condition: &Value) -> bool {
        let Some(source) = written(condition).and_then(|it| expression_text(it).ok()) else {
            return true;
        };
        let is_kept = |name: &String| {
            !self.changing.contains(name)
                && !self.changing.contains("*")
                && !name.starts_with("ansible_")
                && name != "vars"
        };
        survey(&format!("{{{{ {source} }}}}"))
            .names
            .iter()
            .all(|name| is_fact(name, &source) || is_kept(name))
    }
}

impl Project<'_> {
    /// Whether anything but the role itself may read a variable that it sets.
    pub fn is_read_outside(&self, id: RoleId) -> bool {
        let role = &self.playbook.roles[id];
        let mut names = Words::from_iter(all_of(&role.tasks).flat_map(Task::sets));
        if names.remove("*") {
            names.extend(role.included().map(|(name, _)| name.to_string()));
            names.extend(
                ["packages", "services", "getent_passwd", "getent_group"]
                    .map(str::to_owned)
                    .into_iter()
                    .filter(|it| role.words.contains(it)),
            );
        }
        let inner = all_of(&role.tasks).any(|it| matches!(it.action, Action::Role { .. }));
        let others = self
            .playbook
            .roles
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != id)
            .map(|(_, it)| &it.words);
        inner
            || others
                .chain(self.playbook.plays.iter().map(|it| &it.words))
                .any(|words| !names.is_disjoint(words))
    }
}

fn changing(tasks: &[&Task], role: Option<&Role>) -> Words {
    let mut names = Words::from_iter(
        role.into_iter()
            .flat_map(Role::included)
            .map(|(name, _)| name.to_string()),
    );
    for task in tasks {
        let reads_own_file = role.is_some()
            && !matches!(&task.action, Action::Module(name, _) if name == "set_fact");
        names.extend(
            task.sets()
                .into_iter()
                .filter(|name| name != "*" || !reads_own_file),
        );
        names.extend(
            task.get("vars")
                .and_then(Value::as_map)
                .into_iter()
                .flat_map(Map::keys)
                .map(ToString::to_string),
        );
        names.extend(
            ["loop_var", "index_var"]
                .into_iter()
                .filter_map(|it| task.loop_control(it))
                .map(str::to_owned),
        );
        if let Action::Module(_, arguments) = &task.action
            && task.sets().contains("*")
        {
            names.extend(
                arguments
                    .get("name")
                    .and_then(Value::as_str)
                    .map(str::to_owned),
            );
        }
    }
    names.extend(words("item packages services getent_passwd getent_group").map(str::to_owned));
    loop {
        let declared = role
            .into_iter()
            .flat_map(Role::declared)
            .filter(|(name, it)| !names.contains(&***name) && it.holds_jinja());
        let more = Vec::from_iter(
            declared
                .filter(|(_, it)| !words_in(it).is_disjoint(&names))
                .map(|(name, _)| name.to_string()),
        );
        if more.is_empty() {
            return names;
        }
        names.extend(more);
    }
}

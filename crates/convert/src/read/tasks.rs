//! Reading tasks, and the files and roles that they lead to.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Span, real_path};
use kst_data::Node;
use kst_jinja::short_name;

use super::files::{Inputs, child, items, matching, named};
use super::roles;
use crate::arguments::{self, FREE_FORM};
use crate::model::{Action, Role, RoleId, Task, Translated};
use crate::text::{identifier, written};

const KEYWORDS: &str = "name when loop loop_control register notify listen tags vars environment args become \
    become_user become_method become_flags become_exe changed_when failed_when ignore_errors ignore_unreachable \
    check_mode diff no_log delegate_to delegate_facts run_once until retries delay async poll throttle timeout \
    any_errors_fatal collections connection debugger module_defaults port remote_user";

const MOST_TASKS: usize = 50_000;
const DEEPEST: usize = 32;

fn is_keyword(name: &str) -> bool {
    name.starts_with("with_") || KEYWORDS.split_whitespace().any(|it| it == name)
}

pub struct Reader<'a> {
    pub inputs: &'a Inputs<'a>,
    pub roles: Vec<Role>,
    /// That of the playbook that is being read.
    pub directory: PathBuf,
    /// The roles that the play has run with their parameters, which as dependencies do not run again.
    pub seen: Vec<(RoleId, Map)>,
    ids: IndexMap<(PathBuf, String), RoleId>,
    /// The files that include each other, outermost first.
    open_files: Vec<PathBuf>,
    open_roles: Vec<RoleId>,
    count: usize,
}

type Read<T> = Result<T, Diagnostic>;

impl<'a> Reader<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        Self {
            inputs,
            roles: Vec::new(),
            directory: PathBuf::new(),
            seen: Vec::new(),
            ids: IndexMap::new(),
            open_files: Vec::new(),
            open_roles: Vec::new(),
            count: 0,
        }
    }

    pub fn tasks(&mut self, list: Option<&Node>) -> Read<Vec<Task>> {
        list.map_or(Ok(Vec::new()), items)?
            .iter()
            .map(|node| self.task(node))
            .collect()
    }

    /// Fails for a file that includes itself.
    fn file(&mut self, path: &Path) -> Read<Translated<Vec<Task>>> {
        if self.open_files.len() > DEEPEST
            || self
                .open_files
                .iter()
                .any(|open| real_path(open) == real_path(path))
        {
            return Ok(Err(format!(
                "{} includes itself; write it as a loop",
                path.display()
            )));
        }
        self.open_files.push(path.to_owned());
        let tasks = self
            .inputs
            .yaml(path)
            .and_then(|node| self.tasks(Some(&node)));
        self.open_files.pop();
        tasks.map(Ok)
    }

    fn task(&mut self, node: &Node) -> Read<Task> {
        let span = self.start(node)?;
        let Some(all) = node
            .value
            .as_map()
            .filter(|it| !it.values().any(Value::is_secret) || it.contains_key("vars"))
        else {
            let action =
                Action::Untranslatable("a task must be a map, and cannot be encrypted".into());
            return Ok(Task {
                span,
                keywords: Map::new(),
                action,
            });
        };
        let (mut keywords, others): (Map, Map) = all
            .clone()
            .into_iter()
            .partition(|(name, _)| is_keyword(name));
        let action = if others.contains_key("block") {
            let mut part = |name| self.tasks(child(node, name));
            Action::Block {
                tasks: part("block")?,
                rescue: part("rescue")?,
                always: part("always")?,
            }
        } else {
            match module_call(&others, &mut keywords, span) {
                Ok((module, arguments)) => self
                    .action(module, arguments, &mut keywords, span)?
                    .unwrap_or_else(Action::Untranslatable),
                Err(why) => Action::Untranslatable(why),
            }
        };
        Ok(Task {
            span,
            keywords,
            action,
        })
    }

    /// Counts a task, and gives the place of its first word.
    fn start(&mut self, node: &Node) -> Read<Span> {
        self.count += 1;
        if self.count > MOST_TASKS {
            return Err(Diagnostic::error(format!(
                "the playbook unrolls to more than the limit of {MOST_TASKS} tasks"
            ))
            .label(node.span, "here"));
        }
        Ok(node
            .entries()
            .and_then(|it| Some(it.first()?.1.key))
            .unwrap_or(node.span))
    }

    fn action(
        &mut self,
        module: String,
        arguments: Map,
        keywords: &mut Map,
        span: Span,
    ) -> Read<Translated<Action>> {
        let is_include = module.starts_with("include") && module != "include_vars"
            || module.starts_with("import_");
        if !is_include {
            return Ok(Ok(Action::Module(module, arguments)));
        }
        // Those of an include are only for the include itself.
        if module.starts_with("include_") {
            keywords.retain(|name, _| {
                ![
                    "notify",
                    "ignore_errors",
                    "become_user",
                    "environment",
                    "register",
                ]
                .contains(&&**name)
            });
        }
        let applied = arguments
            .get("apply")
            .and_then(Value::as_map)
            .cloned()
            .unwrap_or_default();
        let applying = |tasks| match applied.is_empty() {
            true => tasks,
            false => vec![Task {
                span,
                keywords: applied.clone(),
                action: block(tasks),
            }],
        };
        if module.ends_with("_role") {
            let known = [
                "name",
                "role",
                "tasks_from",
                "apply",
                "public",
                "allow_duplicates",
                "rolespec_validate",
            ];
            if let Some(other) = arguments.keys().find(|it| !known.contains(&&***it)) {
                return Ok(Err(format!(
                    "kst has no `{other}`; pass those variables to the role's state"
                )));
            }
            let entry = arguments
                .get("tasks_from")
                .map_or(Some("main"), Value::as_str);
            let parameters = keywords
                .shift_remove("vars")
                .and_then(|it| it.as_map().cloned())
                .unwrap_or_default();
            let tasks = self.with_dependencies(
                arguments.get("name").or(arguments.get("role")),
                entry,
                parameters,
                span,
            )?;
            return Ok(tasks.map(|tasks| block(applying(tasks))));
        }
        let name = arguments
            .get("file")
            .or(arguments.get(FREE_FORM))
            .cloned()
            .unwrap_or(Value::Null);
        let is_first_found = written(&name).is_some_and(|it| it.contains("first_found"))
            || keywords.contains_key("with_first_found");
        let mut paths = self.candidates(if is_first_found {
            "{{ any }}"
        } else {
            written(&name).unwrap_or_default()
        });
        let computed = name.holds_jinja().then_some(name);
        // A computed name is hardly meant to give a file that is under way.
        paths.retain(|path| {
            computed.is_none()
                || self
                    .open_files
                    .iter()
                    .all(|open| real_path(open) != real_path(path))
        });
        let mut files = Vec::new();
        for path in paths {
            match self.file(&path)? {
                Ok(tasks) => files.push((path, applying(tasks))),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(match (&computed, files.pop()) {
            (_, None) => Err("no file has this name".into()),
            (None, Some((_, tasks))) if module != "include_tasks" => Ok(block(tasks)),
            (_, Some(last)) => Ok(Action::Include {
                name: computed,
                files: files.into_iter().chain([last]).collect(),
            }),
        })
    }

    /// The task files that a name may give, with anything in place of its Jinja.
    fn candidates(&self, name: &str) -> Vec<PathBuf> {
        let role = self.open_roles.last().map(|id| &self.roles[*id].directory);
        let mut places = Vec::from_iter(
            self.open_files
                .last()
                .and_then(|it| Some(it.parent()?.to_owned())),
        );
        places.extend(
            role.map(|it| it.join("tasks"))
                .into_iter()
                .chain([self.directory.clone()]),
        );
        let mut name = name;
        for (variable, directory) in [
            ("{{ role_path }}/", role),
            ("{{ playbook_dir }}/", Some(&self.directory)),
        ] {
            if let (Some(rest), Some(directory)) = (name.strip_prefix(variable), directory) {
                (name, places) = (rest, vec![directory.clone()]);
            }
        }
        let Some((start, _)) = name.split_once("{{") else {
            return Vec::from_iter(
                places
                    .iter()
                    .map(|it| it.join(name))
                    .find(|it| it.is_file()),
            );
        };
        let end = name.rsplit("}}").next().unwrap_or_default();
        let pattern = format!(
            "{}*{}",
            glob::Pattern::escape(start),
            glob::Pattern::escape(end)
        );
        let is_tasks = |path: &PathBuf| {
            let is_play = |node: &Node| child(node, "hosts").is_some();
            path.extension()
                .is_some_and(|it| it == "yml" || it == "yaml")
                && self
                    .inputs
                    .list(path)
                    .is_ok_and(|all| !all.iter().any(is_play))
        };
        let found = places
            .iter()
            .map(|it| Vec::from_iter(matching(it, &pattern).into_iter().filter(is_tasks)));
        found
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or_default()
    }

    /// An item of a play's `roles` or of a role's `dependencies`. None if the play has run it already.
    pub fn listed_role(&mut self, node: &Node) -> Read<Option<Task>> {
        let span = self.start(node)?;
        let mut all = node
            .value
            .as_map()
            .cloned()
            .unwrap_or_else(|| Map::from([("role".into(), node.value.clone())]));
        let name = all
            .shift_remove("role")
            .or_else(|| all.shift_remove("name"));
        let (keywords, parameters): (Map, Map) = all
            .clone()
            .into_iter()
            .partition(|(name, _)| is_keyword(name));
        let action = match self.with_dependencies(name.as_ref(), Some("main"), parameters, span)? {
            Ok(tasks) => {
                let own = tasks.last().and_then(|it| {
                    if let Action::Role { role, .. } = it.action {
                        Some(role)
                    } else {
                        None
                    }
                });
                let text = Map::from_iter(
                    all.iter()
                        .map(|(name, it)| (name.clone(), without_places(it))),
                );
                let own = own.map(|role| (role, text));
                if own.as_ref().is_some_and(|own| self.seen.contains(own)) {
                    return Ok(None);
                }
                self.seen.extend(own);
                block(tasks)
            }
            Err(why) => Action::Untranslatable(why),
        };
        Ok(Some(Task {
            span,
            keywords,
            action,
        }))
    }

    fn with_dependencies(
        &mut self,
        name: Option<&Value>,
        entry: Option<&str>,
        parameters: Map,
        span: Span,
    ) -> Read<Translated<Vec<Task>>> {
        let (Some(name), Some(entry)) = (name.and_then(Value::as_str), entry) else {
            return Ok(Err("the name of a role or of its tasks is computed; convert each role, and choose with `if`".into()));
        };
        let open = self
            .open_roles
            .last()
            .map(|id| self.roles[*id].directory.clone());
        let beside = Vec::from_iter([&*self.directory].into_iter().chain(open.as_deref()));
        let Some(directory) = roles::find(self.inputs, name, &beside) else {
            return Ok(Err(format!(
                "the role `{name}` is not found; install it, or name its directory in `roles_path`"
            )));
        };
        let role = self.role(
            &directory,
            entry.trim_end_matches(".yml").trim_end_matches(".yaml"),
            span,
        )?;
        if self.open_roles.contains(&role) || self.open_roles.len() > DEEPEST {
            return Ok(Err(format!(
                "the role `{name}` uses itself; write it as a loop"
            )));
        }
        self.open_roles.push(role);
        let dependencies = self.roles[role].dependencies.clone();
        let tasks: Read<Vec<_>> = dependencies
            .iter()
            .filter_map(|it| self.listed_role(it).transpose())
            .collect();
        self.open_roles.pop();
        let mut tasks = tasks?;
        if !tasks.is_empty() && !parameters.is_empty() {
            tasks = vec![Task {
                span,
                keywords: Map::from([("vars".into(), parameters.clone().into())]),
                action: block(tasks),
            }];
        }
        tasks.push(Task {
            span,
            keywords: Map::new(),
            action: Action::Role { role, parameters },
        });
        Ok(Ok(tasks))
    }

    fn role(&mut self, directory: &Path, entry: &str, span: Span) -> Read<RoleId> {
        let key = (real_path(directory), entry.to_owned());
        if let Some(id) = self.ids.get(&key) {
            return Ok(*id);
        }
        let mut role = roles::read(self.inputs, directory, entry)?;
        let own = directory.file_name().unwrap_or_default().to_string_lossy();
        role.name = identifier(&format!(
            "{own} {}",
            if entry == "main" { "" } else { entry }
        ));
        let id = self.roles.len();
        self.ids.insert(key, id);
        self.roles.push(role);
        self.open_roles.push(id);
        let mut read = |part: &str, name| -> Read<Vec<Task>> {
            let untranslatable = |why| {
                vec![Task {
                    span,
                    keywords: Map::new(),
                    action: Action::Untranslatable(why),
                }]
            };
            let (files, mut tasks) = (named(&directory.join(part), name), Vec::new());
            if files.is_empty() && name != "main" {
                return Ok(untranslatable(format!(
                    "the role has no tasks named `{name}`"
                )));
            }
            for path in files {
                tasks.extend(self.file(&path)?.unwrap_or_else(untranslatable));
            }
            Ok(tasks)
        };
        let (tasks, handlers) = (read("tasks", entry), read("handlers", "main"));
        self.open_roles.pop();
        (self.roles[id].tasks, self.roles[id].handlers) = (tasks?, handlers?);
        Ok(id)
    }
}

fn block(tasks: Vec<Task>) -> Action {
    Action::Block {
        tasks,
        rescue: Vec::new(),
        always: Vec::new(),
    }
}

/// With its Jinja as plain text, so that equal texts from two places are equal.
fn without_places(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(without_places).collect(),
        Value::Map(entries) => Map::from_iter(
            entries
                .iter()
                .map(|(key, it)| (key.clone(), without_places(it))),
        )
        .into(),
        _ => written(value).map_or_else(|| value.clone(), Value::from),
    }
}

/// The module's short name and its arguments, however they are written.
fn module_call(others: &Map, keywords: &mut Map, span: Span) -> Translated<(String, Map)> {
    let (Some((key, value)), 1) = (others.first(), others.len()) else {
        return Err("a task names exactly one module".into());
    };
    let (mut module, mut value) = (key.to_string(), value.clone());
    if &**key == "local_action" {
        keywords.insert("delegate_to".into(), "localhost".into());
    }
    if matches!(&**key, "action" | "local_action") {
        (module, value) = match (value.as_map().cloned(), written(&value)) {
            (Some(mut all), _) => (
                all.shift_remove("module")
                    .as_ref()
                    .and_then(written)
                    .unwrap_or_default()
                    .to_owned(),
                all.into(),
            ),
            (_, text) => {
                let text = text
                    .unwrap_or_default()
                    .trim()
                    .trim_start_matches("module=");
                let (module, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
                (module.to_owned(), rest.into())
            }
        };
    }
    // A collection of the user's own may have a module of the same name as one of Ansible's.
    let is_public = !module.contains('.')
        || ["ansible.", "community."]
            .iter()
            .any(|it| module.starts_with(it));
    let module = if is_public {
        short_name(&module).to_owned()
    } else {
        module
    };
    let more = keywords.shift_remove("args").unwrap_or(Value::Null);
    let mut arguments = Map::new();
    for given in [&more, &value] {
        arguments.extend(match (given, written(given)) {
            (Value::Null, _) => Map::new(),
            (Value::Map(entries), _) => (**entries).clone(),
            (_, Some(text)) if given != &more => arguments::parse(&module, text, span)?,
            _ => return Err("the arguments are computed as a whole; write them out".into()),
        });
    }
    Ok((module, arguments))
}

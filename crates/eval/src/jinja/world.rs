//! One evaluation of Jinja: its variables, and the files that it may read.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use kst_core::value::{Map, Reason, Type, Value};
use kst_core::{Diagnostic, HostName, locked};
use kst_jinja::{Evaluated, File, Job, World};

use super::facts::may_be_fact;
use super::site::Site;
use crate::package::Package;
use crate::place::Place;

const MAGIC: [&str; 4] = [
    "inventory_hostname",
    "inventory_hostname_short",
    "group_names",
    "groups",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Task {
    Value(Value),
    File(PathBuf),
}

/// All that it takes to evaluate some Jinja, now or during the run.
#[derive(Clone)]
pub struct Request {
    pub site: Arc<Site>,
    pub host: HostName,
    pub task: Task,
    pub variables: Value,
    /// Whose rights to read files it has, and the paths that have been passed to modules.
    pub package: Arc<Package>,
    pub given_paths: Vec<PathBuf>,
}

impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Request")
    }
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.task == other.task && self.variables == other.variables
    }
}

impl Request {
    /// For the project's own data.
    pub fn of_data(site: Arc<Site>, host: &HostName, task: Task) -> Self {
        Self {
            site,
            host: host.clone(),
            task,
            variables: Value::Null,
            package: Arc::default(),
            given_paths: Vec::new(),
        }
    }

    /// Also gives the hosts whose facts it has read without having them.
    pub fn run(&self) -> (Evaluated, IndexSet<HostName>) {
        let view = Arc::new(View {
            request: self.clone(),
            facts_wanted: Mutex::default(),
        });
        let job = match &self.task {
            Task::Value(value) => Job::Value(value),
            Task::File(path) => Job::File(path),
        };
        let evaluated =
            self.site
                .jinja
                .engine
                .evaluate(view.clone(), &self.host, &self.variables, job);
        (evaluated, std::mem::take(&mut locked(&view.facts_wanted)))
    }

    /// The variables that hold a value which is not known yet.
    pub fn unknown_variables(&self) -> Value {
        let unknown = self
            .variables
            .as_map()
            .into_iter()
            .flatten()
            .filter(|(_, it)| it.holds_unknown());
        Map::from_iter(unknown.map(|(name, it)| (name.clone(), it.clone()))).into()
    }

    /// The result, once those variables are known.
    pub fn finish(&self, known: &Value) -> Value {
        let all = [&self.variables, known]
            .into_iter()
            .filter_map(Value::as_map)
            .flatten();
        let variables = Value::from(Map::from_iter(
            all.map(|(name, it)| (name.clone(), it.clone())),
        ));
        let request = Self {
            variables: variables.with_secrecy_of(&self.variables),
            ..self.clone()
        };
        settled(&request.run().0.value)
    }
}

/// The value of some of a host's data, before any facts are known.
pub fn evaluate_data(site: Arc<Site>, host: &HostName, value: &Value) -> Value {
    settled(
        &Request::of_data(site, host, Task::Value(value.clone()))
            .run()
            .0
            .value,
    )
}

/// With an error in place of what rests on facts.
fn settled(value: &Value) -> Value {
    let result = match value.exposed() {
        Value::Unknown(_) => Value::unusable(
            Diagnostic::error("this Jinja reads facts, which are not known here"),
            Reason::Wrong,
        ),
        Value::List(items) => items.iter().map(settled).collect(),
        Value::Map(entries) => {
            Map::from_iter(entries.iter().map(|(key, it)| (key.clone(), settled(it)))).into()
        }
        other => other.clone(),
    };
    result.with_secrecy_of(value)
}

struct View {
    request: Request,
    facts_wanted: Mutex<IndexSet<HostName>>,
}

impl View {
    fn allowed(&self, path: &Path) -> Result<(), String> {
        let Request {
            package,
            given_paths,
            ..
        } = &self.request;
        package
            .confine(&Place::Disk(path.to_owned()), given_paths)
            .map_err(|fault| fault.unplaced().message.clone())
    }

    fn facts(&self, host: &HostName) -> Value {
        self.request.site.facts(host).unwrap_or_else(|| {
            locked(&self.facts_wanted).insert(host.clone());
            Value::unknown(Type::Any)
        })
    }
}

impl World for View {
    fn hosts(&self) -> Vec<HostName> {
        self.request.site.fleet.members().keys().cloned().collect()
    }

    fn has_host(&self, host: &HostName) -> bool {
        self.request.site.fleet.members().contains_key(host)
    }

    fn variable(&self, host: &HostName, name: &str) -> Option<Value> {
        let (site, fleet) = (&self.request.site, &self.request.site.fleet);
        match name {
            "inventory_hostname" => return Some(host.as_str().into()),
            "inventory_hostname_short" => {
                let is_address = host.as_str().parse::<std::net::IpAddr>().is_ok();
                return Some(
                    host.as_str()
                        .split('.')
                        .next()
                        .filter(|_| !is_address)
                        .unwrap_or(host.as_str())
                        .into(),
                );
            }
            "group_names" => {
                return Some(
                    fleet
                        .members()
                        .get(host)?
                        .groups
                        .iter()
                        .cloned()
                        .map(Value::String)
                        .collect(),
                );
            }
            "groups" => return Some(site.groups()),
            "ansible_facts" => return Some(self.facts(host)),
            _ => {}
        }
        let own = match fleet.vars(host) {
            Ok(vars) => vars.as_map().and_then(|it| it.get(name)).cloned(),
            Err(error) => Some(Value::unusable(error, Reason::Wrong)),
        };
        own.or_else(|| fleet.setting(name))
            .or_else(|| match name.strip_prefix("ansible_")? {
                "managed" => Some("Ansible managed".into()),
                "host" => Some(host.as_str().into()),
                "check_mode" | "diff_mode" => Some(false.into()),
                "verbosity" => Some(0.into()),
                "run_tags" => Some(Value::from_iter(["all"])),
                "skip_tags" => Some(Value::from_iter(None::<Value>)),
                "version" => {
                    let numbers = [
                        ("full", Value::from("2.19.0")),
                        ("string", "2.19.0".into()),
                        ("major", 2.into()),
                        ("minor", 19.into()),
                        ("revision", 0.into()),
                    ];
                    Some(Map::from(numbers.map(|(key, it)| (key.into(), it))).into())
                }
                fact if may_be_fact(fact) => match self.facts(host) {
                    Value::Map(facts) => facts.get(fact).or_else(|| facts.get(name)).cloned(),
                    unknown => Some(unknown),
                },
                _ => None,
            })
    }

    fn names(&self, host: &HostName) -> Vec<Arc<str>> {
        let vars = self.request.site.fleet.vars(host).unwrap_or(Value::Null);
        vars.as_map()
            .into_iter()
            .flat_map(Map::keys)
            .cloned()
            .chain(MAGIC.map(Into::into))
            .collect()
    }

    fn exists(&self, path: &Path) -> Result<bool, String> {
        // A search goes on past the places that a module may not see.
        Ok(self.allowed(path).is_ok() && path.exists())
    }

    fn read(&self, path: &Path) -> Result<File, String> {
        self.allowed(path)?;
        self.request.site.jinja.read(path)
    }

    fn glob(&self, pattern: &str) -> Result<Vec<String>, String> {
        let options = glob::MatchOptions {
            require_literal_leading_dot: true,
            ..glob::MatchOptions::new()
        };
        let found = glob::glob_with(pattern, options)
            .map_err(|error| format!("invalid pattern: {}", error.msg))?;
        let files = found
            .flatten()
            .filter(|path| path.is_file() && self.allowed(path).is_ok());
        Ok(files
            .map(|path| path.to_string_lossy().into_owned())
            .collect())
    }

    fn environment(&self, name: &str) -> Result<Option<String>, String> {
        if self.request.package.root.is_some() {
            return Err("a module cannot read the environment".into());
        }
        Ok(std::env::var(name).ok())
    }
}

//! `host`, `hosts`, `groups`, `vars` and `facts` as values. Nothing is cached before it is asked for.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

use indexmap::IndexSet;
use kst_core::value::{Map, Type, Value};
use kst_core::{Facts, HostName};
use kst_data::json;

use crate::compute::{Cause, Fault, Outcome};
use crate::fleet::Fleet;

/// The names that are in scope everywhere, each with what it holds.
pub const BUILTINS: [(&str, &str); 5] = [
    (
        "host",
        "The host being evaluated, with the fields `name`, `address`, `groups`, `vars`, `facts` and `reachable`.",
    ),
    (
        "hosts",
        "Every host of the inventory, as a list. `hosts[\"name\"]` finds one by its name.",
    ),
    ("groups", "Each group of the inventory, as a list of hosts."),
    (
        "vars",
        "This host's data, merged from the inventory, the data files and `--set`.",
    ),
    ("facts", "What this host says about itself."),
];

pub fn is_builtin(name: &str) -> bool {
    BUILTINS.iter().any(|(builtin, _)| *builtin == name)
}

const HOST_FIELDS: [&str; 6] = ["name", "address", "groups", "vars", "facts", "reachable"];

pub fn facts_type() -> Type {
    static TYPE: LazyLock<Type> = LazyLock::new(|| {
        let (text, texts) = (|| Type::String, || Type::list(Type::String));
        let (maybe, number) = (|| Type::String.optional(), || Type::INT.optional());
        Type::record([
            (
                "os",
                Type::record([
                    ("family", text()),
                    ("id", text()),
                    ("version", text()),
                    ("major", Type::INT),
                    ("codename", text()),
                ]),
            ),
            ("arch", Type::String),
            ("hostname", Type::String),
            ("fqdn", Type::String),
            ("addresses", Type::list(Type::Ip)),
            ("default_address", Type::Ip),
            ("cpus", Type::INT),
            ("memory", Type::INT),
            ("init", Type::String),
            ("kernel", text()),
            (
                "interfaces",
                Type::map(Type::record([
                    ("mac", maybe()),
                    ("mtu", Type::INT),
                    ("up", Type::Bool),
                    ("addresses", texts()),
                ])),
            ),
            (
                "routes",
                Type::list(Type::record([
                    ("destination", text()),
                    ("gateway", maybe()),
                    ("interface", maybe()),
                    ("metric", Type::INT),
                ])),
            ),
            (
                "dns",
                Type::record([("servers", texts()), ("search", texts())]),
            ),
            (
                "mounts",
                Type::map(Type::record([
                    ("device", text()),
                    ("type", text()),
                    ("options", texts()),
                    ("size", number()),
                    ("available", number()),
                ])),
            ),
            (
                "disks",
                Type::map(Type::record([
                    ("size", Type::INT),
                    ("rotational", Type::Bool),
                    ("partitions", texts()),
                ])),
            ),
            ("virtualization", text()),
            ("package_manager", text()),
            ("selinux", text()),
            ("timezone", text()),
            ("release", text()),
            ("nodename", text()),
            ("fips", Type::Bool),
            (
                "account",
                Type::record([
                    ("name", text()),
                    ("uid", Type::INT),
                    ("gid", Type::INT),
                    ("home", text()),
                    ("path", text()),
                ]),
            ),
            (
                "hardware",
                Type::record([
                    ("sockets", Type::INT),
                    ("cores", Type::INT),
                    ("threads", Type::INT),
                    ("swap", Type::INT),
                    ("vendor", text()),
                    ("product", text()),
                ]),
            ),
            ("python", text()),
            ("custom", Type::map(Type::Any)),
        ])
    });
    TYPE.clone()
}

pub fn host_field_type(field: &str) -> Outcome<Type> {
    Ok(match field {
        "name" | "address" => Type::String,
        "groups" => Type::list(Type::String),
        "vars" => Type::map(Type::Any),
        "facts" => facts_type(),
        "reachable" => Type::Bool,
        _ => {
            let help = format!(
                "a host has {}; its data is `….vars.{field}`",
                HOST_FIELDS.join(", ")
            );
            let fault = Fault::new(Cause::Type, format!("a host has no field `{field}`"));
            return Err(fault.help(help).suggest(field, HOST_FIELDS));
        }
    })
}

/// The fleet's values, shared by the evaluations of all its hosts.
pub struct HostLists {
    pub fleet: Arc<dyn Fleet>,
    lists: OnceLock<Lists>,
}

struct Lists {
    hosts: Value,
    groups: Value,
    /// For each of the lists above, by its address: who is in it.
    members: HashMap<usize, OnceLock<HashSet<HostName>>>,
}

fn address(list: &Value) -> Option<usize> {
    if let Value::List(items) = list {
        Some(Arc::as_ptr(items).addr())
    } else {
        None
    }
}

impl HostLists {
    pub fn new(fleet: Arc<dyn Fleet>) -> Self {
        Self {
            fleet,
            lists: OnceLock::new(),
        }
    }

    fn lists(&self) -> &Lists {
        self.lists.get_or_init(|| {
            let hosts: Value = self
                .fleet
                .members()
                .keys()
                .cloned()
                .map(Value::Host)
                .collect();
            let group = |(name, hosts): (&Arc<str>, &Vec<_>)| {
                (
                    name.clone(),
                    hosts.iter().cloned().map(Value::Host).collect(),
                )
            };
            let groups: Map = self.fleet.groups().iter().map(group).collect();
            let members = groups
                .values()
                .chain([&hosts])
                .filter_map(address)
                .map(|at| (at, OnceLock::new()))
                .collect();
            Lists {
                hosts,
                groups: groups.into(),
                members,
            }
        })
    }

    pub fn hosts(&self) -> &Value {
        &self.lists().hosts
    }

    pub fn groups(&self) -> &Value {
        &self.lists().groups
    }

    pub fn is_all_hosts(&self, list: &Value) -> bool {
        self.lists
            .get()
            .is_some_and(|lists| address(&lists.hosts) == address(list))
    }

    /// Who is in `list`, if it is `hosts` or a group. Searching it anew for each host would take quadratic time.
    pub fn members_of(&self, list: &Value) -> Option<&HashSet<HostName>> {
        let members = self.lists.get()?.members.get(&address(list)?)?;
        let name = |item: &Value| {
            if let Value::Host(host) = item {
                Some(host.clone())
            } else {
                None
            }
        };
        Some(members.get_or_init(|| {
            list.as_list()
                .into_iter()
                .flatten()
                .filter_map(name)
                .collect()
        }))
    }

    pub fn host_named(&self, name: &str) -> Outcome<HostName> {
        let members = self.fleet.members();
        members
            .get_key_value(&HostName::new(name))
            .map(|(host, _)| host.clone())
            .ok_or_else(|| {
                let fault = Fault::content(format!("there is no host `{name}`"))
                    .help("add it to the inventory");
                if self.fleet.groups().contains_key(name) {
                    return fault.help(format!("it is a group: write `groups[\"{name}\"]`"));
                }
                fault.suggest(name, members.keys().map(HostName::as_str))
            })
    }
}

/// What one host's evaluation sees.
pub struct HostData<'a> {
    pub host: &'a HostName,
    pub lists: &'a HostLists,
    facts: &'a HashMap<HostName, Facts>,
    pub facts_wanted: IndexSet<HostName>,
    cached: HashMap<(HostName, &'static str), Value>,
    /// Those of the cached `vars` that hold Jinja, by their address.
    owners: HashMap<usize, HostName>,
}

impl<'a> HostData<'a> {
    pub fn new(
        host: &'a HostName,
        lists: &'a HostLists,
        facts: &'a HashMap<HostName, Facts>,
    ) -> Self {
        Self {
            host,
            lists,
            facts,
            facts_wanted: IndexSet::new(),
            cached: HashMap::new(),
            owners: HashMap::new(),
        }
    }

    /// The host whose `vars` this is, if there is Jinja in them.
    pub fn owner_of(&self, vars: &Value) -> Option<HostName> {
        self.owners.get(&vars.address()?).cloned()
    }

    pub fn builtin(&mut self, name: &str) -> Outcome {
        match name {
            "host" => Ok(Value::Host(self.host.clone())),
            "hosts" => Ok(self.lists.hosts().clone()),
            "groups" => Ok(self.lists.groups().clone()),
            _ => self.field(self.host, name),
        }
    }

    pub fn field(&mut self, host: &HostName, field: &str) -> Outcome {
        let fleet = &self.lists.fleet;
        let member = || fleet.members().get(host);
        let key = match field {
            "name" => return Ok(host.as_str().into()),
            "address" => {
                return fleet
                    .clone()
                    .address(host)
                    .map_err(|diagnostic| Fault::elsewhere(Arc::new(diagnostic)));
            }
            "groups" => {
                return Ok(member()
                    .into_iter()
                    .flat_map(|it| &it.groups)
                    .cloned()
                    .map(Value::String)
                    .collect());
            }
            "reachable" => return Ok(fleet.is_reachable(host).into()),
            "vars" => (host.clone(), "vars"),
            "facts" => (host.clone(), "facts"),
            _ => return host_field_type(field).map(Value::unknown),
        };
        if let Some(cached) = self.cached.get(&key) {
            return Ok(cached.clone());
        }
        let mut value = match (field, self.facts.get(host)) {
            ("vars", _) => fleet
                .vars(host)
                .map_err(|diagnostic| Fault::elsewhere(Arc::new(diagnostic)))?,
            (_, Some(facts)) => json::from_serde(&facts_to_json(facts)),
            (_, None) => {
                self.facts_wanted.insert(host.clone());
                Value::unknown(facts_type())
            }
        };
        if field == "vars" && fleet.may_hold_jinja() && value.holds_jinja() {
            // Hosts with the same data share one map, but each evaluates it for itself.
            value = value.as_map().cloned().map_or(value, Value::from);
            self.owners
                .extend(value.address().map(|at| (at, host.clone())));
        }
        self.cached.insert(key, value.clone());
        Ok(value)
    }
}

/// The value of `facts`, and the output of `kst facts`.
pub fn facts_to_json(facts: &Facts) -> serde_json::Value {
    let mut whole = serde_json::json!(facts);
    whole["os"]["major"] = facts.os.major().into();
    for (name, value) in &facts.details {
        whole[name] = serde_json::from_str(value).unwrap_or_default();
    }
    whole
}

pub fn facts_from_json(whole: &serde_json::Value) -> Result<Facts, serde_json::Error> {
    let mut facts: Facts = serde_json::from_value(whole.clone())?;
    let basic = serde_json::json!(facts);
    let others = whole
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| basic.get(name).is_none());
    facts.details = others
        .map(|(name, value)| (name.clone(), value.to_string()))
        .collect();
    Ok(facts)
}

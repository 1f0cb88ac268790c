//! The hosts, data and facts that a test is given.

use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::catalog::Answers;
use kst_core::value::{FieldRef, Map, Value};
use kst_core::{Diagnostic, Facts, HostName, ResourceId, ResourceRef};
use kst_eval::{Fleet, Member, facts_from_json, facts_to_json};
use kst_system::facts::{DETAILS, Detail};
use serde_json::Value as Json;

/// A map whose shape the evaluator has checked.
#[derive(Clone)]
pub struct Given(pub Value);

impl Given {
    fn entry(&self, key: &str) -> Option<&Value> {
        self.0.as_map()?.get(key)
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&Arc<str>, &Value)> {
        self.entry(key)
            .and_then(Value::as_map)
            .into_iter()
            .flatten()
    }

    /// A part of the error that the test expects.
    pub fn fails(&self) -> Option<&str> {
        self.entry("fails")?.as_str()
    }

    /// The entry that makes the test one that no real host can take.
    pub fn made_up(&self) -> Option<&str> {
        ["fails", "host", "groups", "host_vars", "probes"]
            .into_iter()
            .find(|key| self.entry(key).is_some())
    }

    fn groups(&self) -> IndexMap<Arc<str>, Vec<HostName>> {
        let names = |list: &Value| {
            list.as_list()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(HostName::new)
                .collect()
        };
        self.entries("groups")
            .map(|(group, list)| (group.clone(), names(list)))
            .collect()
    }

    pub fn host(&self) -> HostName {
        let named = self
            .entry("host")
            .and_then(Value::as_str)
            .map(HostName::new);
        named
            .or_else(|| self.groups().into_values().flatten().next())
            .unwrap_or_else(|| HostName::new("test"))
    }

    /// These facts, with the given ones in their place.
    pub fn facts_over(&self, facts: &Facts) -> Facts {
        fn lay_over(below: &mut Json, above: Json) {
            match above {
                Json::Object(entries) if below.is_object() => entries
                    .into_iter()
                    .for_each(|(key, value)| lay_over(&mut below[key], value)),
                _ => *below = above,
            }
        }
        let mut whole = facts_to_json(facts);
        if let Some(Ok(given)) = self.entry("facts").map(kst_data::json::to_serde) {
            lay_over(&mut whole, given);
        }
        facts_from_json(&whole).unwrap_or_else(|_| facts.clone())
    }

    /// Those of a Debian 12 server, unless others are given.
    pub fn facts(&self, host: &HostName) -> Facts {
        let mut facts = Facts {
            arch: "x86_64".into(),
            hostname: host.to_string(),
            fqdn: format!("{host}.example.com"),
            addresses: vec!["192.0.2.1".into()],
            default_address: "192.0.2.1".into(),
            cpus: 2,
            memory: 4 << 30,
            init: "systemd".into(),
            ..Facts::default()
        };
        (facts.os.family, facts.os.id, facts.os.version) =
            ("debian".into(), "debian".into(), "12".into());
        facts.os.codename = "bookworm".into();
        let details = [
            ("kernel", r#""6.1.0-1-amd64""#),
            ("interfaces", "{}"),
            ("routes", "[]"),
            ("dns", r#"{"servers": [], "search": []}"#),
            ("mounts", "{}"),
            ("disks", "{}"),
            ("virtualization", r#""none""#),
            ("package_manager", r#""apt""#),
            ("selinux", r#""disabled""#),
            ("timezone", r#""UTC""#),
            ("custom", "{}"),
        ];
        facts.details = details
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        self.facts_over(&facts)
    }

    /// Those among the given facts.
    pub fn details(&self) -> Vec<&'static Detail> {
        let given = Vec::from_iter(
            self.entries("facts")
                .filter(|(_, value)| **value != Value::Null),
        );
        DETAILS
            .iter()
            .filter(|detail| given.iter().any(|(name, _)| ***name == *detail.name))
            .collect()
    }

    pub fn answers(&self) -> Answers {
        let mut answers = Answers::new();
        for (name, fields) in self.entries("probes") {
            let resource = ResourceRef {
                id: ResourceId::new("probe", name.clone()),
                host: self.host(),
            };
            for (field, value) in fields.as_map().into_iter().flatten() {
                answers.insert(
                    FieldRef {
                        resource: resource.clone(),
                        field: field.clone(),
                    },
                    value.clone(),
                );
            }
        }
        answers
    }
}

/// The hosts of a test, with its data laid over their own.
pub struct TestFleet {
    given: Given,
    real: Option<Arc<dyn Fleet>>,
    members: IndexMap<HostName, Member>,
    groups: IndexMap<Arc<str>, Vec<HostName>>,
}

impl TestFleet {
    pub fn made_up(given: Given) -> Self {
        let (mut groups, mut members) = (given.groups(), IndexMap::new());
        for (group, host) in groups
            .iter()
            .flat_map(|(group, hosts)| hosts.iter().map(move |host| (group, host)))
        {
            members
                .entry(host.clone())
                .or_insert(Member { groups: Vec::new() })
                .groups
                .push(group.clone());
        }
        members
            .entry(given.host())
            .or_insert(Member { groups: Vec::new() });
        groups.insert("all".into(), members.keys().cloned().collect());
        Self {
            given,
            real: None,
            members,
            groups,
        }
    }

    pub fn over(given: Given, real: Arc<dyn Fleet>) -> Self {
        Self {
            given,
            members: real.members().clone(),
            groups: real.groups().clone(),
            real: Some(real),
        }
    }
}

impl Fleet for TestFleet {
    fn members(&self) -> &IndexMap<HostName, Member> {
        &self.members
    }

    fn groups(&self) -> &IndexMap<Arc<str>, Vec<HostName>> {
        &self.groups
    }

    fn address(self: Arc<Self>, host: &HostName) -> Result<Value, Diagnostic> {
        if let Some(real) = &self.real {
            return real.clone().address(host);
        }
        let named = self
            .vars(host)?
            .as_map()
            .and_then(|vars| vars.get("ansible_host").cloned());
        Ok(named.unwrap_or_else(|| host.as_str().into()))
    }

    fn vars(&self, host: &HostName) -> Result<Value, Diagnostic> {
        let real = self.real.as_ref().map(|real| real.vars(host)).transpose()?;
        let own = self
            .given
            .entry("host_vars")
            .and_then(|all| all.as_map()?.get(host.as_str()));
        let layers = [real.as_ref(), self.given.entry("vars"), own]
            .into_iter()
            .flatten();
        let entries = layers.filter_map(|layer| {
            Some(
                layer
                    .as_map()?
                    .iter()
                    .map(move |(key, value)| (key.clone(), value.clone().with_secrecy_of(layer))),
            )
        });
        Ok(Map::from_iter(entries.flatten()).into())
    }

    fn is_reachable(&self, host: &HostName) -> bool {
        self.real
            .as_ref()
            .is_none_or(|real| real.is_reachable(host))
    }
}

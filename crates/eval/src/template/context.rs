//! What a template is given: only what it reads. So it is secret only if it reads a secret, waits only for what it
//! needs, and costs nothing for the hosts and facts that it does not name.

use std::sync::Arc;

use kst_core::value::{Map, Value};
use kst_core::{HostName, nearest};

use super::Template;
use super::filters::HOST_NAME_KEY;
use super::shared::{HostViews, Subject, View, ViewKey};
use super::wanted::{COSTLY_HOST_KEYS, Selection, WHOLE, Wanted, union};
use crate::compute::{Meter, Outcome};
use crate::host_data::{HostData, is_builtin};
use crate::jinja::{Request, Site, Task};

/// The keys that every host has in a template.
const HOST_KEYS: [&str; 3] = ["name", "address", "groups"];

struct Picker<'p, 's> {
    template: &'p Template,
    views: &'p HostViews,
    site: &'p Arc<Site>,
    host_data: &'p mut HostData<'s>,
    meter: &'p mut Meter,
    /// The hosts whose facts were picked but are not known.
    facts_wanted: Vec<HostName>,
}

impl Template {
    /// Calls `visit` with each path that is read in the `vars` of any host.
    pub fn each_variable_read(&self, visit: &mut impl FnMut(&[&str])) {
        let Wanted {
            variables,
            of_hosts,
        } = &self.wanted;
        let owners = [variables, of_hosts]
            .into_iter()
            .chain(variables.keys.get("host"));
        for vars in owners.filter_map(|owner| owner.keys.get("vars")) {
            vars.each_path(&mut Vec::new(), visit);
        }
    }

    /// A map of the variables. `passed` hides the built-in ones.
    pub fn context(
        &self,
        passed: &Value,
        views: &HostViews,
        site: &Arc<Site>,
        host_data: &mut HostData,
        meter: &mut Meter,
    ) -> Outcome {
        let mut picker = Picker {
            template: self,
            views,
            site,
            host_data,
            meter,
            facts_wanted: Vec::new(),
        };
        let mut context = Map::new();
        for (name, selection) in &self.wanted.variables.keys {
            let value = match passed.as_map().and_then(|passed| passed.get(&**name)) {
                Some(value) => value.clone().with_secrecy_of(passed),
                None if is_builtin(name) => picker.host_data.builtin(name)?,
                None => continue,
            };
            context.insert(name.as_str().into(), picker.pick(&value, selection)?);
        }
        picker.host_data.facts_wanted.extend(picker.facts_wanted);
        Ok(context.into())
    }
}

impl Picker<'_, '_> {
    fn pick(&mut self, value: &Value, selection: &Selection) -> Outcome {
        self.meter.work(1)?;
        if let Some(host) = self.host_data.owner_of(value) {
            let evaluated = self.with_jinja_evaluated(value, host, selection);
            return self.pick(&evaluated, selection);
        }
        let picked = match value.exposed() {
            Value::Host(host) => self.host(host, selection)?,
            Value::Map(entries) if !selection.is_whole => {
                let mut picked = Map::new();
                for (key, inner) in &selection.keys {
                    if let Some((key, value)) = entries.get_key_value(&**key) {
                        picked.insert(key.clone(), self.pick(value, inner)?);
                    } else if let Some(near) = nearest(key, entries.keys().map(|key| &**key)) {
                        // Never read; an error about the missing key offers it.
                        picked.entry(near.into()).or_insert(Value::Null);
                    }
                }
                picked.into()
            }
            Value::Map(entries) => {
                self.meter.map(entries.len())?;
                let entry = |(key, value): (&Arc<str>, _)| {
                    let inner = match value {
                        &Value::Host(_) => selection.keys.get(&**key),
                        _ => None,
                    };
                    Ok((key.clone(), self.pick(value, inner.unwrap_or(&WHOLE))?))
                };
                entries.iter().map(entry).collect::<Outcome<Map>>()?.into()
            }
            list @ Value::List(items) => {
                match (self.host_data.lists.members_of(list), list.address()) {
                    (Some(_), Some(address)) => {
                        self.shared(Subject::List(address), |picker| picker.list(items))?
                    }
                    _ => self.list(items)?,
                }
            }
            other => other.clone(),
        };
        Ok(picked.with_secrecy_of(value))
    }

    /// A host's `vars`, of which the selected ones have no Jinja left.
    fn with_jinja_evaluated(
        &mut self,
        vars: &Value,
        host: HostName,
        selection: &Selection,
    ) -> Value {
        let mut entries = vars.as_map().cloned().unwrap_or_default();
        for (name, value) in &mut entries {
            if value.holds_jinja() && (selection.is_whole || selection.keys.contains_key(&**name)) {
                let (evaluated, facts_wanted) =
                    Request::of_data(self.site.clone(), &host, Task::Value(value.clone())).run();
                self.meter.count(evaluated.steps / 4);
                self.facts_wanted.extend(facts_wanted);
                *value = evaluated.value;
            }
        }
        entries.into()
    }

    fn list(&mut self, items: &[Value]) -> Outcome {
        self.meter.list(items.len())?;
        let item = |item: &Value| match item {
            Value::Host(host) => self.shared(Subject::Host(host.clone()), |picker| {
                picker.pick(item, &WHOLE)
            }),
            _ => self.pick(item, &WHOLE),
        };
        items.iter().map(item).collect()
    }

    /// Picks what is the same whichever host asks, unless one has done so before.
    fn shared(&mut self, subject: Subject, pick: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let key = ViewKey {
            template: std::ptr::from_ref(self.template).addr(),
            subject,
        };
        let view = if let Some(view) = self.views.get(&key) {
            self.meter.charge(view.cost)?;
            view
        } else {
            let (before, wanted_before) = (self.meter.total(), self.facts_wanted.len());
            let value = pick(self)?;
            let (summary, cost) = (self.meter.summary(&value), self.meter.since(before));
            let facts_wanted = self.facts_wanted.split_off(wanted_before);
            self.template.conversions.keep(&value);
            self.views.insert(
                key,
                View {
                    value,
                    summary,
                    cost,
                    facts_wanted,
                },
            )
        };
        self.meter.remember(&view.value, view.summary);
        self.facts_wanted.extend_from_slice(&view.facts_wanted);
        Ok(view.value.clone())
    }

    fn host(&mut self, host: &HostName, selection: &Selection) -> Outcome {
        self.meter.map(HOST_KEYS.len())?;
        let mut fields = Map::new();
        for key in HOST_KEYS {
            // An address that is wrong or secret matters only to a template that names it.
            let value = self
                .host_data
                .field(host, key)
                .ok()
                .filter(|value| !value.holds_secret());
            let key = if *key == **HOST_NAME_KEY {
                HOST_NAME_KEY.clone()
            } else {
                key.into()
            };
            fields.insert(key, value.unwrap_or(Value::Null));
        }
        let of_hosts = &self.template.wanted.of_hosts;
        for key in COSTLY_HOST_KEYS {
            let named = selection.keys.get(key);
            let reached = if selection.is_whole {
                of_hosts.keys.get(key)
            } else {
                None
            };
            let both = named
                .zip(reached)
                .map(|(named, reached)| union(named, reached));
            if let Some(inner) = both.as_ref().or(named).or(reached) {
                let value = self.host_data.field(host, key)?;
                if key == "facts" && value.as_unknown().is_some() {
                    self.facts_wanted.push(host.clone());
                }
                fields.insert(key.into(), self.pick(&value, inner)?);
            }
        }
        Ok(fields.into())
    }
}

//! What a template is given: only what it reads. So it is secret only if it reads a secret, waits only for what it
//! needs, and costs nothing for the hosts and facts that it does not name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use super::Template;
use super::scan::{self, Read, Tag};
use crate::base::{HostName, limits, nearest};
use crate::eval::compute::{Meter, Outcome};
use crate::eval::surroundings::{Surroundings, is_builtin};
use crate::value::{Map, Value};

/// The first key of every host in a template. Its address tells a host from a user's map with the same keys.
pub static HOST_NAME_KEY: LazyLock<Arc<str>> = LazyLock::new(|| "name".into());
/// The keys that every host has in a template.
const HOST_KEYS: [&str; 3] = ["name", "address", "groups"];
/// Those that count as read only if the template names them.
const COSTLY_HOST_KEYS: [&str; 3] = ["address", "vars", "facts"];

#[derive(Default)]
pub struct Wanted {
    variables: Selection,
    /// What is read of hosts that are reached through a loop or an index.
    of_hosts: Selection,
}

#[derive(Default)]
struct Selection {
    is_whole: bool,
    keys: BTreeMap<String, Selection>,
}

impl Selection {
    fn add<'p>(&mut self, path: impl Iterator<Item = &'p str>) {
        let end = path.take(limits::NESTING).fold(self, |node, key| node.keys.entry(key.to_owned()).or_default());
        end.is_whole = true;
    }
}

impl Wanted {
    pub fn add(&mut self, read: &Read) {
        self.variables.add([read.root].into_iter().chain(read.path.iter().copied()));
    }

    pub fn add_host_fields(&mut self, tags: &[Tag]) {
        let rebinds_host = scan::bound(tags).contains(&"host");
        for tokens in tags.iter().map(|tag| &tag.tokens) {
            for (index, token) in tokens.iter().enumerate().skip(1) {
                let is_field = tokens[index - 1].text == "." && COSTLY_HOST_KEYS.contains(&token.text);
                let is_of_this_host = index >= 2 && tokens[index - 2].text == "host" && !rebinds_host;
                if is_field && !is_of_this_host {
                    self.of_hosts.add([token.text].into_iter().chain(scan::path(&tokens[index + 1..]).0));
                } else if let Some(path) = token.quoted().map(|text| text.split('.'))
                    && path.clone().next().is_some_and(|first| COSTLY_HOST_KEYS.contains(&first))
                {
                    self.of_hosts.add(path);
                }
            }
        }
    }

    pub fn keep_roots(&mut self, is_free: impl Fn(&str) -> bool) {
        self.variables.keys.retain(|root, _| is_free(root));
    }
}

struct Picker<'p, 's> {
    of_hosts: &'p Selection,
    surroundings: &'p mut Surroundings<'s>,
    meter: &'p mut Meter,
}

impl Template {
    /// A map of the variables. `passed` hides the built-in ones.
    pub fn context(&self, passed: &Value, surroundings: &mut Surroundings, meter: &mut Meter) -> Outcome {
        let mut picker = Picker { of_hosts: &self.wanted.of_hosts, surroundings, meter };
        let mut context = Map::new();
        for (name, selection) in &self.wanted.variables.keys {
            let value = match passed.as_map().and_then(|passed| passed.get(&**name)) {
                Some(value) => value.clone().with_secrecy_of(passed),
                None if is_builtin(name) => picker.surroundings.builtin(name)?,
                None => continue,
            };
            context.insert(name.as_str().into(), picker.pick(&value, selection)?);
        }
        Ok(context.into())
    }
}

impl Picker<'_, '_> {
    fn pick(&mut self, value: &Value, selection: &Selection) -> Outcome {
        self.meter.work(1)?;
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
                let whole = Selection { is_whole: true, keys: BTreeMap::new() };
                let entry = |(key, value): (&Arc<str>, _)| {
                    let inner = selection.keys.get(&**key).filter(|_| matches!(value, &Value::Host(_)));
                    Ok((key.clone(), self.pick(value, inner.unwrap_or(&whole))?))
                };
                entries.iter().map(entry).collect::<Outcome<Map>>()?.into()
            }
            Value::List(items) => {
                self.meter.list(items.len())?;
                let whole = Selection { is_whole: true, keys: BTreeMap::new() };
                items.iter().map(|item| self.pick(item, &whole)).collect::<Outcome>()?
            }
            other => other.clone(),
        };
        Ok(picked.with_secrecy_of(value))
    }

    fn host(&mut self, host: &HostName, selection: &Selection) -> Outcome {
        self.meter.map(HOST_KEYS.len())?;
        let mut fields = Map::new();
        for key in HOST_KEYS {
            // An address that is wrong or secret matters only to a template that names it.
            let value = self.surroundings.field(host, key).ok().filter(|value| !value.holds_secret());
            let key = if *key == **HOST_NAME_KEY { HOST_NAME_KEY.clone() } else { key.into() };
            fields.insert(key, value.unwrap_or(Value::Null));
        }
        for key in COSTLY_HOST_KEYS {
            let (named, reached) =
                (selection.keys.get(key), self.of_hosts.keys.get(key).filter(|_| selection.is_whole));
            let both = named.zip(reached).map(|(named, reached)| union(named, reached));
            if let Some(inner) = both.as_ref().or(named).or(reached) {
                let value = self.surroundings.field(host, key)?;
                fields.insert(key.into(), self.pick(&value, inner)?);
            }
        }
        Ok(fields.into())
    }
}

fn union(one: &Selection, other: &Selection) -> Selection {
    let nothing = Selection::default();
    let inner = |key: &String| union(one.keys.get(key).unwrap_or(&nothing), other.keys.get(key).unwrap_or(&nothing));
    let keys: BTreeSet<_> = one.keys.keys().chain(other.keys.keys()).collect();
    Selection {
        is_whole: one.is_whole || other.is_whole,
        keys: keys.into_iter().map(|key| (key.clone(), inner(key))).collect(),
    }
}

//! The hosts and groups together with their data.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{Diagnostic, HostName, SourceMap, locked, real_path};
use kst_data::{Entry, Keyring, Node};
use kst_eval::{Fleet, Jinja, Member, Site, VariablesRead, evaluate_data};

use crate::connection::{self, Connection, Settings};
use crate::files::Files;
use crate::formats;
use crate::options::Options;
use crate::roster::{self, Roster};
use crate::vars::Layers;

/// Data files are read, and decrypted, only when a host that uses them is asked about.
#[derive(Debug)]
pub struct Inventory {
    /// The paths that it was read from, as seen from the project's directory.
    name: String,
    pub(crate) files: Files,
    pub(crate) roster: Roster,
    layers: Layers,
    jinja: Arc<Jinja>,
    jinja_groups: Arc<OnceLock<Value>>,
    /// What `ansible.cfg` and the project's layout give to Jinja and to connections.
    defaults: IndexMap<&'static str, Value>,
    members: OnceLock<IndexMap<HostName, Member>>,
    groups: OnceLock<IndexMap<Arc<str>, Vec<HostName>>>,
    /// The hosts of which the states have asked whether they can be reached, with the answer once there is one.
    reachability: Mutex<IndexMap<HostName, Option<bool>>>,
}

impl Inventory {
    pub fn load(
        options: &Options,
        sources: &Arc<SourceMap>,
        keyring: &Arc<Keyring>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let files = Files::new(sources.clone(), keyring.clone(), options);
        let paths = formats::locate(options).map_err(|error| vec![error])?;
        let project_dir = std::path::absolute(options.project_dir.join(".")).unwrap_or_default();
        let absolute = paths
            .iter()
            .filter_map(|path| std::path::absolute(path).ok());
        let names = absolute.map(|path| {
            path.strip_prefix(&project_dir)
                .unwrap_or(&path)
                .display()
                .to_string()
        });
        let name = names.collect::<Vec<_>>().join(",");
        let mut defaults = project_variables(options, &paths);
        match (
            formats::read(&paths, &files),
            Layers::new(&paths, options, &files),
        ) {
            (Ok(roster), Ok(layers)) => Ok(Self {
                jinja: Jinja::new(sources.clone(), keyring.clone()),
                jinja_groups: Arc::default(),
                defaults: {
                    defaults.insert("kst_set_names", layers.set_names());
                    defaults
                },
                name,
                files,
                roster,
                layers,
                members: OnceLock::new(),
                groups: OnceLock::new(),
                reachability: Mutex::default(),
            }),
            (roster, layers) => Err(roster
                .err()
                .into_iter()
                .chain(layers.err())
                .flatten()
                .collect()),
        }
    }

    /// The warnings about the files read so far, so they are complete only after the hosts' variables were asked for.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.files.warnings()
    }

    /// What tells this inventory from the project's others. None for a host that only the command line names.
    pub fn name_for(&self, host: &HostName) -> Option<&str> {
        let is_listed = self.roster.hosts.get(host)?.is_listed;
        is_listed.then_some(&self.name)
    }

    /// A warning for each value of `--set` that neither the states, nor the data of `hosts`, nor kst itself reads.
    pub fn unread_overrides(&self, mut read: VariablesRead, hosts: &[HostName]) -> Vec<Diagnostic> {
        connection::VARIABLES
            .into_iter()
            .flatten()
            .for_each(|name| read.add(&[name]));
        for host in hosts.iter().filter(|_| self.has_overrides()) {
            self.vars(host).unwrap_or(Value::Null).any(&mut |value| {
                let names = value
                    .as_jinja()
                    .map(|(text, _)| kst_jinja::survey(text).names);
                names.iter().flatten().for_each(|name| read.add(&[name]));
                false
            });
        }
        let unread = || {
            self.layers
                .overrides
                .iter()
                .filter(|set| !set.is_read(&read))
        };
        // References are noticed as a host's data is resolved, which the states may not have asked for.
        for host in hosts {
            if unread().next().is_none() || self.vars(host).is_err() {
                return Vec::new();
            }
        }
        let vars = hosts.first().and_then(|host| self.explain(host).ok());
        unread()
            .map(|set| set.unread(&read, vars.as_ref()))
            .collect()
    }

    pub fn has_overrides(&self) -> bool {
        !self.layers.overrides.is_empty()
    }

    pub fn connection(self: &Arc<Self>, name: &HostName) -> Result<Connection, Diagnostic> {
        self.settings(name)?.connection()
    }

    fn settings(self: &Arc<Self>, name: &HostName) -> Result<Settings<'_>, Diagnostic> {
        let all = self.explain(name)?;
        let entry = |variable: &&str| {
            let own = all.entries().and_then(|it| it.get(*variable)).cloned();
            let default = || {
                Some(Entry {
                    key: all.span,
                    node: Node::scalar(all.span, self.defaults.get(variable)?.clone()),
                })
            };
            Some(((*variable).into(), own.or_else(default)?))
        };
        let vars = Node::map(
            all.span,
            connection::VARIABLES
                .into_iter()
                .flatten()
                .filter_map(entry)
                .collect(),
        )?;
        Ok(Settings {
            host: self.roster.host(name)?,
            vars: self.evaluated(name, &vars)?,
        })
    }

    /// Some of a host's data with its Jinja evaluated, as far as that needs no facts.
    pub fn evaluated(self: &Arc<Self>, host: &HostName, data: &Node) -> Result<Node, Diagnostic> {
        if !data.value.holds_jinja() {
            return Ok(data.clone());
        }
        let Some(entries) = data.entries().filter(|_| !data.value.is_secret()) else {
            let site = Site::new(
                self.jinja.clone(),
                self.clone(),
                Arc::default(),
                self.jinja_groups.clone(),
            );
            return Ok(Node::scalar(
                data.span,
                evaluate_data(site, host, &data.value),
            ));
        };
        let entry = |(name, it): (&Arc<str>, &Entry)| {
            Ok((
                name.clone(),
                Entry {
                    key: it.key,
                    node: self.evaluated(host, &it.node)?,
                },
            ))
        };
        Node::map(
            data.span,
            entries
                .iter()
                .map(entry)
                .collect::<Result<_, Diagnostic>>()?,
        )
    }

    /// To be called when the roster has changed.
    pub(crate) fn forget_lists(&mut self) {
        self.members.take();
        self.groups.take();
    }

    /// The host's variables with the place where each was set.
    pub fn explain(&self, name: &HostName) -> Result<Node, Diagnostic> {
        self.layers
            .of(self.roster.host(name)?, &self.roster, &self.files)
    }

    /// The hosts that the states have taken for reachable, and that nobody has tried.
    pub fn presumed_reachable(&self) -> Vec<HostName> {
        let asked = locked(&self.reachability);
        let untried = asked.iter().filter(|(_, answer)| answer.is_none());
        untried.map(|(host, _)| host.clone()).collect()
    }

    pub fn forget_reachability(&self) {
        locked(&self.reachability).clear();
    }

    /// Whether the states have asked it of any host.
    pub fn is_reachability_read(&self) -> bool {
        !locked(&self.reachability).is_empty()
    }

    pub fn set_reachable(&self, host: HostName, is_reachable: bool) {
        locked(&self.reachability).insert(host, Some(is_reachable));
    }
}

fn project_variables(options: &Options, inventories: &[PathBuf]) -> IndexMap<&'static str, Value> {
    let absolute =
        |path: &Path| Value::from(real_path(&Path::new(".").join(path)).display().to_string());
    let playbook = options
        .ansible
        .as_ref()
        .map_or(&options.project_dir, |rules| &rules.directory);
    let mut all = IndexMap::from([("playbook_dir", absolute(playbook))]);
    if let Some(path) = inventories.first() {
        all.insert("inventory_file", absolute(path));
        all.insert(
            "inventory_dir",
            absolute(path.parent().filter(|_| !path.is_dir()).unwrap_or(path)),
        );
    }
    let configured = options.ansible.iter().flat_map(|rules| &rules.defaults);
    all.extend(configured.map(|(name, value)| (*name, value.as_str().into())));
    all
}

impl Fleet for Inventory {
    fn is_reachable(&self, host: &HostName) -> bool {
        let mut asked = locked(&self.reachability);
        asked.entry(host.clone()).or_default().unwrap_or(true)
    }

    fn members(&self) -> &IndexMap<HostName, Member> {
        let member = |(name, host): (&HostName, &roster::Host)| {
            let groups = self
                .roster
                .groups_of(host)
                .into_iter()
                .map(|group| self.roster.groups[group].name.clone());
            let mut groups: Vec<_> = groups.filter(|group| &**group != "all").collect();
            groups.sort();
            (name.clone(), Member { groups })
        };
        self.members
            .get_or_init(|| self.roster.hosts.iter().map(member).collect())
    }

    fn groups(&self) -> &IndexMap<Arc<str>, Vec<HostName>> {
        let group = |(id, name): (usize, &Arc<str>)| {
            (name.clone(), self.roster.names(self.roster.hosts_of(id)))
        };
        self.groups
            .get_or_init(|| self.roster.groups.keys().enumerate().map(group).collect())
    }

    fn setting(&self, name: &str) -> Option<Value> {
        self.defaults.get(name).cloned()
    }

    fn may_hold_jinja(&self) -> bool {
        self.files.may_hold_jinja()
    }

    fn address(self: Arc<Self>, name: &HostName) -> Result<Value, Diagnostic> {
        self.roster
            .host(name)?
            .address
            .get_or_init(|| self.settings(name)?.address())
            .clone()
    }

    fn vars(&self, name: &HostName) -> Result<Value, Diagnostic> {
        self.roster
            .host(name)?
            .vars
            .get_or_init(|| Ok(self.explain(name)?.value))
            .clone()
    }
}

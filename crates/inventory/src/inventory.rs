//! The hosts and groups together with their data.

use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexMap;
use kst_core::value::Value;
use kst_core::{Diagnostic, HostName, SourceMap, locked};
use kst_data::{Keyring, Node};
use kst_eval::{Fleet, Member, VariablesRead};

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
        let files = Files::new(sources.clone(), keyring.clone(), options.paths.clone());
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
        match (
            formats::read(&paths, &files),
            Layers::new(&paths, options, &files),
        ) {
            (Ok(roster), Ok(layers)) => Ok(Self {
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

    pub fn connection(&self, name: &HostName) -> Result<Connection, Diagnostic> {
        self.settings(name)?.connection()
    }

    fn settings(&self, name: &HostName) -> Result<Settings<'_>, Diagnostic> {
        Ok(Settings {
            host: self.roster.host(name)?,
            vars: self.explain(name)?,
        })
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

    pub fn set_reachable(&self, host: HostName, is_reachable: bool) {
        locked(&self.reachability).insert(host, Some(is_reachable));
    }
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

    fn address(&self, name: &HostName) -> Result<Value, Diagnostic> {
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

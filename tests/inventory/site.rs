//! A project in a temporary directory, loaded through the library.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use kst_core::value::Value;
use kst_core::{Diagnostic, HostName, Palette, SourceMap, render};
use kst_data::json::to_serde;
use kst_data::{KeyFiles, Keyring};
use kst_eval::Fleet;
use kst_inventory::{Inventory, Options};
use tempfile::TempDir;

pub const FLEET_INI: &str = include_str!("samples/fleet.ini");
pub const FLEET_YAML: &str = include_str!("samples/fleet.yaml");

pub struct Site {
    directory: TempDir,
    sources: Arc<SourceMap>,
    pub options: Options,
    pub keys: KeyFiles,
}

impl Site {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        let options = Options {
            project_dir: directory.path().into(),
            ..Options::default()
        };
        let site = Self {
            directory,
            sources: Arc::default(),
            options,
            keys: KeyFiles::default(),
        };
        files.iter().for_each(|(name, text)| site.write(name, text));
        site
    }

    pub fn ini(inventory: &str) -> Self {
        Self::new(&[("inventory.ini", inventory)])
    }

    /// One host, `h`, with this YAML as its data.
    pub fn data(yaml: &str) -> Self {
        Self::new(&[("inventory.ini", "h"), ("group_vars/all.yml", yaml)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// Another process writes it: a file that this one had open for writing may be busy while other tests fork.
    pub fn program(&self, name: &str, script: &str) {
        self.write(".script", format!("#!/bin/sh\n{script}"));
        self.run("install", &["-D", "-m755", ".script", name]);
    }

    /// Runs a program in the project, which is also its home, and gives its output.
    pub fn run(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env("HOME", self.path(""))
            .env("LC_ALL", "C.UTF-8");
        let output = command
            .env("ANSIBLE_HOME", self.path(".ansible"))
            .output()
            .expect(program);
        assert!(
            output.status.success(),
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn with_inventories(mut self, names: &[&str]) -> Self {
        self.options.paths = names.iter().map(|name| self.path(name)).collect();
        self
    }

    pub fn try_load(&self) -> Result<Inventory, String> {
        Inventory::load(
            &self.options,
            &self.sources,
            &Arc::new(Keyring::new(self.keys.clone())),
        )
        .map_err(|errors| errors.iter().map(|error| self.show(error)).collect())
    }

    pub fn load(&self) -> Inventory {
        self.try_load().unwrap_or_else(|errors| panic!("{errors}"))
    }

    pub fn show(&self, diagnostic: &Diagnostic) -> String {
        render(diagnostic, &self.sources, Palette::Plain)
            .replace(self.path("").to_str().unwrap(), "")
    }

    pub fn try_vars(&self, host: &str) -> Result<Value, String> {
        self.try_load()?
            .vars(&HostName::new(host))
            .map_err(|error| self.show(&error))
    }

    pub fn vars(&self, host: &str) -> serde_json::Value {
        to_serde(
            &self
                .try_vars(host)
                .unwrap_or_else(|error| panic!("{error}")),
        )
        .unwrap()
    }

    pub fn var(&self, host: &str, name: &str) -> Value {
        self.try_vars(host)
            .unwrap_or_else(|error| panic!("{error}"))
            .as_map()
            .unwrap()[name]
            .clone()
    }

    /// The error that using the variable raises.
    pub fn unusable(&self, host: &str, name: &str) -> String {
        match self.var(host, name).exposed() {
            Value::Unusable(it) => self.show(&it.error),
            other => panic!("{name} is usable: {other:?}"),
        }
    }

    pub fn warnings(&self, host: &str) -> String {
        let inventory = self.load();
        inventory.vars(&HostName::new(host)).unwrap();
        inventory
            .warnings()
            .iter()
            .map(|warning| self.show(warning))
            .collect()
    }

    pub fn select(&self, targets: &[&str]) -> Result<String, String> {
        let hosts = self
            .load()
            .select(&strings(targets))
            .map_err(|error| self.show(&error))?;
        Ok(joined(&hosts))
    }
}

/// With exactly these digits.
pub fn number(digits: &str) -> serde_json::Value {
    digits.parse().unwrap()
}

pub fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

pub fn joined(hosts: &[HostName]) -> String {
    hosts
        .iter()
        .map(HostName::as_str)
        .collect::<Vec<_>>()
        .join(" ")
}

//! A project in a scratch directory, evaluated with the real kinds and a real inventory.

use std::collections::HashMap;
use std::sync::Arc;

use kst_core::catalog::{Catalog, Declaration};
use kst_core::value::Value;
use kst_core::{Diagnostic, Facts, HostName, OsFacts, Palette, SourceMap, render};
use kst_data::{KeyFiles, Keyring};
use kst_eval::{Context, Fleet, Program};
use kst_inventory::{Inventory, Options};
use kst_testkit::Project;

const INVENTORY: &str = "\
[masters]
m1 ansible_host=10.0.0.1
[workers]
w1 ansible_host=10.0.0.11 zone=a
w2 ansible_host=10.0.0.12 zone=b
";

pub struct Site {
    pub project: Project,
    pub keys: KeyFiles,
    gathered: Vec<&'static str>,
}

pub struct Loaded {
    pub program: Program,
    pub fleet: Arc<dyn Fleet>,
    pub diagnostics: Vec<Diagnostic>,
    sources: Arc<SourceMap>,
}

pub struct Run {
    pub catalog: Catalog,
    pub diagnostics: Vec<Diagnostic>,
    pub facts_wanted: Vec<String>,
    /// Every diagnostic as the user sees it, with paths relative to the project.
    pub output: String,
}

pub fn facts(host: &str) -> Facts {
    Facts {
        os: OsFacts {
            family: "debian".into(),
            id: "debian".into(),
            version: "12".into(),
            codename: "bookworm".into(),
        },
        arch: "x86_64".into(),
        hostname: host.into(),
        fqdn: format!("{host}.example.com"),
        addresses: vec!["192.0.2.1".into()],
        default_address: "192.0.2.1".into(),
        cpus: 4,
        memory: 1 << 30,
        init: "systemd".into(),
        details: Vec::new(),
    }
}

impl Site {
    /// With the hosts m1, w1 and w2, whose facts are known.
    pub fn new(states: impl AsRef<[u8]>) -> Self {
        let site = Self {
            project: Project::new(),
            keys: KeyFiles::default(),
            gathered: vec!["m1", "w1", "w2"],
        };
        site.file("site.kst", states)
            .file("inventory.ini", INVENTORY)
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.project.file(path, content);
        self
    }

    pub fn vars(self, yaml: &str) -> Self {
        self.file("group_vars/all.yml", yaml)
    }

    pub fn with_facts_of(self, hosts: &[&'static str]) -> Self {
        Self {
            gathered: hosts.to_vec(),
            ..self
        }
    }

    pub fn context(&self) -> Context {
        let keyring = Arc::new(Keyring::new(self.keys.clone()));
        Context {
            sources: Arc::default(),
            schemas: kst_kinds::builtin().schemas().clone(),
            keyring,
            package: Arc::default(),
        }
    }

    pub fn load(&self) -> Loaded {
        let context = self.context();
        let options = Options {
            project_dir: self.project.path(""),
            ..Options::default()
        };
        let fleet =
            Arc::new(Inventory::load(&options, &context.sources, &context.keyring).unwrap());
        let (program, diagnostics) =
            on_large_stack(|| Program::load(&self.project.path("site.kst"), context.clone()));
        Loaded {
            program,
            fleet,
            diagnostics,
            sources: context.sources,
        }
    }

    pub fn on(&self, host: &str) -> Run {
        let Loaded {
            program,
            fleet,
            mut diagnostics,
            sources,
        } = self.load();
        let known: HashMap<_, _> = self
            .gathered
            .iter()
            .map(|host| (HostName::new(*host), facts(host)))
            .collect();
        let evaluation =
            on_large_stack(|| program.evaluate(&HostName::new(host), &fleet, &Arc::new(known)));
        diagnostics.extend(evaluation.diagnostics);
        let output: String = diagnostics
            .iter()
            .map(|diagnostic| render(diagnostic, &sources, Palette::Plain))
            .collect();
        Run {
            catalog: evaluation.catalog,
            facts_wanted: evaluation
                .facts_wanted
                .iter()
                .map(HostName::to_string)
                .collect(),
            output: output.replace(self.project.path("").to_str().unwrap(), ""),
            diagnostics,
        }
    }

    pub fn run(&self) -> Run {
        self.on("m1")
    }

    #[track_caller]
    pub fn ok(&self) -> Run {
        self.run().ok()
    }

    /// The one error, as the user sees it.
    #[track_caller]
    pub fn error(&self) -> String {
        let run = self.run();
        assert_eq!(run.errors().len(), 1, "{}", run.output);
        run.output
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.diagnostics.is_empty(), "{}", self.output);
        self
    }

    pub fn errors(&self) -> Vec<&str> {
        self.diagnostics
            .iter()
            .filter(|it| it.is_error())
            .map(|it| it.message.as_str())
            .collect()
    }

    pub fn ids(&self) -> Vec<String> {
        self.catalog
            .declarations
            .iter()
            .map(|declaration| declaration.id.to_string())
            .collect()
    }

    #[track_caller]
    pub fn get(&self, id: &str) -> &Declaration {
        let found = self
            .catalog
            .declarations
            .iter()
            .find(|declaration| declaration.id.to_string() == id);
        found.unwrap_or_else(|| panic!("no {id} in {:?}", self.ids()))
    }

    #[track_caller]
    pub fn attribute(&self, id: &str, name: &str) -> &Value {
        &self.get(id).attribute(name).unwrap().value
    }

    #[track_caller]
    pub fn content(&self, path: &str) -> &str {
        self.attribute(&format!("file[{path}]"), "content")
            .as_str()
            .unwrap()
    }

    /// As in `Requires file[/a]`, sorted.
    #[track_caller]
    pub fn edges(&self, id: &str) -> Vec<String> {
        let edges = self.get(id).edges.iter();
        let mut edges: Vec<_> = edges
            .map(|it| {
                format!(
                    "{:?} {}",
                    it.relation,
                    it.other.seen_from(&self.catalog.host)
                )
            })
            .collect();
        edges.sort();
        edges
    }

    /// All that the catalog says, without places or the order of declarations.
    pub fn meaning(&self) -> Vec<String> {
        let line = |it: &Arc<Declaration>| {
            let attributes: Vec<_> = it
                .attributes
                .iter()
                .map(|it| (it.name, &it.value))
                .collect();
            format!(
                "{} {attributes:?} {:?} {:?} {:?}",
                it.id,
                it.ensure,
                it.when,
                self.edges(&it.id.to_string())
            )
        };
        let mut lines: Vec<_> = self.catalog.declarations.iter().map(line).collect();
        lines.sort();
        lines
    }
}

/// A site whose only statement has `expression` as an output.
pub fn probe(expression: &str) -> Site {
    Site::new(format!(
        "state probe() {{\n  output value = {expression}\n}}\nprobe \"p\" {{}}\n"
    ))
}

#[track_caller]
pub fn probed(site: &Site) -> Value {
    site.ok().catalog.instances[0].outputs["value"].clone()
}

#[track_caller]
pub fn value(expression: &str) -> Value {
    probed(&probe(expression))
}

pub fn json(text: &str) -> Value {
    kst_data::from_json(text).unwrap()
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(64 << 20)
            .spawn_scoped(scope, work)
            .unwrap()
            .join()
            .unwrap()
    })
}

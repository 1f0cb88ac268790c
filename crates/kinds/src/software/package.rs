//! `package`: a package of the host's manager, or of pip.

use std::time::Duration;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing, WasDeclared,
};
use kst_system::packages::{
    Database, DatabaseOf, Installed, LatestOf, Manager, PackageIn, RemovedBy, Transaction,
};
use kst_world::{Failure, Halt, View};

use super::repository::repositories;
use super::word::is_word;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

const LATEST: &str = "latest";

fn schema() -> Schema {
    let providers = Manager::SYSTEM
        .iter()
        .map(Manager::name)
        .chain(["pip"])
        .collect::<Vec<_>>();
    Schema::new("package", "An installed package. Those that are ready together are installed in one transaction.")
        .named(Type::String, "Any name; by default the package's.")
        .optional(
            "package",
            Type::String,
            "The package's name, where it differs. An installed package that provides the name counts.",
        ).recordable()
        .optional(
            "version",
            Type::String,
            "The exact version, its start followed by `*`, or `\"latest\"`. Without it, any version will do.",
        )
        .optional("file", Type::Path, "A `.deb` or `.rpm` on the host, to install in the version that it has.")
        .exclusive(&["version", "file"])
        .optional("purge", Type::Bool, "True also deletes the configuration files of an absent package, which dpkg keeps.")
        .optional("hold", Type::Bool, "Whether upgrades leave it alone. For apt, dnf, yum and zypper.")
        .optional(
            "cascade",
            Type::Bool,
            "False fails a change that would remove other packages: those that need this one, or conflict with it.",
        )
        .optional("provider", Type::one_of(providers), "The package manager. The default is the distribution's.").recordable()
        .optional("venv", Type::Path, "For pip: the virtual environment, which is made if it is missing.").recordable()
        .optional("index_url", Type::Url, "For pip: the package index.")
}

fn package_name(attributes: &Attributes) -> Result<String, Invalid> {
    Ok(attributes
        .get("package")?
        .unwrap_or_else(|| attributes.name().into()))
}

fn manager(attributes: &Attributes) -> Result<Option<Manager>, Invalid> {
    Ok(match attributes.get::<String>("provider")?.as_deref() {
        Some("pip") => Some(Manager::Pip {
            venv: attributes.get("venv")?,
        }),
        name => name.and_then(Manager::named),
    })
}

fn links(attributes: &Attributes, links: &mut Links) {
    let (Ok(name), Ok(manager)) = (package_name(attributes), manager(attributes)) else {
        return;
    };
    let venv = attributes.known::<AbsPath>("venv");
    let thing = match (&manager, &venv) {
        (Some(pip @ Manager::Pip { .. }), Some(venv)) => {
            Thing::Named("pip package", format!("{} in {venv}", pip.canonical(&name)))
        }
        (Some(pip @ Manager::Pip { .. }), None) => {
            Thing::Named("pip package", pip.canonical(&name))
        }
        _ => Thing::Named("package", name),
    };
    // Two states may each need a package, as long as they ask the same of it.
    let (version, hold) = (
        attributes.known::<String>("version"),
        attributes.known::<bool>("hold"),
    );
    let terms = format!("{:?} {version:?} {hold:?}", attributes.ensure());
    links.holds(
        Some(thing.clone()),
        StoredDeclaration::removal(attributes, &["package", "provider", "venv"]),
    );
    links.by_name(Claim::Shares(terms), Some(thing));
    links.by_name(Claim::Uses, Some(repositories()));
    links.by_attribute("file", Claim::Uses, attributes.known::<AbsPath>("file"));
    if attributes.ensure() == Ensure::Present {
        links.by_attribute("venv", Claim::Contributes, venv);
    }
}

/// apt reads a dash at the end as "remove".
fn is_package_word(text: &str, punctuation: &str) -> bool {
    is_word(text, punctuation) && !text.ends_with('-')
}

fn is_version(text: &str) -> bool {
    let start = text
        .strip_suffix('*')
        .map_or(text, |start| start.trim_end_matches('-'));
    is_package_word(start, "+._:~^!-")
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let (name, manager) = (package_name(attributes)?, manager(attributes)?);
    if !is_package_word(&name, "+._:@-") {
        let error = attributes.invalid("package", format!("{name:?} is not the name of a package"));
        return Err(error
            .help("name one package in each resource, and give its version in `version`")
            .into());
    }
    let version = attributes.get::<String>("version")?;
    if let Some(version) = version.as_ref().filter(|version| !is_version(version)) {
        let help = "give an exact one, its start as in \"1.24.*\", or \"latest\"";
        return Err(attributes
            .invalid("version", format!("{version:?} is not a version"))
            .help(help)
            .into());
    }
    let file = attributes.get::<AbsPath>("file")?;
    if file.as_ref().is_some_and(|file| {
        ![".deb", ".rpm"]
            .iter()
            .any(|end| file.to_string().ends_with(end))
    }) {
        let error = attributes.invalid("file", "`file` must end in `.deb` or `.rpm`");
        return Err(error
            .help("the package manager knows a file by its ending")
            .into());
    }
    if let Some(manager) = &manager
        && version.as_deref() == Some(LATEST)
        && !matches!(manager, Manager::Apt | Manager::Dnf)
    {
        let error = attributes.invalid(
            "version",
            format!("kst cannot ask {} for the latest version", manager.name()),
        );
        return Err(error.help("give an exact one").into());
    }
    let is_pip = matches!(manager, Some(Manager::Pip { .. }));
    if let Some(attribute) = ["venv", "index_url"]
        .into_iter()
        .find(|attribute| !is_pip && attributes.has(attribute))
    {
        let error = attributes.invalid(attribute, format!("`{attribute}` is only for pip"));
        return Err(error.help("add `provider = \"pip\"`").into());
    }
    let hold = attributes.get("hold")?;
    if let Some(manager) = manager
        .as_ref()
        .filter(|manager| hold == Some(true) && !manager.can_hold())
    {
        let error = attributes.invalid("hold", format!("{} cannot hold a package", manager.name()));
        return Err(error.help("give a `version`").into());
    }
    let (ensure, index_url, timeout) = (
        attributes.ensure(),
        attributes.get("index_url")?,
        attributes.timeout(),
    );
    let cascade = attributes.get("cascade")?.unwrap_or(true);
    Ok(Box::new(Package {
        name,
        ensure,
        version,
        file,
        purges: attributes.get("purge")? == Some(true),
        hold,
        cascade,
        manager,
        index_url,
        timeout,
    }))
}

#[derive(Clone)]
struct Package {
    name: String,
    ensure: Ensure,
    version: Option<String>,
    file: Option<AbsPath>,
    purges: bool,
    hold: Option<bool>,
    cascade: bool,
    manager: Option<Manager>,
    index_url: Option<String>,
    timeout: Option<Duration>,
}

impl Package {
    /// The version to have, as far as that matters, with `latest` and a file's version spelt out.
    fn wanted_version(&self, view: &View, database: &Database) -> Result<Option<String>, Halt> {
        let name = &self.name;
        let is_held = self.hold != Some(false) && database.versions(name).iter().any(|it| it.held);
        match (&self.file, self.version.as_deref()) {
            _ if self.ensure == Ensure::Absent => Ok(None),
            (Some(file), _) => match view.observe(PackageIn(file.clone()))? {
                (found, version) if found == name => Ok(Some(version.clone())),
                (found, _) => Err(Halt::failed(format!(
                    "{file} is the package {found}; write `package = \"{found}\"`"
                ))),
            },
            (None, Some(LATEST)) if is_held => Ok(None),
            (None, Some(LATEST)) => {
                match view.observe(LatestOf(database.manager.clone(), name.clone()))? {
                    None => Err(
                        Failure::missing(format!("no repository has the package {name}")).into(),
                    ),
                    version => Ok(version.clone()),
                }
            }
            (None, _) => Ok(self.version.clone()),
        }
    }

    /// Reports the other packages that apt would remove for a request, or fails if they must stay.
    fn report_removals(
        &self,
        view: &View,
        manager: &Manager,
        request: String,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        if *manager != Manager::Apt {
            return Ok(());
        }
        let (name, mut removed) = (&self.name, Vec::new());
        let doing = if self.ensure == Ensure::Present {
            "installing"
        } else {
            "removing"
        };
        for other in view.observe(RemovedBy(request))? {
            match view.declared(("package", other)) {
                _ if name.split(':').next() == Some(other) => {}
                Some(Ensure::Absent) => {}
                Some(Ensure::Present) => {
                    return Err(Halt::failed(format!(
                        "{doing} {name} would remove {other}, which the states want installed; give up one of the two"
                    )));
                }
                None => removed.push(other.as_str()),
            }
        }
        if removed.is_empty() {
            return Ok(());
        }
        if !self.cascade {
            return Err(Halt::failed(format!(
                "{doing} {name} would remove {}, and `cascade` is false; declare what may go as absent",
                removed.join(", ")
            )));
        }
        let change = Change::new(
            "removes",
            Value::Null,
            removed.into_iter().collect::<Value>(),
        );
        decision.change(change.because(format!(
            "apt removes these in {doing} {name}; `cascade = false` forbids that"
        )));
        Ok(())
    }
}

impl Resource for Package {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let database = view.observe(DatabaseOf(self.manager.clone()))?;
        let (manager, name, installed) =
            (&database.manager, &self.name, database.versions(&self.name));
        if self.hold == Some(true) && !manager.can_hold() {
            return Err(Halt::failed(format!(
                "{} cannot hold a package; give a `version`",
                manager.name()
            )));
        }
        let mut decision = Decision::default();
        let mut transaction =
            Transaction::new(manager.clone(), self.index_url.clone(), self.timeout);
        let held = installed.iter().any(|package| package.held);
        let wanted = self.wanted_version(view, database)?;
        if self.ensure == Ensure::Absent
            && self.purges
            && *manager == Manager::Apt
            && (!installed.is_empty() || database.has_left_configuration(name))
        {
            decision.change(Change::new("purge", false, true));
            transaction.purge.push(name.clone());
        }
        let fits = |package: &Installed| {
            wanted
                .as_ref()
                .is_none_or(|version| manager.fits(&package.version, version))
        };
        let is_provided = wanted.is_none() && self.hold != Some(true) && database.provides(name);
        match (self.ensure, installed.first()) {
            (Ensure::Absent, None) => {}
            (Ensure::Absent, Some(_)) => {
                decision.change(Change::removed());
                let list = if self.cascade {
                    &mut transaction.remove
                } else {
                    &mut transaction.remove_alone
                };
                list.push(name.clone());
                if self.cascade {
                    self.report_removals(view, manager, format!("{name}-"), &mut decision)?;
                }
            }
            (Ensure::Present, _)
                if installed
                    .iter()
                    .any(|it| it.unfinished.is_none() && fits(it))
                    || is_provided => {}
            (Ensure::Present, current) => {
                if current.is_none() {
                    decision.create();
                }
                if let Some(state) = installed
                    .iter()
                    .find_map(|package| package.unfinished.as_deref())
                {
                    decision.change(Change::new("status", state, "installed"));
                }
                if let Some(version) = &wanted
                    && !installed.iter().any(fits)
                {
                    let from =
                        current.map_or(Value::Null, |current| current.version.as_str().into());
                    decision.change(Change::new("version", from, version.as_str()));
                }
                let request = self.file.as_ref().map_or_else(
                    || manager.request(name, wanted.as_deref()),
                    AbsPath::to_string,
                );
                self.report_removals(view, manager, request.clone(), &mut decision)?;
                if installed
                    .iter()
                    .any(|it| fits(it) && it.unfinished.as_deref() == Some("half-installed"))
                {
                    transaction.reinstall.push(request);
                } else if self.cascade {
                    transaction.install.push(request);
                } else {
                    transaction.install_alone.push(request);
                }
            }
        }
        let moves = !decision.changes.is_empty();
        let holds = self.ensure == Ensure::Present && self.hold.unwrap_or(held);
        if self.ensure == Ensure::Present && holds != held {
            decision.change(Change::new("hold", held, holds));
        }
        transaction
            .release
            .extend((held && (moves || !holds)).then(|| name.clone()));
        transaction
            .hold
            .extend((holds && (moves || !held)).then(|| name.clone()));
        if !decision.changes.is_empty() {
            decision.task(transaction);
        }
        Ok(decision)
    }

    /// What kst takes away by itself must take nothing else along.
    fn for_pruning(&self, _: Option<WasDeclared>) -> Option<Box<dyn Resource>> {
        Some(Box::new(Self {
            cascade: false,
            ..self.clone()
        }))
    }

    fn installs_packages(&self) -> bool {
        self.ensure == Ensure::Present
    }

    fn batch_key(&self) -> Option<String> {
        Some(format!("packages of {:?}", self.manager))
    }
}

//! `upgrade`: every installed package at its newest version.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_system::packages::{DatabaseOf, Manager, Transaction, UpgradesOf};
use kst_world::{Halt, View};

use super::repository::repositories;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

fn schema() -> Schema {
    Schema::new(
        "upgrade",
        "Brings the installed packages to the versions that the repositories have when the run first looks. It leaves \
         held packages alone, and removes none.",
    )
    .optional("security", Type::Bool, "True takes only security updates, and the packages that they need.")
    .optional("provider", Type::one_of(["apt", "dnf"]), "The package manager. The default is the distribution's.")
}

fn links(_: &Attributes, links: &mut Links) {
    links.by_name(Claim::Uses, Some(repositories()));
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    if attributes.ensure() == Ensure::Absent {
        let error = attributes.invalid_name("an upgrade cannot be absent");
        return Err(error.help("to leave it out, write `when = false`").into());
    }
    Ok(Box::new(Upgrade {
        manager: attributes
            .get::<String>("provider")?
            .as_deref()
            .and_then(Manager::named),
        is_security: attributes.get("security")? == Some(true),
        timeout: attributes.timeout(),
    }))
}

struct Upgrade {
    manager: Option<Manager>,
    is_security: bool,
    timeout: Option<Duration>,
}

impl Resource for Upgrade {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let database = view.observe(DatabaseOf(self.manager.clone()))?;
        let (manager, is_security) = (database.manager.clone(), self.is_security);
        let mut transaction = Transaction::new(manager.clone(), None, self.timeout);
        let upgrades = view.observe(UpgradesOf {
            manager,
            is_security,
        })?;
        let (mut decision, mut kept_back) = (Decision::default(), upgrades.kept_back.clone());
        for offered in &upgrades.packages {
            let installed = database.versions(&offered.name);
            let is_done = installed
                .iter()
                .any(|it| it.version == offered.version && it.unfinished.is_none());
            if installed.iter().any(|it| it.held) {
                kept_back.push(offered.name.clone());
            } else if !is_done && (offered.is_new || !installed.is_empty()) {
                let old = installed
                    .last()
                    .map_or(Value::Null, |it| it.version.as_str().into());
                decision.change(Change::new(
                    offered.name.as_str(),
                    old,
                    offered.version.as_str(),
                ));
                transaction.upgrade.push(
                    database
                        .manager
                        .request(&offered.name, Some(&offered.version)),
                );
            }
        }
        if !kept_back.is_empty() {
            decision.warn(format!(
                "a hold or a conflict keeps these back: {}",
                kept_back.join(", ")
            ));
        }
        if !decision.changes.is_empty() {
            decision.task(transaction);
        }
        Ok(decision)
    }
}

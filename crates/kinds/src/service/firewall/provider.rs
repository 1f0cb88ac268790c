//! Which firewalls get a resource's rules.
//!
//! A frontend that is installed but off may be turned on at any time, by an `exec` or by hand, and then drops what it
//! has no rule for. So it gets the rules beforehand, while kst's own table keeps restricted ports closed.

use kst_core::catalog::Ensure;
use kst_resource::{Claim, Decision, Links, Thing};
use kst_system::firewall::nftables::OwnTable;
use kst_system::firewall::{Frontend, Status};
use kst_world::{Halt, Lock, View};

use super::declared::{Firewall, Provider};
use super::{frontend, own_table};

/// The thing that every resource with a `from` contributes to.
pub const RESTRICTED_PORTS: (&str, &str) = ("the firewall's", "restricted ports");

pub const POLICY: (&str, &str) = ("the firewall's", "policy");
/// The thing that a policy contributes to if it turns an installed frontend on.
pub const CLOSING: (&str, &str) = ("the firewall's", "closing");

/// What every rule that is present contributes to, so that the policy comes after them.
pub fn all_rules() -> Thing {
    Thing::Named("the firewall's", "rules".into())
}

/// The links of whatever keeps rules under this name.
pub fn links(name: &str, links: &mut Links) {
    for path in own_table::paths(name) {
        links.by_name(Claim::Makes, Some(path));
    }
    links.lock([Lock::Firewall]);
    for program in Frontend::ALL
        .map(Frontend::name)
        .into_iter()
        .chain(["nftables"])
    {
        links.by_name(Claim::Uses, Some(Thing::Named("package", program.into())));
        let unit = format!("{program}.service");
        links.lock([Lock::Unit(unit.clone())]);
        links.by_name(Claim::Uses, Some(Thing::Named("unit", unit)));
    }
}

#[derive(Default)]
pub struct Providers {
    pub frontends: Vec<Frontend>,
    pub own_table: bool,
    has_active_frontend: bool,
    /// Those that the states install, but not before this resource.
    late: Vec<Frontend>,
}

impl Providers {
    pub(super) fn choose(view: &View, firewall: &Firewall) -> Result<Self, Halt> {
        match firewall.provider {
            Some(Provider::OwnTable) => Ok(Self {
                own_table: true,
                ..Self::default()
            }),
            Some(Provider::Frontend(frontend)) => {
                view.prefetch(frontend);
                Ok(Self {
                    frontends: vec![frontend],
                    ..Self::default()
                })
            }
            None => Self::installed(view, firewall),
        }
    }

    fn installed(view: &View, firewall: &Firewall) -> Result<Self, Halt> {
        let mut providers = Self::default();
        for (frontend, rules) in Frontend::ALL.map(|frontend| (frontend, view.observe(frontend))) {
            let status = rules?.status;
            if status != Status::Missing {
                providers.frontends.push(frontend);
                providers.has_active_frontend |= status == Status::Active;
            } else if view.declared(("package", frontend.name())) == Some(Ensure::Present) {
                if view.expects(|planned| planned.everything()) {
                    return Err(Halt::Unknown(format!(
                        "{} is installed earlier in this run",
                        frontend.name()
                    )));
                }
                providers.late.push(frontend);
            }
        }
        if providers.frontends.is_empty() {
            providers.own_table = true;
        } else if !providers.has_active_frontend && firewall.ensure == Ensure::Present {
            // Where one rule closes a port, those that open it to others must be in the table too.
            let is_needed = firewall.is_restricted()
                || view.declared(RESTRICTED_PORTS) == Some(Ensure::Present)
                || own_table::is_in_use(view)?;
            let is_turned_on = view.declared(CLOSING) == Some(Ensure::Present);
            providers.own_table = is_needed && !is_turned_on && view.observe(OwnTable)?.is_some();
        }
        Ok(providers)
    }

    /// Fails or warns where the rules would not do what they say.
    pub(super) fn check(
        &self,
        view: &View,
        firewall: &Firewall,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        if let Some(Provider::Frontend(frontend)) = firewall.provider {
            return frontend::require(view, frontend, decision);
        }
        for name in self.late.iter().map(|frontend| frontend.name()) {
            decision
                .warn(format!("{name} is not installed yet, so it lacks these rules; do not turn it on without them"));
        }
        if self.has_active_frontend {
            return Ok(());
        }
        if self.own_table {
            return own_table::warn_of_other_tables(view, decision);
        }
        if firewall.is_restricted() {
            decision.warn("no firewall is active and the host has no `nft`, so these ports are open to everyone");
        }
        // The table is not needed, so an `nft` that does not work is no reason to fail.
        match own_table::warn_of_other_tables(view, decision) {
            Err(Halt::Failed(_)) => Ok(()),
            result => result,
        }
    }
}

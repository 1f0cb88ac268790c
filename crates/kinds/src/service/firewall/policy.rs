//! `firewall_policy`: what becomes of the connections that no rule names.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing, Undo, UndoCommand,
};
use kst_system::firewall::nftables::RuleSet;
use kst_system::firewall::{Frontend, OwnLogin, PolicyOf, Reconfigure, Status};
use kst_world::{Halt, View};

use super::declared::Provider;
use super::own_table::{self, POLICY, Share};
use super::{frontend, lockout, provider, records};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "firewall_policy",
        "What becomes of incoming connections that no `firewall` allows. A host has one, and it comes after the rules. An \
         absent one reopens kst's own table, and leaves ufw and firewalld as they are.",
    )
    .needed("default", Type::one_of(["allow", "deny"]), "`\"deny\"` still admits replies, ICMP, DHCP and the host itself. It turns ufw on.")
    .optional("exclusive", Type::Bool, "True removes the rules that no `firewall` resource has made.")
    .optional("provider", Type::one_of(["firewalld", "ufw", "nftables"]), "The default is firewalld or ufw, if one is installed.")
    .including(lockout::attribute)
}

fn links(attributes: &Attributes, links: &mut Links) {
    let (sort, name) = provider::POLICY;
    let thing = Some(Thing::Named(sort, name.into()));
    links.holds(thing.clone(), StoredDeclaration::removal(attributes, &[]));
    links.by_name(Claim::Owns, thing);
    if attributes.ensure() == Ensure::Present {
        links.by_name(Claim::Uses, Some(provider::all_rules()));
    }
    let is = |attribute, word| attributes.known::<String>(attribute).as_deref() == Some(word);
    if is("default", "deny") && !is("provider", "nftables") {
        let (sort, name) = provider::CLOSING;
        links.by_name(Claim::Contributes, Some(Thing::Named(sort, name.into())));
    }
    provider::links(POLICY, links);
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    Ok(Box::new(Policy {
        ensure: attributes.ensure(),
        denies: attributes.get::<String>("default")?.as_deref() == Some("deny"),
        is_exclusive: attributes.get("exclusive")? == Some(true),
        may_lock_out: attributes.get("lock_out")? == Some(true),
        provider: attributes
            .get::<String>("provider")?
            .as_deref()
            .map(Provider::named),
    }))
}

struct Policy {
    ensure: Ensure,
    denies: bool,
    is_exclusive: bool,
    may_lock_out: bool,
    provider: Option<Provider>,
}

fn word(denies: bool) -> &'static str {
    if denies { "deny" } else { "allow" }
}

impl Policy {
    fn frontend(&self, view: &View) -> Result<Option<Frontend>, Halt> {
        let [firewalld, ufw] = Frontend::ALL.map(|frontend| view.observe(frontend));
        Ok(match self.provider {
            Some(Provider::OwnTable) => None,
            Some(Provider::Frontend(frontend)) => Some(frontend),
            None => match (firewalld?.status, ufw?.status) {
                (Status::Active, _) | (Status::Inactive, Status::Missing) => {
                    Some(Frontend::Firewalld)
                }
                (_, Status::Missing) => None,
                _ => Some(Frontend::Ufw),
            },
        })
    }

    fn through(
        &self,
        view: &View,
        frontend: Frontend,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        frontend::require(view, frontend, &mut Decision::default())?;
        let (policy, made) = (
            view.observe(PolicyOf(frontend)),
            records::made_by_others(view, None),
        );
        let (policy, mut made) = (policy?, made?);
        made.retain(|(own, _)| *own == frontend);
        let made = Vec::from_iter(made.into_iter().map(|(_, opening)| opening));
        let (strays, staying): (Vec<_>, Vec<_>) = policy.rules.iter().partition(|rule| {
            self.is_exclusive
                && !rule.opening.as_ref().is_some_and(|opening| {
                    opening.is_made_of(&made, frontend == Frontend::Firewalld)
                })
        });
        let mut commands = Vec::new();
        for stray in strays {
            if decision
                .changes
                .iter()
                .all(|change| change.from.as_str() != Some(&stray.text))
            {
                decision.change(
                    Change::new("rule", stray.text.as_str(), Value::Null)
                        .because("no resource has made it"),
                );
            }
            commands.push(stray.removal.clone());
            let purpose = format!("put back the rule {} of {}", stray.text, frontend.name());
            decision.undo.push(Undo::Revert(UndoCommand::new(
                purpose,
                stray.restoration.clone(),
            )));
        }
        if policy.denies != self.denies {
            decision.change(Change::new(
                "default",
                word(policy.denies),
                word(self.denies),
            ));
            commands.extend(frontend.set_policy(self.denies));
            let purpose = format!(
                "have {} {} by default",
                frontend.name(),
                word(policy.denies)
            );
            let reversal = frontend.set_policy(policy.denies).into_iter().rev();
            decision.undo.extend(
                reversal.map(|command| Undo::Revert(UndoCommand::new(purpose.clone(), command))),
            );
        }
        if commands.is_empty() {
            return Ok(());
        }
        if self.denies
            && !self.may_lock_out
            && let Some(login) = *view.observe(OwnLogin)?
            && !made.iter().any(|opening| opening.admits(login))
            && !staying.iter().any(|rule| rule.admits(login))
        {
            return Err(lockout::refusal(login));
        }
        decision.task(Reconfigure::by(commands));
        Ok(())
    }

    fn in_own_table(&self, view: &View, own: &Share, decision: &mut Decision) -> Result<(), Halt> {
        if self.is_exclusive {
            own_table::remove_strays(view, decision)?;
        }
        if self.denies {
            own.keep(
                view,
                &RuleSet::closing(POLICY),
                vec![Change::new("default", "allow", "deny")],
                decision,
            )?;
        }
        if self.denies
            && !decision.changes.is_empty()
            && !self.may_lock_out
            && let Some(login) = *view.observe(OwnLogin)?
            && !own_table::openings_of_others(view, POLICY)?
                .iter()
                .any(|opening| opening.admits(login))
        {
            return Err(lockout::refusal(login));
        }
        Ok(())
    }
}

impl Resource for Policy {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let (own, frontend) = (Share::look(view, POLICY), self.frontend(view));
        let (own, frontend, mut decision) = (own?, frontend?, Decision::default());
        match (self.ensure, frontend) {
            (Ensure::Absent, _) => {}
            (Ensure::Present, Some(frontend)) => self.through(view, frontend, &mut decision)?,
            (Ensure::Present, None) => self.in_own_table(view, &own, &mut decision)?,
        }
        if self.ensure == Ensure::Absent || frontend.is_some() || !self.denies {
            own.withdraw(view, &mut decision)?;
        }
        match (self.ensure, decision.changes.is_empty()) {
            (Ensure::Absent, false) => decision.changes.insert(0, Change::removed()),
            (Ensure::Present, false) if frontend.is_none() && self.denies && !own.is_saved() => {
                decision.changes.insert(0, Change::created())
            }
            _ => {}
        }
        Ok(decision)
    }
}

//! `reboot`: reboots the host when something calls for it, and lets the run go on afterwards.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_resource::readiness::Readiness;
use kst_resource::{Attributes, Change, Decision, Footprint, Invalid, Kind, Links, Resource};
use kst_system::reboot::{Reboot, RebootRequest};
use kst_world::{Halt, View};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

fn schema() -> Schema {
    Schema::new(
        "reboot",
        "Reboots the host when that is called for, waits until it is back, and goes on with the run. It waits for ten \
         minutes unless `timeout` says otherwise.",
    )
    .optional(
        "reboot_on",
        Type::list(Type::Ref(None)),
        "Reboot after one of these has changed, in this run or a failed one.",
    )
    .optional(
        "if_required",
        Type::Bool,
        "False ignores that the system asks for a reboot, as it does after some upgrades.",
    )
    .optional("ready", Readiness::record(), "What to wait for after the boot, with the attributes of `wait`.")
    .rebooting()
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.reacts_to("reboot_on");
    if let Ok(Some(ready)) = attributes.nested("ready") {
        Readiness::links(&ready, links);
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let if_required = attributes.get("if_required")?.unwrap_or(true);
    let ready = attributes.nested("ready")?;
    Ok(Box::new(HostReboot {
        ensure: attributes.ensure(),
        if_required,
        ready: ready.as_ref().map(Readiness::read).transpose()?,
        time_limit: attributes.timeout().unwrap_or(USUAL_TIMEOUT),
    }))
}

struct HostReboot {
    ensure: Ensure,
    if_required: bool,
    ready: Option<Readiness>,
    time_limit: Duration,
}

impl Resource for HostReboot {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        if self.ensure == Ensure::Absent {
            decision.passed_over = Some("it is absent");
            return Ok(decision);
        }
        let request = self.if_required.then(|| view.observe(RebootRequest));
        let triggers = view.pending_triggers("reboot_on")?;
        let mut reasons: Vec<_> = triggers.iter().map(|it| format!("{it} changed")).collect();
        reasons.extend(request.transpose()?.cloned().flatten());
        if reasons.is_empty() {
            return Ok(decision);
        }
        decision.change(Change::new("rebooted", false, true).because(reasons.join(", ")));
        decision.task(Reboot {
            time_limit: self.time_limit,
        });
        if let Some(ready) = &self.ready {
            decision.task(ready.task(view)?);
        }
        Ok(decision)
    }
}

//! `wait`: holds back its dependents until something is ready.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_resource::readiness::Readiness;
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource};
use kst_world::{Halt, View};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::ReadOnly,
};

fn schema() -> Schema {
    Schema::new(
        "wait",
        "Waits for a URL, a port or a path, for a minute unless `timeout` says otherwise. It never counts as a \
         change, and a plan does not wait.",
    )
    .including(Readiness::attributes)
}

fn links(attributes: &Attributes, links: &mut Links) {
    Readiness::links(attributes, links);
    links.by_attribute("path", Claim::Uses, attributes.known::<AbsPath>("path"));
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let present = attributes.ensure() == Ensure::Present;
    Ok(Box::new(Wait(
        present.then(|| Readiness::read(attributes)).transpose()?,
    )))
}

/// An absent one waits for nothing.
struct Wait(Option<Readiness>);

impl Resource for Wait {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            unverifiable: true,
            ..Decision::default()
        };
        if let Some(readiness) = &self.0
            && !readiness
                .path()
                .map_or(Ok(false), |path| view.exists(path))?
        {
            decision.task(readiness.task(view)?);
        }
        Ok(decision)
    }
}

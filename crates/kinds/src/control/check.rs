//! `check`: an assertion about values that are known only during a run.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_resource::{Attributes, Decision, Footprint, Invalid, Kind, Resource};
use kst_world::{Halt, View};

pub const KIND: Kind = Kind {
    schema,
    links: |_, _| {},
    build,
    footprint: Footprint::ReadOnly,
};

fn schema() -> Schema {
    Schema::new(
        "check",
        "Fails unless a condition holds, in a plan too, and so holds back its dependents. Unlike `assert`, it can \
         read the fields of other resources.",
    )
    .needed("that", Type::Bool, "The condition.")
    .needed("message", Type::String, "What is wrong if it is false, and how to fix that.")
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let holds = attributes.ensure() == Ensure::Absent || attributes.require("that")?;
    let complaint = (!holds).then(|| attributes.require("message"));
    Ok(Box::new(Check {
        complaint: complaint.transpose()?,
    }))
}

struct Check {
    complaint: Option<String>,
}

impl Resource for Check {
    fn decide(&self, _: &View) -> Result<Decision, Halt> {
        match &self.complaint {
            Some(complaint) => Err(Halt::failed(complaint)),
            None => Ok(Decision::default()),
        }
    }
}

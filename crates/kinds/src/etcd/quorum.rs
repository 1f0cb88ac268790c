//! `etcd_quorum`: holds back the restart of a member that the cluster cannot spare.

use kst_core::schema::Schema;
use kst_resource::{Attributes, Decision, Footprint, Invalid, Kind, Resource};
use kst_system::etcd::{Healthy, Member, Members};
use kst_world::{Halt, View};

use super::access::{Access, shortfall, voters};

pub const KIND: Kind = Kind {
    schema,
    links: Access::links,
    build,
    footprint: Footprint::ReadOnly,
};

fn schema() -> Schema {
    Schema::new(
        "etcd_quorum",
        "Waits until etcd can spare this member, and fails if it cannot. Let it `run_before` the member's service, and \
         give that `at_once = 1` and `ready`, which watch over the members in `peers`.",
    )
    .including(Access::attributes)
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    Ok(Box::new(Quorum(Access::read(attributes)?)))
}

struct Quorum(Access);

impl Resource for Quorum {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let Self(access) = self;
        let Some(cluster) = access.cluster(view, true)? else {
            return Ok(Decision::default());
        };
        let members = view
            .observe(Members(cluster.clone()))?
            .clone()
            .unwrap_or_default();
        let voters = voters(&members);
        // A cluster of one or two cannot restart without a pause.
        let Some(own) = access.find(&members).filter(|_| voters.len() > 2) else {
            return Ok(Decision::default());
        };
        let healthy = view.observe(Healthy(cluster, members.clone()))?;
        // `at_once` looks at these at the very moment of the restart, and waits for one that is restarting itself.
        let is_watched = |member: &Member| {
            !view.ignores_down() && access.peers.values().any(|url| member.is_at(url))
        };
        match shortfall(&voters, |it| {
            it != own && (healthy.contains(it) || is_watched(it))
        }) {
            Some(shortfall) if healthy.contains(own) => Err(Halt::Waiting(format!(
                "etcd cannot spare {}: {shortfall}",
                access.name
            ))),
            _ => Ok(Decision::default()),
        }
    }
}

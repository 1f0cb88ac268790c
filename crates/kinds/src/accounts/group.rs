//! `group`: a local group.

use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::ownership::id_type;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
    StoredDeclaration, Thing,
};
use kst_system::accounts::{self, AccountChange, Group, GroupOf, unassigned_id};
use kst_world::{Halt, View};

use super::name::own_name;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new(
        "group",
        "A local group. Its members are set on each `user`.",
    )
    .named(Type::String, "The group's name.")
    .optional(
        "gid",
        id_type(),
        "Its number. Changing it leaves files with the old one.",
    )
    .optional(
        "system",
        Type::Bool,
        "True gives a new group a number from the system's range.",
    )
}

fn links(attributes: &Attributes, links: &mut Links) {
    let thing = Some(Thing::Named("group", attributes.name().into()));
    links.by_name(Claim::Owns, thing.clone());
    links.holds(thing, StoredDeclaration::removal(attributes, &[]));
    if attributes.ensure() == Ensure::Present {
        links.lock(accounts::locks());
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    Ok(Box::new(LocalGroup {
        name: own_name(attributes)?,
        ensure: attributes.ensure(),
        gid: attributes.get("gid")?,
        system: attributes.get("system")?.unwrap_or(false),
    }))
}

struct LocalGroup {
    name: String,
    ensure: Ensure,
    gid: Option<u32>,
    system: bool,
}

impl Resource for LocalGroup {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        let name = &self.name;
        let task = match (self.ensure, view.observe(GroupOf(name.clone()))?, self.gid) {
            (Ensure::Absent, Some(_), _) => {
                decision.change(Change::removed());
                AccountChange::new("groupdel", name).resulting_group(name, None)
            }
            (Ensure::Present, None, gid) => {
                decision.create();
                decision
                    .changes
                    .extend(gid.map(|gid| Change::new("gid", Value::Null, i64::from(gid))));
                let group = Group {
                    name: name.clone(),
                    gid: gid.unwrap_or_else(|| unassigned_id(name)),
                    members: Vec::new(),
                };
                let task = AccountChange::new("groupadd", name)
                    .option("--gid", gid)
                    .flag_if(self.system, "--system");
                task.resulting_group(name, Some(group))
            }
            (Ensure::Present, Some(group), Some(gid)) if group.gid != gid => {
                decision.change(Change::new("gid", i64::from(group.gid), i64::from(gid)));
                let task = AccountChange::new("groupmod", name).option("--gid", Some(gid));
                task.resulting_group(
                    name,
                    Some(Group {
                        gid,
                        ..group.clone()
                    }),
                )
                .touching_all_users()
            }
            _ => return Ok(decision),
        };
        decision.task(task);
        Ok(decision)
    }
}

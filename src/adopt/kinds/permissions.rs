//! The owner, group and mode of what is on a host, as attributes.

use kst_core::value::Value;
use kst_host::Stat;
use kst_system::accounts::{GroupOf, UserOf};
use kst_world::{Halt, View};

use crate::adopt::Draft;

/// By name, or by number where the host knows none.
pub fn group(view: &View, gid: u32) -> Result<Value, Halt> {
    let found = view.observe(GroupOf(gid.to_string()))?;
    Ok(found
        .as_ref()
        .map_or(Value::Int(gid.into()), |group| group.name.as_str().into()))
}

fn user(view: &View, uid: u32) -> Result<Value, Halt> {
    let found = view.observe(UserOf(uid.to_string()))?;
    Ok(found
        .as_ref()
        .map_or(Value::Int(uid.into()), |user| user.name.as_str().into()))
}

pub fn mode(stat: &Stat) -> String {
    format!("{:04o}", stat.mode)
}

impl Draft {
    pub(super) fn with_owners(self, view: &View, stat: &Stat) -> Result<Self, Halt> {
        let (owner, group) = (user(view, stat.uid), group(view, stat.gid));
        Ok(self.with("owner", owner?).with("group", group?))
    }

    pub(super) fn with_permissions(self, view: &View, stat: &Stat) -> Result<Self, Halt> {
        Ok(self.with_owners(view, stat)?.with("mode", mode(stat)))
    }
}

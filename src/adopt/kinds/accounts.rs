//! Users and groups. The shadow files are never read.

use kst_core::value::Value;
use kst_core::{AbsPath, without_bom};
use kst_system::accounts::{Group, GroupOf, User, UserOf};
use kst_world::{Halt, View};

use super::files;
use super::permissions;
use crate::adopt::Draft;

/// Below it, distributions number the accounts of services.
const FIRST_ORDINARY_ID: u32 = 1000;

pub fn group(view: &View, name: &str) -> Result<Draft, Halt> {
    let found = view.observe(GroupOf(name.into()))?.as_ref();
    let group = found.ok_or_else(|| Halt::failed(format!("there is no group `{name}`")))?;
    Ok(Draft::new("group", &group.name).with("gid", i64::from(group.gid)))
}

/// The user, after the group of its own name if that is its primary one.
pub fn user(view: &View, name: &str) -> Result<Vec<Draft>, Halt> {
    let (found, groups) = (
        view.observe(UserOf(name.into())),
        view.read(&AbsPath::fixed("/etc/group")),
    );
    let user = found?
        .as_ref()
        .ok_or_else(|| Halt::failed(format!("there is no user `{name}`")))?;
    let groups = String::from_utf8_lossy(&groups?.unwrap_or_default()).into_owned();
    let groups = groups
        .lines()
        .filter_map(Group::parse)
        .filter(|group| group.members.contains(&user.name));
    let primary = permissions::group(view, user.gid)?;
    let has_own_group = primary.as_str() == Some(&user.name);
    let path = |text: &str| AbsPath::new(text).ok().map(|path| path.to_string());
    let mut draft = Draft::new("user", &user.name)
        .with("uid", i64::from(user.uid))
        .maybe("gid", primary.as_str())
        .maybe("home", path(&user.home))
        .maybe("shell", path(&user.shell))
        .with("groups", groups.map(|group| group.name).collect::<Value>());
    if !(1..FIRST_ORDINARY_ID).contains(&user.uid) {
        draft = draft.noting("Its password, if it has one, stays on the host and is not managed.");
    }
    let own_group = has_own_group.then(|| group(view, &user.name));
    let draft = with_keys(view, user, draft);
    own_group.into_iter().chain([draft]).collect()
}

fn with_keys(view: &View, user: &User, draft: Draft) -> Result<Draft, Halt> {
    let path = AbsPath::root()
        .join(&user.home)
        .join(".ssh/authorized_keys");
    let unmanaged = |reason: &str| format!("Its authorized keys are not managed: {reason}.");
    if files::is_marked(view, &path)? {
        return Ok(draft.noting(unmanaged(files::MARKED)));
    }
    let bytes = match view.read(&path) {
        Err(Halt::Failed(failure)) => return Ok(draft.noting(unmanaged(&failure.message))),
        bytes => bytes?.unwrap_or_default(),
    };
    let text = String::from_utf8_lossy(&bytes);
    let lines = without_bom(&*text).lines().map(str::trim);
    let keys: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    // The file is its owner's to fill, and may hold a private key that was pasted by mistake.
    let is_public = |key: &&str| {
        key.split_whitespace()
            .skip(1)
            .any(|word| word.starts_with("AAAA"))
    };
    Ok(match keys.iter().all(is_public) {
        true => draft.listing("authorized_keys", keys),
        false => draft.noting(unmanaged(&format!(
            "{path} has a line that is no public key"
        ))),
    })
}

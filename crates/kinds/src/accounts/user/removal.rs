//! Removing a user, unless that would end kst's own login.

use kst_core::AbsPath;
use kst_resource::{Change, Decision};
use kst_system::accounts::{AccountChange, LoginLock, ProcessesOf, RemoveUser, User};
use kst_world::{Halt, View};

use super::account::LocalUser;

pub fn remove(
    declared: &LocalUser,
    view: &View,
    user: &User,
    is_locked: bool,
    decision: &mut Decision,
) -> Result<(), Halt> {
    let name = &declared.name;
    let (processes, passwd) = (
        view.observe(ProcessesOf(user.uid)),
        view.read(&AbsPath::fixed("/etc/passwd")),
    );
    let (processes, passwd) = (processes?, passwd?.unwrap_or_default());
    if user.uid == 0 {
        return Err(Halt::failed(format!(
            "`{name}` has root's uid, which always has processes; remove it by hand"
        )));
    }
    if processes.include_own_login {
        return Err(Halt::failed(format!(
            "kst is logged in as `{name}`; connect as another user to remove it"
        )));
    }
    let is_alias = |other: User| other.uid == user.uid && other.name != *name;
    let shares_uid = String::from_utf8_lossy(&passwd)
        .lines()
        .filter_map(User::parse)
        .any(is_alias);
    let mut change = Change::removed();
    if processes.any && declared.force && !shares_uid {
        change = change.because("its processes are ended");
    } else if processes.any {
        let way_out = if shares_uid {
            "they may be another account's"
        } else {
            "`force = true` ends them"
        };
        decision.warn(format!(
                "`{name}` has processes; unless they end first, it is only locked and its removal fails ({way_out})"
            ));
    }
    let mut userdel = AccountChange::new("userdel", name)
        .resulting_user(name, None)
        .touching_own_group();
    if declared.remove_home {
        let home = AbsPath::root().join(&user.home);
        // The account must go even if its home cannot.
        match view.check_tree_removal(&home) {
            Ok(()) => userdel = userdel.flag("--remove").touching(home),
            Err(Halt::Failed(failure)) => {
                decision.warn(format!("the home stays: {}", failure.message))
            }
            Err(halt) => return Err(halt),
        }
    }
    decision.change(change);
    let record = LoginLock::record(view.state_dir(), name);
    decision.task(RemoveUser {
        user: user.clone(),
        record,
        is_locked,
        shares_uid,
        ends_processes: declared.force,
        userdel,
    });
    Ok(())
}

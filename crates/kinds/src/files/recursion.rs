//! Going through all that is below a directory, to remove it or to set its permissions.

use std::collections::HashSet;

use kst_core::AbsPath;
use kst_host::{Listed, Op};
use kst_resource::Decision;
use kst_world::{Management, Owner, OwnersBelow, Place, Role};

use super::summary::{ChangeSummary, entry_removed};

pub const MOST_WARNINGS: usize = 10;

/// Removes from a listing all that neither `is_own` nor anyone else wants, and gives those paths.
pub fn purge(
    owners: &OwnersBelow,
    listing: &[Listed],
    is_own: impl Fn(&AbsPath) -> bool,
    summary: &mut ChangeSummary,
    decision: &mut Decision,
) -> HashSet<AbsPath> {
    let mut candidates = Candidates::new(Purpose::Removal);
    let mut going = candidates.over(owners, listing, is_own, decision);
    going.retain(|listed| !candidates.staying.contains(&listed.path));
    let gone: HashSet<_> = going.iter().map(|listed| listed.path.clone()).collect();
    for Listed { path, .. } in &going {
        if path
            .ancestor_keys()
            .next()
            .is_some_and(|parent| gone.contains(parent))
        {
            summary.add_contents(1);
        } else {
            summary.add(path, entry_removed);
        }
    }
    // One by one, so that nothing goes which was not listed.
    for listed in going.into_iter().rev() {
        decision.op(Op::Remove {
            path: listed.path.clone(),
        });
    }
    gone
}

/// The entries of a listing whose permissions are nobody else's to set.
pub fn unclaimed<'a>(
    owners: &OwnersBelow,
    listing: &'a [Listed],
    decision: &mut Decision,
) -> Vec<&'a Listed> {
    Candidates::new(Purpose::Permissions).over(owners, listing, |_| false, decision)
}

#[derive(PartialEq, Eq)]
enum Purpose {
    Removal,
    Permissions,
}

struct Candidates {
    purpose: Purpose,
    /// What must not be removed, which is also all that holds something left out.
    staying: HashSet<AbsPath>,
    warnings: Vec<String>,
}

impl Candidates {
    fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            staying: HashSet::new(),
            warnings: Vec::new(),
        }
    }

    /// The listing without mounts, without what has another owner, and without all below those.
    fn over<'a>(
        &mut self,
        owners: &OwnersBelow,
        listing: &'a [Listed],
        is_own: impl Fn(&AbsPath) -> bool,
        decision: &mut Decision,
    ) -> Vec<&'a Listed> {
        let (mut entries, mut left_out) = (Vec::new(), HashSet::new());
        for listed in listing {
            let path = &listed.path;
            if path
                .ancestor_keys()
                .next()
                .is_some_and(|parent| left_out.contains(parent))
            {
                left_out.insert(path.as_bytes());
            } else if self.admits(owners, listed, is_own(path)) {
                entries.push(listed);
            } else {
                left_out.insert(path.as_bytes());
                self.keep(path);
            }
        }
        let more = self.warnings.len().saturating_sub(MOST_WARNINGS);
        self.warnings.truncate(MOST_WARNINGS);
        self.warnings
            .extend((more > 0).then(|| format!("the same goes for {more} more paths")));
        self.warnings
            .retain(|warning| !decision.warnings.contains(warning));
        decision.warnings.append(&mut self.warnings);
        entries
    }

    fn admits(
        &mut self,
        owners: &OwnersBelow,
        Listed { path, is_mount, .. }: &Listed,
        is_own: bool,
    ) -> bool {
        let management = owners.management(path);
        if management.is_claimed() {
            return false;
        }
        if *is_mount {
            self.warnings.push(format!(
                "{path} is a mount point, so what is mounted there is left alone"
            ));
            return false;
        }
        if is_own {
            self.keep(path);
            return true;
        }
        let places = owners.claims(path);
        if management == Management::Below || !places.is_empty() {
            self.keep(path);
        }
        for Place { claim, .. } in places.into_iter().filter(|place| !place.is_on_the_way) {
            let covers_content = match claim.role {
                Role::Member { .. } | Role::Data if self.purpose == Purpose::Permissions => {
                    continue;
                }
                Role::Member { .. } => false,
                _ => true,
            };
            if !matches!(claim.owner, Owner::Resource(_)) {
                self.warnings.push(format!(
                    "{path} is left alone, since it belongs to {}",
                    claim.owner
                ));
            }
            if covers_content {
                return false;
            }
        }
        true
    }

    fn keep(&mut self, path: &AbsPath) {
        let mut path = Some(path.clone());
        while let Some(kept) = path.filter(|path| self.staying.insert(path.clone())) {
            path = kept.parent();
        }
    }
}

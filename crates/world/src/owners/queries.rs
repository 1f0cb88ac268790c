//! What a resource can ask about the owners of a path.

use kst_core::AbsPath;
use kst_host::{Entry, Mounts};

use super::{Index, Management, Owner, Owners, PathClaim, Place, Presence, Role};
use crate::probes::{MountTable, StatOf};
use crate::{Halt, View};

impl<'a> View<'a> {
    pub fn mounts(&self) -> Result<&'a Mounts, Halt> {
        self.observe(MountTable)
    }

    pub fn resolve_claims(&self, claims: Vec<PathClaim>) -> Result<Index, Halt> {
        let stat = |path: &AbsPath| self.observe(StatOf(path.clone()));
        Index::resolve(&stat, self.mounts(), claims)
    }

    /// For questions about what is below a directory, with no symlink in between.
    pub fn owners_below(&self, directory: &AbsPath) -> Result<OwnersBelow<'_>, Halt> {
        Ok(OwnersBelow {
            view: self,
            spelt: directory.clone(),
            real: self.resolve(directory)?.target.path,
        })
    }

    /// The paths that other resources bring into being, and spell as being below this one.
    pub fn wanted_below(&self, directory: &AbsPath) -> Vec<AbsPath> {
        self.neighbours.wanted_below(directory)
    }

    pub fn management(&self, path: &AbsPath) -> Management {
        let entry = self
            .world
            .owners
            .declared
            .get()
            .and_then(|_| self.entry(path).ok());
        self.management_at(path, entry.as_ref().map_or(path, |entry| &entry.path))
    }

    fn management_at(&self, spelt: &AbsPath, real: &AbsPath) -> Management {
        if spelt.starts_with(self.state_dir()) {
            return Management::Itself;
        }
        let mut strongest = self.neighbours.management(spelt);
        if self.state_dir().starts_with(spelt) {
            strongest = strongest.max(Management::Below);
        }
        self.asked_for_owners.set(true);
        let Some(declared) = self.world.owners.declared.get() else {
            return strongest;
        };
        let counts = |place: &Place| {
            !matches!(place.claim.role, Role::Used | Role::Data)
                && self.is_other(&place.claim.owner)
        };
        for place in declared.at(real).filter(counts) {
            strongest = strongest.max(match place.claim.role {
                _ if place.is_on_the_way => Management::Below,
                Role::Whole => Management::Itself,
                _ => Management::Partly,
            });
        }
        if strongest == Management::None && declared.below(real).any(|place| counts(&place)) {
            return Management::Below;
        }
        strongest
    }

    fn is_other(&self, owner: &Owner) -> bool {
        !matches!(owner, Owner::Resource(id) if Some(id) == self.neighbours.id())
    }

    /// The claims of others on a real path that would be lost with it, whoever makes them.
    pub fn claims_at(&self, real: &AbsPath) -> impl Iterator<Item = Place<'a>> {
        self.indices()
            .flat_map(|index| index.at(real))
            .filter(|place| self.stands(place))
    }

    /// Whether anyone else wants a path, in these states or beyond them.
    pub fn is_wanted_by_others(&self, path: &AbsPath) -> bool {
        let is_wanted = |entry: Entry| self.claims_at(&entry.path).next().is_some();
        self.management(path).is_claimed() || self.entry(path).is_ok_and(is_wanted)
    }

    fn claims_below<'p>(&'p self, real: &'p AbsPath) -> impl Iterator<Item = Place<'p>> {
        self.indices()
            .flat_map(|index| index.below(real))
            .filter(|place| self.stands(place))
    }

    fn stands(&self, Place { claim, .. }: &Place) -> bool {
        claim.role != Role::Used
            && claim.presence != Presence::Absent
            && self.is_other(&claim.owner)
    }

    fn indices(&self) -> impl Iterator<Item = &'a Index> + use<'a> {
        self.asked_for_protection.set(true);
        let Owners {
            declared,
            protected,
        } = &self.world.owners;
        [declared, protected]
            .into_iter()
            .filter_map(|index| Some(&**index.get()?))
    }

    /// Fails if removing a directory with all in it would take along a mount, or a file that has another owner.
    /// What a tree of the same states has put there may go: the resource that names a path has the last word on it.
    pub fn check_tree_removal(&self, directory: &AbsPath) -> Result<(), Halt> {
        self.check_tree_removal_despite(directory, &|_| false)
    }

    /// The same, without regard to the claims that `is_overruled` accepts.
    pub fn check_tree_removal_despite(
        &self,
        directory: &AbsPath,
        is_overruled: &dyn Fn(&PathClaim) -> bool,
    ) -> Result<(), Halt> {
        let (mounts, real) = (self.aside().mounts(), self.entry(directory)?.path);
        let mounts = mounts?;
        if let Some(point) = mounts
            .is_point(&real)
            .then_some(&real)
            .or_else(|| mounts.points_below(&real).next())
        {
            return Err(Halt::failed(format!(
                "{directory} cannot be removed while {point} is mounted; unmount it first"
            )));
        }
        let is_own_member = |claim: &PathClaim| {
            matches!(
                (&claim.owner, &claim.role),
                (Owner::Resource(_), Role::Member { .. })
            )
        };
        let below = self
            .claims_below(&real)
            .filter(|place| !is_own_member(place.claim) && !is_overruled(place.claim));
        // What these states are about to make counts before it is there. Another project's ledger may be out of date.
        let counts = |place: &Place| match place.claim.owner {
            Owner::Resource(_) | Owner::Kst => Ok(place.claim.presence == Presence::Wanted),
            Owner::Project(_) | Owner::Ca => Ok::<_, Halt>(self.entry(place.path)?.stat.is_some()),
        };
        for (counts, Place { path, claim, .. }) in below
            .map(|place| (counts(&place), place))
            .collect::<Vec<_>>()
        {
            if counts? {
                let (owner, advice) = (&claim.owner, claim.owner.advice());
                return Err(Halt::failed(format!(
                    "{directory} cannot be removed while {path} belongs to {owner}; {advice}"
                )));
            }
        }
        Ok(())
    }
}

pub struct OwnersBelow<'a> {
    view: &'a View<'a>,
    spelt: AbsPath,
    real: AbsPath,
}

impl<'a> OwnersBelow<'a> {
    pub fn real(&self, path: &AbsPath) -> AbsPath {
        match path.below(&self.spelt) {
            Some(rest) if self.real != self.spelt => self.real.join(rest),
            _ => path.clone(),
        }
    }

    pub fn management(&self, path: &AbsPath) -> Management {
        self.view.management_at(path, &self.real(path))
    }

    /// See [`View::claims_at`].
    pub fn claims(&self, path: &AbsPath) -> Vec<Place<'a>> {
        self.view.claims_at(&self.real(path)).collect()
    }

    /// The paths that other resources bring into being, in order.
    pub fn wanted(&self) -> Vec<AbsPath> {
        let mut wanted = self.view.wanted_below(&self.spelt);
        for declared in self.view.world.owners.declared.get().iter() {
            let is_wanted = |place: &Place| {
                place.claim.presence == Presence::Wanted && place.claim.role != Role::Used
            };
            let places = declared.below(&self.real).filter(is_wanted);
            wanted.extend(
                places.filter_map(|place| Some(self.spelt.join(place.path.below(&self.real)?))),
            );
        }
        wanted.sort();
        wanted.dedup();
        wanted
    }
}

//! Following the symlinks in many paths, as they will be once the declared links are made.

use std::path::Path;

use foldhash::HashMap;
use kst_core::AbsPath;
use kst_host::{Entry, MOST_LINKS};

use crate::Halt;

/// Gives a path's entry, and those that it leads to.
pub(super) type StatFn<'a> = &'a dyn Fn(&AbsPath) -> Result<&'a Vec<Entry>, Halt>;

/// Where a path leads, and the symlinks on the way.
#[derive(Clone)]
pub(super) struct Route {
    pub end: AbsPath,
    pub links: Vec<AbsPath>,
}

pub(super) struct Resolver<'a> {
    stat: StatFn<'a>,
    /// By real path, the target of each entry that the host has told of, if it is a link.
    observed: HashMap<AbsPath, Option<String>>,
    declared: HashMap<AbsPath, String>,
    /// By spelling. Most paths share their directory with others.
    directories: HashMap<AbsPath, Route>,
    is_complete: bool,
}

impl<'a> Resolver<'a> {
    /// Asks for all the paths and their directories at once. Only a link inside another's target takes a further trip.
    pub fn new<'p>(stat: StatFn<'a>, paths: impl Iterator<Item = &'p AbsPath>) -> Self {
        let (observed, declared, directories) = Default::default();
        let mut resolver = Self {
            stat,
            observed,
            declared,
            directories,
            is_complete: true,
        };
        let mut asked = foldhash::HashSet::default();
        for path in paths {
            resolver.ask(path);
            for directory in path
                .ancestors()
                .take_while(|directory| asked.insert(directory.clone()))
            {
                resolver.ask(&directory);
            }
        }
        resolver
    }

    /// [`Halt::Need`] if any route so far rests on a guess.
    pub fn check(&self) -> Result<(), Halt> {
        if self.is_complete {
            Ok(())
        } else {
            Err(Halt::Need)
        }
    }

    pub fn declare_link(&mut self, path: &AbsPath, target: &str) {
        let link = self.entry(path).end;
        self.directories
            .retain(|_, route| !route.end.starts_with(&link) && !route.links.contains(&link));
        self.declared.insert(link, target.into());
    }

    /// Follows every link but one at the end.
    pub fn entry(&mut self, path: &AbsPath) -> Route {
        let Some((parent, name)) = path.parent().zip(path.as_path().file_name()) else {
            return Route {
                end: AbsPath::root(),
                links: Vec::new(),
            };
        };
        let Route { end, links } = self.directory(&parent);
        Route {
            end: if end == parent {
                path.clone()
            } else {
                end.join(name)
            },
            links,
        }
    }

    pub fn directory(&mut self, path: &AbsPath) -> Route {
        if let Some(route) = self.directories.get(path) {
            return route.clone();
        }
        let mut route = Route {
            end: AbsPath::root(),
            links: Vec::new(),
        };
        self.descend(&mut route, path.as_path());
        self.directories.insert(path.clone(), route.clone());
        route
    }

    /// Goes on for as long as the route ends on a link.
    pub fn follow(&mut self, route: &mut Route) {
        if route.links.len() < MOST_LINKS
            && let Some(target) = self.target(&route.end)
        {
            let directory = route.end.join("..");
            route
                .links
                .push(std::mem::replace(&mut route.end, directory));
            self.descend(route, Path::new(&target));
        }
    }

    fn descend(&mut self, route: &mut Route, path: &Path) {
        for name in path {
            route.end = route.end.join(name);
            self.follow(route);
        }
    }

    fn target(&mut self, real: &AbsPath) -> Option<String> {
        if let Some(target) = self.declared.get(real) {
            return Some(target.clone());
        }
        if !self.observed.contains_key(real) {
            self.ask(real);
        }
        self.observed.get(real)?.clone()
    }

    /// What cannot be looked at is taken as it is spelt: kst could not remove it either.
    fn ask(&mut self, path: &AbsPath) {
        match (self.stat)(path) {
            Ok(entries) => {
                for entry in entries {
                    let target = entry.stat.as_ref().and_then(|stat| stat.link_target());
                    self.observed
                        .insert(entry.path.clone(), target.map(String::from));
                    if entry.path != *path {
                        self.observed
                            .extend(entry.path.ancestors().map(|directory| (directory, None)));
                    }
                }
            }
            Err(halt) => self.is_complete &= halt != Halt::Need,
        }
    }
}

//! Finding the modules that `kst.toml` names, and those that they name in turn.

mod files;
pub mod git;
pub mod lock;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kst_core::{Diagnostic, SourceMap, cache_home, real_path};
use kst_eval::Package;

use crate::manifest::{Manifest, Origin};
use lock::{Pin, Pins};

/// Beside `kst.toml`. It holds nothing but copies of modules.
pub const VENDORED: &str = "kst_modules";
/// One that several others use counts each time.
const MOST_MODULES: usize = 1000;
const UPDATE: &str = "run `kst modules update`, and commit kst.lock";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy<'a> {
    /// Takes only what is on this machine.
    Offline,
    /// Fetches the locked commits that are not.
    Locked,
    /// Looks up the commits of these modules again, or of all if none is named, and pins what has no pin.
    Update(&'a [String]),
    /// Pins what has no pin.
    Complete,
}

pub struct Resolved {
    pub package: Arc<Package>,
    pub old: Pins,
    pub pins: Pins,
    /// Where the files of each pin are.
    directories: BTreeMap<String, PathBuf>,
}

pub fn resolve(
    manifest: &Manifest,
    policy: Policy,
    sources: &SourceMap,
) -> Result<Resolved, Diagnostic> {
    let project = real_path(&Path::new(".").join(manifest.directory()));
    let old = if manifest.settings.modules.is_empty() {
        Pins::new()
    } else {
        lock::read(manifest.directory(), sources)?
    };
    let mut resolver = Resolver {
        policy,
        sources,
        vendored: project.join(VENDORED),
        chain: vec![("the project".into(), project.display().to_string())],
        count: 0,
        found: Resolved {
            package: Arc::default(),
            old,
            pins: Pins::new(),
            directories: BTreeMap::new(),
        },
    };
    let modules = resolver.modules_of(manifest, "", None)?;
    Ok(Resolved {
        package: Arc::new(Package {
            root: None,
            modules,
        }),
        ..resolver.found
    })
}

impl Resolved {
    /// Replaces the copies in a project's directory.
    pub fn vendor(&self, project: &Path) -> io::Result<()> {
        let staging = tempfile::Builder::new()
            .prefix(".kst-")
            .tempdir_in(project)?;
        let (new, place) = (staging.path().join("new"), project.join(VENDORED));
        std::fs::create_dir(&new)?;
        for (key, directory) in &self.directories {
            files::copy(directory, &new.join(key))?;
        }
        if place.exists() {
            std::fs::rename(&place, staging.path().join("old"))?;
        }
        std::fs::rename(new, place)
    }
}

struct Resolver<'a> {
    policy: Policy<'a>,
    sources: &'a SourceMap,
    vendored: PathBuf,
    /// The modules on the way here, each with its name and with where it comes from.
    chain: Vec<(String, String)>,
    count: usize,
    found: Resolved,
}

impl Resolver<'_> {
    /// `checkout` is the directory of the module from git that the manifest is in.
    fn modules_of(
        &mut self,
        manifest: &Manifest,
        prefix: &str,
        checkout: Option<&Path>,
    ) -> Result<BTreeMap<String, Arc<Package>>, Diagnostic> {
        let base = Path::new(".").join(manifest.directory());
        let mut modules = BTreeMap::new();
        for (name, origin) in &manifest.settings.modules {
            let key = format!("{prefix}{name}");
            let placed = |error: Diagnostic| {
                error.label(
                    manifest.source.span(origin.span()),
                    format!("the module `{name}`"),
                )
            };
            let root = self
                .enter(name, &key, origin.get_ref(), &base, checkout)
                .map_err(placed)?;
            let checkout = if origin.get_ref().git.is_some() {
                Some(&*root)
            } else {
                checkout
            };
            let own = match Manifest::read(&root, self.sources)? {
                Some(own) => self.modules_of(&own, &format!("{key}+"), checkout)?,
                None => BTreeMap::new(),
            };
            self.chain.pop();
            modules.insert(
                name.clone(),
                Arc::new(Package {
                    root: Some(root),
                    modules: own,
                }),
            );
        }
        Ok(modules)
    }

    /// Adds a module to the chain, and gives its directory.
    fn enter(
        &mut self,
        name: &str,
        key: &str,
        origin: &Origin,
        base: &Path,
        checkout: Option<&Path>,
    ) -> Result<PathBuf, Diagnostic> {
        check(name, origin)?;
        self.count += 1;
        if self.count > MOST_MODULES {
            return Err(Diagnostic::error(format!(
                "the project uses more than the limit of {MOST_MODULES} modules"
            )));
        }
        let path = origin.path.as_ref().map(|path| real_path(&base.join(path)));
        let place = match (&path, &origin.git) {
            (Some(path), _) => path.display().to_string(),
            (None, url) => url
                .as_deref()
                .unwrap_or_default()
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .to_owned(),
        };
        if let Some(start) = self.chain.iter().position(|(_, earlier)| *earlier == place) {
            let names = Vec::from_iter(self.chain[start..].iter().map(|(name, _)| name.as_str()));
            let error = Diagnostic::error(format!(
                "modules form a cycle: {} → {name}",
                names.join(" → ")
            ));
            return Err(error.help("move what they share into a module that uses none of them"));
        }
        self.chain.push((name.into(), place));
        match path {
            None => self.checkout(key, origin, base),
            Some(path) if checkout.is_some_and(|checkout| !path.starts_with(checkout)) => Err(
                Diagnostic::error("a module from git cannot use a path outside itself")
                    .help("name the other module with `git`"),
            ),
            Some(path) if path.is_dir() => Ok(path),
            Some(path) => Err(
                Diagnostic::error(format!("{} is not a directory", path.display()))
                    .help("a `path` is relative to its kst.toml"),
            ),
        }
    }

    fn checkout(&mut self, key: &str, origin: &Origin, base: &Path) -> Result<PathBuf, Diagnostic> {
        let top = key.split('+').next().unwrap_or(key);
        let (old, may_pin) = (
            self.found.old.get(key),
            matches!(self.policy, Policy::Update(_) | Policy::Complete),
        );
        let is_renewed = matches!(self.policy, Policy::Update(names) if names.is_empty() || names.iter().any(|name| name == top));
        let (pin, directory) = match old.filter(|pin| pin.from == *origin && !is_renewed) {
            Some(pin) => (pin.clone(), self.pinned(key, pin, base, may_pin)?),
            None if may_pin => fetch(origin, base, &revision(origin))?,
            None if old.is_some() => {
                return Err(Diagnostic::error(format!(
                    "kst.lock pins `{key}` as it was written before"
                ))
                .help(UPDATE));
            }
            None => {
                return Err(
                    Diagnostic::error(format!("kst.lock has no entry for `{key}`")).help(UPDATE),
                );
            }
        };
        self.found.pins.insert(key.into(), pin);
        self.found.directories.insert(key.into(), directory.clone());
        Ok(real_path(&directory))
    }

    /// The directory with the files of a pin. With `replaces_copies`, the project's own copy need not be sound.
    fn pinned(
        &self,
        key: &str,
        pin: &Pin,
        base: &Path,
        replaces_copies: bool,
    ) -> Result<PathBuf, Diagnostic> {
        let is_sound =
            |directory: &Path| files::digest(directory).is_ok_and(|digest| digest == pin.digest);
        let changed = |place: &Path| {
            Diagnostic::error(format!(
                "the files of `{key}` in {} differ from the digest in kst.lock",
                place.display()
            ))
        };
        let (copy, cached) = (self.vendored.join(key), cache()?.join(&pin.commit));
        if is_sound(&copy) {
            return Ok(copy);
        }
        if copy.exists() && !replaces_copies {
            return Err(changed(&copy).help(
                "`kst modules vendor` restores them; to work on a module, name it with `path`",
            ));
        }
        if !cached.exists() || replaces_copies && !is_sound(&cached) {
            if self.policy == Policy::Offline {
                return Err(Diagnostic::error(format!("`{key}` has not been fetched"))
                    .help("run `kst check`"));
            }
            fetch(&pin.from, base, &pin.commit)?;
        }
        if !is_sound(&cached) {
            return Err(changed(&cached).help("delete that directory to fetch them again; if they still differ, review the module and run `kst modules update`"));
        }
        Ok(cached)
    }
}

fn check(
    name: &str,
    Origin {
        path,
        git,
        tag,
        branch,
        rev,
    }: &Origin,
) -> Result<(), Diagnostic> {
    let is_word = !name.is_empty()
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if !is_word || name == "std" {
        return Err(
            Diagnostic::error(format!("a module cannot be called `{name}`"))
                .help("use letters, digits, `_` and `-`; `std` is taken"),
        );
    }
    match (path, git, [tag, branch, rev].into_iter().flatten().count()) {
        (Some(_), None, 0) | (None, Some(_), 0 | 1) => Ok(()),
        _ => Err(
            Diagnostic::error("it is not clear where this module comes from")
                .help("give `path`, or `git` with at most one of `tag`, `branch` and `rev`"),
        ),
    }
}

fn revision(origin: &Origin) -> String {
    match (&origin.tag, &origin.branch, &origin.rev) {
        (Some(tag), ..) => format!("refs/tags/{tag}"),
        (_, Some(branch), _) => format!("refs/heads/{branch}"),
        (.., rev) => rev.clone().unwrap_or("HEAD".into()),
    }
}

fn cache() -> Result<PathBuf, Diagnostic> {
    let missing =
        || Diagnostic::error("there is no cache for modules").help("set HOME or XDG_CACHE_HOME");
    Ok(cache_home().ok_or_else(missing)?.join("kst/modules"))
}

/// Puts a commit into the cache.
fn fetch(origin: &Origin, base: &Path, revision: &str) -> Result<(Pin, PathBuf), Diagnostic> {
    let (url, cache) = (origin.git.as_deref().unwrap_or_default(), cache()?);
    let work = || {
        std::fs::create_dir_all(&cache)?;
        let staging = tempfile::tempdir_in(&cache)?;
        let new = staging.path().join("new");
        std::fs::create_dir(&new)?;
        let commit = git::export(url, base, revision, &new)?;
        let (digest, place) = (files::digest(&new)?, cache.join(&commit));
        let is_there = || files::digest(&place).is_ok_and(|found| found == digest);
        if !is_there() {
            _ = std::fs::rename(&place, staging.path().join("old"));
            // Another kst may have been quicker.
            std::fs::rename(new, &place)
                .or_else(|error| if is_there() { Ok(()) } else { Err(error) })?;
        }
        Ok((
            Pin {
                commit,
                digest,
                from: origin.clone(),
            },
            place,
        ))
    };
    work().map_err(|error: io::Error| Diagnostic::error(format!("cannot fetch {url}: {error}")))
}

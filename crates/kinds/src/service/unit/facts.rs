//! How a unit will stand once systemd has read its files again.
//!
//! systemd answers from memory, and misses links and drop-ins that were changed behind its back. So its answer is
//! checked against the configuration directory, and where files are newer, they are read here.

use std::borrow::Cow;

use kst_core::AbsPath;
use kst_host::{FileKind, Listed, Reach};
use kst_system::systemd::{
    Enablement, EnablementOf, Load, Manager, Staleness, UnitName, UnitOf, UnitState, UnitText,
};
use kst_world::{Halt, View};

use super::definition::{self, Definition};

const MASK: &str = "/dev/null";

/// What systemd and the disk say of one unit.
pub struct UnitFacts<'a> {
    pub manager: &'a Manager,
    /// The name to give to systemctl, which refuses aliases.
    pub unit: UnitName,
    pub state: &'a UnitState,
    /// Of the configuration directory, as planned.
    listing: Cow<'a, [Listed]>,
    /// Whether an earlier resource is going to change one of its files.
    files_planned: bool,
}

pub struct ExpectedUnit {
    /// Never masked: that is [`UnitFacts::mask`].
    pub load: Load,
    pub enablement: Enablement,
    /// Whether it may have units in `Also=` that are enabled in its place.
    pub is_indirect: bool,
    /// Whether it is a oneshot that systemd never shows as running.
    pub ends_by_design: bool,
    pub can_reload: bool,
    pub pulls_in: Vec<UnitName>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mask {
    None,
    /// Until the next boot.
    Runtime,
    Lasting,
}

impl<'a> UnitFacts<'a> {
    pub fn gather(
        view: &View<'a>,
        manager: &'a Manager,
        name: &UnitName,
        definition: &Definition,
    ) -> Result<Self, Halt> {
        let question = |staleness| UnitOf {
            manager: manager.clone(),
            unit: name.clone(),
            staleness,
        };
        let files_planned = view.expects(|planned| manager.redefines(name, planned));
        view.prefetch(question(Staleness::WithoutFiles));
        let state = view.observe(question(if files_planned {
            Staleness::WithoutFiles
        } else {
            Staleness::WithFiles
        }));
        let listing = view.walk(&manager.config_directory(), Reach::Tree);
        let (state, listing) = (state?, listing?);
        let unit = if definition.unit.is_some() {
            name.clone()
        } else {
            state.id.clone()
        };
        Ok(Self {
            manager,
            unit,
            state,
            listing,
            files_planned,
        })
    }

    fn own_path(&self) -> AbsPath {
        definition::unit_path(self.manager, &self.unit)
    }

    fn own_entry(&self) -> Option<&Listed> {
        let path = self.own_path();
        self.listing.iter().find(|listed| listed.path == path)
    }

    fn own_link(&self) -> Option<&str> {
        self.own_entry()?.stat.link_target()
    }

    pub fn has_own_file(&self) -> bool {
        self.own_entry()
            .is_some_and(|listed| listed.stat.kind == FileKind::File && listed.stat.size > 0)
    }

    /// The file outside systemd's directories that `systemctl link` made this unit from.
    pub fn linked_file(&self) -> Option<&str> {
        let is_elsewhere = |target: &&str| {
            let path = AbsPath::new(target).ok();
            path.is_some_and(|path| !self.manager.unit_paths(&self.unit).contains(&path))
        };
        self.own_link()
            .filter(|target| file_name(target) == self.unit.as_str())
            .filter(is_elsewhere)
    }

    pub fn mask(&self) -> Mask {
        let lifted =
            self.state.fragment == self.own_path().to_string() && self.own_entry().is_none();
        match &self.state.load {
            _ if self.own_link() == Some(MASK) => Mask::Lasting,
            Load::Masked if lifted || self.has_own_file() => Mask::None,
            Load::Masked if self.state.enablement == Enablement::MaskedRuntime => Mask::Runtime,
            Load::Masked => Mask::Lasting,
            _ => Mask::None,
        }
    }

    fn drop_ins(&self) -> impl Iterator<Item = &AbsPath> {
        let directories = self.unit.file_names().map(|name| {
            self.manager
                .config_directory()
                .join(name.drop_in_directory())
        });
        let directories: Vec<_> = directories.collect();
        let files = self
            .listing
            .iter()
            .filter(|listed| listed.stat.kind == FileKind::File)
            .map(|listed| &listed.path);
        files.filter(move |path| {
            path.as_bytes().ends_with(b".conf")
                && directories
                    .iter()
                    .any(|directory| path.as_path().parent() == Some(directory.as_path()))
        })
    }

    /// Whether no file defines it, though systemd may still remember one.
    pub fn is_fileless(&self) -> bool {
        self.state.load == Load::Missing
            || self.state.fragment == self.own_path().to_string() && self.own_entry().is_none()
    }

    pub fn has_links(&self) -> bool {
        self.links().next().is_some()
    }

    /// The links in the configuration directory that enable it: dependencies of other units, and aliases.
    pub fn links(&self) -> impl Iterator<Item = &AbsPath> {
        let (own, unit) = (self.own_path(), self.unit.as_str());
        let names_it = move |listed: &Listed| {
            let is_named = listed
                .path
                .as_path()
                .file_name()
                .is_some_and(|name| name == unit);
            listed
                .stat
                .link_target()
                .is_some_and(|target| is_named || file_name(target) == unit)
        };
        self.listing
            .iter()
            .filter(move |listed| names_it(listed) && listed.path != own)
            .map(|listed| &listed.path)
    }

    /// Whether systemd has yet to read what is, or is going to be, on the disk.
    pub fn is_behind(&self) -> bool {
        let state = self.state;
        let is_read = |path: &AbsPath| state.drop_ins.contains(&path.to_string());
        self.files_planned
            || state.outdated
            || (state.load == Load::Masked) != (self.mask() != Mask::None)
            || self.has_own_file() && state.fragment != self.own_path().to_string()
            || state.load == Load::Loaded && !self.drop_ins().all(is_read)
    }

    /// For a unit that systemd is up to date with.
    pub fn as_loaded(&self, view: &View) -> Result<ExpectedUnit, Halt> {
        let state = self.state;
        let is_doubtful = match state.enablement {
            _ if state.load != Load::Loaded || self.unit.is_template() => false,
            Enablement::Enabled => !self.has_links(),
            Enablement::Disabled | Enablement::Runtime => self.has_links(),
            word => word == Enablement::Generated,
        };
        let enablement = match is_doubtful {
            true => *view.observe(EnablementOf(self.manager.clone(), self.unit.clone()))?,
            false => state.enablement,
        };
        Ok(ExpectedUnit {
            load: if state.load == Load::Masked {
                Load::Loaded
            } else {
                state.load.clone()
            },
            enablement,
            is_indirect: state.is_indirect,
            ends_by_design: state.is_oneshot && !state.remains_after_exit,
            can_reload: state.can_reload,
            pulls_in: state.pulls_in.clone(),
        })
    }

    /// For a unit whose files, or whose mask, are changing.
    pub fn as_written(&self, view: &View, definition: &Definition) -> Result<ExpectedUnit, Halt> {
        let Some(text) = self.text(view, definition)? else {
            let loaded = self.as_loaded(view)?;
            // A generator's unit has no file in the usual places; any other has just lost it.
            let was_there = self
                .manager
                .unit_paths(&self.unit)
                .iter()
                .any(|path| path.to_string() == self.state.fragment);
            return Ok(if was_there {
                ExpectedUnit {
                    load: Load::Missing,
                    enablement: Enablement::Disabled,
                    ..loaded
                }
            } else {
                loaded
            });
        };
        let enablement = match self.state.enablement {
            _ if text.installation().iter().all(Vec::is_empty) && !self.has_links() => {
                Enablement::Static
            }
            _ if self.has_links() => Enablement::Enabled,
            Enablement::Runtime => Enablement::Runtime,
            _ => Enablement::Disabled,
        };
        let pulled = text.words("Unit", &["Wants", "Requires", "BindsTo"]);
        Ok(ExpectedUnit {
            load: Load::Loaded,
            enablement,
            is_indirect: enablement == Enablement::Static && !text.also().is_empty(),
            ends_by_design: text.is_oneshot() && !text.remains_after_exit(),
            can_reload: text.value("Service", "ExecReload").is_some()
                || text.value("Service", "Type") == Some("notify-reload"),
            pulls_in: pulled
                .into_iter()
                .filter_map(|name| name.parse().ok())
                .collect(),
        })
    }

    /// How the units in its `Also=` stand, of those that can be enabled.
    pub fn also(&self, view: &View, definition: &Definition) -> Result<Vec<Enablement>, Halt> {
        let also = self
            .text(view, definition)?
            .map(|text| text.also())
            .unwrap_or_default();
        let asked: Vec<_> = also
            .into_iter()
            .map(|unit| {
                view.observe(EnablementOf(self.manager.clone(), unit))
                    .copied()
            })
            .collect();
        let mut also = asked.into_iter().collect::<Result<Vec<_>, _>>()?;
        also.retain(|it| {
            matches!(
                it,
                Enablement::Enabled | Enablement::Runtime | Enablement::Disabled
            )
        });
        Ok(also)
    }

    /// Whether Podman's generator has a file to make this unit from.
    pub fn has_quadlet(&self, view: &View) -> Result<bool, Halt> {
        let directory = match self.manager {
            Manager::System => AbsPath::fixed("/etc/containers/systemd"),
            Manager::User { home, .. } => home.join(".config/containers/systemd"),
        };
        let makes_it = |listed: &Listed| {
            let name = listed
                .path
                .as_path()
                .file_name()
                .and_then(|name| name.to_str()?.rsplit_once('.'));
            name.is_some_and(|(stem, sort)| {
                [format!("{stem}.service"), format!("{stem}-{sort}.service")]
                    .contains(&self.unit.to_string())
            })
        };
        Ok(view.walk(&directory, Reach::Tree)?.iter().any(makes_it))
    }

    /// The unit file and the administrator's drop-ins; none if there is no unit file.
    fn text(&self, view: &View, definition: &Definition) -> Result<Option<UnitText>, Halt> {
        let own_drop_in = definition
            .overrides
            .as_ref()
            .map(|_| definition::drop_in_path(self.manager, &self.unit));
        let others = self
            .drop_ins()
            .filter(|path| Some(*path) != own_drop_in.as_ref());
        let drop_ins: Vec<_> = others.map(|path| read(view, path)).collect();
        let file = match &definition.unit {
            Some(unit) => Some(unit.text.clone()),
            None => {
                let candidates: Vec<_> = self
                    .manager
                    .unit_paths(&self.unit)
                    .iter()
                    .map(|path| read(view, path))
                    .collect();
                candidates
                    .into_iter()
                    .find_map(Result::transpose)
                    .transpose()?
            }
        };
        let Some(mut text) = file.as_deref().map(UnitText::of) else {
            return Ok(None);
        };
        for drop_in in drop_ins {
            text.append(&drop_in?.unwrap_or_default());
        }
        text.append(
            definition
                .overrides
                .as_ref()
                .map_or("", |overrides| &overrides.text),
        );
        Ok(Some(text))
    }
}

/// A mask reads as no file.
fn read(view: &View, path: &AbsPath) -> Result<Option<String>, Halt> {
    let bytes = view.read(path);
    if view.resolve(path)?.target.path == AbsPath::fixed(MASK) {
        return Ok(None);
    }
    Ok(bytes?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

//! Bringing what is mounted, or swapped to, in line with an entry of fstab.

use std::time::Duration;

use kst_core::AbsPath;
use kst_host::{Command, Mount, Reach};
use kst_resource::managed_file::follow;
use kst_resource::{Change, Decision, Undo};
use kst_system::storage::{ActiveSwaps, ChangeMount, Device, DeviceOf, RELOAD_FSTAB};
use kst_world::{Halt, View};

use super::fstab::{Entry, is_tag};
use super::options::Options;

/// Makes the mount point `$1`, which is a file if the file `$2` is bound to it, and runs the rest.
const MOUNT: &str = r#"umask 022
[ -e "$1" ] || if [ -f "$2" ]; then mkdir -p "${1%/*}/" && : >"$1"; else mkdir -p "$1"; fi || exit
shift 2; exec mount "$@""#;
const UNMOUNT: &str = r#"! mountpoint -q "$1" || umount "$1" 2>/dev/null || umount -R "$1""#;
const IS_SWAPPING: &str =
    r#"swapon --show=NAME --noheadings | grep -qxF "$(readlink -f "$(findfs "$1")")""#;

/// One mount point or swap area, in the running kernel.
pub struct Live<'a> {
    pub view: &'a View<'a>,
    /// The name of the resource.
    pub name: &'a AbsPath,
    /// As fstab has it now.
    pub saved: Option<&'a Entry>,
    pub timeout: Option<Duration>,
}

/// None for what only its name identifies, such as a tmpfs or a server's share.
pub fn device<'a>(
    view: &View<'a>,
    name: &str,
    point: &AbsPath,
) -> Result<Option<&'a Device>, Halt> {
    if !is_tag(name) && (!name.starts_with('/') || name.starts_with("//")) {
        return Ok(None);
    }
    let (name, point) = (name.to_owned(), point.clone());
    view.observe(DeviceOf { name, point }).map(Some)
}

impl Live<'_> {
    /// Returns whether anything was mounted.
    pub fn mount(&self, wanted: Option<&Entry>, decision: &mut Decision) -> Result<bool, Halt> {
        let (mounts, target) = (self.view.mounts(), self.view.resolve(self.name));
        follow(self.view, self.name)?;
        let point = target?.target.path;
        let live = mounts?.at(&point);
        match (live, wanted) {
            (None, None) => {}
            (Some(_), None) => {
                decision.change(Change::new("mounted", true, false));
                self.unmount(&point, decision);
                self.undo_by_fstab(&point, decision);
            }
            (None, Some(wanted)) => {
                if !self.view.walk(&point, Reach::Children)?.is_empty() {
                    decision.warn(format!("the mount hides what is in {point} now"));
                }
                decision.change(Change::new("mounted", false, true));
                self.mount_anew(&point, wanted, decision);
                self.undo(UNMOUNT, &point.to_string(), decision);
            }
            (Some(live), Some(wanted)) if !self.is_mounted_from(live, wanted)? => {
                if point.is_root() {
                    let message = format!("/ is mounted from {}; correct `device`", live.source);
                    return Err(Halt::failed(message));
                }
                decision.change(Change::new("device", &*live.source, &*wanted.device));
                self.unmount(&point, decision);
                self.mount_anew(&point, wanted, decision);
                self.undo_by_fstab(&point, decision);
            }
            (Some(live), Some(wanted)) => self.remount(&point, live, wanted, decision),
        }
        Ok(live.is_some())
    }

    /// Returns whether the kernel was swapping to the device.
    pub fn swap(
        &self,
        name: &str,
        wanted: Option<&Entry>,
        decision: &mut Decision,
    ) -> Result<bool, Halt> {
        let (active, found) = (
            self.view.observe(ActiveSwaps),
            device(self.view, name, self.name),
        );
        let (active, path) = (active?, found?.and_then(|found| found.path.as_ref()));
        let is_active = path.is_some_and(|path| active.contains(path));
        match wanted {
            Some(wanted) if !is_active => {
                decision.change(Change::new("mounted", false, true));
                let options = wanted.options.for_kernel().join(",");
                let options = (!options.is_empty()).then(|| format!("--options={options}"));
                let command = Command::tool(["swapon"]).args(options).args([name]);
                self.run("`swapon`", command, None, decision);
                self.undo(
                    &format!(r#"! {IS_SWAPPING} || swapoff "$1""#),
                    name,
                    decision,
                );
            }
            None if is_active => {
                decision.change(Change::new("mounted", true, false));
                self.run(
                    "`swapoff`",
                    Command::tool(["swapoff", name]),
                    None,
                    decision,
                );
                self.undo(&format!(r#"{IS_SWAPPING} || swapon "$1""#), name, decision);
            }
            Some(wanted) if self.earlier_options().for_kernel() != wanted.options.for_kernel() => {
                decision.warn("the swap area keeps its old options until the next boot");
            }
            _ => {}
        }
        Ok(is_active)
    }

    fn earlier_options(&self) -> Options {
        self.saved
            .map(|saved| saved.options.clone())
            .unwrap_or_default()
    }

    fn is_mounted_from(&self, live: &Mount, wanted: &Entry) -> Result<bool, Halt> {
        Ok(match device(self.view, &wanted.device, self.name)? {
            Some(found) if wanted.options.is_bind() => found.shows_at_point,
            Some(found) => found.shows_at_point || found.path.as_ref() == Some(&live.source),
            // A file system without a device may be given any name.
            None if !wanted.device.contains([':', '/']) => live.format == wanted.format,
            None => live.source.trim_end_matches('/') == wanted.device.trim_end_matches('/'),
        })
    }

    fn mount_anew(&self, point: &AbsPath, wanted: &Entry, decision: &mut Decision) {
        let (path, options) = (point.to_string(), wanted.options.to_string());
        let bound = if wanted.options.is_bind() {
            &wanted.device
        } else {
            ""
        };
        let mut command = Command::tool(["sh", "-c", MOUNT, "sh", &path, bound]);
        // What fstab has already stays out of the arguments, since it may hold a password.
        if self.saved != Some(wanted) {
            // With `nofail`, a missing device would count as success.
            let options: Vec<_> = options.split(',').filter(|it| *it != "nofail").collect();
            let options = Options::parse(&options.join(",")).to_string();
            command = command.args(["-t", &wanted.format, "-o", &options, &wanted.device]);
        }
        let command = command.args([self.name.to_string()]);
        self.run("`mount`", command, Some(point), decision);
    }

    fn remount(&self, point: &AbsPath, live: &Mount, wanted: &Entry, decision: &mut Decision) {
        let (earlier, flags) = (self.earlier_options(), Options::parse(&live.options));
        let options = &wanted.options;
        if !options.agree_with(&flags) {
            decision.change(Change::new("options", flags.shown(), options.shown()));
        } else if earlier.for_kernel() == options.for_kernel() {
            return;
        }
        let (device, path) = (&wanted.device, point.to_string());
        let command = Command::tool(["mount", "-o", &options.replacing(&earlier), device, &path]);
        self.run("`mount`", command, None, decision);
        let mut before = Options::parse(&format!("{earlier},{flags}")).replacing(options);
        if options.is_bind() {
            before += ",bind";
        }
        let undo = Command::tool(["mount", "-o", &before, device, &path]);
        decision
            .undo
            .push(Undo::command(format!("remount {point} as it was"), undo));
    }

    fn unmount(&self, point: &AbsPath, decision: &mut Decision) {
        let command = Command::tool(["umount", &point.to_string()]);
        self.run("`umount`", command, Some(point), decision);
    }

    fn run(
        &self,
        what: &'static str,
        mut command: Command,
        covers: Option<&AbsPath>,
        decision: &mut Decision,
    ) {
        command.timeout = self.timeout;
        let covers = covers.cloned();
        decision.task(ChangeMount {
            what,
            command,
            covers,
        });
    }

    /// What was mounted by hand, without an entry, cannot be brought back.
    fn undo_by_fstab(&self, point: &AbsPath, decision: &mut Decision) {
        if self.saved.is_some() {
            let script = format!(r#"{{ {UNMOUNT}; }} && mount "$1""#);
            self.undo(&script, &point.to_string(), decision);
        } else {
            decision.irrevocable = Some("what was mounted had no entry in fstab");
        }
    }

    fn undo(&self, script: &str, argument: &str, decision: &mut Decision) {
        let command = Command::tool(["sh", "-c", script, "sh", argument]);
        let purpose = format!("put the mount {} back as it was", self.name);
        decision.undo.push(Undo::command(purpose, command));
    }

    /// To follow a change to fstab, and its rollback.
    pub fn reload_fstab(&self, decision: &mut Decision) {
        let command = Command::tool(["sh", "-c", RELOAD_FSTAB]);
        decision
            .undo
            .push(Undo::command("have systemd read fstab", command.clone()));
        self.run("`systemctl daemon-reload`", command, None, decision);
    }
}

//! Rules in kst's own nftables table. Each resource saves its rules in a file, and one unit loads them all at boot.

use std::sync::Arc;

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_host::{Command, Op, Reach};
use kst_resource::{Change, Decision, Undo};
use kst_system::firewall::nftables::{self, Forwarded, OwnTable, RESET, RuleSet, Table};
use kst_system::firewall::{Opening, Reconfigure};
use kst_system::systemd::{Manager, Step, Transition};
use kst_world::{Halt, View};

use crate::service::own_file::OwnFile;
use crate::service::unit::undo;

const RULES: &str = "/etc/kst/firewall.d";
/// The name under which the policy has its rules. No resource of a user's is likely to have it.
pub const POLICY: &str = "(the policy)";
const LOADER: &str = "/etc/kst/firewall.nft";
const UNIT: &str = "kst-firewall.service";
/// nftables.service empties every table when it starts, so the rules are loaded after each of its starts too.
const WANTED_BY: [&str; 2] = ["sysinit.target", "nftables.service"];
const UNIT_TEXT: &str = "\
[Unit]
Description=Firewall rules declared with kst
DefaultDependencies=no
Wants=network-pre.target
After=local-fs.target nftables.service
Before=network-pre.target

[Service]
Type=oneshot
ExecStart=/usr/bin/env nft -f /etc/kst/firewall.nft

[Install]
WantedBy=sysinit.target nftables.service
";

/// A reload or a stop of nftables.service empties every table too, and starts no other unit.
const DROP_IN: &str = "/etc/systemd/system/nftables.service.d/kst-firewall.conf";
const DROP_IN_TEXT: &str = "\
[Service]
ExecStartPost=-/usr/bin/env nft -f /etc/kst/firewall.nft
ExecReload=/usr/bin/env nft -f /etc/kst/firewall.nft
ExecStopPost=-/usr/bin/env nft -f /etc/kst/firewall.nft
";

fn saved_rules(owner: &str) -> AbsPath {
    AbsPath::fixed(RULES).join(format!("{owner}.nft"))
}

/// Every path that the resource of this name may write.
pub fn paths(name: &str) -> Vec<AbsPath> {
    let mut paths = vec![saved_rules(&nftables::owner(name))];
    paths.extend(Boot::new().paths().cloned());
    paths
}

/// Whether any resource, of any project, has saved rules.
pub fn is_in_use(view: &View) -> Result<bool, Halt> {
    view.exists(&AbsPath::fixed(RULES))
}

/// Whether the policy's rules are saved.
pub fn is_closed(view: &View) -> Result<bool, Halt> {
    view.exists(&saved_rules(&nftables::owner(POLICY)))
}

/// What the saved rules of every other resource let in.
pub fn openings_of_others(view: &View, name: &str) -> Result<Vec<Opening>, Halt> {
    let (own, listing) = (
        saved_rules(&nftables::owner(name)),
        view.walk(&AbsPath::fixed(RULES), Reach::Children)?,
    );
    let scripts = Vec::from_iter(
        listing
            .iter()
            .filter(|listed| listed.path != own)
            .map(|listed| view.read(&listed.path)),
    );
    let scripts = scripts.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(scripts
        .iter()
        .flatten()
        .flat_map(|script| nftables::openings(script))
        .collect())
}

pub fn remove_strays(view: &View, decision: &mut Decision) -> Result<(), Halt> {
    let (strays, deletion) = table(view)?.strays();
    if !strays.is_empty() {
        let change =
            |stray| Change::new("rule", stray, Value::Null).because("no resource has made it");
        decision.changes.extend(strays.into_iter().map(change));
        decision.task(Reconfigure::by(vec![deletion]));
    }
    Ok(())
}

fn table<'a>(view: &View<'a>) -> Result<&'a Table, Halt> {
    view.observe(OwnTable)?
        .as_ref()
        .ok_or_else(|| Halt::failed("this host has no `nft`; require the package `nftables`"))
}

/// Warns of tables whose drops no rule of kst's can overrule.
pub fn warn_of_other_tables(view: &View, decision: &mut Decision) -> Result<(), Halt> {
    for other in view
        .observe(OwnTable)?
        .iter()
        .flat_map(|table| &table.stricter)
    {
        decision.warn(format!(
            "the nftables table `{other}` drops by default, so it must accept these ports too"
        ));
    }
    Ok(())
}

/// Rules of one port add up only within a chain, so a drop in `prerouting` waits until all owners have theirs there.
fn forwarded(view: &View, table: &Table, own: &AbsPath) -> Result<Forwarded, Halt> {
    let paths = table.input_only_owners().into_iter().map(saved_rules);
    let others = paths.filter(|path| path != own && !view.is_written_later(path));
    for saved in others.map(|path| view.read(&path)).collect::<Vec<_>>() {
        if saved?.is_some_and(|script| !nftables::covers_forwarding(&script)) {
            return Ok(Forwarded::Accept);
        }
    }
    Ok(Forwarded::Drop)
}

/// One resource's part of the table.
pub struct Share<'a> {
    name: &'a str,
    file: OwnFile,
    saved: Option<Arc<[u8]>>,
}

impl<'a> Share<'a> {
    pub fn look(view: &View, name: &'a str) -> Result<Self, Halt> {
        let path = saved_rules(&nftables::owner(name));
        view.prefetch(OwnTable);
        // Asked now only so that they share the first round trip.
        let _ = (
            view.digest(&path),
            is_in_use(view),
            Boot::new().install(view, &mut Decision::default()),
        );
        Ok(Self {
            name,
            saved: view.read(&path)?,
            file: OwnFile::new("saved", path),
        })
    }

    pub fn is_saved(&self) -> bool {
        self.saved.is_some()
    }

    pub fn hold(
        &self,
        view: &View,
        openings: &[Opening],
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let forwarded = forwarded(view, table(view)?, &self.file.file.path)?;
        if forwarded == Forwarded::Accept && openings.iter().any(|opening| opening.source.is_some())
        {
            decision.warn(
                "ports that Docker publishes stay open to everyone until the host's other `firewall` resources have \
                 been converged with this version of kst; converge those, and then this one again",
            );
        }
        let change = |opening: &Opening| Change::new("rule", Value::Null, opening.to_string());
        self.keep(
            view,
            &RuleSet::new(self.name, openings, forwarded),
            openings.iter().map(change).collect(),
            decision,
        )
    }

    /// What its saved rules let in.
    pub fn openings(&self) -> Vec<Opening> {
        self.saved
            .iter()
            .flat_map(|script| nftables::openings(script))
            .collect()
    }

    /// Saves the rules and loads them. `changes` describes the loading.
    pub fn keep(
        &self,
        view: &View,
        rules: &RuleSet,
        changes: Vec<Change>,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let table = table(view)?;
        // Saved first: the file is what tells a later run that there may be rules to take back.
        self.file.set(
            view,
            Some(&format!("# firewall {:?}\n{}", self.name, rules.script())),
            decision,
        )?;
        if !rules.is_loaded(table) {
            decision.changes.extend(changes);
            load(rules.load(table), decision);
        }
        Boot::new().install(view, decision)
    }

    pub fn withdraw(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let none = RuleSet::new(self.name, &[], Forwarded::Drop);
        let table = match view.observe(OwnTable) {
            // Rules are saved before they are loaded, so a host whose nft does not work need not be asked.
            Err(Halt::Failed(_)) if !self.is_saved() => return Ok(()),
            table => table?,
        };
        if let Some(table) = table.as_ref().filter(|table| !none.is_loaded(table)) {
            decision.change(Change::new("rule", "in nftables", Value::Null));
            load(none.load(table), decision);
        }
        if !self.is_saved() {
            return Ok(());
        }
        let is_last = view.walk(&AbsPath::fixed(RULES), Reach::Children)?.len() == 1;
        if is_last {
            Boot::new().uninstall(view, decision)?;
        }
        self.file.set(view, None, decision)?;
        if is_last {
            decision.op(Op::Remove {
                path: AbsPath::fixed(RULES),
            });
        }
        Ok(())
    }
}

/// What loads the saved rules at boot. All resources share it: the first brings it and the last takes it away.
struct Boot {
    loader: OwnFile,
    unit: OwnFile,
    drop_in: OwnFile,
    links: [AbsPath; 2],
}

impl Boot {
    fn new() -> Self {
        let units = Manager::System.config_directory();
        Self {
            loader: OwnFile::new("boot", AbsPath::fixed(LOADER)),
            unit: OwnFile::new("boot", units.join(UNIT)),
            drop_in: OwnFile::new("boot", AbsPath::fixed(DROP_IN)),
            links: WANTED_BY.map(|wanting| units.join(format!("{wanting}.wants/{UNIT}"))),
        }
    }

    fn paths(&self) -> impl Iterator<Item = &AbsPath> {
        self.links
            .iter()
            .chain([&self.drop_in, &self.unit, &self.loader].map(|own| &own.file.path))
    }

    fn install(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let mut unit = Decision::default();
        let loader = self.loader.set(
            view,
            Some(&format!("{RESET}include \"{RULES}/*.nft\"\n")),
            decision,
        );
        let written = self.unit.set(view, Some(UNIT_TEXT), &mut unit);
        let hooked = self.drop_in.set(view, Some(DROP_IN_TEXT), &mut unit);
        let (links, has_systemd) = (
            self.links.each_ref().map(|link| view.entry(link)),
            has_systemd(view),
        );
        loader?;
        if !has_systemd? {
            decision.warn(format!(
                "this host does not run systemd; to keep the rules, run `nft -f {LOADER}` at boot"
            ));
            return Ok(());
        }
        written?;
        hooked?;
        for (path, entry) in self.links.iter().zip(links) {
            if entry?.stat.is_none() {
                unit.op(Op::Symlink {
                    path: path.clone(),
                    target: self.unit.file.path.to_string(),
                });
            }
        }
        if !unit.actions.is_empty() {
            decision.change(Change::new("boot", Value::Null, UNIT).because(
                "it loads the rules at boot, and again whenever nftables.service drops them",
            ));
            decision.actions.extend(unit.actions);
            daemon_reload(decision)?;
        }
        Ok(())
    }

    fn uninstall(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        for path in self.paths() {
            if view.entry(path)?.stat.is_some() {
                decision.op(Op::Remove { path: path.clone() });
            }
        }
        if let Some(directory) = self.drop_in.file.path.parent()
            && let [only] = &*view.walk(&directory, Reach::Children)?
            && only.path == self.drop_in.file.path
            && !view.management(&directory).is_claimed()
        {
            decision.op(Op::Remove { path: directory });
        }
        if has_systemd(view)? {
            daemon_reload(decision)
        } else {
            Ok(())
        }
    }
}

/// A rollback puts the saved rules back, and then loads them as a boot would.
fn load(command: Command, decision: &mut Decision) {
    let script = r#"if [ -e "$1" ]; then nft -f "$1"; else printf %s "$2" | nft -f -; fi"#;
    let reload = Command::tool(["sh", "-c", script, "sh", LOADER, RESET]);
    decision
        .undo
        .push(Undo::command("load the saved firewall rules", reload));
    decision.task(Reconfigure::by(vec![command]));
}

fn has_systemd(view: &View) -> Result<bool, Halt> {
    view.exists(&AbsPath::fixed("/run/systemd/system"))
}

fn daemon_reload(decision: &mut Decision) -> Result<(), Halt> {
    decision.task(Transition::new(
        Manager::System,
        UNIT.parse().map_err(Halt::failed)?,
        vec![Step::DaemonReload],
    ));
    decision.undo.push(undo::daemon_reload(&Manager::System));
    Ok(())
}

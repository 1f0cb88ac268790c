//! Rules in kst's own nftables table. Each resource saves its rules in a file, and one unit loads them all at boot.

use std::sync::Arc;

use crate::base::AbsPath;
use crate::host::{Command, Op, Reach};
use crate::resource::service::own_file::OwnFile;
use crate::resource::service::unit::reversal;
use crate::resource::{Change, Decision, Undo};
use crate::system::firewall::nftables::{OwnTable, RESET, RuleSet};
use crate::system::firewall::{Opening, Reconfigure};
use crate::system::systemd::{Manager, Step, Transition};
use crate::value::Value;
use crate::world::{Halt, View};

const RULES: &str = "/etc/kst/firewall.d";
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

/// One resource's part of the table.
pub struct Share<'a> {
    name: &'a str,
    file: OwnFile,
    saved: Option<Arc<[u8]>>,
}

impl<'a> Share<'a> {
    pub fn look(view: &View, name: &'a str) -> Result<Self, Halt> {
        let path = AbsPath::fixed(RULES).join(format!("{}.nft", RuleSet::new(name, &[]).owner()));
        view.prefetch(OwnTable);
        // Asked now only so that they share the first round trip.
        let _ = (view.digest(&path), Boot::new().install(view, &mut Decision::default()));
        Ok(Self { name, saved: view.read(&path)?, file: OwnFile::new("saved", path) })
    }

    pub fn is_saved(&self) -> bool {
        self.saved.is_some()
    }

    pub fn hold(&self, view: &View, openings: &[Opening], decision: &mut Decision) -> Result<(), Halt> {
        let Some(table) = view.observe(OwnTable)? else {
            return Err(Halt::failed(
                "this host has no active firewalld or ufw, and no `nft`; require the package `nftables`",
            ));
        };
        let rules = RuleSet::new(self.name, openings);
        // Saved first: the file is what tells a later run that there may be rules to take back.
        self.file.set(view, Some(&format!("# firewall {:?}\n{}", self.name, rules.script())), decision)?;
        if !rules.is_loaded(table) {
            let change = |opening: &Opening| Change::new("rule", Value::Null, opening.to_string());
            decision.changes.extend(openings.iter().map(change));
            load(rules.load(table), decision);
        }
        for other in &table.stricter {
            decision.warn(format!("the nftables table `{other}` drops by default, so it must accept these ports too"));
        }
        Boot::new().install(view, decision)
    }

    pub fn withdraw(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let none = RuleSet::new(self.name, &[]);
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
            decision.op(Op::Remove { path: AbsPath::fixed(RULES) });
        }
        Ok(())
    }
}

/// What loads the saved rules at boot. All resources share it: the first brings it and the last takes it away.
struct Boot {
    loader: OwnFile,
    unit: OwnFile,
    links: [AbsPath; 2],
}

impl Boot {
    fn new() -> Self {
        let units = Manager::System.config_directory();
        Self {
            loader: OwnFile::new("boot", AbsPath::fixed(LOADER)),
            unit: OwnFile::new("boot", units.join(UNIT)),
            links: WANTED_BY.map(|wanting| units.join(format!("{wanting}.wants/{UNIT}"))),
        }
    }

    fn install(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let mut unit = Decision::default();
        let loader = self.loader.set(view, Some(&format!("{RESET}include \"{RULES}/*.nft\"\n")), decision);
        let written = self.unit.set(view, Some(UNIT_TEXT), &mut unit);
        let (links, has_systemd) = (self.links.each_ref().map(|link| view.entry(link)), has_systemd(view));
        loader?;
        if !has_systemd? {
            decision.warn(format!("this host does not run systemd; to keep the rules, run `nft -f {LOADER}` at boot"));
            return Ok(());
        }
        written?;
        for (path, entry) in self.links.iter().zip(links) {
            if entry?.stat.is_none() {
                unit.op(Op::Symlink { path: path.clone(), target: self.unit.file.path.to_string() });
            }
        }
        if !unit.actions.is_empty() {
            decision.change(Change::new("boot", Value::Null, UNIT).because("it loads the rules at boot"));
            decision.actions.extend(unit.actions);
            reread(decision)?;
        }
        Ok(())
    }

    fn uninstall(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        for path in self.links.iter().chain([&self.unit.file.path, &self.loader.file.path]) {
            if view.entry(path)?.stat.is_some() {
                decision.op(Op::Remove { path: path.clone() });
            }
        }
        if has_systemd(view)? { reread(decision) } else { Ok(()) }
    }
}

/// A rollback puts the saved rules back, and then loads them as a boot would.
fn load(command: Command, decision: &mut Decision) {
    let script = r#"if [ -e "$1" ]; then nft -f "$1"; else printf %s "$2" | nft -f -; fi"#;
    let reload = Command::tool(["sh", "-c", script, "sh", LOADER, RESET]);
    decision.undo.push(Undo::command("load the saved firewall rules", reload));
    decision.task(Reconfigure::by(vec![command]));
}

fn has_systemd(view: &View) -> Result<bool, Halt> {
    view.exists(&AbsPath::fixed("/run/systemd/system"))
}

fn reread(decision: &mut Decision) -> Result<(), Halt> {
    decision.task(Transition::new(Manager::System, UNIT.parse().map_err(Halt::failed)?, vec![Step::Reread]));
    decision.undo.push(reversal::reread(&Manager::System));
    Ok(())
}

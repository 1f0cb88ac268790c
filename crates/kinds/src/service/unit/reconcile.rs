//! From how a unit stands to the steps that make it as declared.

use std::path::Path;

use kst_core::catalog::Ensure;
use kst_core::value::Value;
use kst_host::{Listed, Op, Reach};
use kst_resource::{Change, Decision, HostPath, Resource, Turn, VALIDATE};
use kst_system::commands::RunPart;
use kst_system::systemd::{
    Activity, Enablement, Load, Manager, STARTED, STOPPED, Staleness, Step, Transition, UnitName,
    UnitOf,
};
use kst_world::{Failure, Halt, Record, Task, Touched, View};

use super::declared::{RELOAD_ON, RESTART_ON, Scope, Service};
use super::definition::{self, Redefinition};
use super::facts::{ExpectedUnit, Mask, UnitFacts};

/// The changes that the unit has yet to react to, in words.
struct PendingReactions {
    restart: Vec<String>,
    reload: Vec<String>,
}

impl PendingReactions {
    fn is_any(&self) -> bool {
        !(self.restart.is_empty() && self.reload.is_empty())
    }

    fn causes(&self) -> String {
        let causes: indexmap::IndexSet<_> = self
            .restart
            .iter()
            .chain(&self.reload)
            .map(String::as_str)
            .collect();
        Vec::from_iter(causes).join(", ")
    }
}

impl Resource for Service {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let manager = self.manager(view);
        let record = Record::new(
            view.state_dir(),
            "units",
            definition::unit_path(&manager, &self.unit).as_bytes(),
        );
        match self.ensure {
            Ensure::Present => self.converge(view, &manager, &record),
            Ensure::Absent => self.remove(view, &manager, &record),
        }
    }

    /// A missing unit may be one that a generator makes when systemd reads its units.
    fn rescan(&self, view: &View) -> Option<Box<dyn Task>> {
        Some(Box::new(Transition::new(
            self.manager(view),
            self.unit.clone(),
            vec![Step::DaemonReload],
        )))
    }

    /// Its own files, which for a user's unit depend on the home, and the links that enable or mask it.
    fn paths(&self, view: &View) -> Result<Vec<HostPath>, Halt> {
        let (manager, is_absent) = (self.manager(view), self.ensure == Ensure::Absent);
        let mut paths = Vec::new();
        if self.definition.unit.is_some() || is_absent {
            paths.push(HostPath::Exact(definition::unit_path(&manager, &self.unit)));
        }
        if self.definition.overrides.is_some() || is_absent {
            paths.push(HostPath::Exact(definition::drop_in_path(
                &manager, &self.unit,
            )));
        }
        let names_unit = |path: &Path| {
            path.file_name()
                .is_some_and(|name| name == self.unit.as_str())
        };
        for Listed { path, stat, .. } in view.walk(&manager.config_directory(), Reach::Tree)?.iter()
        {
            if stat
                .link_target()
                .is_some_and(|target| names_unit(path.as_path()) || names_unit(Path::new(target)))
            {
                paths.push(HostPath::Data(path.clone()));
            }
        }
        Ok(paths)
    }
}

impl Service {
    fn manager(&self, view: &View) -> Manager {
        match self.scope {
            Scope::System => Manager::System,
            Scope::User => Manager::User {
                uid: view.account().uid,
                home: view.account().home.clone(),
            },
        }
    }

    fn converge(
        &self,
        view: &View,
        manager: &Manager,
        record: &Record<Redefinition>,
    ) -> Result<Decision, Halt> {
        let mut files = Decision::default();
        let facts = UnitFacts::gather(view, manager, &self.unit, &self.definition);
        let recorded = record.read(view);
        let rewritten = self.definition.write(view, manager, &self.unit, &mut files);
        let (restart, reload) = (
            self.pending(view, RESTART_ON),
            self.pending(view, RELOAD_ON),
        );
        let (facts, recorded, rewritten) = (facts?, recorded?, rewritten?);
        let mut pending = PendingReactions {
            restart: restart?,
            reload: reload?,
        };
        let redefinition = rewritten
            .into_iter()
            .chain(recorded)
            .max_by_key(|redefinition| redefinition.installation);
        pending
            .restart
            .extend(redefinition.map(|_| "its unit file or overrides".to_owned()));

        let mut decision = Decision::default();
        if self.definition.unit.is_some()
            && !facts.has_own_file()
            && facts.state.load == Load::Missing
        {
            decision.create();
        }
        if redefinition != recorded
            && let Some(redefinition) = redefinition
        {
            decision.op(record.write(&redefinition));
            decision.op(Op::Barrier);
        }
        decision.changes.extend(files.changes);
        decision.actions.extend(files.actions);

        let mask = self.masking(&facts, &mut decision)?;
        let is_behind = redefinition.is_some() || facts.is_behind();
        let mut expected = if is_behind || mask == Some(Step::Unmask) {
            facts.as_written(view, &self.definition)?
        } else {
            facts.as_loaded(view)?
        };
        // A package or a command that comes first may bring the unit.
        if expected.load == Load::Missing && self.wants_use() && view.expects(Touched::everything) {
            (expected.load, expected.enablement) = (Load::Loaded, Enablement::Disabled);
            decision.change(Change::created().because("an earlier change has to bring its unit"));
            decision.is_certain = true;
        }
        self.check_usable(view, &facts, &expected)?;
        if expected.load == Load::Missing && self.running != Some(false) && !view.is_uncertain() {
            for trigger in &self.triggers {
                decision.warn(format!(
                    "`{trigger}` has no effect: there is no unit {} on this host",
                    facts.unit
                ));
            }
        }
        let stays_masked = self.masked.unwrap_or(facts.mask() != Mask::None);
        let links = if stays_masked && mask.is_none() {
            Vec::new()
        } else {
            self.enabling(view, &facts, &expected, redefinition, &mut decision)?
        };
        let process = self.process(
            view,
            &facts,
            &expected,
            (!stays_masked).then_some(&pending),
            &mut decision,
        )?;

        // A masked unit has no stop command any more, and cannot be disabled.
        let (stop, launch) = if process == Some(Step::Stop) {
            (process.clone(), None)
        } else {
            (None, process.clone())
        };
        let (unmask, mask) = if mask == Some(Step::Unmask) {
            (mask, None)
        } else {
            (None, mask)
        };
        let edits: Vec<_> = unmask.into_iter().chain(links).chain(mask).collect();
        let sockets = self.sockets(view, &facts, process.as_ref(), &pending, &mut decision)?;
        // What it reacts to may also be read by a generator, which runs when systemd reads its units.
        let reacts = pending.is_any() && (launch.is_some() || !sockets.is_empty());
        let is_outdated =
            is_behind || !edits.is_empty() || expected.enablement != facts.state.enablement;
        let reread = (is_outdated || reacts).then_some(Step::DaemonReload);
        let will_run =
            launch.is_some() || stop.is_none() && facts.state.activity != Activity::Stopped;
        let ready = match &self.ready {
            Some(ready) if will_run => Some(ready.task(view)?),
            _ => None,
        };
        let affected_units = if stop.is_some() {
            facts.state.stops_with_it.clone()
        } else {
            expected.pulls_in
        };
        let mut steps: Vec<_> = stop.into_iter().chain(edits).chain(reread).collect();
        if facts.state.was_started && launch.as_ref().is_some_and(Step::launches) {
            steps.push(Step::ResetFailed);
        }
        if let Some(command) = self.validate.clone().filter(|_| launch.is_some()) {
            decision.task(RunPart {
                name: VALIDATE,
                command,
                touches: Some(Vec::new()),
            });
        }
        steps.extend(launch);
        // A reaction that is taken back rereads by itself.
        let undone: Vec<_> = steps
            .iter()
            .filter(|step| is_outdated || **step != Step::DaemonReload)
            .cloned()
            .collect();
        decision.undo = self.undo(
            &facts,
            &undone,
            redefinition.is_some().then_some(RESTART_ON),
        );
        if !steps.is_empty() || ready.is_some() {
            decision.task(Transition {
                affected_units,
                sockets,
                ready,
                ..self.transition(&facts, steps)
            });
        }
        if redefinition.is_some() {
            decision.op(record.remove());
        }
        if process.is_none() {
            decision.turn = Turn::Exempt;
        }
        Ok(decision)
    }

    fn transition(&self, facts: &UnitFacts, steps: Vec<Step>) -> Transition {
        let transition = Transition::new(facts.manager.clone(), facts.unit.clone(), steps);
        Transition {
            timeout: self.timeout,
            crash_timeout: self.crash_timeout,
            ..transition
        }
    }

    /// The listening sockets that activate the unit, if they have to follow what it reacts to.
    fn sockets(
        &self,
        view: &View,
        facts: &UnitFacts,
        process: Option<&Step>,
        pending: &PendingReactions,
        decision: &mut Decision,
    ) -> Result<Vec<UnitName>, Halt> {
        let follows = pending.is_any() && self.running != Some(false) && facts.mask() == Mask::None;
        let is_idle = facts.state.activity == Activity::Stopped;
        if !follows || process.is_none() && !is_idle {
            return Ok(Vec::new());
        }
        let question = |unit: &UnitName| UnitOf {
            manager: facts.manager.clone(),
            unit: unit.clone(),
            staleness: Staleness::WithoutFiles,
        };
        let states: Vec<_> = facts
            .state
            .sockets
            .iter()
            .map(|socket| view.observe(question(socket)))
            .collect();
        let mut listening = Vec::new();
        for state in states {
            let state = state?;
            if state.activity == Activity::Running {
                listening.push(state.id.clone());
            }
        }
        if process.is_none() && !listening.is_empty() {
            decision.change(
                Change::new("sockets", "listening", "reread")
                    .because(format!("{} changed", pending.causes())),
            );
        }
        Ok(listening)
    }

    fn pending(&self, view: &View, trigger: &str) -> Result<Vec<String>, Halt> {
        // A rollback that has put the unit's own files back may have had to leave the restart pending.
        let reacts =
            self.triggers.contains(&trigger) || trigger == RESTART_ON && self.definition.is_given();
        if reacts {
            view.pending_triggers(trigger)
        } else {
            Ok(Vec::new())
        }
    }

    fn wants_use(&self) -> bool {
        self.running == Some(true) || self.enabled == Some(true)
    }

    fn masking(&self, facts: &UnitFacts, decision: &mut Decision) -> Result<Option<Step>, Halt> {
        let unit = &facts.unit;
        let (from, step) = match (self.masked, facts.mask()) {
            (None, Mask::Runtime | Mask::Lasting)
                if self.wants_use() || self.definition.unit.is_some() =>
            {
                return Err(Halt::failed(format!(
                    "{unit} is masked; add `masked = false` to lift that"
                )));
            }
            (None, _) | (Some(true), Mask::Lasting) | (Some(false), Mask::None) => return Ok(None),
            (Some(true), _) if facts.has_own_file() => {
                let path = definition::unit_path(facts.manager, unit);
                return Err(Halt::failed(format!(
                    "{unit} cannot be masked, because the mask would replace {path}; disable it, or make it absent"
                )));
            }
            (Some(true), Mask::Runtime) => (Value::from("until the next boot"), Step::Mask),
            (Some(true), Mask::None) => (false.into(), Step::Mask),
            (Some(false), _) => (true.into(), Step::Unmask),
        };
        decision.change(Change::new("masked", from, step == Step::Mask));
        Ok(Some(step))
    }

    fn check_usable(
        &self,
        view: &View,
        facts: &UnitFacts,
        expected: &ExpectedUnit,
    ) -> Result<(), Halt> {
        let unit = &facts.unit;
        Err(Halt::failed(match &expected.load {
            Load::Missing if self.wants_use() && facts.has_quadlet(view)? => {
                // A plan then says "may change".
                view.doubt();
                return Err(Failure::missing(format!(
                    "Quadlet has not made {unit}; `journalctl -t quadlet-generator` may say why"
                ))
                .into());
            }
            Load::Missing if self.wants_use() => {
                // A generator can make a unit from any file.
                if view.expects(Touched::anything) {
                    view.doubt();
                }
                let message = format!(
                    "there is no unit {unit} on this host; give `unit`, or require what installs it"
                );
                return Err(Failure::missing(message).into());
            }
            Load::Broken(reason) if self.wants_use() || self.definition.is_given() => {
                format!(
                    "systemd cannot load {unit}: {reason} `systemd-analyze verify {unit}` says more"
                )
            }
            _ if expected.ends_by_design && self.running == Some(true) => format!(
                "{unit} is a oneshot, which never stays running; give it `RemainAfterExit=yes`, or leave out `running`"
            ),
            _ => return Ok(()),
        }))
    }

    fn enabling(
        &self,
        view: &View,
        facts: &UnitFacts,
        expected: &ExpectedUnit,
        redefinition: Option<Redefinition>,
        decision: &mut Decision,
    ) -> Result<Vec<Step>, Halt> {
        let (Some(wanted), unit) = (self.enabled, &facts.unit) else {
            return Ok(Vec::new());
        };
        let also = if expected.is_indirect {
            facts.also(view, &self.definition)?
        } else {
            Vec::new()
        };
        let goal = if wanted {
            Enablement::Enabled
        } else {
            Enablement::Disabled
        };
        let enablement = *also
            .iter()
            .find(|other| **other != goal)
            .or(also.first())
            .unwrap_or(&expected.enablement);
        let (from, step) = match (wanted, enablement) {
            (true, Enablement::Enabled)
                if redefinition.is_some_and(|redefinition| redefinition.installation) =>
            {
                return Ok(vec![Step::Reenable]);
            }
            (true, Enablement::Static) => {
                decision.warn(format!(
                    "`enabled` has no effect: {unit} has nothing in [Install] to enable"
                ));
                return Ok(Vec::new());
            }
            (_, Enablement::Generated) => {
                decision.warn(format!(
                    "`enabled` has no effect: a generator makes {unit}, and the file that it reads says whether it starts at boot"
                ));
                return Ok(Vec::new());
            }
            (true, Enablement::Disabled) => (Value::from(false), Step::Enable),
            (false, Enablement::Enabled) => (true.into(), Step::Disable),
            (true, Enablement::Runtime) => ("until the next boot".into(), Step::Enable),
            (false, Enablement::Runtime) => ("until the next boot".into(), Step::Disable),
            _ => return Ok(Vec::new()),
        };
        decision.change(Change::new("enabled", from, wanted));
        let mut steps = vec![step];
        if !wanted
            && self.definition.unit.is_none()
            && let Some(file) = facts.linked_file()
        {
            steps.push(Step::Link(file.to_owned()));
        }
        Ok(steps)
    }

    /// `pending` is none for a unit that cannot be restarted.
    fn process(
        &self,
        view: &View,
        facts: &UnitFacts,
        expected: &ExpectedUnit,
        pending: Option<&PendingReactions>,
        decision: &mut Decision,
    ) -> Result<Option<Step>, Halt> {
        let activity = facts.state.activity;
        let reversed_by = if activity == Activity::Stopped {
            STARTED
        } else {
            STOPPED
        };
        if view.expects(|planned| planned.thing(reversed_by, facts.unit.as_str())) {
            view.doubt();
        }
        let has_pending = pending.is_some_and(PendingReactions::is_any);
        match (self.running, activity) {
            // It may be the last run's restart that failed. Only `running` says that it should be up, though.
            (None, Activity::Stopped)
                if has_pending && !expected.ends_by_design && facts.state.has_failed() =>
            {
                decision.warn(format!(
                    "{} has failed and stays stopped; `running = true` would start it",
                    facts.unit
                ));
                Ok(None)
            }
            (Some(false) | None, Activity::Stopped) | (None, Activity::Stopping) => Ok(None),
            // Its next run follows the change. This one may be a backup, or the very run of kst that makes it.
            (None, Activity::Starting) if expected.ends_by_design => Ok(None),
            (Some(false), _) => {
                decision.change(Change::new("running", true, false));
                Ok(Some(Step::Stop))
            }
            (Some(true), activity) if activity != Activity::Running => {
                let change = Change::new("running", false, true);
                decision.change(if activity == Activity::Looping {
                    change.because("it keeps ending")
                } else {
                    change
                });
                decision.turn = Turn::Exempt;
                // A start that is under way may have read the old files; a start would only join it.
                let afresh =
                    activity == Activity::Looping || activity == Activity::Starting && has_pending;
                Ok(Some(if afresh { Step::Restart } else { Step::Start }))
            }
            _ => {
                let Some(pending @ PendingReactions { restart, .. }) =
                    pending.filter(|pending| pending.is_any())
                else {
                    return Ok(None);
                };
                let reloads =
                    restart.is_empty() && expected.can_reload && activity == Activity::Running;
                let aside = if restart.is_empty() && !reloads {
                    ", and it cannot reload"
                } else {
                    ""
                };
                let change = Change::new(
                    "state",
                    "running",
                    if reloads { "reloaded" } else { "restarted" },
                );
                decision.change(change.because(format!("{} changed{aside}", pending.causes())));
                if reloads {
                    Ok(Some(Step::Reload))
                } else {
                    restart_step(view, facts).map(Some)
                }
            }
        }
    }

    fn remove(
        &self,
        view: &View,
        manager: &Manager,
        record: &Record<Redefinition>,
    ) -> Result<Decision, Halt> {
        let (mut files, mut decision) = (Decision::default(), Decision::default());
        let facts = UnitFacts::gather(view, manager, &self.unit, &self.definition);
        let (recorded, has_files) = (
            view.exists(&record.path),
            definition::remove(view, manager, &self.unit, &mut files),
        );
        let (facts, recorded, has_files) = (facts?, recorded?, has_files?);

        let runs = facts.state.activity != Activity::Stopped;
        let is_enabled = matches!(
            facts.as_loaded(view)?.enablement,
            Enablement::Enabled | Enablement::Runtime
        );
        let mut is_linked = is_enabled && *manager == Manager::System
            || facts.has_links() && facts.mask() == Mask::None;
        // `systemctl disable` fails over links that outlived their unit's file.
        if facts.is_fileless() {
            facts
                .links()
                .for_each(|link| files.op(Op::Remove { path: link.clone() }));
            is_linked = false;
        }
        let steps: Vec<_> = runs
            .then_some(Step::Stop)
            .into_iter()
            .chain(is_linked.then_some(Step::Disable))
            .collect();
        if has_files || !files.actions.is_empty() || !steps.is_empty() {
            decision.change(Change::removed());
            if !runs {
                decision.turn = Turn::Exempt;
            }
            decision.undo = self.undo(&facts, &[&steps[..], &[Step::DaemonReload]].concat(), None);
            decision.task(Transition {
                affected_units: facts.state.stops_with_it.clone(),
                ..self.transition(&facts, steps)
            });
            decision.actions.extend(files.actions);
            decision.task(self.transition(&facts, vec![Step::DaemonReload, Step::ResetFailed]));
        }
        if recorded {
            decision.op(record.remove());
        }
        Ok(decision)
    }
}

fn restart_step(view: &View, facts: &UnitFacts) -> Result<Step, Halt> {
    let ("socket", Some(service)) = (facts.unit.suffix(), facts.state.triggers.first()) else {
        return Ok(Step::Restart);
    };
    let question = UnitOf {
        manager: facts.manager.clone(),
        unit: service.clone(),
        staleness: Staleness::WithoutFiles,
    };
    let is_idle = view.observe(question)?.activity == Activity::Stopped;
    Ok(if is_idle {
        Step::Restart
    } else {
        Step::RestartWith(service.clone())
    })
}

//! What puts a unit back as it was before its steps.

use kst_resource::{StoredDeclaration, Undo};
use kst_system::systemd::{Activity, Manager, Step};

use super::declared::{Scope, Service};
use super::facts::UnitFacts;

pub fn daemon_reload(manager: &Manager) -> Undo {
    let whose = if *manager == Manager::System {
        "systemd"
    } else {
        "the user's systemd"
    };
    Undo::command(
        format!("have {whose} read its units"),
        manager.daemon_reload(),
    )
}

impl Service {
    /// With a `trigger`, the unit also reacts to its own files going back.
    pub(super) fn undo(
        &self,
        facts: &UnitFacts,
        steps: &[Step],
        trigger: Option<&str>,
    ) -> Vec<Undo> {
        let took = |step: Step| steps.contains(&step);
        let moved = steps
            .iter()
            .any(|step| step.launches() || matches!(step, Step::Stop | Step::Reload));
        let was = |activity: Activity| moved && facts.state.activity == activity;
        let bare = StoredDeclaration::present("service", &self.name)
            .with("scope", (self.scope == Scope::User).then_some("user"));
        let stop = bare
            .clone()
            .with("running", was(Activity::Stopped).then_some(false))
            .with("enabled", took(Step::Enable).then_some(false))
            .with("masked", took(Step::Mask).then_some(false));
        let resume = match took(Step::Unmask) {
            true => bare.clone().with("masked", true),
            false => bare
                .clone()
                .with("running", was(Activity::Running).then_some(true))
                .with("enabled", took(Step::Disable).then_some(true)),
        };
        let resumes = resume != bare || moved && !was(Activity::Stopped);
        let undo = [
            (stop != bare).then_some(Undo::Stop { resource: stop }),
            took(Step::DaemonReload).then(|| daemon_reload(facts.manager)),
            resumes.then(|| Undo::Resume {
                resource: resume,
                trigger: trigger.map(String::from),
            }),
        ];
        undo.into_iter().flatten().collect()
    }
}

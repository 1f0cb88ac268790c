//! Units of the system's manager, with the files that an administrator gave them.

use kst_core::value::Value;
use kst_core::{AbsPath, HostName};
use kst_system::systemd::{
    Activity, Enablement, Load, Manager, Staleness, UnitName, UnitOf, UnitState,
};
use kst_world::{Halt, View};

use super::files;
use crate::adopt::Draft;
use crate::adopt::answers::together;

pub fn service(view: &View, host: &HostName, unit: &UnitName) -> Result<Vec<Draft>, Halt> {
    let state = view.observe(UnitOf {
        manager: Manager::System,
        unit: unit.clone(),
        staleness: Staleness::WithFiles,
    })?;
    match &state.load {
        Load::Missing => return Err(Halt::failed(format!("there is no unit {unit}"))),
        Load::Broken(reason) => {
            return Err(Halt::failed(format!(
                "systemd cannot load {unit}: {reason}"
            )));
        }
        Load::Loaded | Load::Masked => {}
    }
    let mut drafts = together(own_files(state).map(|path| files::file(view, &path)))?;
    let id = state.id.as_str();
    let short = id
        .strip_suffix(".service")
        .filter(|short| short.parse().as_ref() == Ok(&state.id));
    let mut draft = Draft::new("service", short.unwrap_or(id));
    if !unit.is_template() {
        let files: Vec<_> = drafts.iter().map(|file| file.reference(host)).collect();
        draft = with_state(draft, state).maybe(
            "restart_on",
            (!files.is_empty()).then(|| Value::from_iter(files)),
        );
    }
    drafts.push(draft);
    Ok(drafts)
}

/// Its unit file and drop-ins, but for those of packages and those that all units of its type share.
fn own_files(state: &UnitState) -> impl Iterator<Item = AbsPath> {
    let directory = Manager::System.config_directory();
    let shared = directory.join(format!("{}.d", state.id.suffix()));
    let fragment = (state.load == Load::Loaded).then_some(&state.fragment);
    let paths = fragment
        .into_iter()
        .chain(&state.drop_ins)
        .filter_map(|path| AbsPath::new(path).ok());
    paths.filter(move |path| path.starts_with(&directory) && !path.starts_with(&shared))
}

fn with_state(draft: Draft, state: &UnitState) -> Draft {
    let comes_and_goes = state.is_oneshot && !state.remains_after_exit;
    let draft = match state.activity {
        _ if comes_and_goes => draft,
        Activity::Running if state.load == Load::Masked => draft,
        Activity::Running => draft.with("running", true),
        Activity::Stopped if state.has_failed() => {
            draft.noting("It has failed, so `running` is left out.")
        }
        // Something starts it on demand.
        Activity::Stopped if state.enablement == Enablement::Static => draft,
        Activity::Stopped => draft.with("running", false),
        _ => draft.noting("It is starting or stopping, so `running` is left out."),
    };
    match state.enablement {
        Enablement::Enabled => draft.with("enabled", true),
        Enablement::Disabled => draft.with("enabled", false),
        Enablement::Masked => draft.with("masked", true),
        Enablement::Runtime
        | Enablement::MaskedRuntime
        | Enablement::Static
        | Enablement::Generated => draft,
    }
}

//! Rules that are kept by firewalld or ufw.

use kst_core::value::Value;
use kst_resource::{Change, Decision, Undo, UndoCommand};
use kst_system::firewall::{CLOSED, Edit, Frontend, Opening, Reconfigure, Status, Store};
use kst_world::{Halt, View};

type Rule = (Frontend, Opening);

fn holds(frontend: Frontend, rules: &[Opening], opening: &Opening) -> bool {
    rules.iter().any(|rule| {
        if frontend == Frontend::Firewalld {
            rule.covers(opening)
        } else {
            rule == opening
        }
    })
}

fn undo(frontend: Frontend, edit: Edit, store: Store, opening: &Opening) -> Undo {
    let verb = if edit == Edit::Add { "open" } else { "close" };
    let which = if store == Store::Loaded {
        "loaded"
    } else {
        "saved"
    };
    let purpose = format!(
        "{verb} {opening} in the {which} rules of {}",
        frontend.name()
    );
    Undo::Revert(UndoCommand::new(
        purpose,
        frontend.command(edit, store, opening),
    ))
}

/// Checks that a frontend which `provider` names is there to take the rules.
pub fn require(view: &View, frontend: Frontend, decision: &mut Decision) -> Result<(), Halt> {
    let name = frontend.name();
    match (view.observe(frontend)?.status, frontend) {
        (Status::Active, _) => {}
        (Status::Inactive, Frontend::Ufw) => {
            decision.warn("ufw is not enabled, so its rules have no effect")
        }
        (Status::Inactive, _) => {
            return Err(Halt::failed(format!(
                "{name} is not running; declare `service \"{name}\" {{ running = true }}`"
            )));
        }
        (Status::Missing, _) => {
            return Err(Halt::failed(format!(
                "{name} is not installed; require its `package`"
            )));
        }
    }
    Ok(())
}

/// Adds what a store lacks.
pub fn open(
    view: &View,
    frontend: Frontend,
    openings: &[Opening],
    decision: &mut Decision,
) -> Result<(), Halt> {
    let rules = view.observe(frontend)?;
    let mut commands = Vec::new();
    for opening in openings {
        if view.expects(|planned| planned.thing(CLOSED, &opening.to_string())) {
            view.doubt();
        }
        let lacking = rules
            .stores
            .iter()
            .filter(|(_, rules)| !holds(frontend, rules, opening));
        let lacking: Vec<Store> = lacking.map(|(store, _)| *store).collect();
        let change = Change::new("rule", Value::Null, opening.to_string());
        decision.changes.extend(match *lacking {
            [] => None,
            _ if rules.status == Status::Inactive => {
                Some(change.because(format!("for when {} is turned on", frontend.name())))
            }
            _ if lacking.len() == rules.stores.len() => Some(change),
            [Store::Saved] => Some(change.because("it would be gone after a boot")),
            _ => Some(change.because("it is saved, but not in force")),
        });
        for store in lacking {
            commands.push(frontend.command(Edit::Add, store, opening));
            decision
                .undo
                .push(undo(frontend, Edit::Remove, store, opening));
        }
    }
    if !commands.is_empty() {
        decision.task(Reconfigure::by(commands));
    }
    Ok(())
}

/// Removes the `unwanted` rules that are there, and keeps the `wanted` ones whole.
pub fn close(
    view: &View,
    unwanted: &[Rule],
    wanted: &[Rule],
    decision: &mut Decision,
) -> Result<(), Halt> {
    let (mut commands, mut closes) = (Vec::new(), Vec::new());
    for (frontend, opening) in unwanted {
        let overlapping = || {
            let same_zone = wanted
                .iter()
                .filter(|(other, _)| other == frontend && *other == Frontend::Firewalld);
            same_zone
                .map(|(_, kept)| kept)
                .filter(|kept| kept.overlaps(opening))
        };
        if overlapping().any(|kept| kept.covers(opening)) {
            continue;
        }
        let stores = view
            .observe(*frontend)?
            .stores
            .iter()
            .filter(|(_, rules)| holds(*frontend, rules, opening));
        let before = commands.len();
        for &(store, _) in stores {
            commands.push(frontend.command(Edit::Remove, store, opening));
            decision
                .undo
                .push(undo(*frontend, Edit::Add, store, opening));
            // firewalld cuts the ports out of whichever range has them.
            commands.extend(overlapping().map(|kept| frontend.command(Edit::Add, store, kept)));
        }
        if commands.len() > before {
            closes.push(opening.clone());
            decision.change(Change::new("rule", opening.to_string(), Value::Null));
        }
    }
    if !commands.is_empty() {
        decision.task(Reconfigure { commands, closes });
    }
    Ok(())
}

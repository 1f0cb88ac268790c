//! `exec`: a command that runs when its guards agree.

use std::time::Duration;

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_core::{AbsPath, ResourceId};
use kst_host::{Command, Digest};
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_system::commands::{LastRun, RunCommand, Succeeds};
use kst_world::{Entropy, Halt, Lock, Stored, View};

use super::command::{self, LOOK_TIMEOUT, command, given, shared_options};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Unbounded,
};

const GUARDS: [&str; 5] = ["creates", "unless", "only_if", "run_on", "inputs"];
const RETRY_DELAY: Duration = Duration::from_secs(1);

fn schema() -> Schema {
    let argv = || Type::list(Type::String);
    let script_or_argv = || Type::union([Type::String, argv()]);
    Schema::new(
        "exec",
        "A command, for what no other kind does. It runs when all its guards agree; guards run in a plan too.",
    )
    .optional("command", argv(), "The program and its arguments, with no shell in between.")
    .optional("shell", Type::String, "A script for `sh`.")
    .exclusive(&["command", "shell"])
    .optional("creates", Type::Path, "Run only while this path does not exist.")
    .optional("unless", script_or_argv(), "Run only if this script or command fails. It must change nothing.")
    .optional("only_if", script_or_argv(), "Run only if this script or command succeeds. It must change nothing.")
    .optional(
        "run_on",
        Type::list(Type::Ref(None)),
        "Run only after one of these has changed, in this run or a failed one.",
    )
    .optional("inputs", Type::Any, "Run only if this value differs from what it was at the last successful run.")
    .optional("always", Type::Bool, "True runs it on every converge, in place of a guard.")
    .optional("touches", Type::list(Type::Path), "All the files and directories that it changes, besides `creates`; `[]` for none. It then runs beside other resources, and a plan stays certain of the rest of the host.")
    .optional("unnoticed", Type::Bool, "True says that no probe or guard gives another answer once it has run, so that a plan stays certain of them.")
    .optional("cwd", Type::Path, "The working directory, of the guards too.")
    .optional(
        "env",
        Type::map(Type::union([Type::String, Type::INT])),
        "More environment variables, for the guards too.",
    )
    .optional("user", Type::String, "Who runs it, and the guards.")
    .optional("stdin", Type::String, "Its standard input.")
    .optional(
        "retries",
        Type::Int { min: 0, max: 10_000 },
        "How often to try again after a failure. `timeout` applies to each try.",
    )
    .optional("retry_delay", Type::Duration, "The pause between tries. The default is `1s`.")
    .field("stdout", Type::String, FieldOrigin::Host, "What it printed when it last ran, up to 1 MiB.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    if let Ok(Some(paths)) = touched_paths(attributes) {
        links.lock(paths.into_iter().map(Lock::Path));
    }
    command::links(attributes, links);
    if attributes.ensure() == Ensure::Present {
        links.by_attribute(
            "creates",
            Claim::Makes,
            attributes.known::<AbsPath>("creates"),
        );
    }
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    if attributes.ensure() == Ensure::Absent {
        return Ok(Box::new(AbsentExec(attributes.id().clone())));
    }
    let given = given(attributes)?;
    check_guards(attributes)?;
    command::check_no_secret_argument(attributes)?;
    let shared_options = shared_options(attributes)?;
    let guard_options = Command {
        timeout: shared_options.timeout.or(Some(LOOK_TIMEOUT)),
        ..shared_options.clone()
    };
    let inputs = attributes
        .get::<Value>("inputs")?
        .map(|inputs| kst_data::to_json(&inputs));
    let unfit = |error| {
        attributes
            .invalid("inputs", format!("`inputs` cannot be compared: {error}"))
            .help("give strings, numbers, lists and maps; to run after a resource changed, use `run_on`")
    };
    Ok(Box::new(Exec {
        id: attributes.id().clone(),
        given: (given, attributes.require(given)?),
        command: command::read(attributes)?,
        creates: attributes.get("creates")?,
        touches: touched_paths(attributes)?,
        is_unnoticed: attributes.get("unnoticed")? == Some(true),
        unless: command(attributes, "unless", &guard_options)?,
        only_if: command(attributes, "only_if", &guard_options)?,
        reacts: attributes.has("run_on"),
        inputs: inputs.transpose().map_err(unfit)?,
        has_secret: attributes.holds_secret(),
        retries: attributes.get("retries")?.unwrap_or(0),
        retry_delay: attributes.get("retry_delay")?.unwrap_or(RETRY_DELAY),
    }))
}

/// None if it may change anything.
fn touched_paths(attributes: &Attributes) -> Result<Option<Vec<AbsPath>>, Invalid> {
    let Some(mut paths) = attributes.get::<Vec<AbsPath>>("touches")? else {
        return Ok(None);
    };
    paths.extend(attributes.get("creates")?);
    Ok(Some(paths))
}

fn check_guards(attributes: &Attributes) -> Result<(), Invalid> {
    let always = attributes.get("always")? == Some(true);
    match GUARDS.into_iter().find(|guard| attributes.has(guard)) {
        Some(guard) if always => {
            let error =
                attributes.invalid("always", format!("`always = true` contradicts `{guard}`"));
            Err(error.help("keep one of the two").into())
        }
        None if !always && !attributes.runs_before() => {
            let error = attributes.invalid_name(format!(
                "{} has no guard, so it would run on every converge",
                attributes.id()
            ));
            let help = "add `creates`, `unless`, `only_if`, `run_on` or `inputs`; or `always = true` if that is what \
                        you want";
            Err(error.help(help).into())
        }
        _ => Ok(()),
    }
}

struct Exec {
    id: ResourceId,
    /// The attribute that says what to run, and its value.
    given: (&'static str, Value),
    command: Command,
    creates: Option<AbsPath>,
    touches: Option<Vec<AbsPath>>,
    is_unnoticed: bool,
    unless: Option<Command>,
    only_if: Option<Command>,
    reacts: bool,
    /// As JSON.
    inputs: Option<String>,
    has_secret: bool,
    retries: u32,
    retry_delay: Duration,
}

impl Exec {
    fn last_run(&self, view: &View) -> Result<Option<LastRun>, Halt> {
        // After damage to the record the command runs again.
        Ok(
            if let Stored::Sound(run) = view.record(&self.id).look(view)? {
                Some(run)
            } else {
                None
            },
        )
    }

    fn digest_of_inputs(&self, salt: &str) -> Option<String> {
        self.inputs
            .as_ref()
            .map(|inputs| Digest::of(format!("{salt}{inputs}")).to_string())
    }

    /// What each guard has to say for running it; none if one is against.
    fn reasons(&self, view: &View) -> Result<Option<Vec<String>>, Halt> {
        // These three share a round trip.
        let entry = self.creates.as_ref().map(|path| (path, view.entry(path)));
        let triggers = self.reacts.then(|| view.pending_triggers("run_on"));
        let last_run = self.inputs.is_some().then(|| self.last_run(view));

        let mut reasons = Vec::new();
        if let Some((path, entry)) = entry {
            if entry?.stat.is_some() {
                return Ok(None);
            }
            reasons.push(format!("{path} does not exist"));
        }
        if let Some(triggers) = triggers.transpose()? {
            let Some(cause) = triggers.first() else {
                return Ok(None);
            };
            reasons.push(format!("{cause} changed"));
        }
        if let Some(last_run) = last_run.transpose()? {
            match last_run {
                None => reasons.push("it has not run yet".into()),
                Some(last) if last.inputs == self.digest_of_inputs(&last.salt) => return Ok(None),
                Some(_) => reasons.push("its inputs changed".into()),
            }
        }
        // Commands come last, and run only if all else agrees.
        for (guard, wanted, reason) in [
            (&self.only_if, true, "`only_if` succeeded"),
            (&self.unless, false, "`unless` failed"),
        ] {
            let Some(guard) = guard else { continue };
            if *view.observe(Succeeds(guard.clone()))? != wanted {
                return Ok(None);
            }
            reasons.push(reason.into());
        }
        Ok(Some(reasons))
    }
}

impl Resource for Exec {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            unverifiable: true,
            ..Decision::default()
        };
        let last_run = self.last_run(view);
        let Some(reasons) = self.reasons(view)? else {
            // The record of an earlier release does not say whether its output is secret.
            match last_run {
                Ok(Some(last)) if self.has_secret && !last.secret => {
                    decision.op(view.record(&self.id).write(&LastRun {
                        secret: true,
                        ..last
                    }));
                }
                Err(Halt::Need) if self.has_secret => return Err(Halt::Need),
                _ => {}
            }
            return Ok(decision);
        };
        // A record from a newer kst must not be overwritten.
        last_run?;
        let change = Change::new(self.given.0, Value::Null, self.given.1.clone());
        decision.change(if reasons.is_empty() {
            change
        } else {
            change.because(reasons.join(", "))
        });
        let salt = self
            .inputs
            .as_ref()
            .and_then(|_| view.entropy())
            .map(Entropy::salt)
            .transpose()?
            .unwrap_or_default();
        decision.task(RunCommand {
            command: self.command.clone(),
            touches: self.touches.clone(),
            is_unnoticed: self.is_unnoticed,
            retries: self.retries,
            retry_delay: self.retry_delay,
            record: view.record(&self.id),
            run: LastRun {
                inputs: self.digest_of_inputs(&salt),
                salt,
                stdout: None,
                secret: self.has_secret,
            },
        });
        Ok(decision)
    }

    fn field(&self, _stdout: &str, view: &View) -> Result<Value, Halt> {
        let last_run = match self.last_run(view) {
            Err(Halt::Unknown(_)) => {
                return Err(Halt::Unknown(format!("{} has yet to run", self.id)));
            }
            last_run => last_run?,
        };
        match last_run {
            Some(LastRun {
                stdout: Some(stdout),
                secret: true,
                ..
            }) => Ok(Value::from(stdout).into_secret()),
            Some(LastRun {
                stdout: Some(stdout),
                ..
            }) => Ok(stdout.into()),
            Some(_) => Err(Halt::failed(format!(
                "{} printed more than 1 MiB; have it write a file, and use `read`",
                self.id
            ))),
            None => Err(Halt::failed(format!(
                "{} has no output, since its guards have never let it run on this host",
                self.id
            ))),
        }
    }
}

/// An absent `exec` undoes nothing. It forgets its last run, so that it runs anew if it comes back.
struct AbsentExec(ResourceId);

impl Resource for AbsentExec {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            passed_over: Some("it is absent"),
            ..Decision::default()
        };
        let record = view.record::<LastRun>(&self.0);
        if !matches!(record.look(view)?, Stored::Nothing) {
            decision.op(record.remove());
        }
        Ok(decision)
    }
}

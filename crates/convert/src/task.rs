//! One task that calls a module or a role: its statements, and the variables that it sets.

use kst_core::value::{Map, Value};
use kst_syntax::literal::quoted;

use crate::arguments::{FREE_FORM, text_value};
use crate::command::{self, Needs, is_command, never_changes};
use crate::expression::Scope;
use crate::model::{Action, RoleId, Task, Translated, fact_set_by};
use crate::resource::{self, Resource, converted};
use crate::table::Conversion;
use crate::text::{self, is_false, written};
use crate::writer::{Around, Writer};
use crate::{handlers, modules, role};

/// What one run of a task comes to. All but `statements` are expressions.
#[derive(Default)]
pub struct Step {
    pub statements: String,
    /// What `register` keeps.
    pub result: Option<String>,
    /// A function of `std/ansible` that sets variables, and the map to give it.
    pub sets: Option<(&'static str, String)>,
}

/// A task with the keywords of the blocks around it.
pub struct Call<'t> {
    pub task: &'t Task,
    pub around: &'t Around,
    pub scope: &'t Scope,
    /// For its resources, without quotes.
    pub name: String,
    pub keeps_result: bool,
}

impl Call<'_> {
    fn keyword(&self, name: &str) -> Option<&Value> {
        self.task.get(name).or(self.around.keywords.get(name))
    }

    /// Whether a failure is to be tolerated, as an expression.
    fn tolerance(&self, writer: &Writer) -> Translated {
        match self.keyword("ignore_errors") {
            _ if self.around.failure.is_some() || self.task.get("failed_when").is_some() => {
                Ok("true".into())
            }
            Some(value) => converted(writer, value, Conversion::Flag, self.scope),
            None => Ok("false".into()),
        }
    }
}

pub fn step(writer: &mut Writer, call: &Call) -> Translated<Step> {
    let lacking = [
        "async",
        "module_defaults",
        "delegate_facts",
        "remote_user",
        "port",
        "connection",
    ];
    if let Some(keyword) = lacking
        .into_iter()
        .find(|it| call.keyword(it).is_some_and(|it| !is_false(it)))
        && !call.task.only_computes()
    {
        return Err(format!(
            "kst has no `{keyword}` for a task; remove it, or set it in the inventory"
        ));
    }
    if call.keyword("check_mode").is_some_and(|it| !is_false(it)) && !call.task.only_computes() {
        return Err("with `check_mode` this task may only pretend; ask with a `probe`".into());
    }
    if !command::retries_failure(call.task) {
        return Err(
            "kst repeats only what fails; put the test of `until` into the command, or use `wait`"
                .into(),
        );
    }
    match &call.task.action {
        Action::Module(module, arguments) => match computed(writer, call, module, arguments)? {
            Some(step) => Ok(step),
            None => declared(writer, call, module, arguments),
        },
        Action::Role { role, parameters } => use_role(writer, call, *role, parameters),
        Action::Untranslatable(why) => Err(why.clone()),
        Action::Block { .. } | Action::Include { .. } => Ok(Step::default()),
    }
}

/// The modules that declare nothing.
fn computed(
    writer: &Writer,
    call: &Call,
    module: &str,
    arguments: &Map,
) -> Translated<Option<Step>> {
    let (scope, get) = (call.scope, |keys: &[&str]| {
        keys.iter().find_map(|key| arguments.get(*key))
    });
    let note = |text: &str| Step {
        statements: text::comment("#", text),
        ..Step::default()
    };
    let only_refreshes = |key: &str| {
        [
            "update_cache",
            "update-cache",
            "cache_valid_time",
            "force_apt_get",
        ]
        .contains(&key)
    };
    Ok(Some(match module {
        "debug" => note("This only printed something."),
        "setup" | "gather_facts" | "ping" | "wait_for_connection" => {
            note("kst connects and gathers the facts by itself, once in a run.")
        }
        "meta"
            if get(&[FREE_FORM])
                .and_then(written)
                .is_some_and(|it| ["noop", "clear_facts", "reset_connection"].contains(&it)) =>
        {
            Step::default()
        }
        "meta" => {
            return Err("kst has no such `meta` task; put the tasks after it into an `if`".into());
        }
        "apt" | "yum" | "dnf" | "package" | "apk" | "pacman"
            if arguments.keys().all(|it| only_refreshes(it)) =>
        {
            note("kst refreshes the package lists when it needs them.")
        }
        "set_fact" => {
            let entries = Map::from_iter(
                arguments
                    .clone()
                    .into_iter()
                    .filter(|(key, _)| &**key != "cacheable"),
            );
            Step {
                sets: Some(("set_fact", scope.entries(&entries, call.task.span)?)),
                ..Step::default()
            }
        }
        "include_vars" => {
            let name = get(&["file", FREE_FORM])
                .filter(|_| arguments.len() == 1 + usize::from(arguments.contains_key("name")));
            let name = name.ok_or("kst includes one file at a time; use `read_vars` for each")?;
            let mut variables = format!(
                "read_vars({})",
                resource::file(writer, "vars", name, scope)?
            );
            if let Some(key) = get(&["name"]) {
                variables = text::map(&[(scope.quoted_name(key)?, variables)]);
            }
            Step {
                sets: Some(("include_vars", variables)),
                ..Step::default()
            }
        }
        "assert" | "fail" => {
            let that = get(&["that"]).map_or(&[Value::Bool(false)][..], |it| {
                it.as_list().unwrap_or(std::slice::from_ref(it))
            });
            let holds = text::all(&scope.conditions(that)?).unwrap_or("true".into());
            let message = match get(&["fail_msg", "msg"]) {
                Some(message) => converted(writer, message, Conversion::Text, scope)?,
                None => quoted(
                    &that
                        .iter()
                        .filter_map(written)
                        .map(str::trim)
                        .collect::<Vec<_>>()
                        .join(", and "),
                ),
            };
            let statements = match &*call.tolerance(writer)? {
                "true" => String::new(),
                "false" => format!(
                    "assert {holds},{}{message}\n",
                    if holds.len() + message.len() > 90 {
                        "\n"
                    } else {
                        " "
                    }
                ),
                other => format!("assert {other} || ({holds}), {message}\n"),
            };
            Step {
                statements,
                result: Some(format!("{{ changed = false, failed = !({holds}) }}")),
                sets: None,
            }
        }
        _ => return Ok(None),
    }))
}

fn declared(writer: &mut Writer, call: &Call, module: &str, arguments: &Map) -> Translated<Step> {
    let Call {
        task,
        scope,
        around,
        ..
    } = *call;
    let is_expression = |keyword| task.list(keyword).iter().any(|it| text::flag(it).is_none());
    let is_judged = is_expression("changed_when") || is_expression("failed_when");
    let notify = [
        task.list("notify"),
        around
            .keywords
            .get("notify")
            .map_or(&[], |it| it.as_list().unwrap_or(std::slice::from_ref(it))),
    ]
    .concat();
    let mut tags = handlers::notify(
        writer,
        task,
        if never_changes(task) { &[] } else { &notify },
        scope,
    )?;
    let mut resources = if is_command(module) {
        let needs = Needs {
            result: is_judged || call.keeps_result && task.get("register").is_some(),
            is_handler: around.trigger.is_some(),
        };
        vec![command::resource(
            writer,
            task,
            (module, arguments),
            &call.name,
            scope,
            needs,
        )?]
    } else {
        let (mut arguments, mut scope) = (arguments.clone(), scope.clone());
        let asks = expand_home(call, &mut arguments, &mut scope)?;
        let mut resources =
            modules::resources(writer, task, (module, &arguments), &call.name, &scope)?;
        resources
            .iter_mut()
            .take(1)
            .for_each(|it| it.preconditions += &asks);
        resources
    };
    let Some(main) = resources.last() else {
        return Ok(Step::default());
    };
    let (reference, kind) = (main.reference(), main.kind);
    let has_result = fact_set_by(module).is_some()
        || [
            "ansible.command",
            "ansible.slurp",
            "ansible.find_paths",
            "ansible.follow_stat",
        ]
        .contains(&kind);
    let mut result = match kind {
        "probe" => format!(
            "ansible.{}({reference})",
            if module == "stat" { "stat" } else { "answer" }
        ),
        _ if has_result => format!("{reference}.result"),
        _ => format!("ansible.outcome(tagged({}))", handlers::own_tag(&call.name)),
    };
    let notifies = if is_expression("changed_when") {
        std::mem::take(&mut tags)
    } else {
        Vec::new()
    };
    tags.extend(
        (kind != "probe" && !has_result && (call.keeps_result || is_judged))
            .then(|| handlers::own_tag(&call.name)),
    );
    let (tolerance, mut statements) = (call.tolerance(writer)?, String::new());
    for resource in &mut resources {
        adapt(writer, call, resource, &tolerance)?;
        if !tags.is_empty() && kind != "probe" {
            resource.set("tags", text::list(&tags));
        }
        statements += &resource.text();
    }
    for (keyword, field) in [("changed_when", "changed"), ("failed_when", "failed")] {
        if task.get(keyword).is_some() && (kind, field) != ("probe", "changed") {
            let mut inner = scope.clone();
            inner.items.extend(
                task.text("register")
                    .map(|name| (name.to_owned(), result.clone())),
            );
            result = format!(
                "overlay({result}, {{ {field} = {} }})",
                text::all(&inner.conditions(task.list(keyword))?).unwrap_or("true".into())
            );
        }
    }
    let may_fail = call
        .keyword("ignore_errors")
        .is_some_and(|it| !is_false(it))
        || around.failure.is_some();
    if !may_fail
        && (is_expression("failed_when")
            || kind == "probe" && module != "stat" && task.get("failed_when").is_none())
    {
        statements += &text::resource(
            "ansible.succeeded",
            &format!("\"{}\"", call.name),
            &[("result", result.clone())],
        );
    }
    if !notifies.is_empty() {
        statements += &text::resource(
            "ansible.changed",
            &format!("\"{}\"", call.name),
            &[("result", result.clone()), ("tags", text::list(&notifies))],
        );
    }
    Ok(Step {
        statements,
        sets: fact_set_by(module)
            .map(|_| ("add_facts", format!("{reference}.result.ansible_facts"))),
        result: Some(result),
    })
}

/// Puts a variable in place of the `~` or `~USER` that starts a path. Gives the probe that it needs.
fn expand_home(call: &Call, arguments: &mut Map, scope: &mut Scope) -> Translated {
    let paths = arguments
        .iter_mut()
        .filter(|(key, _)| ["path", "dest", "name", "destfile"].contains(&&***key));
    let Some((written, path)) = paths
        .into_iter()
        .find_map(|(_, it)| Some((written(it)?.strip_prefix('~')?.to_owned(), it)))
    else {
        return Ok(String::new());
    };
    let (user, rest) = written.split_at(written.find('/').unwrap_or(written.len()));
    *path = text_value(&format!("{{{{ kst_home }}}}{rest}"), call.task.span);
    let user = Some(text_value(user, call.task.span)).filter(|_| !user.is_empty());
    let name = format!("\"{}: home\"", call.name);
    let (home, probe) = match user.as_ref().or(call.keyword("become_user")) {
        Some(user) => (
            format!("probe[{name}].home"),
            text::resource("probe", &name, &[("user", scope.name(user)?)]),
        ),
        None => ("facts.account.home".into(), String::new()),
    };
    scope.items.push(("kst_home".into(), home));
    Ok(probe)
}

/// Gives a resource what the task's keywords ask for.
fn adapt(
    writer: &mut Writer,
    call: &Call,
    resource: &mut Resource,
    tolerance: &str,
) -> Translated<()> {
    let (scope, kind) = (call.scope, resource.kind);
    let runs_command = resource.has("command") || resource.has("shell");
    if let Some(user) = call
        .keyword("become_user")
        .filter(|it| it.as_str() != Some("root") && !call.keyword("become").is_none_or(is_false))
    {
        match kind {
            _ if runs_command || kind == "git" => resource.set("user", scope.name(user)?),
            "file" | "dir" | "link" | "ansible.copy" | "ansible.get_url" | "ansible.unarchive"
                if !resource.has("owner") =>
            {
                resource.set("owner", scope.name(user)?)
            }
            "ansible.pip"
            | "ansible.cron_job"
            | "ansible.unit"
            | "ansible.openssh_keypair"
            | "service" => {
                return Err("kst cannot do this as another user; name the user in the resource, or write an `exec`".into());
            }
            _ => {}
        }
    }
    let environments = Vec::from_iter(
        call.around
            .keywords
            .get("environment")
            .into_iter()
            .chain(call.task.get("environment"))
            .cloned(),
    );
    if runs_command && !environments.is_empty() {
        resource.set(
            "env",
            format!(
                "ansible.environment({})",
                scope.value(&Value::from_iter(environments))?
            ),
        );
    } else if call.task.get("environment").is_some() {
        resource.preconditions +=
            "# The task's `environment` was for Ansible's module, and is not passed on.\n";
    }
    if call
        .keyword("no_log")
        .is_some_and(|it| text::flag(it) == Some(true))
    {
        // A file with secret content and no mode would be closed to its readers.
        let is_hidden = |attribute: &str| {
            ["line", "shell", "stdin", "value"].contains(&attribute)
                || attribute == "content" && resource.has("mode")
        };
        for (attribute, value) in Vec::from_iter(
            resource
                .attributes
                .iter()
                .filter(|(it, _)| is_hidden(it))
                .cloned(),
        ) {
            resource.set(attribute, format!("secret({value})"));
        }
        if kind == "probe" && runs_command {
            resource.set("secret", "true".into());
        }
    }
    let repeats = kind == "ansible.unit"
        || kind == "ansible.reboot_now"
        || kind == "exec"
            && !matches!(&call.task.action, Action::Module(name, _) if is_command(name));
    match &call.around.trigger {
        Some(_) if kind == "ansible.pause" => {
            return Err("kst cannot pause in a handler; use a `wait`".into());
        }
        Some(trigger) => resource.set("run_on", trigger.clone()),
        None if repeats && kind == "exec" => resource.set("always", "true".into()),
        None => {}
    }
    if repeats && kind != "exec" && call.around.trigger.is_some() {
        resource.set("is_handler", "true".into());
    }
    match (tolerance, kind) {
        ("false" | "null", _) | (_, "probe") => {}
        (_, "ansible.command" | "ansible.getent") => resource.set("may_fail", tolerance.to_owned()),
        ("true", _) => resource.set("on_failure", "\"continue\"".into()),
        _ => resource.set(
            "on_failure",
            format!("if {tolerance} {{ \"continue\" }} else {{ \"stop\" }}"),
        ),
    }
    if let Some(limit) = call.keyword("timeout").filter(|it| !is_false(it)) {
        resource.set(
            "timeout",
            converted(writer, limit, Conversion::Int, scope)? + " * 1s",
        );
    }
    if let Some(most) = call
        .keyword("throttle")
        .filter(|it| !is_false(it) && kind != "probe")
    {
        resource.set("at_once", converted(writer, most, Conversion::Int, scope)?);
    }
    if kind == "service" {
        handlers::merge_into(resource, writer, call.task, call.around, scope)?;
    }
    Ok(())
}

fn use_role(writer: &mut Writer, call: &Call, id: RoleId, parameters: &Map) -> Translated<Step> {
    let passed_on = ["become_user", "notify", "ignore_errors"];
    if let Some(keyword) = passed_on.into_iter().find(|it| {
        call.keyword(it)
            .is_some_and(|it| !is_false(it) && it.as_str() != Some("root"))
    }) {
        return Err(format!(
            "a state does not pass `{keyword}` on to its resources; set it on the role's tasks"
        ));
    }
    writer.roles_used.insert(id);
    let (state, typed) = (
        &writer.project.names[id],
        role::parameters(writer.project, &writer.project.playbook.roles[id]),
    );
    let is_typed =
        |(name, value): &(_, Value)| typed.iter().any(|it| it.name == *name && it.takes(value));
    let (own, others): (Map, Map) = parameters.clone().into_iter().partition(is_typed);
    let mut attributes = own
        .iter()
        .map(|(name, it)| Ok((name.to_string(), call.scope.lazy(it)?)))
        .collect::<Translated<Vec<_>>>()?;
    let mut more = others
        .iter()
        .map(|(name, it)| Ok((text::key(name), call.scope.lazy(it)?)))
        .collect::<Translated<Vec<_>>>()?;
    if let Some(environment) = call.keyword("environment") {
        more.push(("kst_environment".into(), call.scope.value(environment)?));
    }
    let variables = match more.is_empty() {
        true => call.scope.whole(),
        false => format!("ansible.with({}, {})", call.scope.whole(), text::map(&more)),
    };
    attributes.extend([
        ("variables".into(), variables),
        ("in_order".into(), "true".into()),
    ]);
    attributes.extend(call.around.trigger.clone().map(|it| ("run_on".into(), it)));
    attributes.extend(
        call.around
            .failure
            .as_ref()
            .map(|_| {
                [
                    ("on_failure".into(), "\"continue\"".into()),
                    (
                        "tags".into(),
                        format!("[{}]", handlers::own_tag(&call.name)),
                    ),
                ]
            })
            .into_iter()
            .flatten(),
    );
    let name = format!("\"{}\"", call.name);
    Ok(Step {
        statements: text::resource(state, &name, &attributes),
        sets: writer
            .project
            .is_read_outside(id)
            .then(|| ("keep", format!("{state}[{name}].variables"))),
        result: call
            .around
            .failure
            .as_ref()
            .map(|_| format!("ansible.outcome(tagged({}))", handlers::own_tag(&call.name))),
    })
}

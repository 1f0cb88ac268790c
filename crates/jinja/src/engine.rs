//! Evaluating templates and variables: what they see, and what they have come to depend on.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use kst_core::value::{self as data, Map, Reason, Unusable};
use kst_core::{Diagnostic, HostName, Span, locked};
use minijinja::{AutoEscape, Environment, ErrorKind, State, Value};

use crate::header::Settings;
use crate::lookups::{self, Caller};
use crate::lower::PREFIX;
use crate::marker::{Marker, Result, invalid, is_omit, undefined, usable};
use crate::objects::{self, Item, Reader, Variables, is_list};
use crate::printing;
use crate::runtime::{self, Arguments};
use crate::templates::{FUEL, Template, Templates, too_much_work};
use crate::world::{File, World};

/// Variables and `template` lookups that wait for each other.
const DEEPEST: usize = 64;

pub struct Engine {
    environment: Environment<'static>,
    templates: Arc<Templates>,
}

pub enum Job<'a> {
    /// Evaluates all the Jinja in a value. What fails becomes unusable.
    Value(&'a data::Value),
    /// Gives the text of a template.
    File(&'a Path),
}

pub struct Evaluated {
    /// It is unusable if the job has failed.
    pub value: data::Value,
    /// The unknown values that it has read. If there are any, the parts of `value` that rest on them are unknown.
    pub unknown: Vec<data::Value>,
    pub steps: usize,
}

impl Default for Engine {
    fn default() -> Self {
        let (mut environment, templates) = (Environment::new(), Arc::<Templates>::default());
        let known = templates.clone();
        environment.set_loader(move |name| Ok(known.named(name).map(|it| it.lowered.text.clone())));
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        environment.set_debug(false);
        runtime::install(&mut environment);
        let mut add = |name: &str, function| environment.add_global(name.to_owned(), function);
        for (name, is_result) in [("emit", true), ("print", false)] {
            let print = move |state: &mut State, value: &Value| {
                Render::of(state)?.print(state, value, is_result)
            };
            add(&format!("{PREFIX}{name}"), Value::from_function(print));
        }
        for (name, may_lack) in [("optional", true), ("template", false)] {
            let find = move |state: &mut State, names: &Value| {
                Render::of(state)?.include(state, names, may_lack)
            };
            add(&format!("{PREFIX}{name}"), Value::from_function(find));
        }
        for (name, wants_list) in [("lookup", false), ("query", true), ("q", true)] {
            let look = move |state: &mut State, arguments: Arguments| {
                let caller: Arc<dyn Caller> = Render::of(state)?;
                state.get_or_insert_extension(caller);
                lookups::lookup(state, arguments.into_values(), wants_list)
            };
            add(name, Value::from_function(look));
        }
        Self {
            environment,
            templates,
        }
    }
}

impl Engine {
    /// `variables` go before those of the host. If they have an `inventory_hostname`, that is the host.
    pub fn evaluate(
        self: &Arc<Self>,
        world: Arc<dyn World>,
        host: &HostName,
        variables: &data::Value,
        job: Job,
    ) -> Evaluated {
        let run = Arc::new(Run {
            engine: self.clone(),
            world,
            state: Mutex::default(),
        });
        let named = variables
            .as_map()
            .and_then(|it| it.get("inventory_hostname")?.as_text());
        let scope = Scope {
            run: run.clone(),
            host: named.map_or_else(|| host.clone(), HostName::new),
            passed: variables.clone(),
        };
        let value = match job {
            Job::Value(value) => scope.evaluate(value),
            Job::File(path) => scope.file(path, Settings::default(), true),
        };
        let mut state = locked(&run.state);
        Evaluated {
            value,
            unknown: std::mem::take(&mut state.unknown),
            steps: state.steps as usize,
        }
    }

    pub fn templates(&self) -> &Templates {
        &self.templates
    }
}

/// One job.
struct Run {
    engine: Arc<Engine>,
    world: Arc<dyn World>,
    state: Mutex<RunState>,
}

/// The Jinja in one place, for one host, and for one map of variables by its address.
type Key = (Span, Arc<str>, HostName, Option<usize>);

#[derive(Default)]
struct RunState {
    /// None while it is being evaluated. The map is kept, so that no other gets its address.
    evaluated: HashMap<Key, (Option<data::Value>, data::Value)>,
    unknown: Vec<data::Value>,
    /// What each template that is under way has read, outermost first.
    reads: Vec<Reads>,
    steps: u64,
}

#[derive(Default, Clone, Copy)]
struct Reads {
    secret: bool,
    unknown: bool,
}

/// The variables that a template sees.
#[derive(Clone)]
struct Scope {
    run: Arc<Run>,
    host: HostName,
    passed: data::Value,
}

impl Reader for Scope {
    fn read(&self, value: &data::Value) -> data::Value {
        let (is_own, value) = (value.as_jinja().is_some(), self.top(value));
        let (is_container, is_unknown) = (
            value.as_list().is_some() || value.as_map().is_some(),
            value.as_unknown().is_some(),
        );
        let mut state = locked(&self.run.state);
        state
            .unknown
            .extend((is_unknown && !is_own).then(|| value.clone()));
        if let Some(reads) = state.reads.last_mut() {
            // The keys and the length of a secret map are secret too.
            reads.secret |= value.is_secret()
                && (is_container || !matches!(value.exposed(), data::Value::Unusable(_)));
            reads.unknown |= is_unknown;
        }
        value
    }

    fn evaluate(&self, value: &data::Value) -> data::Value {
        if !value.holds_jinja() {
            return value.clone();
        }
        match value.exposed() {
            data::Value::List(items) => {
                data::Value::from_iter(items.iter().map(|it| self.evaluate(it)))
                    .with_secrecy_of(value)
            }
            data::Value::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, it)| (key.clone(), self.evaluate(it)));
                data::Value::from(Map::from_iter(entries)).with_secrecy_of(value)
            }
            _ => self.top(value),
        }
    }
}

impl Scope {
    /// The result, if the value is Jinja.
    fn top(&self, value: &data::Value) -> data::Value {
        let Some((text, span)) = value.as_jinja() else {
            return value.clone();
        };
        let key = (
            span,
            text.clone(),
            self.host.clone(),
            self.passed.exposed().address(),
        );
        let earlier = locked(&self.run.state)
            .evaluated
            .get(&key)
            .map(|(result, _)| result.clone());
        match earlier {
            Some(Some(result)) => return result,
            Some(None) => {
                let error = Diagnostic::error("these variables form a cycle")
                    .help("give one of them a value of its own");
                return data::Value::unusable(error, Reason::Wrong);
            }
            None => locked(&self.run.state)
                .evaluated
                .insert(key.clone(), (None, self.passed.clone())),
        };
        let template = self
            .run
            .engine
            .templates
            .compile(text, span, false, Settings::default());
        let result = self.render(template, None, value.is_secret(), false);
        locked(&self.run.state)
            .evaluated
            .insert(key, (Some(result.clone()), self.passed.clone()));
        result
    }

    fn file(&self, path: &Path, settings: Settings, as_text: bool) -> data::Value {
        match self.run.world.read(path) {
            Ok(File { source, is_secret }) => {
                let whole = source.span(0..source.text.len());
                let template = self.run.engine.templates.compile(
                    &source.text.as_str().into(),
                    whole,
                    true,
                    settings,
                );
                self.render(template, Some(path), is_secret, as_text)
            }
            Err(why) => data::Value::unusable(Diagnostic::error(why), Reason::Wrong),
        }
    }

    fn render(
        &self,
        template: std::result::Result<Arc<Template>, Diagnostic>,
        path: Option<&Path>,
        is_secret: bool,
        as_text: bool,
    ) -> data::Value {
        let wrong = |error| Unusable {
            error: Arc::new(error),
            reason: Reason::Wrong,
        };
        let (depth, steps) = {
            let mut state = locked(&self.run.state);
            state.reads.push(Reads {
                secret: is_secret,
                unknown: false,
            });
            (state.reads.len(), state.steps)
        };
        let result = match template {
            Err(error) => Err(wrong(error)),
            Ok(_) if steps > FUEL => Err(wrong(too_much_work())),
            Ok(_) if depth > DEEPEST => Err(wrong(Diagnostic::error(format!(
                "variables and templates lead deeper than the limit of {DEEPEST}"
            )))),
            Ok(template) => {
                let render = Render {
                    scope: self.clone(),
                    template: template.clone(),
                    path: path.map(Path::to_owned),
                    variables: Mutex::default(),
                    results: Mutex::default(),
                };
                Arc::new(render)
                    .run(as_text)
                    .map_err(|error| self.run.engine.templates.explain(&error, &template))
            }
        };
        let reads = locked(&self.run.state).reads.pop().unwrap_or_default();
        match result {
            _ if reads.unknown => data::Value::unknown(data::Type::Any),
            Ok(value) if reads.secret && value != data::Value::Null => value.into_secret(),
            Ok(value) => value,
            Err(Unusable { error, reason })
                if reads.secret && reason == Reason::Wrong || is_secret =>
            {
                let concealed = Diagnostic::error("the Jinja failed on a secret value")
                    .help("the reason is not shown, because it could give the secret away");
                data::Value::unusable(
                    error
                        .labels
                        .iter()
                        .fold(concealed, |it, label| it.label(label.span, &label.text)),
                    reason,
                )
            }
            // What is undefined may be a key that was computed from the secret.
            Err(Unusable { error, reason }) if reads.secret => {
                let mut error = (*error).clone();
                error.message = "this is undefined".into();
                data::Value::unusable(error, reason)
            }
            Err(unusable) => data::Value::Unusable(Arc::new(unusable)),
        }
    }

    fn raw(&self, name: &str) -> Option<data::Value> {
        let passed = self.passed.as_map().and_then(|it| it.get(name));
        let passed = passed.map(|it| it.clone().with_secrecy_of(&self.passed));
        passed.or_else(|| self.run.world.variable(&self.host, name))
    }

    fn variable(&self, name: &str) -> Option<Value> {
        match (self.raw(name), name) {
            (Some(value), _) => Some(Item::Unread(value, Arc::new(self.clone())).value()),
            (None, "vars") => Some(self.as_object()),
            (None, "hostvars") => {
                let (scope, world) = (self.clone(), self.run.world.clone());
                let get = move |name: &str| match HostName::new(name) {
                    host if host == scope.host => Some(scope.as_object()),
                    host if scope.run.world.has_host(&host) => Some(
                        Scope {
                            run: scope.run.clone(),
                            host,
                            passed: data::Value::Null,
                        }
                        .as_object(),
                    ),
                    _ => None,
                };
                let names = move || {
                    world
                        .hosts()
                        .iter()
                        .map(|host| host.as_str().into())
                        .collect()
                };
                Some(Value::from_object(Variables {
                    get: Box::new(get),
                    names: Box::new(names),
                }))
            }
            (None, _) => None,
        }
    }

    fn names(&self) -> Vec<Value> {
        let passed = self
            .passed
            .as_map()
            .into_iter()
            .flat_map(Map::keys)
            .cloned();
        let names = indexmap::IndexSet::<_>::from_iter(
            self.run.world.names(&self.host).into_iter().chain(passed),
        );
        names.into_iter().map(Value::from).collect()
    }

    fn as_object(&self) -> Value {
        let (one, other) = (self.clone(), self.clone());
        Value::from_object(Variables {
            get: Box::new(move |name| one.variable(name)),
            names: Box::new(move || other.names()),
        })
    }

    fn reads<T>(&self, work: impl FnOnce(&mut Reads) -> T) -> Option<T> {
        locked(&self.run.state).reads.last_mut().map(work)
    }
}

/// One template that is being evaluated.
struct Render {
    scope: Scope,
    template: Arc<Template>,
    path: Option<PathBuf>,
    /// Those that it has read, since it may change them.
    variables: Mutex<HashMap<String, Value>>,
    /// How many values it has printed, and the last. If that is all of its output, it is the result.
    results: Mutex<(usize, Option<(Value, usize)>)>,
}

impl std::fmt::Debug for Render {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Render")
    }
}

/// MiniJinja's context.
#[derive(Debug)]
struct Context(Arc<Render>);

impl minijinja::value::Object for Context {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (Self(render), name) = (&**self, key.as_str()?);
        if let Some(own) = name.strip_prefix(PREFIX) {
            return (own == "render").then(|| Value::from_dyn_object(self.clone()));
        }
        if let Some(known) = locked(&render.variables).get(name) {
            return Some(known.clone());
        }
        let is_global = || {
            render
                .scope
                .run
                .engine
                .environment
                .globals()
                .any(|(own, _)| own == name)
        };
        let value = match (Caller::variable(&**render, name), name) {
            (Some(value), _) => value,
            (None, "loop" | "caller") => return None,
            _ if is_global() => return None,
            _ => undefined(format!("`{name}` is undefined")),
        };
        locked(&render.variables).insert(name.to_owned(), value.clone());
        Some(value)
    }
}

impl Render {
    fn of(state: &State) -> Result<Arc<Self>> {
        let context = state.lookup(&format!("{PREFIX}render"));
        let render = context.and_then(|it| Some(it.downcast_object_ref::<Context>()?.0.clone()));
        render.ok_or_else(|| invalid(format!("names that start with `{PREFIX}` are kst's own")))
    }

    fn run(self: Arc<Self>, as_text: bool) -> Result<data::Value> {
        let run = &self.scope.run;
        let template = run.engine.environment.get_template(&self.template.name)?;
        let rendered = template.render_captured(Value::from_object(Context(self.clone())));
        let spent = match &rendered {
            Ok(captured) => captured
                .state()
                .fuel_levels()
                .map_or(0, |(consumed, _)| consumed),
            Err(error) if error.kind() == ErrorKind::OutOfFuel => FUEL + 1,
            Err(_) => 0,
        };
        locked(&run.state).steps += spent;
        let captured = rendered?;
        let (output, state) = (captured.output(), captured.state());
        let only = match std::mem::take(&mut *locked(&self.results)) {
            (0, _) if output.is_empty() => Some(().into()),
            (1, Some((value, length))) if length == output.len() && value.as_str().is_none() => {
                Some(value)
            }
            _ => None,
        };
        Ok(match only {
            Some(value) if !as_text => objects::to_data(state, &value, 0)?,
            Some(value) if value.is_none() => "".into(),
            Some(value) => printing::output(state, &value)?.into(),
            None => {
                let text = self.with_pending(state, output)?;
                let newline = self.template.settings.newline();
                let present =
                    (text.len() - text.trim_end_matches(newline).len()) / newline.len().max(1);
                (text + &newline.repeat(self.template.trailing_newlines.saturating_sub(present)))
                    .into()
            }
        })
    }

    fn print(&self, state: &State, value: &Value, is_result: bool) -> Result {
        // Going on finds the other unknown values, so that the facts of all hosts are gathered at once.
        if value.is_none()
            || Marker::of(value).is_some() && self.scope.reads(|it| it.unknown) == Some(true)
        {
            return Ok("".into());
        }
        let is_native = usable(value)?.as_object().is_some();
        let mut results = locked(&self.results);
        let text = if is_result && is_native && results.0 == 0 {
            locked(&self.variables).insert(PENDING.to_owned(), value.clone());
            PENDING.to_owned()
        } else {
            printing::output(state, value)?
        };
        if is_result {
            *results = (results.0 + 1, Some((value.clone(), text.len())));
        }
        Ok(text.into())
    }

    /// The output, with the text of the list or map that could have been the result.
    fn with_pending(&self, state: &State, output: &str) -> Result<String> {
        let pending = locked(&self.variables).remove(PENDING);
        match pending {
            Some(value) if is_omit(&value) => Err(invalid("`omit` cannot be part of a text")),
            Some(value) => Ok(output.replacen(PENDING, &printing::output(state, &value)?, 1)),
            None => Ok(output.to_owned()),
        }
    }

    /// The name under which MiniJinja finds the first of these templates that exists.
    fn include(&self, state: &State, names: &Value, may_lack: bool) -> Result {
        let names = if is_list(names) {
            objects::items(state, names)?
        } else {
            vec![usable(names)?.clone()]
        };
        for name in &names {
            let Some(path) = lookups::search(self, "templates", &name.to_string())? else {
                continue;
            };
            let File { source, is_secret } = self.world().read(&path).map_err(invalid)?;
            self.scope.reads(|it| it.secret |= is_secret);
            let (whole, settings) = (
                source.span(0..source.text.len()),
                self.template.settings.clone(),
            );
            let compiled = self.scope.run.engine.templates.compile(
                &source.text.as_str().into(),
                whole,
                true,
                settings,
            );
            return Ok(compiled
                .map_err(|error| Marker::new(error, Reason::Wrong).used())?
                .name
                .as_str()
                .into());
        }
        if may_lack {
            return Ok(objects::list(None::<Value>));
        }
        Err(invalid(format!(
            "there is no template `{}`",
            names.first().cloned().unwrap_or_default()
        )))
    }
}

/// Stands in the output for the first list or map. Printing that would read all of it, and so make it all secret.
const PENDING: &str = "\0\u{10FFFF}pending\0";

impl Caller for Render {
    fn world(&self) -> &dyn World {
        &*self.scope.run.world
    }

    fn search_path(&self, subdirectory: &str) -> Vec<PathBuf> {
        let named = |name| Some(PathBuf::from(self.scope.raw(name)?.as_str()?));
        let beside = self.path.as_deref().and_then(Path::parent);
        let role = named("role_path").or_else(|| {
            Some(
                beside?
                    .ancestors()
                    .find(|it| it.ends_with("templates"))?
                    .parent()?
                    .to_owned(),
            )
        });
        let roots = [role, named("playbook_dir"), beside.map(Path::to_owned)]
            .into_iter()
            .flatten();
        roots
            .flat_map(|root| [root.join(subdirectory), root])
            .collect()
    }

    fn read(&self, path: &Path) -> Result<String> {
        let file = self.world().read(path).map_err(invalid)?;
        self.scope.reads(|it| it.secret |= file.is_secret);
        Ok(file.source.text.clone())
    }

    fn note_secret(&self) {
        self.scope.reads(|it| it.secret = true);
    }

    fn variable(&self, name: &str) -> Option<Value> {
        self.scope.variable(name).or_else(|| {
            let path = self.path.as_ref()?;
            match name {
                "template_fullpath" => Some(
                    std::path::absolute(path)
                        .ok()?
                        .to_string_lossy()
                        .into_owned()
                        .into(),
                ),
                "template_path" => Some(path.file_name()?.to_string_lossy().into_owned().into()),
                _ => None,
            }
        })
    }

    fn names(&self) -> Vec<Value> {
        self.scope.names()
    }

    fn render(
        &self,
        state: &State,
        path: &Path,
        variables: &Value,
        settings: Settings,
    ) -> Result<Item> {
        let mut scope = self.scope.clone();
        if let Some(more) = objects::to_data(state, variables, 0)?.as_map() {
            let passed = scope.passed.as_map().into_iter().flatten().chain(more);
            scope.passed = data::Value::from(Map::from_iter(
                passed.map(|(name, it)| (name.clone(), it.clone())),
            ))
            .with_secrecy_of(&scope.passed);
        }
        // What was passed to it may have come from a secret that this template has read.
        let is_secret = self.scope.reads(|it| it.secret) == Some(true);
        let result = scope.file(path, settings, false);
        let result = if is_secret { concealed(result) } else { result };
        Ok(Item::Unread(result, Arc::new(scope)))
    }
}

fn concealed(result: data::Value) -> data::Value {
    match result {
        data::Value::Unusable(it) => data::Value::unusable(
            Diagnostic::error("the Jinja failed on a secret value"),
            it.reason.clone(),
        ),
        other => other,
    }
}

//! `lookup` and `query`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::formatting::FormatStyle;
use minijinja::{State, Value};

use crate::call::{Call, Plugin, call, find};
use crate::filters::collections::{flattened, product};
use crate::header::Settings;
use crate::lower::short_name;
use crate::marker::{Marker, Result, invalid, is_undefined, usable};
use crate::objects::{self, Item, is_list, is_map, list, map};
use crate::world::World;
use crate::{pattern, printing};

/// What a lookup needs of the template that calls it. It is kept in MiniJinja's state.
pub trait Caller: Send + Sync {
    fn world(&self) -> &dyn World;

    /// The directories in which files are looked for, each also in its `subdirectory`.
    fn search_path(&self, subdirectory: &str) -> Vec<PathBuf>;

    /// Counts as using a secret if the file is one.
    fn read(&self, path: &Path) -> Result<String>;

    fn note_secret(&self);

    fn variable(&self, name: &str) -> Option<Value>;

    fn names(&self) -> Vec<Value>;

    fn render(
        &self,
        state: &State,
        path: &Path,
        variables: &Value,
        settings: Settings,
    ) -> Result<Item>;
}

const LOOKUPS: &[Plugin] = &[
    ("env", "* default", |call| {
        each_term(call, |call, caller, name| {
            let name = name.split_whitespace().next().unwrap_or_default();
            let found = caller.world().environment(name).map_err(invalid)?;
            Ok(found.map_or_else(
                || call.keywords.get("default").cloned().unwrap_or("".into()),
                Value::from,
            ))
        })
    }),
    ("file", "* lstrip rstrip", |call| {
        each_term(call, |call, caller, name| {
            let text = caller.read(&required(caller, "files", name)?)?;
            let text = if call.flag("lstrip") {
                text.trim_start()
            } else {
                &text
            };
            Ok(if call.flag_or("rstrip", true) {
                text.trim_end()
            } else {
                text
            }
            .into())
        })
    }),
    ("password", "* **", |call| each_term(call, password)),
    ("template", "* **", |call| {
        each_term(call, |call, caller, name| {
            let mut settings = Settings::default();
            let ignored = ["template_vars", "convert_data", "jinja2_native"];
            for (name, value) in call
                .keywords
                .iter()
                .filter(|(name, _)| !ignored.contains(&name.as_str()))
            {
                settings.set(name, value).map_err(invalid)?;
            }
            let variables = call.optional("template_vars").cloned().into();
            Ok(caller
                .render(
                    call.state,
                    &required(caller, "templates", name)?,
                    &variables,
                    settings,
                )?
                .value())
        })
    }),
    ("vars", "* default", |call| {
        each_term(call, |call, caller, name| {
            let found = caller
                .variable(name)
                .filter(|it| !is_undefined(it) || !call.keywords.contains_key("default"));
            let missing = || crate::marker::undefined(format!("`{name}` is undefined"));
            Ok(found
                .or_else(|| call.keywords.get("default").cloned())
                .unwrap_or_else(missing))
        })
    }),
    ("varnames", "*", |call| {
        let (names, mut found) = (caller(call)?.names(), Vec::new());
        for term in call.rest.clone() {
            call.keywords.insert("pattern".into(), term);
            let regex = pattern::compile(call, "", "")?;
            found.extend(
                names
                    .iter()
                    .filter(|name| regex.is_match(&*name.to_string()).unwrap_or(false))
                    .cloned(),
            );
        }
        Ok(list(found))
    }),
    ("first_found", "* files paths skip", first_found),
    ("fileglob", "*", |call| {
        let (caller, mut found) = (caller(call)?, Vec::new());
        for term in &call.rest {
            for directory in caller.search_path("files") {
                let pattern = directory.join(call.text_of(term)?);
                let files = caller
                    .world()
                    .glob(&pattern.to_string_lossy())
                    .map_err(invalid)?;
                if !files.is_empty() {
                    found.extend(files);
                    break;
                }
            }
        }
        Ok(list(found))
    }),
    ("list", "*", |call| Ok(list(call.rest.clone()))),
    ("items", "*", |call| {
        Ok(list(flattened(call, &call.rest, 1, false)?))
    }),
    ("flattened", "*", |call| {
        Ok(list(flattened(call, &call.rest, i64::MAX, true)?))
    }),
    ("indexed_items", "*", |call| {
        let items = flattened(call, &call.rest, 1, false)?
            .into_iter()
            .enumerate();
        Ok(list(items.map(|(index, item)| list([index.into(), item]))))
    }),
    ("dict", "*", |call| {
        let mut found = Vec::new();
        for term in &call.rest {
            let pairs = objects::pairs(call.state, term)?.into_iter();
            found.extend(pairs.map(|(key, value)| map([("key", key), ("value", value)])));
        }
        Ok(list(found))
    }),
    ("together", "*", |call| {
        let lists = call
            .rest
            .iter()
            .map(|term| call.one_or_more(term))
            .collect::<Result<Vec<_>>>()?;
        let row = |place| list(lists.iter().map(|it| Value::from(it.get(place).cloned())));
        Ok(list(
            (0..lists.iter().map(Vec::len).max().unwrap_or(0)).map(row),
        ))
    }),
    ("sequence", "* start end count stride format", sequence),
    ("nested cartesian", "*", |call| {
        let lists = call
            .rest
            .iter()
            .map(|term| call.one_or_more(term))
            .collect::<Result<Vec<_>>>()?;
        let rows = product(call, &lists)?
            .into_iter()
            .map(|row| flattened(call, &row, 1, false).map(list));
        rows.collect::<Result<Vec<_>>>().map(list)
    }),
];

pub fn lookup_names() -> impl Iterator<Item = &'static str> {
    LOOKUPS.iter().flat_map(|(names, ..)| names.split(' '))
}

/// `arguments` start with the name of the lookup.
pub fn lookup(state: &mut State, mut arguments: Vec<Value>, mut wants_list: bool) -> Result {
    let mut may_fail = false;
    if let Some(keywords) = arguments.pop_if(|last| last.is_kwargs()) {
        let mut others = Vec::new();
        for (name, value) in objects::pairs(state, &keywords)? {
            match name.as_str() {
                Some("wantlist") => wants_list |= value.is_true(),
                Some("errors") => may_fail = value.as_str() != Some("strict"),
                _ => others.push((name.to_string(), value)),
            }
        }
        arguments.push(minijinja::value::Kwargs::from_iter(others).into());
    }
    let name = printing::text(state, arguments.first().unwrap_or(&Value::UNDEFINED))?;
    let plugin = find(&[LOOKUPS], short_name(&name))
        .ok_or_else(|| invalid(format!("kst has no lookup `{name}`")))?;
    let found = match call(state, plugin, &arguments) {
        Err(error) if may_fail && error.kind() != minijinja::ErrorKind::OutOfFuel => {
            return Ok(if wants_list {
                list(None::<Value>)
            } else {
                ().into()
            });
        }
        found => found?,
    };
    if wants_list || Marker::of(&found).is_some() {
        return Ok(found);
    }
    let items = objects::each(state, &found)?;
    Ok(
        match (
            &items[..],
            items.iter().map(Value::as_str).collect::<Option<Vec<_>>>(),
        ) {
            ([only], _) => only.clone(),
            ([_, ..], Some(texts)) => texts.join(",").into(),
            _ => found,
        },
    )
}

fn caller(call: &Call) -> Result<Arc<dyn Caller>> {
    call.state
        .get_extension()
        .cloned()
        .ok_or_else(|| invalid("a lookup cannot be used here"))
}

fn each_term(call: &Call, look: impl Fn(&Call, &dyn Caller, &str) -> Result) -> Result {
    let caller = caller(call)?;
    let found = call
        .rest
        .iter()
        .map(|term| look(call, &*caller, &call.text_of(term)?));
    found.collect::<Result<Vec<_>>>().map(list)
}

pub fn search(caller: &dyn Caller, subdirectory: &str, name: &str) -> Result<Option<PathBuf>> {
    for directory in caller.search_path(subdirectory) {
        let path = directory.join(name);
        if caller.world().exists(&path).map_err(invalid)? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

fn required(caller: &dyn Caller, subdirectory: &str, name: &str) -> Result<PathBuf> {
    search(caller, subdirectory, name)?.ok_or_else(|| invalid(format!("there is no file `{name}`")))
}

/// Only reads the file. Ansible would also make it, but evaluation changes nothing.
fn password(_: &Call, caller: &dyn Caller, term: &str) -> Result {
    let name = term.split(' ').next().unwrap_or_default();
    let path = search(caller, "", name)?
        .filter(|path| path != Path::new("/dev/null") && !term.contains("encrypt="));
    let missing = || {
        invalid(format!(
            "the `password` lookup makes no file and no hash in kst: put a password into {name}"
        ))
    };
    let text = caller.read(&path.ok_or_else(missing)?)?;
    caller.note_secret();
    Ok(text
        .trim_end()
        .split(" salt=")
        .next()
        .unwrap_or_default()
        .into())
}

fn sequence(call: &mut Call) -> Result {
    for term in call.rest.clone() {
        for setting in call.text_of(&term)?.split_whitespace() {
            let (name, value) = setting
                .split_once('=')
                .ok_or_else(|| invalid("write a sequence as in `start=1 end=5`"))?;
            call.keywords.insert(name.to_owned(), value.into());
        }
    }
    let number = |name| {
        call.optional(name)
            .map(|it| {
                it.to_string()
                    .parse::<i32>()
                    .map_err(|_| invalid(format!("`{name}` must be an integer")))
            })
            .transpose()
    };
    let (start, stride) = (
        i64::from(number("start")?.unwrap_or(1)),
        i64::from(number("stride")?.unwrap_or(1)),
    );
    let count = match (
        number("count")?,
        number("end")?.map(|end| i64::from(end) - start),
    ) {
        (Some(count), None) => i64::from(count),
        (None, Some(way)) if stride != 0 && way * stride >= 0 => way / stride + 1,
        _ => {
            return Err(invalid(
                "a sequence needs a `count`, or an `end` that its `stride` leads to",
            ));
        }
    };
    let format = call.text_or("format", "%d")?;
    let item = |place| {
        call.state.consume_fuel(4)?;
        printing::formatted(
            call.state,
            FormatStyle::Printf,
            &format,
            &[Value::from(start + place * stride)],
        )
    };
    (0..count).map(item).collect::<Result<Vec<_>>>().map(list)
}

fn first_found(call: &mut Call) -> Result {
    let caller = caller(call)?;
    let mut terms = flattened(call, &call.rest.clone(), i64::MAX, true)?;
    if terms.is_empty() {
        terms.extend(call.optional("files").cloned());
    }
    for term in terms {
        let mut files = term.clone();
        if is_map(&term) {
            let options = objects::pairs(call.state, &term)?.into_iter();
            call.keywords
                .extend(options.map(|(name, value)| (name.to_string(), value)));
            files = call.required("files")?;
        }
        let paths = call
            .optional("paths")
            .filter(|it| !is_list(it) || it.is_true());
        for directory in call.one_or_more(paths.unwrap_or(&"".into()))? {
            for file in call.one_or_more(usable(&files)?)? {
                let name = Path::new(&call.text_of(&directory)?).join(call.text_of(&file)?);
                if let Some(found) = search(&*caller, "", &name.to_string_lossy())? {
                    return Ok(list([found.to_string_lossy().into_owned()]));
                }
            }
        }
    }
    if call.flag("skip") {
        Ok(list(None::<Value>))
    } else {
        Err(invalid("`first_found` finds none of the files"))
    }
}

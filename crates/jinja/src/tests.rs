//! Jinja's and Ansible's tests, as in `x is defined`.

use std::cmp::Ordering;

use indexmap::IndexSet;
use minijinja::value::ValueKind;
use minijinja::{State, Value};

use crate::call::{Call, Plugin, call, find, item, number};
use crate::lower::short_name;
use crate::marker::{Result, invalid, is_undefined, usable};
use crate::objects::{self, is_list, is_map};
use crate::pattern;
use crate::printing::{compare, contains, is_float, is_numeric};

const MATCHING: &str = "pattern ignorecase multiline";

const ALL: &[Plugin] = &[
    ("defined", "?", |call| Ok(is_defined(call)?.into())),
    ("undefined", "?", |call| Ok((!is_defined(call)?).into())),
    ("none", "", |call| Ok(call.subject.is_none().into())),
    ("boolean", "", |call| Ok(is_bool(&call.subject).into())),
    ("true", "", |call| {
        Ok((is_bool(&call.subject) && call.subject.is_true()).into())
    }),
    ("false", "", |call| {
        Ok((is_bool(&call.subject) && !call.subject.is_true()).into())
    }),
    ("integer", "", |call| Ok(call.subject.is_integer().into())),
    ("float", "", |call| Ok(is_float(&call.subject).into())),
    ("number", "", |call| Ok(is_numeric(&call.subject).into())),
    ("nan isnan", "", |call| {
        Ok(call.number().is_ok_and(f64::is_nan).into())
    }),
    ("string", "", |call| {
        Ok(call.subject.as_str().is_some().into())
    }),
    ("mapping", "", |call| Ok(is_map(&call.subject).into())),
    ("sequence iterable", "", |call| {
        Ok(
            (is_list(&call.subject) || is_map(&call.subject) || call.subject.as_str().is_some())
                .into(),
        )
    }),
    ("lower", "", |call| {
        has_case(call, char::is_lowercase, char::is_uppercase)
    }),
    ("upper", "", |call| {
        has_case(call, char::is_uppercase, char::is_lowercase)
    }),
    ("odd", "", |call| {
        Ok((call.number()?.rem_euclid(2.0) == 1.0).into())
    }),
    ("even", "", |call| Ok((call.number()? % 2.0 == 0.0).into())),
    ("divisibleby", "num", |call| {
        match number(&call.required("num")?)? {
            0.0 => Err(invalid("division by zero")),
            divisor => Ok((call.number()? % divisor == 0.0).into()),
        }
    }),
    ("eq equalto ==", "other", |call| {
        Ok((call.subject == call.required("other")?).into())
    }),
    ("ne !=", "other", |call| {
        Ok((call.subject != call.required("other")?).into())
    }),
    ("sameas", "other", |call| {
        let other = call.required("other")?;
        Ok((call.subject.kind() == other.kind() && call.subject == other).into())
    }),
    ("lt lessthan <", "other", |call| {
        ordered(call, Ordering::is_lt)
    }),
    ("le <=", "other", |call| ordered(call, Ordering::is_le)),
    ("gt greaterthan >", "other", |call| {
        ordered(call, Ordering::is_gt)
    }),
    ("ge >=", "other", |call| ordered(call, Ordering::is_ge)),
    ("in", "seq", |call| {
        Ok(contains(call.state, &call.required("seq")?, &call.subject)?.into())
    }),
    ("contains", "value", |call| {
        Ok(contains(call.state, &call.subject, &call.required("value")?)?.into())
    }),
    ("subset issubset", "b", |call| {
        Ok(set(call.items()?)
            .is_subset(&set(call.items_of("b")?))
            .into())
    }),
    ("superset issuperset", "b", |call| {
        Ok(set(call.items()?)
            .is_superset(&set(call.items_of("b")?))
            .into())
    }),
    ("any", "", |call| {
        Ok(call.items()?.iter().any(Value::is_true).into())
    }),
    ("all", "", |call| {
        Ok(call.items()?.iter().all(Value::is_true).into())
    }),
    ("truthy", "convert_bool", |call| Ok(is_truthy(call).into())),
    (
        "falsy",
        "convert_bool",
        |call| Ok((!is_truthy(call)).into()),
    ),
    ("match", MATCHING, |call| fits(call, "match")),
    ("search", MATCHING, |call| fits(call, "search")),
    ("regex", "pattern ignorecase multiline match_type", |call| {
        fits(call, &call.text_or("match_type", "search")?)
    }),
    (
        "version version_compare",
        "version operator strict version_type",
        version,
    ),
    ("abs is_abs", "", |call| {
        Ok(call.string()?.starts_with('/').into())
    }),
    (
        "failed failure",
        "",
        |call| Ok(says(call, "failed")?.into()),
    ),
    ("succeeded success successful", "", |call| {
        Ok((!says(call, "failed")?).into())
    }),
    ("skipped skip", "", |call| Ok(says(call, "skipped")?.into())),
    ("unreachable", "", |call| {
        Ok(says(call, "unreachable")?.into())
    }),
    ("reachable", "", |call| {
        Ok((!says(call, "unreachable")?).into())
    }),
    ("changed change", "", |call| {
        let results = item(&call.subject, &"results".into());
        if is_undefined(&item(&call.subject, &"changed".into())) && is_list(&results) {
            let has_changed =
                |result: &Value| result.get_attr("changed").is_ok_and(|it| it.is_true());
            return Ok(objects::items(call.state, &results)?
                .iter()
                .any(has_changed)
                .into());
        }
        Ok(says(call, "changed")?.into())
    }),
];

pub fn test_names() -> impl Iterator<Item = &'static str> {
    ALL.iter().flat_map(|(names, ..)| names.split(' '))
}

pub fn apply(state: &mut State, name: &str, arguments: &[Value]) -> Result {
    let plugin = find(&[ALL], short_name(name))
        .ok_or_else(|| invalid(format!("kst has no test `{name}`")))?;
    call(state, plugin, arguments)
}

fn is_defined(call: &Call) -> Result<bool> {
    if is_undefined(&call.subject) {
        Ok(false)
    } else {
        usable(&call.subject).map(|_| true)
    }
}

fn is_bool(value: &Value) -> bool {
    value.kind() == ValueKind::Bool
}

fn has_case(call: &Call, is_wanted: fn(char) -> bool, is_other: fn(char) -> bool) -> Result {
    let text = call.text()?;
    Ok((text.contains(is_wanted) && !text.contains(is_other)).into())
}

fn ordered(call: &Call, is_wanted: fn(Ordering) -> bool) -> Result {
    Ok(is_wanted(compare(
        call.state,
        &call.subject,
        &call.required("other")?,
    )?)
    .into())
}

fn set(items: Vec<Value>) -> IndexSet<Value> {
    items.into_iter().collect()
}

fn is_truthy(call: &Call) -> bool {
    let is_no = |it: &str| {
        matches!(
            it.to_lowercase().trim(),
            "n" | "no" | "off" | "0" | "false" | "f"
        )
    };
    call.subject.is_true()
        && !(call.flag("convert_bool") && call.subject.as_str().is_some_and(is_no))
}

fn fits(call: &Call, way: &str) -> Result {
    let regex = match way {
        "search" => pattern::compile(call, "", "")?,
        "match" => pattern::compile(call, r"\A", "")?,
        "fullmatch" => pattern::compile(call, r"\A", r"\z")?,
        _ => return Err(invalid("`match_type` is search, match or fullmatch")),
    };
    Ok(regex
        .is_match(&*call.text()?)
        .map_err(pattern::failed)?
        .into())
}

/// A field of a task's result.
fn says(call: &Call, field: &str) -> Result<bool> {
    if !is_map(&call.subject) {
        return Err(invalid("this test takes the result of a task"));
    }
    Ok(usable(&call.subject.get_attr(field)?)?.is_true())
}

/// The runs of digits, of letters and of other characters, without dots, as Python's `LooseVersion` has them.
fn loose_parts(version: &str) -> Vec<Value> {
    let sort = |it: &char| (it.is_ascii_digit(), it.is_ascii_lowercase(), *it == '.');
    let letters = Vec::from_iter(version.chars());
    let runs = letters
        .chunk_by(|one, other| sort(one) == sort(other))
        .filter(|run| run[0] != '.')
        .map(String::from_iter);
    runs.map(|run| {
        run.parse::<u64>()
            .ok()
            .filter(|_| !run.starts_with('+'))
            .map_or_else(|| run.as_str().into(), Value::from)
    })
    .collect()
}

/// Three numbers, then a key that puts a pre-release before the release.
fn strict_parts(version: &str, is_semantic: bool) -> Result<Vec<Value>> {
    let version = if is_semantic {
        version.split('+').next().unwrap_or_default()
    } else {
        version
    };
    let (release, pre) = version.split_at(
        version
            .find(|it: char| !it.is_ascii_digit() && it != '.')
            .unwrap_or(version.len()),
    );
    let numbers = release
        .split('.')
        .map(|it| it.parse::<u64>().map(Value::from))
        .collect::<std::result::Result<Vec<_>, _>>();
    let is_valid = |numbers: &Vec<Value>| match is_semantic {
        true => numbers.len() == 3 && (pre.is_empty() || pre.starts_with('-')),
        false => {
            matches!(numbers.len(), 2 | 3)
                && (pre.is_empty()
                    || pre
                        .strip_prefix(['a', 'b'])
                        .is_some_and(|it| it.parse::<u64>().is_ok()))
        }
    };
    let mut parts = numbers
        .ok()
        .filter(is_valid)
        .ok_or_else(|| invalid("this is no version of that type"))?;
    parts.resize(3, 0.into());
    parts.push(pre.is_empty().into());
    let words = match pre.strip_prefix('-') {
        Some(pre) => pre
            .split('.')
            .map(|it| it.parse::<u64>().map_or(it.into(), Value::from))
            .collect(),
        None => loose_parts(pre),
    };
    parts.extend(
        words
            .into_iter()
            .flat_map(|word: Value| [word.as_str().is_some().into(), word]),
    );
    Ok(parts)
}

fn version(call: &mut Call) -> Result {
    let parts = |value: &Value| {
        let text = if value.is_true() {
            call.text_of(value)?
        } else {
            return Err(invalid("a version cannot be empty"));
        };
        match &*call.text_or(
            "version_type",
            if call.flag("strict") {
                "strict"
            } else {
                "loose"
            },
        )? {
            "loose" => Ok(loose_parts(&text)),
            "strict" => strict_parts(&text, false),
            "semver" | "semantic" => strict_parts(&text, true),
            _ => Err(invalid(
                "kst has the version types loose, strict and semver",
            )),
        }
    };
    let order = compare(
        call.state,
        &parts(&call.subject)?.into(),
        &parts(&call.required("version")?)?.into(),
    )?;
    Ok(Value::from(match &*call.text_or("operator", "eq")? {
        "==" | "=" | "eq" => order.is_eq(),
        "!=" | "<>" | "ne" => order.is_ne(),
        "<" | "lt" => order.is_lt(),
        "<=" | "le" => order.is_le(),
        ">" | "gt" => order.is_gt(),
        ">=" | "ge" => order.is_ge(),
        other => return Err(invalid(format!("`{other}` is no comparison"))),
    }))
}

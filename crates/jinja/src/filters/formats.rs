//! JSON and YAML, byte for byte as Python's `json` and PyYAML write them.

use std::sync::LazyLock;

use kst_core::limits;
use kst_core::value as data;
use kst_data::Dialect;
use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use minijinja::Value;

use crate::call::{Call, Plugin};
use crate::marker::{Result, invalid, is_omit, usable};
use crate::methods::{pair, sorted};
use crate::objects::{self, is_list, is_map, list, map, too_deep};
use crate::printing::{charge, is_float, repeat};

const JSON_OPTIONS: &str = "* indent sort_keys ensure_ascii separators";

pub const ALL: &[Plugin] = &[
    ("to_json", JSON_OPTIONS, |call| {
        Ok(Json::new(call, None, false)?.text()?.into())
    }),
    (
        "to_nice_json",
        "indent sort_keys ensure_ascii separators",
        |call| Ok(Json::new(call, Some(4), true)?.text()?.into()),
    ),
    ("tojson", "indent", |call| {
        let escape =
            |text: String, letter: char| text.replace(letter, &format!("\\u{:04x}", letter as u32));
        Ok("<>&'"
            .chars()
            .fold(Json::new(call, None, true)?.text()?, escape)
            .into())
    }),
    (
        "to_yaml",
        "* indent width default_flow_style sort_keys explicit_start explicit_end",
        |call| yaml(call, 2, None),
    ),
    (
        "to_nice_yaml",
        "indent width default_flow_style sort_keys explicit_start explicit_end",
        |call| yaml(call, 4, Some(false)),
    ),
    ("from_json", "", |call| {
        Ok(plain(
            &kst_data::from_json(call.string()?).map_err(|it| invalid(it.to_string()))?,
        ))
    }),
    ("from_yaml", "", |call| match call.subject.as_str() {
        Some(_) => Ok(documents(call)?.into_iter().next().into()),
        None => Ok(call.subject.clone()),
    }),
    ("from_yaml_all", "", |call| documents(call).map(list)),
];

fn documents(call: &Call) -> Result<Vec<Value>> {
    let documents = kst_data::from_yaml_documents(call.string()?, Dialect::Ansible)
        .map_err(|it| invalid(it.to_string()))?;
    let mut size = 0;
    documents
        .iter()
        .for_each(|it| _ = it.any(&mut |_| (size += 1, false).1));
    call.state.consume_fuel(size)?;
    Ok(documents.iter().map(plain).collect())
}

/// Parsed text, in which Jinja is only text.
fn plain(value: &data::Value) -> Value {
    match value {
        data::Value::Bool(it) => (*it).into(),
        data::Value::Int(it) => (*it).into(),
        data::Value::Decimal(it) => objects::float(it).into(),
        data::Value::String(it) => it.into(),
        data::Value::List(items) => list(items.iter().map(plain)),
        data::Value::Map(entries) => map(entries.iter().map(|(key, it)| (key, plain(it)))),
        other => other.as_jinja().map(|(text, _)| text).into(),
    }
}

/// The items of a list, or the keys and values of a map in turn.
fn parts(call: &Call, value: &Value, sorts_keys: bool, depth: usize) -> Result<Vec<Value>> {
    if depth > limits::NESTING {
        return Err(too_deep());
    }
    if is_list(value) {
        return Ok(objects::items(call.state, value)?
            .into_iter()
            .filter(|it| !is_omit(it))
            .collect());
    }
    let pairs = objects::pairs(call.state, value)?
        .into_iter()
        .filter(|(_, it)| !is_omit(it));
    let keyed = Vec::from_iter(pairs.map(|(key, it)| (key.clone(), pair((key, it)))));
    let pairs = if sorts_keys {
        sorted(call, keyed)?
    } else {
        keyed.into_iter().map(|(_, it)| it).collect()
    };
    Ok(pairs.iter().flat_map(Value::try_iter).flatten().collect())
}

struct Json<'a, 'b, 'c, 'd> {
    call: &'a Call<'b, 'c, 'd>,
    indent: Option<String>,
    sorts_keys: bool,
    separators: [String; 2],
    out: String,
}

impl<'a, 'b, 'c, 'd> Json<'a, 'b, 'c, 'd> {
    fn new(call: &'a Call<'b, 'c, 'd>, indent: Option<i64>, sorts_keys: bool) -> Result<Self> {
        let is_indented = indent.is_some() || call.optional("indent").is_some();
        let indent = is_indented
            .then(|| {
                repeat(
                    call.state,
                    " ",
                    call.size_or("indent", indent.unwrap_or(0))?,
                )
            })
            .transpose()?;
        let separators = match call.optional("separators") {
            Some(given) => [0, 1].map(|place| crate::call::item(given, &place.into()).to_string()),
            None => [if is_indented { "," } else { ", " }, ": "].map(str::to_owned),
        };
        Ok(Self {
            call,
            indent,
            sorts_keys: call.flag_or("sort_keys", sorts_keys),
            separators,
            out: String::new(),
        })
    }

    fn text(mut self) -> Result<String> {
        self.value(&self.call.subject, 0)?;
        Ok(self.out)
    }

    fn scalar(&self, value: &Value) -> Result<String> {
        let text = self.call.text_of(usable(value)?)?;
        Ok(match &*text {
            _ if value.as_str().is_some() => text,
            "None" => "null".into(),
            "nan" => "NaN".into(),
            _ => text.to_lowercase().replace("inf", "Infinity"),
        })
    }

    fn string(&mut self, text: &str) {
        for letter in serde_json::Value::from(text).to_string().chars() {
            if letter < '\x7f' || !self.call.flag_or("ensure_ascii", true) {
                self.out.push(letter);
            } else {
                self.out.extend(
                    letter
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .map(|unit| format!("\\u{unit:04x}")),
                );
            }
        }
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if let Some(indent) = &self.indent {
            self.out
                .extend(["\n", &repeat(self.call.state, indent, depth)?]);
        }
        charge(
            self.call.state,
            self.separators[0].len() + self.separators[1].len(),
        )
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        let ([open, close], size) = match value {
            _ if is_map(value) => (['{', '}'], 2),
            _ if is_list(value) => (['[', ']'], 1),
            _ => {
                let text = self.scalar(value)?;
                if value.as_str().is_some() {
                    self.string(&text)
                } else {
                    self.out += &text
                }
                return Ok(());
            }
        };
        let parts = parts(self.call, value, self.sorts_keys, depth)?;
        self.out.push(open);
        for (index, part) in parts.chunks(size).enumerate() {
            self.out += if index == 0 { "" } else { &self.separators[0] };
            self.new_line(depth + 1)?;
            if let [key, _] = part {
                self.string(&self.scalar(key)?);
                self.out += &self.separators[1];
            }
            self.value(&part[size - 1], depth + 1)?;
        }
        if !parts.is_empty() {
            self.new_line(depth)?;
        }
        self.out.push(close);
        Ok(())
    }
}

fn yaml(call: &Call, indent: i64, flow: Option<bool>) -> Result {
    let flow = call
        .keywords
        .get("default_flow_style")
        .map_or(flow, |it| (!it.is_none()).then(|| it.is_true()));
    let mut events = vec![
        Event::stream_start(Encoding::Utf8),
        Event::document_start(None, &[], !call.flag("explicit_start")),
    ];
    add_events(call, &call.subject, flow, 0, &mut events)?;
    events.extend([
        Event::document_end(!call.flag("explicit_end")),
        Event::stream_end(),
    ]);
    let (mut bytes, mut emitter) = (Vec::new(), Emitter::new());
    emitter.set_output_string(&mut bytes);
    emitter.set_unicode(true);
    emitter.set_indent(call.int_or("indent", indent)?.clamp(0, 10) as i32);
    emitter.set_width(call.int_or("width", 80)?.clamp(-1, i32::MAX.into()) as i32);
    events
        .into_iter()
        .try_for_each(|event| emitter.emit(event))
        .map_err(|error| invalid(error.to_string()))?;
    drop(emitter);
    Ok(String::from_utf8_lossy(&bytes).into_owned().into())
}

fn add_events(
    call: &Call,
    value: &Value,
    flow: Option<bool>,
    depth: usize,
    events: &mut Vec<Event>,
) -> Result<()> {
    // PyYAML also knows dates, floats in base 60, and two special keys.
    static OTHER_TYPES: LazyLock<Option<fancy_regex::Regex>> = LazyLock::new(|| {
        let time = r"\d{4}-\d\d?-\d\d?(?:[Tt]|[ \t]+)\d\d?:\d\d:\d\d(?:\.\d*)?(?:[ \t]*(?:Z|[-+]\d\d?(?::\d\d)?))?";
        fancy_regex::Regex::new(&format!(r"^(?:\d{{4}}-\d\d-\d\d|{time}|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?[1-9][\d_]*|<<|=)\z")).ok()
    });
    let is_container = |it: &Value| is_map(it) || is_list(it);
    if !is_container(value) {
        let text = call.text_of(usable(value)?)?;
        charge(call.state, 256 + depth * (10 + text.len()))?;
        let is_string = value.as_str().is_some();
        let is_other = || {
            OTHER_TYPES
                .iter()
                .any(|it| it.is_match(&*text).unwrap_or(false))
        };
        let is_plain = !is_string || kst_data::yaml::is_plain_text(&text) && !is_other();
        let text = match &*text {
            _ if is_string => text,
            "None" => "null".into(),
            "nan" | "inf" | "-inf" => text.replace("nan", ".nan").replace("inf", ".inf"),
            _ if is_float(value) && !text.contains('.') => text.replace('e', ".0e"),
            _ => text.to_lowercase(),
        };
        events.push(Event::scalar(
            None,
            None,
            &text,
            is_plain,
            is_string,
            ScalarStyle::Plain,
        ));
        return Ok(());
    }
    let parts = parts(call, value, call.flag_or("sort_keys", true), depth)?;
    let is_flow = flow.unwrap_or_else(|| !parts.iter().any(is_container));
    events.push(match is_map(value) {
        true => Event::mapping_start(
            None,
            None,
            true,
            if is_flow {
                MappingStyle::Flow
            } else {
                MappingStyle::Block
            },
        ),
        false => Event::sequence_start(
            None,
            None,
            true,
            if is_flow {
                SequenceStyle::Flow
            } else {
                SequenceStyle::Block
            },
        ),
    });
    parts
        .iter()
        .try_for_each(|part| add_events(call, part, flow, depth + 1, events))?;
    events.push(if is_map(value) {
        Event::mapping_end()
    } else {
        Event::sequence_end()
    });
    Ok(())
}

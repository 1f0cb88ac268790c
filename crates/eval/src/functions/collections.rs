//! Functions on lists and maps.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::value::{Map, Shapes, Type, Value};
use kst_syntax::ast::BinaryOperator;

use super::function::{
    ANY, BOOL, Call, Function, INT, LIST, Last, MAP, Reach, STRING, STRINGS, VALUE,
};
use crate::compute::{Fault, Meter, Outcome, contains, equal, operators, order, printed};

const ITEMS: (&str, Shapes) = ("list", Shapes::LIST);
const CONTAINER: (&str, Shapes) = ("container", Shapes::TEXT.or(Shapes::LIST).or(Shapes::MAP));
const KEY: (&str, Shapes) = ("key", Shapes::TEXT);
const START: (&str, Shapes) = ("start", Shapes::INT);
const END: (&str, Shapes) = ("end", Shapes::INT);

pub(super) const ALL: &[Function] = &[
    Function::new("length", &[CONTAINER], INT, length)
        .reach(Reach::Surface)
        .doc("The number of items, keys or characters."),
    Function::new("contains", &[CONTAINER, ("part", Shapes::ANY)], BOOL, |call| {
        Ok(contains(call.value(0), call.value(1)).into())
    })
    .doc("The same as `part in container`."),
    Function::new("keys", &[MAP], STRINGS, |call| entries(call, |(key, _)| Value::String(key.clone())))
        .reach(Reach::Surface)
        .doc("The keys, in their written order."),
    Function::new("values", &[MAP], LIST, |call| entries(call, |(_, value)| value.clone()))
        .reach(Reach::Surface)
        .doc("The values, in their written order."),
    Function::new("merge", &[("maps", Shapes::MAP)], || Type::map(Type::Any), merge)
        .last(Last::Repeated)
        .reach(Reach::Structure)
        .doc("One map of them all. Maps inside are merged too; any other later value replaces the earlier."),
    Function::new("flatten", &[ITEMS], LIST, flatten)
        .reach(Reach::Structure)
        .doc("The items, with every list among them replaced by its own, at any depth."),
    Function::new("unique", &[ITEMS], LIST, unique).doc("The first of each set of equal items."),
    Function::new("sort", &[ITEMS], LIST, sort).doc("The items in the order of `<`."),
    Function::new("sort_by", &[ITEMS, KEY], LIST, sort_by).doc("The maps of a list, in the order of what they have under the key."),
    Function::new("group_by", &[ITEMS, KEY], || Type::map(Type::list(Type::Any)), group_by)
        .doc("The maps of a list, as a list for each value that they have under the key."),
    Function::new("sum", &[ITEMS], ANY, sum).doc("The sum of ints or of durations. That of no items is 0."),
    Function::new("reverse", &[ITEMS], LIST, |call| {
        call.meter.list(call.list(0).len())?;
        Ok(call.list(0).iter().rev().cloned().collect())
    })
    .reach(Reach::Surface)
    .doc("The items, last first."),
    Function::new("slice", &[("sequence", Shapes::LIST.or(Shapes::TEXT)), START, END], ANY, slice)
        .last(Last::Optional)
        .reach(Reach::Surface)
        .doc("The items or characters from `start` up to, not including, `end`. Negative places count from the end."),
    Function::new(
        "index_of",
        &[ITEMS, ("item", Shapes::ANY)],
        || Type::INT.optional(),
        |call| {
            let found = (0..).zip(call.list(0)).find(|(_, item)| equal(item, call.value(1)));
            Ok(found.map_or(Value::Null, |(index, _)| Value::Int(index)))
        },
    )
    .doc("The place of the first equal item, or null."),
    Function::new("range", &[START, END], || Type::list(Type::INT), range)
        .doc("The ints from `start` up to, not including, `end`."),
    Function::new("min", &[("values", Shapes::ANY)], ANY, |call| extreme(call, Ordering::Less))
        .last(Last::Repeated)
        .doc("The least of several values, or of one list."),
    Function::new("max", &[("values", Shapes::ANY)], ANY, |call| extreme(call, Ordering::Greater))
        .last(Last::Repeated)
        .doc("The greatest of several values, or of one list."),
    Function::new("all", &[ITEMS], BOOL, |call| Ok((!bools(call)?.contains(&false)).into()))
        .doc("Whether no item is false."),
    Function::new("any", &[ITEMS], BOOL, |call| Ok(bools(call)?.contains(&true).into()))
        .doc("Whether some item is true."),
    Function::new("type_of", &[VALUE], STRING, type_of).reach(Reach::Surface).doc(
        "`null`, `bool`, `int`, `decimal`, `string`, `duration`, `list`, `map`, `reference` or `host`, as a string.",
    ),
];

fn length(call: &mut Call) -> Outcome {
    let length = match call.value(0) {
        Value::List(items) => items.len(),
        Value::Map(entries) => entries.len(),
        text => {
            let summary = call.meter.summary(text);
            call.meter.read(summary)?;
            call.text(0).chars().count()
        }
    };
    Ok(Value::Int(i64::try_from(length).unwrap_or(i64::MAX)))
}

fn entries(call: &mut Call, pick: fn((&Arc<str>, &Value)) -> Value) -> Outcome {
    let map = call.value(0).as_map();
    call.meter.list(map.map_or(0, Map::len))?;
    Ok(map.into_iter().flatten().map(pick).collect())
}

fn merge(call: &mut Call) -> Outcome {
    call.arguments
        .iter()
        .skip(1)
        .try_fold(call.value(0).clone(), |below, above| {
            merged(&below, above, call.meter)
        })
}

fn merged(below: &Value, above: &Value, meter: &mut Meter) -> Outcome {
    let (Some(lower), Some(upper)) = (below.as_map(), above.as_map()) else {
        return Ok(above.clone());
    };
    meter.map(lower.len() + upper.len())?;
    let mut whole = lower.clone();
    for (key, value) in upper {
        whole.insert(
            key.clone(),
            merged(lower.get(key).unwrap_or(&Value::Null), value, meter)?,
        );
    }
    Ok(Value::from(whole)
        .with_secrecy_of(below)
        .with_secrecy_of(above))
}

fn flatten(call: &mut Call) -> Outcome {
    fn gather(value: Value, flat: &mut Vec<Value>) {
        match value.as_list() {
            Some(items) => items
                .iter()
                .for_each(|item| gather(item.clone().with_secrecy_of(&value), flat)),
            None => flat.push(value),
        }
    }
    let most = call.meter.summary(call.value(0)).items;
    call.meter.list(most)?;
    let mut flat = Vec::new();
    gather(call.value(0).clone(), &mut flat);
    Ok(Value::List(Arc::new(flat)))
}

/// Equal values have equal fingerprints.
fn fingerprint(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    match value {
        Value::Int(number) => number.hash(&mut hasher),
        Value::Bool(value) => value.hash(&mut hasher),
        Value::Duration(length) => length.hash(&mut hasher),
        Value::Ref(reference) => reference.hash(&mut hasher),
        Value::List(items) => items
            .iter()
            .for_each(|item| fingerprint(item).hash(&mut hasher)),
        Value::Map(entries) => {
            let entry = |(key, value): (&Arc<str>, _)| {
                let mut hasher = DefaultHasher::new();
                (key, fingerprint(value)).hash(&mut hasher);
                hasher.finish()
            };
            entries
                .iter()
                .map(entry)
                .fold(0, u64::wrapping_add)
                .hash(&mut hasher);
        }
        _ => value.as_text().hash(&mut hasher),
    }
    hasher.finish()
}

fn unique(call: &mut Call) -> Outcome {
    call.meter.map(call.list(0).len() * 2)?;
    let mut seen: HashMap<u64, Vec<&Value>> = HashMap::new();
    let mut kept = Vec::new();
    for item in call.list(0) {
        let alike = seen.entry(fingerprint(item)).or_default();
        if !alike.iter().any(|other| equal(item, other)) {
            alike.push(item);
            kept.push(item.clone());
        }
    }
    Ok(Value::List(Arc::new(kept)))
}

fn unordered() -> Box<Fault> {
    Fault::content("these values have no order among them")
        .help("give only ints, only strings or only durations")
}

fn sort(call: &mut Call) -> Outcome {
    sorted(
        call.list(0).iter().map(|item| (item, item)).collect(),
        call.meter,
    )
}

fn sort_by(call: &mut Call) -> Outcome {
    sorted(keyed(call)?, call.meter)
}

/// Each item comes after its key. Items with equal keys keep their order.
fn sorted(mut items: Vec<(&Value, &Value)>, meter: &mut Meter) -> Outcome {
    meter.list(items.len())?;
    meter.work(items.len() * items.len().max(1).ilog2() as usize / 4)?;
    items.sort_by(|left, right| total_order(left.0, right.0));
    if items
        .windows(2)
        .any(|pair| order(pair[0].0, pair[1].0).is_none())
    {
        return Err(unordered());
    }
    Ok(items.into_iter().map(|(_, item)| item.clone()).collect())
}

/// Each map of the list, after what it has under the key.
fn keyed<'a>(call: &Call<'a>) -> Outcome<Vec<(&'a Value, &'a Value)>> {
    let key = call.text(1);
    let pair = |(index, item): (usize, &'a Value)| match item.as_map().and_then(|map| map.get(key))
    {
        Some(value) => Ok((value, item)),
        None => {
            Err(Fault::content(format!("item {index} is not a map with the key `{key}`")).blame(0))
        }
    };
    call.list(0).iter().enumerate().map(pair).collect()
}

fn group_by(call: &mut Call) -> Outcome {
    call.meter.map(call.list(0).len())?;
    let mut groups: IndexMap<Arc<str>, Vec<Value>> = IndexMap::new();
    for (key, item) in keyed(call)? {
        let name = printed(key).ok_or_else(|| {
            Fault::content(format!("{} cannot name a group", key.shapes())).blame(0)
        })?;
        groups.entry(name.into()).or_default().push(item.clone());
    }
    Ok(Map::from_iter(
        groups
            .into_iter()
            .map(|(name, items)| (name, Value::from_iter(items))),
    )
    .into())
}

fn sum(call: &mut Call) -> Outcome {
    let mut items = call.list(0).iter();
    let first = items.next().cloned().unwrap_or(Value::Int(0));
    let shape = first.shapes();
    if !shape.within(Shapes::INT.or(Shapes::DURATION))
        || items.clone().any(|item| item.shapes() != shape)
    {
        return Err(Fault::content("`sum` adds only ints, or only durations").blame(0));
    }
    items.try_fold(first, |total, item| {
        operators::binary(BinaryOperator::Add, &total, item, call.meter)
    })
}

/// Agrees with [`order`] where that has an answer. Sorting may panic with an order that is not total.
fn total_order(left: &Value, right: &Value) -> Ordering {
    let rank = |value: &Value| match value {
        Value::Int(number) => (0, *number as f64, *number),
        Value::Decimal(text) => (0, text.parse().unwrap_or(f64::NAN), 0),
        Value::String(_) | Value::Host(_) => (1, 0.0, 0),
        Value::Duration(_) => (2, 0.0, 0),
        Value::List(_) => (3, 0.0, 0),
        _ => (4, 0.0, 0),
    };
    match (left, right, rank(left), rank(right)) {
        (Value::List(left), Value::List(right), ..) => {
            let mut pairs = left
                .iter()
                .zip(right.iter())
                .map(|(left, right)| total_order(left, right));
            pairs
                .find(|pair| pair.is_ne())
                .unwrap_or(left.len().cmp(&right.len()))
        }
        (.., (0, one, exact_one), (0, other, exact_other)) => {
            one.total_cmp(&other).then(exact_one.cmp(&exact_other))
        }
        (.., (one, ..), (other, ..)) => one
            .cmp(&other)
            .then(order(left, right).unwrap_or(Ordering::Equal)),
    }
}

fn slice(call: &mut Call) -> Outcome {
    let length = length(call)?.as_int().unwrap_or_default();
    let place = |at: i64| {
        if at < 0 {
            length.saturating_add(at)
        } else {
            at
        }
        .clamp(0, length) as usize
    };
    let start = place(call.int(1));
    let count = place(call.value(2).as_int().unwrap_or(length)).saturating_sub(start);
    match call.value(0) {
        Value::List(items) => call
            .meter
            .list(count)
            .map(|()| items.iter().skip(start).take(count).cloned().collect()),
        _ => call.string(
            call.text(0)
                .chars()
                .skip(start)
                .take(count)
                .collect::<String>(),
        ),
    }
}

fn range(call: &mut Call) -> Outcome {
    let (start, end) = (call.int(0), call.int(1));
    call.meter
        .list(usize::try_from(end.saturating_sub(start)).unwrap_or(0))?;
    Ok((start..end).collect())
}

fn extreme(call: &mut Call, wanted: Ordering) -> Outcome {
    let values = if let [Value::List(items)] = call.arguments {
        items.as_slice()
    } else {
        call.arguments
    };
    let (first, rest) = values
        .split_first()
        .ok_or_else(|| Fault::content("the list is empty").blame(0))?;
    let better = |best, next| {
        Ok(if order(next, best).ok_or_else(unordered)? == wanted {
            next
        } else {
            best
        })
    };
    rest.iter().try_fold(first, better).cloned()
}

fn bools(call: &Call) -> Outcome<Vec<bool>> {
    let bools: Option<_> = call.list(0).iter().map(Value::as_bool).collect();
    bools.ok_or_else(|| Fault::content("every item must be a bool").blame(0))
}

fn type_of(call: &mut Call) -> Outcome {
    let name = call.value(0).shapes().to_string();
    call.string(name.rsplit(' ').next().unwrap_or_default())
}

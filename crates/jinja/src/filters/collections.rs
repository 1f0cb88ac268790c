//! Ansible's filters on lists.

use indexmap::IndexSet;
use minijinja::Value;
use sha2::{Digest, Sha512};

use crate::call::{Call, Plugin};
use crate::marker::{Result, invalid};
use crate::objects::{self, is_list, list};

pub const ALL: &[Plugin] = &[
    ("flatten", "levels skip_nulls", |call| {
        Ok(list(flattened(
            call,
            &call.items()?,
            call.int_or("levels", i64::MAX)?,
            call.flag_or("skip_nulls", true),
        )?))
    }),
    ("union", "b", |call| {
        sets(call, |a, b| a.union(b).cloned().collect())
    }),
    ("intersect", "b", |call| {
        sets(call, |a, b| a.intersection(b).cloned().collect())
    }),
    ("difference", "b", |call| {
        sets(call, |a, b| a.difference(b).cloned().collect())
    }),
    ("symmetric_difference", "b", |call| {
        sets(call, |a, b| a.symmetric_difference(b).cloned().collect())
    }),
    ("zip", "*", |call| zip(call, false)),
    ("zip_longest", "* fillvalue", |call| zip(call, true)),
    ("product", "* repeat", |call| {
        let (lists, times) = (lists(call)?, call.size_or("repeat", 1)?);
        call.state.consume_fuel(
            times.saturating_mul(1 + lists.iter().map(Vec::len).sum::<usize>()) as u64,
        )?;
        Ok(list(
            product(call, &vec![lists; times].concat())?
                .into_iter()
                .map(list),
        ))
    }),
    ("permutations", "r", |call| {
        choices(call, |chosen, next| !chosen.contains(&next))
    }),
    ("combinations", "r", |call| {
        choices(call, |chosen, next| {
            chosen.last().is_none_or(|last| *last < next)
        })
    }),
    ("random", "start step seed", random),
    ("shuffle", "seed", |call| {
        let (mut items, mut random) = (call.items()?, Random::seeded(call)?);
        (1..items.len())
            .rev()
            .for_each(|place| items.swap(place, random.below(place as u64 + 1) as usize));
        Ok(list(items))
    }),
];

pub fn flattened(
    call: &Call,
    items: &[Value],
    levels: i64,
    skips_nulls: bool,
) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for item in items {
        if is_list(item) && levels > 0 {
            flat.extend(flattened(
                call,
                &objects::items(call.state, item)?,
                levels - 1,
                skips_nulls,
            )?);
        } else if !skips_nulls || !item.is_none() && !matches!(item.as_str(), Some("None" | "null"))
        {
            flat.push(item.clone());
        }
    }
    Ok(flat)
}

/// In Ansible the order of the result differs from run to run. Here it is that of the arguments.
fn sets(call: &Call, work: fn(&IndexSet<Value>, &IndexSet<Value>) -> Vec<Value>) -> Result {
    Ok(list(work(
        &IndexSet::from_iter(call.items()?),
        &IndexSet::from_iter(call.items_of("b")?),
    )))
}

fn lists(call: &Call) -> Result<Vec<Vec<Value>>> {
    [&call.subject]
        .into_iter()
        .chain(&call.rest)
        .map(|it| objects::items(call.state, it))
        .collect()
}

fn zip(call: &Call, to_longest: bool) -> Result {
    let (lists, fill) = (
        lists(call)?,
        Value::from(call.optional("fillvalue").cloned()),
    );
    let lengths = lists.iter().map(Vec::len);
    let length = if to_longest {
        lengths.max()
    } else {
        lengths.min()
    }
    .unwrap_or(0);
    call.state
        .consume_fuel(length.saturating_mul(lists.len()) as u64)?;
    Ok(list((0..length).map(|place| {
        list(lists.iter().map(|items| items.get(place).unwrap_or(&fill)))
    })))
}

pub fn product(call: &Call, lists: &[Vec<Value>]) -> Result<Vec<Vec<Value>>> {
    let mut rows = vec![Vec::new()];
    for items in lists {
        call.state.consume_fuel(
            rows.len()
                .saturating_mul(items.len())
                .saturating_mul(lists.len()) as u64,
        )?;
        let longer = |row: &Vec<Value>| {
            Vec::from_iter(
                items
                    .iter()
                    .map(|item| [row, std::slice::from_ref(item)].concat()),
            )
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(rows)
}

/// Each way to choose `r` items in turn. `may_follow` is given the places chosen so far, and the next.
fn choices(call: &Call, may_follow: fn(&[usize], usize) -> bool) -> Result {
    let items = call.items()?;
    let mut rows = vec![Vec::new()];
    for turn in 0..call.size_or("r", items.len() as i64)?.min(items.len() + 1) {
        call.state.consume_fuel(
            rows.len()
                .saturating_mul(items.len())
                .saturating_mul(turn + 1) as u64,
        )?;
        let longer = |row: &Vec<usize>| {
            Vec::from_iter(
                (0..items.len())
                    .filter(|next| may_follow(row, *next))
                    .map(|next| [&row[..], &[next]].concat()),
            )
        };
        rows = rows.iter().flat_map(longer).collect();
    }
    Ok(list(
        rows.iter()
            .map(|row| list(row.iter().map(|place| &items[*place]))),
    ))
}

/// Python's `random.Random`.
struct Random(rand_mt::Mt);

impl Random {
    fn seeded(call: &Call) -> Result<Self> {
        let seed = call
            .optional("seed")
            .ok_or_else(|| invalid("without a `seed`, the result would differ in every run"))?;
        let bytes = match seed.as_i64() {
            Some(number) => number.unsigned_abs().to_be_bytes().to_vec(),
            None => {
                let text = call.text_of(seed)?;
                [text.as_bytes(), &Sha512::digest(&text)].concat()
            }
        };
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |word, byte| word << 8 | u32::from(*byte))
        };
        let mut key = Vec::from_iter(bytes.rchunks(4).map(word));
        while key.len() > 1 && key.pop_if(|word| *word == 0).is_some() {}
        Ok(Self(rand_mt::Mt::new_with_key(key)))
    }

    /// `limit` must be at least 1.
    fn below(&mut self, limit: u64) -> u64 {
        let bits = limit.ilog2() + 1;
        loop {
            let mut word = |bits: u32| u64::from(self.0.next_u32() >> (32 - bits));
            let number = if bits > 32 {
                word(32) | word(bits - 32) << 32
            } else {
                word(bits)
            };
            if number < limit {
                return number;
            }
        }
    }
}

fn random(call: &mut Call) -> Result {
    let (mut random, empty) = (Random::seeded(call)?, || {
        invalid("there is nothing to choose from")
    });
    let Some(end) = call.subject.as_i64() else {
        let items = call.items()?;
        return if items.is_empty() {
            Err(empty())
        } else {
            Ok(items[random.below(items.len() as u64) as usize].clone())
        };
    };
    let (start, step) = (
        call.int_or("start", 0)?,
        call.size_or("step", 1)?.max(1) as u64,
    );
    let width = end
        .checked_sub(start)
        .filter(|width| *width > 0)
        .ok_or_else(empty)?;
    Ok((start + (step * random.below((width as u64).div_ceil(step))) as i64).into())
}

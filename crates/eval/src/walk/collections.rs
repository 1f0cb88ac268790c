//! Lists, maps and comprehensions.

use std::mem::take;
use std::sync::Arc;

use kst_core::value::{Map, Shapes, Type, Value};
use kst_core::{Diagnostic, Span};
use kst_syntax::ast::{Each, Expr};

use super::scope::{Binding, Mention};
use super::{Walker, blank};
use crate::compute::{Cause, Collection, Fault, Later, Missing, Operation, item_type, turns};

/// The key, for a map, and the value that one turn of a comprehension adds.
type Yield<'e> = (Option<&'e Expr>, &'e Expr);

/// A list or a map in the making. What depends on a secret or an unknown value becomes a part of its own.
struct Gathering {
    collection: Collection,
    parts: Vec<Value>,
    items: Vec<Value>,
    entries: Map,
}

impl Gathering {
    fn new(collection: Collection) -> Self {
        Self {
            collection,
            parts: Vec::new(),
            items: Vec::new(),
            entries: Map::new(),
        }
    }

    fn take_plain(&mut self) -> Value {
        match self.collection {
            Collection::List => Value::List(Arc::new(take(&mut self.items))),
            Collection::Map => take(&mut self.entries).into(),
        }
    }

    fn add_part(&mut self, part: Value) {
        if !self.items.is_empty() || !self.entries.is_empty() {
            let plain = self.take_plain();
            self.parts.push(plain);
        }
        self.parts.push(part);
    }
}

impl Walker<'_> {
    pub(super) fn list(&mut self, items: &[Arc<Expr>], span: Span) -> Value {
        let list = items.iter().map(|item| self.expr(item)).collect();
        self.within_limits(list, span)
    }

    pub(super) fn map(&mut self, entries: &[(Arc<Expr>, Arc<Expr>)], span: Span) -> Value {
        let mut gathering = Gathering::new(Collection::Map);
        for (key, value) in entries {
            self.gather(&mut gathering, (Some(key), value), Cause::Type);
        }
        self.gathered(gathering, span)
    }

    fn within_limits(&mut self, made: Value, span: Span) -> Value {
        let paid = match &made {
            Value::Map(entries) => self.meter.map(entries.len()),
            _ => self.meter.list(made.as_list().map_or(0, <[_]>::len)),
        };
        let checked = paid.and_then(|()| self.meter.summary(&made).check());
        self.attempt(checked, span, &Value::Null)
            .map_or_else(blank, |()| made)
    }

    /// `repetition` is the sort of mistake that a repeated key is.
    fn gather(&mut self, gathering: &mut Gathering, (key, value): Yield, repetition: Cause) {
        let Some(key) = key else {
            return gathering.items.push(self.expr(value));
        };
        match (self.expr(key), self.expr(value)) {
            (Value::String(name), value) => {
                if gathering.entries.insert(name.clone(), value).is_some() {
                    let error =
                        Diagnostic::error(format!("the key `{name}` appears twice in this map"));
                    self.complain(
                        repetition,
                        error.label(key.span, "again here").help("keep one of them"),
                    );
                }
            }
            (name, value) => gathering.add_part(self.apply(
                &Operation::Entry,
                &[name, value],
                key.span,
                &[key.span],
            )),
        }
    }

    fn gathered(&mut self, mut gathering: Gathering, span: Span) -> Value {
        let plain = gathering.take_plain();
        let plain = self.within_limits(plain, span);
        if gathering.parts.is_empty() {
            return plain;
        }
        gathering.parts.push(plain);
        self.apply(
            &Operation::Collect(gathering.collection),
            &gathering.parts,
            span,
            &[],
        )
    }

    /// What a loop goes through: a list, a map or an unknown value. Never a known one while checking.
    pub(super) fn iterable(&mut self, each: &Each) -> Value {
        let over = self.expr(&each.over);
        let checked = match turns(&over).map(drop) {
            Ok(()) if each.key.is_none() && over.shapes() == Shapes::MAP => {
                let help = format!(
                    "write `for key, {} in …`, or go through `keys(…)` or `values(…)`",
                    each.item.text
                );
                Err(
                    Fault::mistyped("a loop over a map names a key and a value", &over)
                        .blame(0)
                        .help(help),
                )
            }
            checked => checked,
        };
        match self.attempt(checked, each.over.span, &over) {
            Some(()) if self.is_checking() => Value::unknown(over.outline()),
            Some(()) => over,
            None => blank(),
        }
    }

    /// Walks one turn of a loop, with its names bound.
    pub(super) fn turn<T>(
        &mut self,
        each: &Each,
        (key, item): (Value, Value),
        mentions: &[Mention],
        walk: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let height = self.frame.height();
        let item = match item.exposed() {
            Value::Unusable(why) => self.attempt(
                Err(Fault::elsewhere(why.clone())),
                each.over.span,
                &Value::Null,
            ),
            _ => Some(item),
        };
        if let Some(name) = &each.key {
            self.frame.bind(&name.text, name.span, key.into());
        }
        self.meter.count(mentions.len());
        let binding = Binding {
            value: item.unwrap_or_else(blank),
            mentions: mentions.to_vec(),
            given: None,
        };
        self.frame.bind(&each.item.text, each.item.span, binding);
        let result = walk(self);
        self.frame.unbind_to(height);
        result
    }

    /// The key and the item of a loop over an unknown value.
    pub(super) fn unknown_turn(&mut self, over: &Value, span: Span) -> (Value, Value) {
        let key_type = match over.shapes() {
            Shapes::LIST => Type::INT,
            Shapes::MAP => Type::String,
            _ => Type::Any,
        };
        let pair = Later::current(self.turns, over, span).with_secrecy_of(over);
        let mut part = |index: i64, ty: Type| {
            Later::typed(
                &self.apply(
                    &Operation::Access(Missing::Fails),
                    &[pair.clone(), index.into()],
                    span,
                    &[],
                ),
                ty,
            )
        };
        (part(0, key_type), part(1, item_type(over)))
    }

    pub(super) fn comprehension(
        &mut self,
        collection: Collection,
        each: &Each,
        filter: Option<&Expr>,
        yielded: Yield,
        span: Span,
    ) -> Value {
        let over = self.iterable(each);
        let mut gathering = Gathering::new(collection);
        if over.as_unknown().is_some() {
            let pair = self.unknown_turn(&over, span);
            self.turns += 1;
            self.depending_on(&over, |walker| {
                walker.turn(each, pair, &[], |walker| {
                    walker.filtered(&mut gathering, filter, yielded)
                });
            });
            self.turns -= 1;
            let part = self.gathered(gathering, span);
            let whole = Later::each(
                self.turns,
                collection,
                [over.clone(), part],
                span,
                &mut self.meter,
            );
            return self
                .attempt(whole, span, &Value::Null)
                .unwrap_or_else(blank)
                .with_secrecy_of(&over);
        }
        for pair in turns(&over).into_iter().flatten() {
            if !self.work(1, span) {
                return blank();
            }
            self.turn(each, pair, &[], |walker| {
                walker.filtered(&mut gathering, filter, yielded)
            });
        }
        self.gathered(gathering, span).with_secrecy_of(&over)
    }

    fn filtered(&mut self, gathering: &mut Gathering, filter: Option<&Expr>, yielded: Yield) {
        match filter.map(|filter| (self.condition(filter), filter.span)) {
            None | Some((Value::Bool(true), _)) => self.gather(gathering, yielded, Cause::Content),
            Some((Value::Bool(false), _)) => {}
            Some((condition, span)) => {
                let collection = gathering.collection;
                let one = |walker: &mut Self| {
                    let mut one = Gathering::new(collection);
                    walker.gather(&mut one, yielded, Cause::Content);
                    walker.gathered(one, span)
                };
                gathering.add_part(self.choose(condition, span, one, |_| {
                    Gathering::new(collection).take_plain()
                }));
            }
        }
    }
}

//! Tera gives its filters no context of ours, so the meter is lent to the thread for the time of a render.

use std::cell::RefCell;

use crate::compute::{Cause, Fault, Meter, Outcome};

thread_local! {
    static LENT: RefCell<(Meter, Option<Box<Fault>>)> = RefCell::default();
}

/// Lets `render` use [`metered`]. Also gives the limit that it passed, if any.
pub fn lend<T>(meter: &mut Meter, render: impl FnOnce() -> T) -> (T, Option<Box<Fault>>) {
    LENT.set((std::mem::take(meter), None));
    let rendered = render();
    let (returned, limit) = LENT.take();
    *meter = returned;
    (rendered, limit)
}

/// Runs `work` with the evaluation's meter. A limit that it passes ends the render as itself.
pub fn metered<T>(work: impl FnOnce(&mut Meter) -> Outcome<T>) -> tera::TeraResult<T> {
    LENT.with_borrow_mut(|(meter, limit)| {
        work(meter).map_err(|fault| {
            *limit = (fault.cause == Cause::Limit).then(|| fault.clone());
            tera::Error::message(&fault.unplaced().message)
        })
    })
}

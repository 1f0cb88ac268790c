//! Going through the syntax trees.
//!
//! One walk serves both purposes. With no host it takes every branch once and computes only types, which checks
//! what no host may ever run. With a host it computes values. After a mistake it goes on with an unknown value, which
//! fits everywhere, so that one mistake gives one error.
//!
//! Each file uses only those in the rows above it, and those to its left:
//!
//! | layer | files |
//! |---|---|
//! | state, each part with its own type | `reporter`, `dependencies`, `frame`, `usage`, `scope`, `sequence`, `catalog`, `forward`, `waits` |
//! | those parts together | `context` |
//! | steps that evaluate no expression | `unknown`, `kinds`, `typecheck`, `lints`, `jinja`, `special`, `fields`, `files`, `collections`, `calls` |
//! | expressions, with all their recursion | `expression` |
//! | the parts of statements | `on`, `arguments`, `types`, `common`, `resource`, `state`, `defined`, `given` |
//! | statements, with all their recursion | `statement` |
//! | whole walks | `recursion`, `check`, `passes` |

mod arguments;
mod calls;
mod catalog;
mod check;
mod collections;
mod common;
mod context;
mod defined;
mod dependencies;
mod expression;
mod fields;
mod files;
mod forward;
mod frame;
mod given;
mod jinja;
mod kinds;
mod lints;
mod on;
mod passes;
mod recursion;
mod reporter;
mod resource;
mod scope;
mod sequence;
mod special;
mod state;
mod statement;
mod typecheck;
mod types;
mod unknown;
mod usage;
mod waits;

pub use check::check;
pub use context::{Target, TestCase};
pub use passes::{Evaluation, evaluate, given_value};
pub use reporter::Reported;
pub use special::UNSETTLED;

//! Jinja as ansible-core 2.19 evaluates it, on MiniJinja. Knows nothing of the language, and does no I/O of its own.
//!
//! MiniJinja parses a template, and `lower` writes it again with a function call wherever Ansible's meaning differs.
//! MiniJinja then runs that text with the functions of `runtime`.

mod call;
mod engine;
mod filters;
mod header;
mod lookups;
mod lower;
mod marker;
mod methods;
mod objects;
mod pattern;
mod printing;
mod runtime;
mod survey;
mod templates;
mod tests;
mod world;

pub use engine::{Engine, Evaluated, Job};
pub use filters::filter_names;
pub use header::Settings;
pub use lower::{constant, short_name};
pub use survey::{Survey, survey};
pub use templates::Templates;
pub use tests::test_names;
pub use world::{File, World};

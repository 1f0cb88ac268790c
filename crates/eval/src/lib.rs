//! From syntax trees to one host's catalog. Reads the user's files; knows no host and no particular kind.
//!
//! [`Program`] loads the files once. `walk` goes through them: once with no host, to check every branch, and then for
//! each host. `compute`, `functions` and `template` make the values.

mod compute;
mod fleet;
mod functions;
mod hints;
mod program;
mod surroundings;
mod template;
mod walk;

pub use fleet::{Fleet, Member};
pub use functions::{Function, functions};
pub use program::{
    Alias, Context, DefinedState, Evaluation, Global, Import, Module, ModuleId, Program, Unsaved,
    VariablesRead, standard_alias, standard_modules, standard_text,
};
pub use surroundings::{BUILTINS, facts_type};
pub use walk::TYPE_NAMES;

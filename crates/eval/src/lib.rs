//! From syntax trees to one host's catalog. Reads the user's files; knows no host and no particular kind.
//!
//! Each module uses only those before it:
//!
//! - `compute`, `functions`, `jinja`, `template` and `operation` make values from values.
//! - `load` reads the files once, and lists what each defines.
//! - `walk` goes through them: once with no host, to check every branch, and then for each host.
//! - [`Program`] is the way in.

mod compute;
mod fleet;
mod functions;
mod hints;
mod host_data;
mod jinja;
mod load;
mod operation;
mod package;
mod place;
mod program;
mod reserved;
mod template;
mod variables;
mod walk;

pub use compute::equal;
pub use fleet::{Fleet, Member};
pub use functions::{Function, functions};
pub use host_data::{BUILTINS, facts_from_json, facts_to_json, facts_type};
pub use jinja::{Jinja, Site, evaluate_data};
pub use load::{
    Alias, Context, DefinedState, Global, Import, Module, ModuleId, TYPE_NAMES, Unsaved,
};
pub use operation::stored;
pub use package::Package;
pub use place::{prelude, standard_alias, standard_modules, standard_text};
pub use program::Program;
pub use variables::VariablesRead;
pub use walk::{Evaluation, TestCase, UNSETTLED};

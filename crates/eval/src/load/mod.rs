//! Reading a project's files, and listing what each defines. Evaluates nothing.

mod definitions;
mod files;
mod loader;
mod module;
mod secrets;

pub use definitions::Definitions;
pub use files::{Context, Files, Unsaved};
pub use loader::{TYPE_NAMES, defined_twice};
pub use module::{Alias, DefinedState, Global, Import, Module, ModuleId, each_statement};

//! What every layer shares: sources, diagnostics, values, schemas and catalogs.

pub mod catalog;
mod credentials;
mod diagnostic;
mod directories;
pub mod duration;
pub mod limits;
mod load;
mod mode;
mod name;
mod render;
pub mod schema;
mod source;
mod suggest;
pub mod value;
mod wording;

pub use credentials::without_credentials;
pub use diagnostic::{Diagnostic, Label, Severity};
pub use directories::{cache_home, real_path};
pub use kst_base::{AbsPath, Facts, InvalidPath, OsFacts, locked};
pub use load::{LoadError, decode, read_at_most, unmarked_utf16, without_bom};
pub use mode::{InvalidMode, ModeSpec, ModeTarget};
pub use name::{HostName, ResourceId, ResourceRef, intern};
pub use render::{Palette, render};
pub use source::{FileId, Source, SourceMap, Span};
pub use suggest::nearest;
pub use wording::{counted, first_few};

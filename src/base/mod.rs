//! Vocabulary that every stage shares: sources, diagnostics, paths, modes and limits.

mod credentials;
mod diagnostic;
mod directories;
pub mod duration;
mod facts;
pub mod limits;
mod mode;
mod mutex;
mod name;
mod path;
mod render;
mod source;
mod suggest;

pub use credentials::without_credentials;
pub use diagnostic::{Diagnostic, Label, Severity};
pub use directories::{cache_home, real_path};
pub use facts::{Facts, OsFacts};
pub use mode::{InvalidMode, ModeSpec, ModeTarget};
pub use mutex::locked;
pub use name::{HostName, ResourceId, ResourceRef};
pub use path::{AbsPath, InvalidPath};
pub use render::{Palette, render};
pub use source::{FileId, LoadError, Source, SourceMap, Span, decode, read_at_most};
pub use suggest::nearest;
